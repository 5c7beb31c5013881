//! Times GPU kernels too short for an event pair: a graph of many launches walks the ring, and
//! device events time its replay. Graphs are queued back to back, so the GPU never waits.

use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::bench::{Bench, Contestant, Ending, STALE, Stopwatch};
use super::ceiling::Ceiling;
use super::device::{Event, Gpu, Graph, Span, Uncaptured};
use super::protocol::{Samples, Slice, SubjectId};
use crate::operation::Input;
use crate::schema::{Bytes, CacheMode, GpuState, Status};

/// A replay goes round the ring until it has this many launches or bytes.
const ENOUGH_LAUNCHES: usize = 256;
const ENOUGH_BYTES: usize = 1 << 30;
/// An idle GPU takes about this long to reach its working clocks.
const WARM_UP: Duration = Duration::from_millis(150);
/// The launches of a replay take turns on this many sets of activations, all rewritten between
/// replays. More would not stay in cache, as a real token's activations do.
const OPERAND_SETS: usize = 4;
/// A kernel that is this much slower on inputs that it has not seen remembers those that it has.
const MEMORY_FACTOR: f64 = 1.1;
const MEMORY_NANOS: f64 = 500.0;
const MEMORY_TRIES: u64 = 5;
/// Plain launches in each row, whose time on the host is taken. So few never fill the queue.
const TIMED_LAUNCHES: u32 = 16;
/// A launcher that stalls now and then needs hundreds of launches to show it. Long kernels get
/// fewer, since they hide more of the host's time.
const MIN_LAUNCH_ROWS: u32 = 5;
const MAX_LAUNCH_ROWS: u32 = 40;
const LAUNCH_TIME: Duration = Duration::from_millis(50);
/// ROCm's events sometimes give a time of zero or less. It is taken again, this often at most.
const TIMING_TRIES: usize = 3;
/// Work that is left on the device for this long after its stream has ended was not on that stream.
const LEAST_ESCAPED: Duration = Duration::from_micros(200);
const ESCAPE_TRIES: usize = 5;
const OFF_STREAM: &str = "its work does not go to a->stream, so it cannot be timed";
const UNJOINED: &str =
    "it leaves work on another stream that a->stream never waits for; join it with an event";
const WHEN_REPLAYED: &str = " when replayed; does every launch go to a->stream? If so, the runtime's \
                             graphs may be at fault: try --no-graphs";
const WHEN_QUEUED: &str = " when launched many times in a row; does every launch go to a->stream?";

static IS_WARM: AtomicBool = AtomicBool::new(false);

/// What a batch of launches does. Each `index` is that of a contestant.
#[derive(Clone, Copy, PartialEq)]
enum Work {
    Kernel {
        index: usize,
    },
    /// One launch on each set of operands.
    Sample {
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

impl Batch {
    /// Ends the complaint about a wrong answer.
    fn occasion(&self) -> &'static str {
        if self.graph.is_some() { WHEN_REPLAYED } else { WHEN_QUEUED }
    }
}

pub struct GpuStopwatch {
    /// The contestants' come first, in their order.
    batches: Vec<Batch>,
    bench: Bench,
    ceiling: Ceiling,
    gpu: Rc<Gpu>,
    uses_graphs: bool,
    /// Each launch of a replay has inputs of its own, since a contestant remembers its inputs.
    is_unrepeated: bool,
    uncaptured: Vec<SubjectId>,
    state: Option<GpuState>,
}

impl GpuStopwatch {
    pub fn new(
        mut bench: Bench,
        ceiling: Ceiling,
        gpu: &Rc<Gpu>,
        uses_graphs: bool,
    ) -> Result<Self> {
        let uses_graphs = uses_graphs && bench.context.platform.allows_graphs;
        bench.contestants.iter_mut().try_for_each(|one| one.add_operand_sets(OPERAND_SETS))?;
        let mut watch = Self {
            batches: Vec::new(),
            bench,
            ceiling,
            gpu: Rc::clone(gpu),
            uses_graphs,
            is_unrepeated: false,
            uncaptured: Vec::new(),
            state: None,
        };
        let indices = 0..watch.bench.contestants.len();
        for contestant in &watch.bench.contestants {
            contestant.checked_call(0, " in a fresh process")?;
        }
        let launches = indices.clone().map(|index| watch.launches(Work::Kernel { index })).max();
        for index in indices.clone() {
            watch.is_unrepeated |= watch.remembers(index)?;
        }
        if let Some(sets) = launches.filter(|_| watch.is_unrepeated) {
            watch.bench.contestants.iter_mut().try_for_each(|one| one.add_operand_sets(sets))?;
        }
        let mut batches: Vec<Batch> = indices
            .clone()
            .map(|index| watch.batch(Work::Kernel { index }))
            .collect::<Result<_>>()?;
        for (contestant, batch) in watch.bench.contestants.iter().zip(&batches) {
            if uses_graphs && batch.graph.is_none() {
                watch.uncaptured.push(contestant.kernel().subject);
                // A kernel with its own copy of the runtime finds the capture's error there, once.
                let _ = contestant.call(0);
            }
        }
        // Sides timed in different ways could not be compared, so one failure decides for all.
        if !watch.uncaptured.is_empty() {
            watch.uses_graphs = false;
            batches.iter_mut().for_each(|batch| batch.graph = None);
        }
        for (contestant, batch) in watch.bench.contestants.iter().zip(&batches) {
            contestant.check_calls(batch.occasion(), || watch.enqueue(batch))?;
            // A graph's nodes have shown as much already.
            if batch.graph.is_none()
                && contestant.kernel().on_device(|| watch.outlasts_stream(batch))?
            {
                return Err(contestant.kernel().fault(Status::Wrong, OFF_STREAM));
            }
        }
        if !IS_WARM.swap(true, Ordering::Relaxed) {
            let started = Instant::now();
            while started.elapsed() < WARM_UP {
                watch.time(&Vec::from_iter(&batches))?;
            }
        }
        for index in indices {
            let bytes = watch.bench.contestants[index].operands.workload.bytes_expected();
            batches.push(watch.fastest(bytes, |variant| Work::Ceiling { index, variant })?);
        }
        let platform = &watch.bench.context.platform;
        if platform.cache == CacheMode::Cold {
            batches.push(watch.fastest(platform.rotation, |variant| Work::Peak { variant })?);
        }
        watch.batches = batches;
        Ok(watch)
    }

    /// Whether it is faster on inputs that it has seen, which a replay's few sets would reward.
    fn remembers(&self, index: usize) -> Result<bool> {
        let (contestant, batch) =
            (&self.bench.contestants[index], self.batch(Work::Sample { index })?);
        if self.uses_graphs && batch.graph.is_none() {
            // A kernel with its own copy of the runtime finds the capture's error there, once.
            let _ = contestant.call(0);
        }
        let time = |seed| -> Result<f64> {
            contestant.refresh(seed)?;
            self.gpu.synchronize()?;
            Ok(self.time(&[&batch])?[0])
        };
        // A pause of the host looks the same, so it must happen every time.
        for _ in 0..MEMORY_TRIES {
            let seed = fastrand::u64(..);
            if time(seed)? < MEMORY_FACTOR * time(seed)? + MEMORY_NANOS {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The best read of about `bytes`, as chosen earlier or else now.
    fn fastest(&self, bytes: Bytes, work: impl Fn(u32) -> Work) -> Result<Batch> {
        let chosen = &self.bench.context.platform.read_variants;
        if let Some(variant) = chosen.get(bytes.0) {
            return self.batch(work(variant));
        }
        let variants = self.ceiling.variants;
        let mut batches: Vec<Batch> =
            (0..variants).map(|variant| self.batch(work(variant))).collect::<Result<_>>()?;
        let best = Ceiling::fastest_of(variants, |variant| {
            Ok(1.0 / self.time(&[&batches[variant as usize]])?[0])
        })?;
        chosen.set(bytes.0, best);
        Ok(batches.swap_remove(best as usize))
    }

    /// Whether the device is still busy long after the stream has ended. A pause of the host looks
    /// the same, so it must happen every time.
    fn outlasts_stream(&self, batch: &Batch) -> Result<bool> {
        for _ in 0..ESCAPE_TRIES {
            let (started, first) = (Instant::now(), Event::record(&self.gpu)?);
            self.enqueue(batch)?;
            Event::record(&self.gpu)?.nanos_since(&first)?;
            let on_stream = started.elapsed();
            self.gpu.synchronize()?;
            if started.elapsed() - on_stream < LEAST_ESCAPED.max(on_stream / 4) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn batch(&self, work: Work) -> Result<Batch> {
        let captured = self.uses_graphs.then(|| Graph::capture(&self.gpu, || self.launch(work)));
        let fault = match &captured {
            Some(Ok(graph)) if graph.nodes < self.launches(work) => Some(OFF_STREAM),
            Some(Err(Uncaptured::Unjoined)) => Some(UNJOINED),
            _ => None,
        };
        if let (Work::Kernel { index } | Work::Sample { index }, Some(fault)) = (work, fault) {
            return Err(self.bench.contestants[index].kernel().fault(Status::Wrong, fault));
        }
        Ok(Batch { work, graph: captured.and_then(Result::ok) })
    }

    /// What one launch reads of a group, in whole lines.
    fn span(&self, work: Work, group: usize) -> Span {
        let ring = &self.bench.ring;
        match work {
            Work::Peak { .. } => ring.whole(),
            Work::Kernel { index } | Work::Sample { index } | Work::Ceiling { index, .. } => {
                let expected = self.bench.contestants[index].operands.workload.bytes_expected();
                ring.stretch(group, index, (expected.0 as usize).next_multiple_of(64))
            }
        }
    }

    /// The bytes that one launch stands for. A small case's read can be shorter than that, since
    /// its inputs are not in the ring. They come from cache, and would add nothing to the read's time.
    fn bytes(&self, work: Work) -> usize {
        let read = self.span(work, 0).length();
        let Work::Ceiling { index, .. } = work else { return read };
        read.max(self.bench.contestants[index].operands.workload.bytes_expected().0 as usize)
    }

    fn launches(&self, work: Work) -> usize {
        let lap = match work {
            Work::Sample { .. } => return OPERAND_SETS,
            Work::Peak { .. } => 1,
            _ => self.bench.ring.groups,
        };
        ENOUGH_LAUNCHES
            .min(ENOUGH_BYTES.div_ceil(self.span(work, 0).length()))
            .next_multiple_of(lap)
    }

    fn launch(&self, work: Work) -> Result<()> {
        let groups = self.bench.ring.groups;
        for launch in 0..self.launches(work) {
            let (lap, group) = (launch / groups, launch % groups);
            match work {
                Work::Kernel { index } => {
                    // Neither neighbouring launches nor two laps over one copy get the same set.
                    let contestant = &self.bench.contestants[index];
                    let set = match contestant.updates_in_place() {
                        _ if self.is_unrepeated => launch,
                        false => (group + lap) % OPERAND_SETS,
                        // The set that is judged must have been updated just once.
                        true if launch == 0 => 0,
                        true => 1 + (group + lap) % (OPERAND_SETS - 1),
                    };
                    contestant.copies[group].call(contestant.operand_set(set))?;
                }
                Work::Sample { index } => {
                    let contestant = &self.bench.contestants[index];
                    contestant.copies[group].call(contestant.operand_set(launch))?;
                }
                Work::Ceiling { variant, .. } | Work::Peak { variant } => {
                    self.ceiling.read(&self.span(work, group), variant)?
                }
            }
        }
        Ok(())
    }

    fn refresh(&self) -> Result<()> {
        let seed = fastrand::u64(..);
        self.bench.contestants.iter().try_for_each(|contestant| contestant.refresh(seed))?;
        self.gpu.synchronize()
    }

    /// The host's nanoseconds for one plain launch, with the packing of its inputs.
    fn launch_cost(&self, index: usize) -> Result<f64> {
        let contestant = &self.bench.contestants[index];
        let call = || contestant.call(self.bench.ring.groups - 1);
        // The first one also wakes the driver.
        call()?;
        let total: Duration = (0..TIMED_LAUNCHES).map(|_| call()).sum::<Result<_>>()?;
        contestant.kernel().finish()?;
        contestant.operands.refresh(fastrand::u64(..))?;
        Ok((total / TIMED_LAUNCHES + contestant.operands.pack_time()).as_nanos().max(1) as f64)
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
        for _ in 0..TIMING_TRIES {
            let times = self.time_once(batches)?;
            if times.iter().all(|&nanos| nanos > 0.0) {
                return Ok(times);
            }
        }
        bail!(
            "the GPU's events gave a time of zero or less, {TIMING_TRIES} times running; update its runtime"
        )
    }

    fn time_once(&self, batches: &[&Batch]) -> Result<Vec<f64>> {
        let mut events = Vec::new();
        for batch in batches {
            if let Some(padding) = self.bench.ring.padding() {
                // The last variant has plain loads.
                self.ceiling.read(&padding, self.ceiling.variants - 1)?;
            }
            let start = Event::record(&self.gpu)?;
            self.enqueue(batch)?;
            events.push([start, Event::record(&self.gpu)?]);
        }
        let mut times = Vec::new();
        for (batch, pair) in batches.iter().zip(&events) {
            let wait = || pair[1].nanos_since(&pair[0]);
            let nanos = match batch.work {
                Work::Kernel { index } | Work::Sample { index } => {
                    self.bench.contestants[index].kernel().on_device(wait)?
                }
                _ => wait()?,
            };
            times.push(nanos / self.launches(batch.work) as f64);
        }
        Ok(times)
    }
}

impl Stopwatch for GpuStopwatch {
    fn uncaptured(&self) -> Vec<SubjectId> {
        self.uncaptured.clone()
    }

    fn slice(&mut self, Slice { duration, rows, .. }: Slice) -> Result<Samples> {
        let empty = vec![Vec::new(); self.bench.contestants.len()];
        let calls_a_row =
            (0..empty.len()).map(|index| self.launches(Work::Kernel { index })).collect();
        let mut samples =
            Samples { times: empty.clone(), ceilings: empty, peaks: Vec::new(), calls_a_row };
        let mut order: Vec<&Batch> = self.batches.iter().collect();
        let (throttling, started) = (self.gpu.throttling(), Instant::now());
        for _ in (0..).take_while(|&row| row < rows || started.elapsed() < duration) {
            fastrand::shuffle(&mut order);
            self.refresh()?;
            // The first batch of a queue also pays for starting it, so an extra one goes first.
            let queue: Vec<&Batch> =
                self.batches.last().into_iter().chain(order.iter().copied()).collect();
            for (batch, nanos) in queue.iter().zip(self.time(&queue)?).skip(1) {
                let rate = self.bytes(batch.work) as f64 * 1e9 / nanos;
                match batch.work {
                    Work::Kernel { index } => samples.times[index].push(nanos),
                    Work::Ceiling { index, .. } => samples.ceilings[index].push(rate),
                    Work::Peak { .. } => samples.peaks.push(rate),
                    Work::Sample { .. } => {}
                }
            }
            for contestant in &self.bench.contestants {
                contestant.operands.verify(STALE)?;
            }
            let is_in_place = self.bench.contestants.iter().any(Contestant::updates_in_place);
            let launches = samples.calls_a_row.iter().copied().min().unwrap_or(0);
            let sets = if is_in_place { 1 } else { OPERAND_SETS.min(launches) };
            (0..sets).try_for_each(|set| self.bench.cross_check(set, 0))?;
        }
        self.state = self.gpu.state(throttling);
        Ok(samples)
    }

    fn time_launches(&self) -> Result<Vec<f64>> {
        let mut order: Vec<usize> = (0..self.bench.contestants.len()).collect();
        let (mut sums, mut rows, started) = (vec![0.0; order.len()], 0, Instant::now());
        while rows < MIN_LAUNCH_ROWS || (rows < MAX_LAUNCH_ROWS && started.elapsed() < LAUNCH_TIME)
        {
            fastrand::shuffle(&mut order);
            for &index in &order {
                sums[index] += self.launch_cost(index)?;
            }
            rows += 1;
        }
        Ok(sums.iter().map(|sum| sum / f64::from(rows)).collect())
    }

    fn finish(self: Box<Self>) -> Result<Ending> {
        for (contestant, batch) in self.bench.contestants.iter().zip(&self.batches) {
            contestant.operands.set_input(Input::First)?;
            contestant.check_calls(batch.occasion(), || self.enqueue(batch))?;
            contestant.check_after_timing(0)?;
        }
        let platform = &self.bench.context.platform;
        let method = match (self.uses_graphs, platform.allows_graphs) {
            (true, _) => "graph replay",
            (false, true) => "plain launches (capture failed)",
            (false, false) => "plain launches (--no-graphs)",
        };
        let inputs = if self.is_unrepeated { ", unrepeated inputs" } else { "" };
        let source =
            format!("device events, {method}{inputs}, {}", self.bench.ring.label(platform.cache));
        Ok(Ending { source, gpu_state: self.state })
    }
}
