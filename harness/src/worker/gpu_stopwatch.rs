//! Times GPU kernels too short for an event pair: a graph of many launches walks the ring, and
//! device events time its replay. Graphs are queued back to back, so the GPU never waits.

use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::bench::{Bench, Stopwatch};
use super::ceiling::Ceiling;
use super::device::{Event, Gpu, Graph, Span};
use super::protocol::{Reply, Samples};
use crate::schema::{CacheMode, GpuState, Status};

/// A replay goes round the ring until it has this many launches or bytes.
const ENOUGH_LAUNCHES: usize = 256;
const ENOUGH_BYTES: usize = 1 << 30;
/// An idle GPU takes about this long to reach its working clocks.
const WARM_UP: Duration = Duration::from_millis(150);
const ESCAPED: &str = " when replayed; does every launch go to a->stream?";

static IS_WARM: AtomicBool = AtomicBool::new(false);

/// `index` is a contestant's.
#[derive(Clone, Copy, PartialEq)]
enum Work {
    Kernel {
        index: usize,
    },
    /// A plain read of the contestant's own copies.
    Ceiling {
        index: usize,
        variant: u32,
    },
    /// One launch that reads the whole ring.
    Peak {
        variant: u32,
    },
}

/// Launched one by one where it has no graph.
struct Batch {
    work: Work,
    graph: Option<Graph>,
}

pub struct GpuStopwatch {
    /// The contestants' come first, in their order.
    batches: Vec<Batch>,
    bench: Bench,
    ceiling: Ceiling,
    gpu: Rc<Gpu>,
    uses_graphs: bool,
    state: Option<GpuState>,
}

impl GpuStopwatch {
    pub fn new(bench: Bench, ceiling: Ceiling, gpu: &Rc<Gpu>) -> Result<Self> {
        let gpu = Rc::clone(gpu);
        let mut watch =
            Self { batches: Vec::new(), bench, ceiling, gpu, uses_graphs: true, state: None };
        let indices = 0..watch.bench.contestants.len();
        for contestant in &watch.bench.contestants {
            contestant.checked_call(0, " in a fresh process")?;
        }
        let mut batches: Vec<Batch> = indices
            .clone()
            .map(|index| watch.batch(Work::Kernel { index }))
            .collect::<Result<_>>()?;
        // Sides timed in different ways could not be compared, so one failure decides for all.
        if batches.iter().any(|batch| batch.graph.is_none()) {
            watch.uses_graphs = false;
            batches.iter_mut().for_each(|batch| batch.graph = None);
        }
        for (contestant, batch) in watch.bench.contestants.iter().zip(&batches) {
            contestant.operands.verify(ESCAPED, || watch.enqueue(batch))?;
        }
        if !IS_WARM.swap(true, Ordering::Relaxed) {
            let started = Instant::now();
            while started.elapsed() < WARM_UP {
                watch.time(&Vec::from_iter(&batches))?;
            }
        }
        for index in indices {
            batches.push(watch.fastest(|variant| Work::Ceiling { index, variant })?);
        }
        if watch.bench.context.platform.cache == CacheMode::Cold {
            batches.push(watch.fastest(|variant| Work::Peak { variant })?);
        }
        watch.batches = batches;
        Ok(watch)
    }

    fn fastest(&self, work: impl Fn(u32) -> Work) -> Result<Batch> {
        let variants = self.ceiling.variants;
        let mut batches: Vec<Batch> =
            (0..variants).map(|variant| self.batch(work(variant))).collect::<Result<_>>()?;
        let best = Ceiling::fastest_of(variants, |variant| {
            Ok(1.0 / self.time(&[&batches[variant as usize]])?[0])
        })?;
        Ok(batches.swap_remove(best as usize))
    }

    fn batch(&self, work: Work) -> Result<Batch> {
        let graph =
            if self.uses_graphs { Graph::capture(&self.gpu, || self.launch(work)) } else { None };
        if let (Work::Kernel { index }, Some(graph)) = (work, &graph)
            && graph.nodes < self.launches(work)
        {
            let detail = "its work does not go to a->stream, so it cannot be timed";
            return Err(self.bench.contestants[index].kernel().fault(Status::Wrong, detail));
        }
        Ok(Batch { work, graph })
    }

    /// What one launch reads of a group, in whole lines.
    fn span(&self, work: Work, group: usize) -> Span {
        let ring = &self.bench.ring;
        match work {
            Work::Peak { .. } => ring.groups(0, ring.groups),
            Work::Kernel { index } | Work::Ceiling { index, .. } => {
                let expected = self.bench.contestants[index].operands.workload.bytes_expected();
                ring.stretch(group, index, (expected.0 as usize).next_multiple_of(64))
            }
        }
    }

    fn launches(&self, work: Work) -> usize {
        let lap = if matches!(work, Work::Peak { .. }) { 1 } else { self.bench.ring.groups };
        ENOUGH_LAUNCHES
            .min(ENOUGH_BYTES.div_ceil(self.span(work, 0).length()))
            .next_multiple_of(lap)
    }

    fn launch(&self, work: Work) -> Result<()> {
        for group in (0..self.bench.ring.groups).cycle().take(self.launches(work)) {
            match work {
                Work::Kernel { index } => drop(self.bench.contestants[index].call(group)?),
                Work::Ceiling { variant, .. } | Work::Peak { variant } => {
                    self.ceiling.read(&self.span(work, group), variant)?
                }
            }
        }
        Ok(())
    }

    fn enqueue(&self, batch: &Batch) -> Result<()> {
        match &batch.graph {
            // SAFETY: a batch never leaves this stopwatch, which owns all that its graph names.
            Some(graph) => unsafe { graph.launch() },
            None => self.launch(batch.work),
        }
    }

    /// Nanoseconds a launch, for each of `batches` run in that order.
    fn time(&self, batches: &[&Batch]) -> Result<Vec<f64>> {
        let mut events = vec![Event::record(&self.gpu)?];
        for batch in batches {
            self.enqueue(batch)?;
            events.push(Event::record(&self.gpu)?);
        }
        let mut times = Vec::new();
        for (batch, pair) in batches.iter().zip(events.windows(2)) {
            let wait = || pair[1].nanos_since(&pair[0]);
            let nanos = match batch.work {
                Work::Kernel { index } => self.bench.contestants[index].kernel().on_device(wait)?,
                _ => wait()?,
            };
            times.push(nanos.max(1.0) / self.launches(batch.work) as f64);
        }
        Ok(times)
    }
}

impl Stopwatch for GpuStopwatch {
    fn slice(&mut self, duration: Duration, rows: usize) -> Result<Samples> {
        let empty = vec![Vec::new(); self.bench.contestants.len()];
        let mut samples = Samples { times: empty.clone(), ceilings: empty, peaks: Vec::new() };
        let mut order: Vec<&Batch> = self.batches.iter().collect();
        let started = Instant::now();
        for _ in (0..).take_while(|&row| row < rows || started.elapsed() < duration) {
            fastrand::shuffle(&mut order);
            // The first batch of a queue also pays for starting it, so an extra one goes first.
            let queue: Vec<&Batch> =
                self.batches.last().into_iter().chain(order.iter().copied()).collect();
            for (batch, nanos) in queue.iter().zip(self.time(&queue)?).skip(1) {
                let rate = self.span(batch.work, 0).length() as f64 * 1e9 / nanos;
                match batch.work {
                    Work::Kernel { index } => samples.times[index].push(nanos),
                    Work::Ceiling { index, .. } => samples.ceilings[index].push(rate),
                    Work::Peak { .. } => samples.peaks.push(rate),
                }
            }
        }
        self.state = self.gpu.state();
        Ok(samples)
    }

    fn finish(self: Box<Self>) -> Result<Reply> {
        for (contestant, batch) in self.bench.contestants.iter().zip(&self.batches) {
            contestant.operands.verify(ESCAPED, || self.enqueue(batch))?;
            contestant.check_after_timing(0)?;
        }
        let method =
            if self.uses_graphs { "graph replay" } else { "plain launches (capture failed)" };
        let source =
            format!("device events, {method}, {}", self.bench.context.platform.cache.name());
        Ok(Reply::Ended { source, gpu_state: self.state })
    }
}
