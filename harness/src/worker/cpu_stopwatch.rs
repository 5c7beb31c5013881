//! Times CPU kernels call by call, with the read ceiling in between.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::bench::{Bench, Ending, STALE, Stopwatch};
use super::ceiling::Ceiling;
use super::device::Span;
use super::protocol::Samples;
use crate::operation::Input;

/// Enough that starting the threads is a small part of a read.
const MIN_READ_BYTES_A_THREAD: usize = 2 << 20;
/// Enough to tell the ceiling's variants apart, where a group of the ring is far larger.
const MOST_BYTES_TO_CHOOSE: usize = 16 << 20;
/// The ceiling gets one part of the time for this many that the kernels get.
const KERNEL_TIME_PARTS: u32 = 4;
/// A race shows only now and then, so one row in this many is checked too.
const ROWS_A_CHECK: usize = 32;
/// One row in this many has a few of its answers checked, with no poison to give the check away.
const ROWS_A_SPOT_CHECK: usize = 8;

pub struct CpuStopwatch {
    bench: Bench,
    ceiling: Ceiling,
    pub variant: u32,
    /// The next group of the ring, which is the one that has waited longest.
    cursor: usize,
    parts_read: usize,
    /// By contestant. For the others the pool rests, in case they start threads of their own.
    uses_pool: Vec<bool>,
}

impl CpuStopwatch {
    /// Tries the ceiling's variants, unless the best is `known` from another case.
    pub fn new(bench: Bench, ceiling: Ceiling, known: Option<u32>) -> Result<Self> {
        let pool = &bench.context.pool;
        let mut uses_pool = Vec::new();
        for contestant in &bench.contestants {
            pool.rest();
            pool.take_used();
            contestant.checked_call(0, " in a fresh process")?;
            uses_pool.push(pool.take_used());
        }
        let variants = ceiling.variants;
        let mut watch = Self { bench, ceiling, variant: 0, cursor: 1, parts_read: 0, uses_pool };
        watch.variant = match known {
            Some(variant) => variant,
            None => Ceiling::fastest_of(variants, |variant| watch.try_variant(variant))?,
        };
        Ok(watch)
    }

    /// Every call has activations that the one before it did not have.
    fn call(&self, index: usize, group: usize, row: usize, seed: u64) -> Result<Duration> {
        let (pool, contestant) = (&self.bench.context.pool, &self.bench.contestants[index]);
        let is_checked = (row + 1).is_multiple_of(ROWS_A_CHECK);
        // The row that is not kept has known inputs and no poison, where fresh ones have no answer.
        let is_spot_check =
            row == 0 && !contestant.operands.workload.problem.verifies_fresh_inputs();
        if is_checked {
            contestant.operands.set_input(Input::First)?
        } else if is_spot_check {
            contestant.operands.write_input(Input::Second)?
        } else {
            contestant.operands.refresh(seed)?
        }
        if self.uses_pool[index] {
            pool.wake()
        } else {
            pool.rest()
        }
        if is_checked {
            contestant.checked_call(group, " while it was being timed")
        } else if is_spot_check {
            contestant.spot_check(group).map(|()| Duration::ZERO)
        } else {
            contestant.call(group)
        }
    }

    /// Takes `count` groups from the cursor, and gives the first.
    fn advance(&mut self, count: usize) -> usize {
        let first = if self.cursor + count > self.bench.ring.groups { 0 } else { self.cursor };
        self.cursor = first + count;
        first
    }

    /// The groups that the read kernel is to read next.
    fn next_span(&mut self) -> Span {
        let wanted = MIN_READ_BYTES_A_THREAD * self.bench.context.pool.threads().max(2) as usize;
        let count =
            wanted.div_ceil(self.bench.ring.group_bytes).min(self.bench.ring.groups.div_ceil(2));
        let first = self.advance(count);
        self.bench.ring.groups(first, count)
    }

    fn try_variant(&mut self, variant: u32) -> Result<f64> {
        let span = self.next_span();
        let length = span.length().min(
            MOST_BYTES_TO_CHOOSE
                .max(MIN_READ_BYTES_A_THREAD * self.bench.context.pool.threads() as usize),
        );
        self.parts_read += 1;
        let start = self.parts_read % (span.length() / length) * length;
        Ok(self.read(&span.part(start, length), variant)?.0)
    }

    /// One call of the read kernel: its bytes a second, and its time.
    fn read(&self, span: &Span, variant: u32) -> Result<(f64, Duration)> {
        self.bench.context.pool.wake();
        let started = Instant::now();
        self.ceiling.read(span, variant)?;
        let elapsed = started.elapsed().max(Duration::from_nanos(1));
        Ok((span.length() as f64 / elapsed.as_secs_f64(), elapsed))
    }
}

impl Stopwatch for CpuStopwatch {
    fn slice(&mut self, duration: Duration, rows: usize) -> Result<Samples> {
        let mut order: Vec<usize> = (0..self.bench.contestants.len()).collect();
        let mut times = vec![Vec::new(); order.len()];
        let mut rates = Vec::new();
        let (mut in_kernels, mut in_ceiling) = (Duration::ZERO, Duration::ZERO);
        let started = Instant::now();
        // Row 0 is not kept: it wakes the threads, and brings code and activations back to cache.
        for row in (0..).take_while(|&row| row <= rows || started.elapsed() < duration) {
            fastrand::shuffle(&mut order);
            let (group, seed) = (self.advance(1), fastrand::u64(..));
            for &index in &order {
                let elapsed = self.call(index, group, row, seed)?;
                if row > 0 {
                    in_kernels += elapsed;
                    times[index].push(elapsed.as_nanos().max(1) as f64);
                }
            }
            if row % ROWS_A_SPOT_CHECK == 1 {
                for contestant in &self.bench.contestants {
                    contestant.operands.verify(STALE)?;
                }
            }
            if in_ceiling * KERNEL_TIME_PARTS < in_kernels {
                let span = self.next_span();
                let (rate, elapsed) = self.read(&span, self.variant)?;
                in_ceiling += elapsed;
                rates.push(rate);
            }
        }
        Ok(Samples { ceilings: vec![rates; times.len()], times, ..Samples::default() })
    }

    fn finish(self: Box<Self>) -> Result<Ending> {
        let last = self.cursor.saturating_sub(1).min(self.bench.ring.groups - 1);
        for contestant in &self.bench.contestants {
            contestant.check_after_timing(last)?;
        }
        let source = format!("host clock, {}", self.bench.context.platform.cache.name());
        Ok(Ending { source, gpu_state: None })
    }
}
