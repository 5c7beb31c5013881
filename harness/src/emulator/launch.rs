//! One launch, on every core.
//!
//! Loading garbage is harmless, and so is sharing a byte, unless the results depend on it. So a
//! launch that does either is run again, with other garbage or in another order, and is at fault
//! only if memory then differs.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};

use super::footprint::{Footprint, Touches};
use super::grid::Geometry;
use super::group::Group;
use super::l2::L2;
use super::machine::{Machine, Unwritten};
use super::memory::{AddressSpace, Region, View};
use super::module::{Function, Module};
use super::program::Unit;
use super::stop::{Done, Stop};
use super::wave::State;
use crate::os::{cpuinfo, parallel};

/// As floats these give a huge number, a NaN and a huge negative one, so that no `min`, `max` or
/// product hides them all.
const GARBAGE: [u8; 3] = [0x7b, 0xff, 0xfb];
/// After this many instructions in which no workgroup ends, the code is taken never to end.
const HANG_INSTRUCTIONS: u64 = 1 << 28;
/// A launch that needs more than this is given up.
const MOST_INSTRUCTIONS: u64 = 1 << 32;
/// Strix Halo holds 32 waves in each of its 40 compute units.
const RESIDENT_WAVES: usize = 1280;
/// Threads take workgroups in batches of about this many waves.
const BATCH_WAVES: usize = 64;
/// A thread hands its lines to the L2 once it has this many.
const MOST_LINES: usize = 1 << 20;

pub struct Launch<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub geometry: Geometry,
    pub arguments: &'a [&'a [u8]],
    /// Workgroups run from the last to the first, unless they may wait for each other.
    pub is_reversed: bool,
    /// It is called often while the launch makes progress.
    pub pulse: &'a (dyn Fn() + Sync),
}

/// What was executed, in instructions of one wave.
#[derive(Clone, Default)]
pub struct Tally {
    pub launches: u64,
    /// The sum over the launches of each one's longest wave.
    pub longest_waves: u64,
    /// It is indexed by [`Unit`].
    units: [u64; 5],
    /// By source line, or by function where the code has no lines.
    pub origins: BTreeMap<String, u64>,
}

impl Tally {
    pub fn of(&self, unit: Unit) -> u64 {
        self.units[unit as usize]
    }

    pub fn total(&self) -> u64 {
        self.units.iter().sum()
    }
}

#[derive(Clone, Copy)]
struct Manner {
    garbage: u8,
    is_reversed: bool,
    is_parallel: bool,
}

/// What running some or all of the workgroups showed.
#[derive(Default)]
struct Seen {
    counts: Vec<u64>,
    longest_wave: u64,
    loads: Touches,
    stores: Touches,
    unwritten: Option<(u64, Unwritten)>,
    /// With the number of its batch, so that the first one is told whichever thread met it.
    stop: Option<(u64, Box<Stop>)>,
}

impl Launch<'_> {
    /// Adds its work to `tally`, and its traffic to `l2`.
    pub fn run(
        &self,
        space: &AddressSpace,
        tally: &mut Tally,
        l2: Option<&mut L2>,
    ) -> Done<Footprint> {
        self.function.require_model()?;
        let mut arguments = self.function.lay_out_arguments(&self.geometry, self.arguments);
        let length = arguments.len();
        arguments.resize(length + 64, 0);
        let mut space = space.clone();
        let region = Region::new(arguments.as_ptr(), length, "the kernel's arguments");
        // SAFETY: the arguments have 64 spare bytes, are only read, and outlive this copy of the space.
        unsafe { space.insert(Region { is_read_only: true, ..region }) };
        let (view, packet) = (View::new(&space), arguments.as_ptr() as u64);

        // Atomics run on one thread, so that their order and their rounding repeat.
        let talks = self.function.has_atomics || self.function.may_poll;
        let is_reversed = self.is_reversed && !self.function.may_poll;
        let manner = Manner { garbage: GARBAGE[0], is_reversed, is_parallel: !talks };
        let seen = Pass::new(self, &view, packet, manner, l2).run()?;
        let again = |manner: Manner| {
            view.restore();
            Pass::new(self, &view, packet, manner, None).run()
        };
        if !talks && seen.stores.are_shared(&seen.loads) {
            again(Manner { is_reversed: false, is_parallel: false, ..manner })?;
            let forwards = view.results();
            again(Manner { is_reversed: true, is_parallel: false, ..manner })?;
            if let Some(address) = view.difference(&forwards) {
                return Stop::fault(format!(
                    "a race in {}: {} depends on the order of its workgroups or waves",
                    self.function.name,
                    space.describe(address)
                ));
            }
        }
        if let Some((_, unwritten)) = &seen.unwritten {
            let first = view.results();
            for &garbage in &GARBAGE[1..] {
                again(Manner { garbage, ..manner })?;
                if let Some(address) = view.difference(&first) {
                    let (place, load) = (space.describe(address), self.describe(unwritten));
                    return Stop::fault(format!(
                        "a value that was never written reaches {place}: {load}"
                    ));
                }
            }
        }
        self.count(&seen, tally);
        Ok(Footprint { reads: seen.loads.ranges(), writes: seen.stores.ranges() })
    }

    fn describe(&self, Unwritten { what, instruction }: &Unwritten) -> String {
        format!(
            "it loads {what}, which was never written, {}",
            self.module.listing.locate(*instruction)
        )
    }

    fn count(&self, seen: &Seen, tally: &mut Tally) {
        let listing = &self.module.listing;
        tally.launches += 1;
        tally.longest_waves += seen.longest_wave;
        for (index, &count) in seen.counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            tally.units[listing.lines[index].unit() as usize] += count;
            *tally.origins.entry(listing.origin(index).to_owned()).or_default() += count;
        }
    }
}

/// One run through all the workgroups.
struct Pass<'a> {
    launch: &'a Launch<'a>,
    view: &'a View<'a>,
    packet: u64,
    manner: Manner,
    next_batch: AtomicU64,
    executed: AtomicU64,
    has_stopped: AtomicBool,
    /// The L2, and the batch whose lines it takes next. It sees them in one order on any machine.
    l2: Option<Mutex<(&'a mut L2, u64)>>,
    l2_moved: Condvar,
}

impl<'a> Pass<'a> {
    fn new(
        launch: &'a Launch,
        view: &'a View,
        packet: u64,
        manner: Manner,
        l2: Option<&'a mut L2>,
    ) -> Self {
        Self {
            launch,
            view,
            packet,
            manner,
            next_batch: AtomicU64::new(0),
            executed: AtomicU64::new(0),
            has_stopped: AtomicBool::new(false),
            l2: l2.map(|l2| Mutex::new((l2, 0))),
            l2_moved: Condvar::new(),
        }
    }

    fn run(&self) -> Done<Seen> {
        let Launch { geometry, .. } = self.launch;
        let (groups, cores) = (geometry.groups(), cpuinfo::usable_cores() as u64);
        let batch = match self.manner.is_parallel {
            true => (BATCH_WAVES.div_ceil(geometry.waves_a_group()) as u64)
                .min(groups.div_ceil(4 * cores)),
            false => groups,
        };
        let threads = groups.div_ceil(batch).min(cores) as usize;
        let mut parts = parallel::map(0..threads, |_| self.work(batch));
        let mut all = parts.pop().unwrap_or_default();
        for part in parts {
            all.counts.iter_mut().zip(part.counts).for_each(|(sum, count)| *sum += count);
            all.longest_wave = all.longest_wave.max(part.longest_wave);
            all.loads.append(part.loads);
            all.stores.append(part.stores);
            all.unwritten =
                all.unwritten.into_iter().chain(part.unwritten).min_by_key(|found| found.0);
            all.stop = all.stop.into_iter().chain(part.stop).min_by_key(|found| found.0);
        }
        match (all.stop.take(), &all.unwritten) {
            (Some((_, stop)), Some((_, unwritten))) if !matches!(*stop, Stop::Unmodelled(_)) => {
                Err(stop.and(&format!("; before that {}", self.launch.describe(unwritten))))
            }
            (Some((_, stop)), _) => Err(stop),
            (None, _) => {
                all.loads.tidy();
                all.stores.tidy();
                Ok(all)
            }
        }
    }

    /// One thread's share, taken `size` workgroups at a time.
    fn work(&self, size: u64) -> Seen {
        let Launch { module, geometry, .. } = self.launch;
        let mut machine = Machine {
            view: self.view,
            listing: &module.listing,
            code_base: module.base(),
            arguments_base: self.packet,
            lds: Default::default(),
            garbage: self.manner.garbage,
            unwritten: None,
            loads: Touches::default(),
            stores: Touches::default(),
            lines: self.l2.as_ref().map(|_| Vec::new()),
            operands: Default::default(),
            results: Default::default(),
        };
        let mut seen = Seen { counts: vec![0; module.listing.lines.len()], ..Seen::default() };
        let mut idle = Vec::new();
        while !self.has_stopped.load(Relaxed) {
            let batch = self.next_batch.fetch_add(1, Relaxed);
            let groups = batch * size..geometry.groups().min((batch + 1) * size);
            if groups.is_empty() {
                break;
            }
            if let Err(stop) = self.run_batch(batch, groups, &mut machine, &mut idle, &mut seen) {
                seen.stop = Some((batch, stop));
                self.has_stopped.store(true, Relaxed);
            }
            seen.unwritten =
                seen.unwritten.or(machine.unwritten.take().map(|found| (batch, found)));
            self.feed_l2(&mut machine, batch, true);
        }
        Seen { loads: machine.loads, stores: machine.stores, ..seen }
    }

    fn run_batch(
        &self,
        batch: u64,
        mut groups: Range<u64>,
        machine: &mut Machine,
        idle: &mut Vec<Group>,
        seen: &mut Seen,
    ) -> Done {
        let Launch { module, function, geometry, pulse, .. } = self.launch;
        let room = if function.may_poll { RESIDENT_WAVES / geometry.waves_a_group() } else { 1 };
        let (mut resident, mut since_an_end) = (VecDeque::new(), 0);
        loop {
            if resident.len() < room
                && let Some(number) = groups.next()
            {
                let group = idle.pop().unwrap_or_else(|| Group::new(geometry.waves_a_group()));
                resident.push_back(self.start(group, number));
            }
            let Some(mut group) = resident.pop_front() else { return Ok(()) };
            let executed = group.take_turn(module, machine, &mut seen.counts)?;
            pulse();
            since_an_end += executed;
            if machine.lines.as_ref().is_some_and(|lines| lines.len() > MOST_LINES) {
                self.feed_l2(machine, batch, false);
            }
            if self.executed.fetch_add(executed, Relaxed) > MOST_INSTRUCTIONS {
                let why = format!(
                    "one launch of {} is over the limit of {MOST_INSTRUCTIONS} instructions; try a smaller size",
                    function.name
                );
                return Err(Box::new(Stop::Unmodelled(why)));
            }
            match group.waves.iter().find(|wave| wave.state != State::Ended) {
                Some(wave) if since_an_end > HANG_INSTRUCTIONS => {
                    let place = module.listing.locate(wave.next);
                    let what = format!(
                        "hung: no workgroup ends in {HANG_INSTRUCTIONS} instructions, and one is {place}"
                    );
                    return Err(Box::new(Stop::Hang(what)));
                }
                Some(_) => resident.push_back(group),
                None => {
                    seen.longest_wave = group
                        .waves
                        .iter()
                        .map(|wave| wave.executed)
                        .fold(seen.longest_wave, u64::max);
                    since_an_end = 0;
                    idle.push(group);
                }
            }
        }
    }

    fn start(&self, mut group: Group, number: u64) -> Group {
        let Launch { function, geometry, .. } = self.launch;
        let turned = |index: u64, count: u64| {
            if self.manner.is_reversed { count - 1 - index } else { index }
        };
        group.lds.reset(function.lds_bytes + geometry.dynamic_lds_bytes, self.manner.garbage);
        for (index, wave) in (0..).zip(&mut group.waves) {
            wave.index = turned(index, geometry.waves_a_group() as u64) as usize;
            function.start(wave, geometry, turned(number, geometry.groups()), self.packet);
        }
        group
    }

    /// Waits until all earlier batches have had their turn.
    fn feed_l2(&self, machine: &mut Machine, batch: u64, is_last: bool) {
        let (Some(l2), Some(lines)) = (&self.l2, &mut machine.lines) else { return };
        let turn = l2.lock().unwrap_or_else(PoisonError::into_inner);
        let turn = self.l2_moved.wait_while(turn, |(_, next)| *next != batch);
        let (l2, next) = &mut *turn.unwrap_or_else(PoisonError::into_inner);
        lines.drain(..).for_each(|line| l2.touch(line));
        *next += u64::from(is_last);
        self.l2_moved.notify_all();
    }
}
