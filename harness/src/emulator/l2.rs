//! Strix Halo's L2 cache, as 2 MiB of 128-byte lines of which the least recently used goes first.
//!
//! Any line may lie anywhere in it, so that the count does not depend on where buffers were put.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use super::footprint::Footprint;

pub const L2_BYTES: u64 = 2 << 20;
pub const LINE_BYTES: u64 = 128;
const LINES: usize = (L2_BYTES / LINE_BYTES) as usize;
/// This bit of a line's number marks a store, which takes a place and fetches nothing.
pub const STORED: u64 = 1 << 63;

/// Fibonacci hashing. The standard hasher would take most of the model's time.
#[derive(Default)]
struct LineHasher(u64);

impl Hasher for LineHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(self.0 ^ u64::from(byte)));
    }

    fn write_u64(&mut self, line: u64) {
        self.0 = line.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// The slots form a ring by age, in which the oldest follows the newest.
struct Slot {
    line: u64,
    older: usize,
    newer: usize,
}

pub struct L2 {
    places: HashMap<u64, usize, BuildHasherDefault<LineHasher>>,
    slots: Vec<Slot>,
    oldest: usize,
    misses: u64,
}

impl L2 {
    pub fn empty() -> Self {
        let slot = |index| Slot {
            line: u64::MAX,
            older: (index + LINES - 1) % LINES,
            newer: (index + 1) % LINES,
        };
        let places = HashMap::with_capacity_and_hasher(4 * LINES, Default::default());
        Self { places, slots: (0..LINES).map(slot).collect(), oldest: 0, misses: 0 }
    }

    pub fn bytes_fetched(&self) -> u64 {
        self.misses * LINE_BYTES
    }

    /// Takes a copy or a fill through the cache.
    pub fn pass(&mut self, footprint: &Footprint) {
        for (ranges, mark) in [(&footprint.reads, 0), (&footprint.writes, STORED)] {
            let lines = ranges
                .iter()
                .flat_map(|range| range.start / LINE_BYTES..range.end.div_ceil(LINE_BYTES));
            lines.for_each(|line| self.touch(line | mark));
        }
    }

    pub(super) fn touch(&mut self, access: u64) {
        let (line, oldest) = (access & !STORED, self.oldest);
        let Some(&slot) = self.places.get(&line) else {
            self.misses += u64::from(access & STORED == 0);
            self.places.remove(&std::mem::replace(&mut self.slots[oldest].line, line));
            self.places.insert(line, oldest);
            self.oldest = self.slots[oldest].newer;
            return;
        };
        let Slot { older, newer, .. } = self.slots[slot];
        if slot == oldest {
            self.oldest = newer;
            return;
        }
        self.slots[older].newer = newer;
        self.slots[newer].older = older;
        let newest = self.slots[oldest].older;
        self.slots[slot] = Slot { line, older: newest, newer: oldest };
        self.slots[newest].newer = slot;
        self.slots[oldest].older = slot;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn misses(lines: impl Iterator<Item = u64>) -> u64 {
        let mut cache = L2::empty();
        lines.for_each(|line| cache.touch(line));
        cache.misses
    }

    #[test]
    fn a_second_pass_is_fetched_only_where_the_first_did_not_fit() {
        let size = LINES as u64;
        assert_eq!(misses((0..size).chain(0..size)), size);
        assert_eq!(misses((0..=size).chain(0..=size)), 2 * (size + 1));
    }

    #[test]
    fn a_line_in_use_outlives_a_stream_and_a_stored_one_is_not_fetched() {
        let size = 3 * LINES as u64;
        assert_eq!(misses((1..=size).flat_map(|line| [line, 0])), size + 1);
        assert_eq!(misses([7 | STORED, 7].into_iter()), 0);
    }
}
