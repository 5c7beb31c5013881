//! The order of work across streams, by vector clocks.
//!
//! Work runs as soon as it is submitted. This tells where a GPU could have run it otherwise.

use super::footprint::Footprint;
use super::memory::AddressSpace;
use super::stop::{Done, Stop};

pub const NULL_STREAM: usize = 0;

/// For each stream, how much of its work is sure to have ended.
#[derive(Clone, Default)]
pub struct Clock(Vec<u64>);

impl Clock {
    fn join(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own = (*own).max(*other));
    }

    fn covers(&self, work: &Work) -> bool {
        self.0.get(work.stream).is_some_and(|&ended| ended >= work.number)
    }
}

struct Stream {
    clock: Clock,
    /// It waits for the null stream, and that for it.
    is_blocking: bool,
}

struct Work {
    name: String,
    stream: usize,
    number: u64,
    footprint: Footprint,
}

pub struct Streams {
    streams: Vec<Stream>,
    host: Clock,
    /// The host has not waited for these.
    pending: Vec<Work>,
}

impl Default for Streams {
    fn default() -> Self {
        let null = Stream { clock: Clock::default(), is_blocking: true };
        Self { streams: vec![null], host: Clock::default(), pending: Vec::new() }
    }
}

impl Streams {
    pub fn create(&mut self, is_blocking: bool) -> usize {
        self.streams.push(Stream { clock: Clock::default(), is_blocking });
        self.streams.len() - 1
    }

    pub fn exists(&self, stream: usize) -> bool {
        stream < self.streams.len()
    }

    /// All that the stream's next work will wait for, which is what an event records.
    pub fn now(&self, stream: usize) -> Clock {
        let mut clock = self.host.clone();
        for (index, other) in self.streams.iter().enumerate() {
            let is_tied = (index == NULL_STREAM || stream == NULL_STREAM)
                && other.is_blocking
                && self.streams[stream].is_blocking;
            if index == stream || is_tied {
                clock.join(&other.clock);
            }
        }
        clock
    }

    pub fn wait(&mut self, stream: usize, event: &Clock) {
        self.streams[stream].clock.join(event);
    }

    pub fn wait_on_host(&mut self, event: &Clock) {
        self.host.join(event);
        self.pending.retain(|work| !self.host.covers(work));
    }

    pub fn wait_for_all(&mut self) {
        (0..self.streams.len()).for_each(|stream| self.wait_on_host(&self.now(stream)));
    }

    /// Fails if the work shares a byte with earlier work that need not have ended.
    pub fn submit(
        &mut self,
        stream: usize,
        name: &str,
        footprint: Footprint,
        space: &AddressSpace,
    ) -> Done {
        let mut clock = self.now(stream);
        for earlier in self.pending.iter().filter(|work| !clock.covers(work)) {
            if let Some(address) = footprint.conflict(&earlier.footprint) {
                return Stop::fault(format!(
                    "a race between streams: {name} and {} both touch {}, one writes it, and nothing orders them",
                    earlier.name,
                    space.describe(address)
                ));
            }
        }
        clock.0.resize(self.streams.len(), 0);
        clock.0[stream] += 1;
        self.pending.push(Work {
            name: name.to_owned(),
            stream,
            number: clock.0[stream],
            footprint,
        });
        self.streams[stream].clock = clock;
        Ok(())
    }

    /// The name of some work that may still run when `stream` has ended, and the first
    /// address that it writes.
    pub fn unjoined(&self, stream: usize) -> Option<(&str, Option<u64>)> {
        let clock = self.now(stream);
        let work = self.pending.iter().find(|work| !clock.covers(work))?;
        Some((&work.name, work.footprint.writes.first().map(|range| range.start)))
    }
}
