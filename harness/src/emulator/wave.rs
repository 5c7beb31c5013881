//! The registers of one wave.

pub const LANES: usize = 32;
pub const VGPRS: usize = 256;

/// The special registers lie after the 106 ordinary SGPRs, as they do in the encoding.
pub const VCC: usize = 106;
pub const M0: usize = 125;
pub const EXEC: usize = 126;
pub const SCC: usize = 128;
/// Results that go to `null` land here.
pub const SINK: usize = 130;
const SCALARS: usize = SINK + 16;

/// A flat address whose upper half is that of one of these is in the LDS, or in scratch. No host
/// address is so high.
pub const SHARED_APERTURE: u64 = 1 << 60;
pub const PRIVATE_APERTURE: u64 = 2 << 60;
/// The runtime's services to the device are given this address, so that a use of them is seen.
pub const SERVICES_APERTURE: u64 = 3 << 60;

/// One register's value in every lane.
pub type Lanes = [u32; LANES];

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Running,
    AtBarrier,
    Ended,
}

pub struct Wave {
    /// There is one spare, so that the upper half of any operand can be named.
    pub v: Box<[Lanes; VGPRS + 1]>,
    pub s: [u32; SCALARS],
    /// The index of the next instruction.
    pub next: usize,
    pub state: State,
    /// Its place in its workgroup, and among all waves of the launch.
    pub index: usize,
    pub id: u32,
    pub flushes_denormals: bool,
    /// Each lane's scratch, one after the other. A byte that was never written is `None`.
    pub scratch: Vec<Option<u8>>,
    pub executed: u64,
}

impl Wave {
    pub fn new(index: usize) -> Self {
        Self {
            v: Box::new([[0; LANES]; VGPRS + 1]),
            s: [0; SCALARS],
            next: 0,
            state: State::Ended,
            index,
            id: 0,
            flushes_denormals: false,
            scratch: Vec::new(),
            executed: 0,
        }
    }

    #[inline(always)]
    pub fn exec(&self) -> u32 {
        self.s[EXEC]
    }

    /// The index of the instruction that is running.
    pub fn current(&self) -> usize {
        self.next - 1
    }

    #[inline(always)]
    pub fn pair(&self, first: usize) -> u64 {
        join(self.s[first], self.s[first + 1])
    }

    pub fn set_pair(&mut self, first: usize, value: u64) {
        self.s[first] = value as u32;
        self.s[first + 1] = (value >> 32) as u32;
    }

    /// Writes a VGPR in the lanes of `mask`.
    #[inline(always)]
    pub fn write(&mut self, register: usize, values: &Lanes, mask: u32) {
        let target = &mut self.v[register];
        if mask == u32::MAX {
            *target = *values;
        } else {
            Active(mask).for_each(|lane| target[lane] = values[lane]);
        }
    }
}

#[inline(always)]
pub fn join(low: u32, high: u32) -> u64 {
    low as u64 | (high as u64) << 32
}

/// The lanes whose bit is set, from the lowest.
pub struct Active(pub u32);

impl Iterator for Active {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        if self.0 == 0 {
            return None;
        }
        let lane = self.0.trailing_zeros() as usize % LANES;
        self.0 &= self.0.wrapping_sub(1);
        Some(lane)
    }
}
