//! What a launch's waves start with: its arguments in memory, and their first registers.

use super::module::Function;
use super::stop::{Done, Stop};
use super::wave::{EXEC, LANES, PRIVATE_APERTURE, SERVICES_APERTURE, SHARED_APERTURE, State, Wave};

/// The limits of one workgroup.
pub const MOST_LANES: u32 = 1024;
pub const MOST_LDS_BYTES: u32 = 64 << 10;
/// The size of an HSA dispatch packet. Scalar loads may also pass the arguments by this much.
const PACKET_BYTES: usize = 64;
const WAVE_32: u32 = 1 << 10;
/// Registers start as this, which is large in every type, so that a use of one spoils the answer.
const REGISTER_GARBAGE: u32 = 0x7b7b_7b7b;

#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    /// In workgroups.
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_lds_bytes: u32,
}

impl Geometry {
    pub fn groups(&self) -> u64 {
        self.grid.iter().fold(1, |product, &size| product.saturating_mul(size.into()))
    }

    pub fn lanes(&self) -> u32 {
        self.block.iter().fold(1, |product, &size| product.saturating_mul(size))
    }

    pub(super) fn waves_a_group(&self) -> usize {
        (self.lanes() as usize).div_ceil(LANES)
    }

    fn dimensions(&self) -> u64 {
        (1..3).rfind(|&axis| self.grid[axis] > 1 || self.block[axis] > 1).unwrap_or(0) as u64 + 1
    }
}

fn coordinates(index: u64, sizes: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = sizes.map(u64::from);
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}

impl Function {
    /// The size of each argument that the caller gives.
    pub fn argument_sizes(&self) -> impl Iterator<Item = usize> {
        let arguments = self.signature.arguments.iter();
        arguments
            .filter(|argument| !argument.kind.starts_with("hidden_"))
            .map(|argument| argument.size)
    }

    /// Whether a GPU would accept this launch.
    pub fn fits(&self, geometry: &Geometry) -> bool {
        let is_in_range = |axis: usize| {
            geometry.grid[axis].checked_mul(geometry.block[axis]).is_some_and(|lanes| lanes > 0)
        };
        (0..3).all(is_in_range)
            && geometry.lanes() <= self.signature.most_lanes.min(MOST_LANES)
            && self.lds_bytes.saturating_add(geometry.dynamic_lds_bytes) <= MOST_LDS_BYTES
    }

    pub(super) fn require_model(&self) -> Done {
        if self.properties & WAVE_32 == 0 {
            return Stop::no_model(&format!("wave 64, which {} is built for", self.name));
        }
        if self.resources[0] >> 12 & 0xf != 0 {
            return Stop::no_model(&format!("the rounding mode of {}", self.name));
        }
        Ok(())
    }

    /// The dispatch packet, and after it the kernel's arguments.
    pub(super) fn lay_out_arguments(&self, geometry: &Geometry, given: &[&[u8]]) -> Vec<u8> {
        let mut bytes = vec![0; 2 * PACKET_BYTES + self.signature.argument_bytes];
        let mut put = |at: usize, value: &[u8]| bytes[at..at + value.len()].copy_from_slice(value);
        put(2, &(geometry.dimensions() as u16).to_le_bytes());
        for axis in 0..3 {
            put(4 + 2 * axis, &(geometry.block[axis] as u16).to_le_bytes());
            put(
                12 + 4 * axis,
                &geometry.grid[axis].wrapping_mul(geometry.block[axis]).to_le_bytes(),
            );
        }
        put(24, &self.scratch_bytes.to_le_bytes());
        put(28, &(self.lds_bytes + geometry.dynamic_lds_bytes).to_le_bytes());
        let mut given = given.iter();
        for argument in &self.signature.arguments {
            let at = PACKET_BYTES + argument.offset;
            match argument.kind.strip_prefix("hidden_") {
                Some(name) => {
                    put(at, &hidden(name, geometry).to_le_bytes()[..argument.size.min(8)])
                }
                None => put(at, given.next().copied().unwrap_or_default()),
            }
        }
        bytes
    }

    /// Makes `wave` one of the workgroup `group`. `packet` is where the arguments were laid out.
    pub(super) fn start(&self, wave: &mut Wave, geometry: &Geometry, group: u64, packet: u64) {
        let [rsrc1, rsrc2] = self.resources;
        wave.v[..8 * ((rsrc1 & 0x1f) as usize + 1)].fill([REGISTER_GARBAGE; LANES]);
        wave.s.fill(REGISTER_GARBAGE);
        // In order: the private segment's buffer, the packet, the queue, the arguments, the
        // dispatch's id, flat scratch and the private segment's size.
        let preloads = [
            (4, 0),
            (2, packet),
            (2, SERVICES_APERTURE),
            (2, packet + PACKET_BYTES as u64),
            (2, 0),
            (2, 0),
            (1, self.scratch_bytes.into()),
        ];
        let mut next = 0;
        for (bit, (registers, value)) in preloads.into_iter().enumerate() {
            if self.properties >> bit & 1 == 1 {
                wave.set_pair(next, value);
                next += registers;
            }
        }
        next = (rsrc2 >> 1 & 0x1f) as usize;
        let [x, y, z] = coordinates(group, geometry.grid);
        let info = u32::from(wave.index == 0) << 31
            | (wave.index as u32) << 20
            | geometry.waves_a_group() as u32;
        for (bit, value) in (7..).zip([x, y, z, info]) {
            if rsrc2 >> bit & 1 == 1 {
                wave.s[next] = value;
                next += 1;
            }
        }
        let first = wave.index * LANES;
        let lanes = (geometry.lanes() as usize - first).min(LANES);
        let [mut x, mut y, mut z] = coordinates(first as u64, geometry.block);
        for id in &mut wave.v[0][..lanes] {
            *id = x | y << 10 | z << 20;
            x += 1;
            if x == geometry.block[0] {
                (x, y) = (0, y + 1);
            }
            if y == geometry.block[1] {
                (y, z) = (0, z + 1);
            }
        }
        wave.set_pair(EXEC, (1 << lanes) - 1);
        wave.scratch.clear();
        wave.scratch.resize(self.scratch_bytes as usize * LANES, None);
        wave.id = (group as usize * geometry.waves_a_group() + wave.index) as u32;
        wave.flushes_denormals = rsrc1 >> 16 & 3 == 0;
        wave.next = self.entry;
        wave.state = State::Running;
        wave.executed = 0;
    }
}

fn hidden(name: &str, geometry: &Geometry) -> u64 {
    let along = |sizes: [u32; 3]| {
        sizes[["_x", "_y"].iter().position(|end| name.ends_with(end)).unwrap_or(2)].into()
    };
    match name {
        _ if name.starts_with("block_count") => along(geometry.grid),
        _ if name.starts_with("group_size") => along(geometry.block),
        _ if name.starts_with("remainder") || name.starts_with("global_offset") => 0,
        "grid_dims" => geometry.dimensions(),
        "dynamic_lds_size" => geometry.dynamic_lds_bytes.into(),
        "shared_base" => SHARED_APERTURE >> 32,
        "private_base" => PRIVATE_APERTURE >> 32,
        _ => SERVICES_APERTURE,
    }
}
