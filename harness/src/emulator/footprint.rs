//! Which bytes of writable buffers some work has touched.

use std::ops::Range;

/// A thread notes no more ranges than this in one launch, which bounds the memory that they take.
const MOST_TOUCHES: usize = 1 << 21;

#[derive(Clone, Copy)]
struct Touch {
    start: u64,
    end: u64,
    wave: u32,
}

/// The loads or the stores of a launch, each with the wave that made it.
#[derive(Default)]
pub struct Touches(Vec<Touch>);

impl Touches {
    #[inline(always)]
    pub fn add(&mut self, start: u64, end: u64, wave: u32) {
        if let Some(last) = self.0.last_mut()
            && last.wave == wave
            && (last.start..=last.end).contains(&start)
        {
            last.end = last.end.max(end);
        } else if self.0.len() < MOST_TOUCHES {
            self.0.push(Touch { start, end, wave });
        }
    }

    pub fn append(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
    }

    /// Sorts them, and joins those of one wave that meet.
    pub fn tidy(&mut self) {
        self.0.sort_unstable_by_key(|touch| (touch.start, touch.wave));
        self.0.dedup_by(|next, kept| {
            let meets = next.wave == kept.wave && next.start <= kept.end;
            if meets {
                kept.end = kept.end.max(next.end);
            }
            meets
        });
    }

    /// Whether a byte of these tidy stores is also stored, or among `loads`, by another wave.
    pub fn are_shared(&self, loads: &Self) -> bool {
        let is_stored_by_another = |load: &Touch| {
            let from = &self.0[self.0.partition_point(|store| store.end <= load.start)..];
            let mut met = from.iter().take_while(|store| store.start < load.end);
            met.any(|store| store.wave != load.wave)
        };
        self.0.windows(2).any(|pair| pair[1].start < pair[0].end)
            || loads.0.iter().any(is_stored_by_another)
    }

    pub fn ranges(&self) -> Vec<Range<u64>> {
        let mut ranges: Vec<Range<u64>> =
            self.0.iter().map(|touch| touch.start..touch.end).collect();
        ranges.dedup_by(|next, kept| {
            let meets = next.start <= kept.end;
            if meets {
                kept.end = kept.end.max(next.end);
            }
            meets
        });
        ranges
    }
}

/// Both lists are in order, and no two ranges of one overlap. Atomics count as reads, since they
/// may meet each other.
#[derive(Default)]
pub struct Footprint {
    pub reads: Vec<Range<u64>>,
    pub writes: Vec<Range<u64>>,
}

impl Footprint {
    /// An address that both touch, and at least one writes.
    pub fn conflict(&self, other: &Self) -> Option<u64> {
        let common = |these: &[Range<u64>], those: &[Range<u64>]| {
            these.iter().find_map(|own| {
                let met = those.get(those.partition_point(|range| range.end <= own.start))?;
                (met.start < own.end).then(|| met.start.max(own.start))
            })
        };
        common(&self.writes, &other.writes)
            .or_else(|| common(&self.writes, &other.reads))
            .or_else(|| common(&self.reads, &other.writes))
    }
}
