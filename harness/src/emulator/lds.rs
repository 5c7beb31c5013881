//! A workgroup's shared memory, which remembers who touched each byte since the last barrier.

/// Each wave's mark has four of eight bits set. So no mark contains another, and a byte's marks
/// can be joined by OR and still show whether any is not one's own.
const MARKS: [u8; 32] = {
    let (mut marks, mut count, mut candidate) = ([0; 32], 0, 0_u8);
    while count < marks.len() {
        if candidate.count_ones() == 4 {
            marks[count] = candidate;
            count += 1;
        }
        candidate += 1;
    }
    marks
};

/// Four bytes. Each of the marks and masks has a byte for each of them.
#[derive(Clone, Copy, Default)]
struct Word {
    value: u32,
    written: u32,
    /// The interval between barriers that the marks are from.
    interval: u64,
    readers: u32,
    writers: u32,
    updaters: u32,
    /// The instructions that last read and changed it.
    read_by: u32,
    changed_by: u32,
}

/// The wave that makes an access, and its instruction.
#[derive(Clone, Copy)]
pub struct Visitor {
    mark: u32,
    instruction: u32,
}

impl Visitor {
    pub fn new(wave: usize, instruction: usize) -> Self {
        Self { mark: u32::from_ne_bytes([MARKS[wave]; 4]), instruction: instruction as u32 }
    }
}

pub enum Trouble {
    /// Another wave touched the byte with that instruction.
    Race {
        byte: u32,
        other: usize,
    },
    OutOfBounds {
        byte: u32,
    },
}

#[derive(Default)]
pub struct Lds {
    words: Vec<Word>,
    pub size: u32,
    interval: u64,
    /// A word from before this interval is an earlier workgroup's.
    first_interval: u64,
    garbage: u32,
    /// The first byte that was loaded and never written, and the instruction that loaded it.
    pub unwritten: Option<(u32, usize)>,
}

impl Lds {
    /// Begins a workgroup, whose bytes all hold `garbage`.
    pub fn reset(&mut self, size: u32, garbage: u8) {
        self.words.resize(size.div_ceil(4) as usize, Word::default());
        self.pass_barrier();
        self.size = size;
        self.first_interval = self.interval;
        self.garbage = u32::from_ne_bytes([garbage; 4]);
    }

    pub fn pass_barrier(&mut self) {
        self.interval += 1;
    }

    #[inline(always)]
    fn word(&mut self, address: u32) -> Option<&mut Word> {
        let word = self.words.get_mut(address as usize / 4)?;
        if word.interval != self.interval {
            let (value, written) = match word.interval < self.first_interval {
                true => (self.garbage, 0),
                false => (word.value, word.written),
            };
            *word = Word { value, written, interval: self.interval, ..Word::default() };
        }
        Some(word)
    }

    /// Loads up to four bytes. Past the end there is garbage, as compilers do load ahead there.
    #[inline(always)]
    pub fn load(&mut self, address: u32, bytes: u32, by: Visitor) -> Result<u32, Trouble> {
        if address % 4 + bytes > 4 {
            return self.load_unaligned(address, bytes, by);
        }
        let (shift, mask) = bits(address, bytes);
        let (mut value, mut is_written) = (self.garbage, false);
        if let Some(word) = self.word(address) {
            if (word.writers | word.updaters) & mask & !by.mark != 0 {
                // A wave that has itself stored the same value reads that in any order.
                let is_own = |lane: u32| word.writers & lane & by.mark == lane & by.mark;
                let is_foreign = |lane: u32| {
                    (word.updaters | if is_own(lane) { 0 } else { word.writers }) & lane & !by.mark
                        != 0
                };
                if let Some(byte) = (0..4).find(|byte| is_foreign(mask & 0xff << (8 * byte))) {
                    return Err(Trouble::Race {
                        byte: address / 4 * 4 + byte,
                        other: word.changed_by as usize,
                    });
                }
            }
            word.readers |= by.mark & mask;
            word.read_by = by.instruction;
            (value, is_written) = (word.value, word.written & mask == mask);
        }
        if !is_written {
            self.unwritten.get_or_insert((address, by.instruction as usize));
        }
        Ok((value & mask) >> shift)
    }

    #[cold]
    fn load_unaligned(&mut self, address: u32, bytes: u32, by: Visitor) -> Result<u32, Trouble> {
        (0..bytes).try_fold(0, |value, byte| {
            Ok(value | self.load(address.wrapping_add(byte), 1, by)? << (8 * byte))
        })
    }

    /// Stores up to four bytes. A store that leaves the value as it was races with nothing before.
    pub fn store(
        &mut self,
        address: u32,
        bytes: u32,
        value: u32,
        by: Visitor,
    ) -> Result<(), Trouble> {
        if address % 4 + bytes > 4 {
            return (0..bytes).try_for_each(|byte| {
                self.store(address.wrapping_add(byte), 1, value >> (8 * byte), by)
            });
        }
        let (shift, mask) = bits(address, bytes);
        let word = self.word(address).ok_or(Trouble::OutOfBounds { byte: address })?;
        let value = word.value & !mask | value << shift & mask;
        if value != word.value || word.written & mask != mask {
            word.require_alone(word.writers | word.updaters, address, mask, by)?;
        }
        word.writers |= by.mark & mask;
        word.written |= mask;
        word.value = value;
        word.changed_by = by.instruction;
        Ok(())
    }

    /// Changes an aligned word atomically, and gives what it held.
    pub fn update(
        &mut self,
        address: u32,
        by: Visitor,
        change: impl FnOnce(u32) -> u32,
    ) -> Result<u32, Trouble> {
        let word = self.word(address).ok_or(Trouble::OutOfBounds { byte: address })?;
        word.require_alone(word.writers, address, u32::MAX, by)?;
        let (old, is_written) = (word.value, word.written == u32::MAX);
        word.updaters |= by.mark;
        word.written = u32::MAX;
        word.value = change(old);
        word.changed_by = by.instruction;
        if !is_written {
            self.unwritten.get_or_insert((address, by.instruction as usize));
        }
        Ok(old)
    }
}

impl Word {
    /// Fails if another wave is among `changers`, or has read these bytes.
    fn require_alone(
        &self,
        changers: u32,
        address: u32,
        mask: u32,
        by: Visitor,
    ) -> Result<(), Trouble> {
        for (marks, other) in [(changers, self.changed_by), (self.readers, self.read_by)] {
            let foreign = marks & mask & !by.mark;
            if foreign != 0 {
                let byte = address / 4 * 4 + foreign.trailing_zeros() / 8;
                return Err(Trouble::Race { byte, other: other as usize });
            }
        }
        Ok(())
    }
}

/// Where these bytes start in their word, and their bits there.
#[inline(always)]
fn bits(address: u32, bytes: u32) -> (u32, u32) {
    let shift = address % 4 * 8;
    (shift, u32::MAX >> (32 - 8 * bytes) << shift)
}
