//! The sizes of loads and stores, which are the same for every kind of memory.

/// How a lane's data lies in its registers.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub bytes: u32,
    is_signed: bool,
    /// For the `d16` forms, the first bit of the half that is used.
    half: Option<u32>,
}

impl Transfer {
    /// `name` is such as `b128`, `d16_hi_u8` or, for the LDS, `u8_d16_hi`.
    pub fn parse(name: &str) -> Option<Self> {
        let half = name.contains("d16").then(|| if name.contains("d16_hi") { 16 } else { 0 });
        let mut words = name.split('_').filter(|word| !matches!(*word, "d16" | "hi"));
        let (letter, bits) = words.next()?.split_at_checked(1)?;
        let bits: u32 =
            bits.parse().ok().filter(|_| words.next().is_none() && "bui".contains(letter))?;
        Some(Self { bytes: bits / 8, is_signed: letter == "i", half })
    }

    pub fn registers(self) -> usize {
        self.bytes.div_ceil(4) as usize
    }

    /// How many bytes each register takes or gives.
    #[inline(always)]
    pub fn piece(self) -> u32 {
        if self.bytes < 4 { self.bytes } else { 4 }
    }

    /// What a register that held `old` holds once `loaded` has come.
    #[inline(always)]
    pub fn merge(self, old: u32, loaded: u32) -> u32 {
        let spare = 32 - 8 * self.piece();
        let value =
            if self.is_signed { ((loaded << spare) as i32 >> spare) as u32 } else { loaded };
        match self.half {
            Some(shift) => old & !(0xffff << shift) | (value & 0xffff) << shift,
            None => value,
        }
    }

    /// The bits of a register that a store takes, at the low end.
    #[inline(always)]
    pub fn stored(self, register: u32) -> u32 {
        register >> self.half.unwrap_or(0)
    }
}
