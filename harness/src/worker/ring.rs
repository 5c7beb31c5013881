//! Copies of the cold buffers, laid out so that every call finds its own out of cache.
//!
//! The ring is a run of equal groups, each with one copy of every kernel's cold buffers. Calls
//! walk it in order, so a copy comes round again only after all the rest has been read. Where the copies
//! are too few to outgrow the cache, padding follows them, and is read before each lap.

use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;

use anyhow::Result;

use super::context::Context;
use super::device::{Device, Memory, Span};
use super::protocol::{Platform, SubjectId};
use super::workload::Workload;
use crate::schema::{CacheMode, Shape};

/// A kernel is set up once for each copy, so their number has a limit.
const MAX_CPU_GROUPS: usize = 1 << 16;
const MAX_GPU_GROUPS: usize = 1 << 11;
/// A GPU's cache lines and widest loads need this much.
const ALIGNMENT: usize = 256;
/// Twice Strix Halo's memory-side cache. Streaming loads push nothing out of such a cache, so on an
/// AMD GPU even a large ring has padding, of this size or a quarter of the rotation.
const LEAST_AMD_PADDING: usize = 64 << 20;
/// Keeps one kernel's prefetches past its end out of the next kernel's weights.
const MAX_GAP: usize = 8192;

pub struct Ring {
    memory: Rc<dyn Memory>,
    pub group_bytes: usize,
    pub groups: usize,
    /// The copies alone would stay in cache.
    pub is_small: bool,
    /// This many more groups follow, which no kernel is given.
    padding_groups: usize,
    /// For each workload, where its cold buffers lie in a group.
    places: Vec<Vec<Range<usize>>>,
}

impl Ring {
    pub fn groups(&self, first: usize, count: usize) -> Span {
        Span::new(&self.memory, first * self.group_bytes, count * self.group_bytes)
    }

    /// Reading this pushes every copy out of cache.
    pub fn padding(&self) -> Option<Span> {
        (self.padding_groups > 0).then(|| self.groups(self.groups, self.padding_groups))
    }

    pub fn whole(&self) -> Span {
        self.groups(0, self.groups + self.padding_groups)
    }

    /// Says where a call finds its cold buffers, as a time's source has it.
    pub fn label(&self, cache: CacheMode) -> String {
        format!("{}{}", cache.name(), if self.is_small { " (flushed)" } else { "" })
    }

    /// One workload's cold buffers in one group.
    pub fn copy(&self, group: usize, workload: usize) -> Vec<Span> {
        let span = |place: &Range<usize>| {
            Span::new(&self.memory, group * self.group_bytes + place.start, place.len())
        };
        self.places[workload].iter().map(span).collect()
    }

    /// From the start of a workload's copy, `bytes` long or up to the end of the group.
    pub fn stretch(&self, group: usize, workload: usize, bytes: usize) -> Span {
        let start = self.places[workload].first().map_or(0, |place| place.start);
        Span::new(
            &self.memory,
            group * self.group_bytes + start,
            bytes.min(self.group_bytes - start),
        )
    }
}

/// Keeps the last ring, since new memory is slow to fault in and to fill.
#[derive(Default)]
pub struct Arena {
    last: Option<(Shape, Vec<SubjectId>, Rc<Ring>)>,
}

impl Arena {
    pub fn ring(
        &mut self,
        context: &Context,
        shape: Shape,
        workloads: &[Rc<Workload>],
    ) -> Result<Rc<Ring>> {
        let subjects: Vec<SubjectId> = workloads.iter().map(|load| load.kernel.subject).collect();
        if let Some((last_shape, last_subjects, ring)) = &self.last
            && (*last_shape, last_subjects) == (shape, &subjects)
        {
            return Ok(Rc::clone(ring));
        }
        let (places, group_bytes) = lay_out(workloads, context.platform.rotation.0 as usize);
        let (groups, is_small) = count_groups(context, workloads, group_bytes);
        let padding_groups = padding_bytes(&context.platform, is_small).div_ceil(group_bytes);
        let length = (groups + padding_groups) * group_bytes;
        let old = self.last.take().map(|(_, _, ring)| Rc::clone(&ring.memory));
        let memory = match old.filter(|memory| memory.length() >= length) {
            Some(memory) => memory,
            // The margin lets the next shape's ring, which rounds differently, fit too.
            None => context.device.allocate(length + length / 8)?,
        };
        memory.set_read_only(false);
        let mut written = HashSet::new();
        for (places, workload) in places.iter().zip(workloads) {
            for (index, place) in
                places.iter().enumerate().filter(|(_, place)| written.insert(place.start))
            {
                workload.write_cold(index, &Span::new(&memory, place.start, place.len()))?;
            }
        }
        memory.repeat_start(group_bytes, groups + padding_groups)?;
        let mut cold = workloads.iter().flat_map(|load| &load.buffers.cold);
        memory.set_read_only(!cold.any(|buffer| buffer.is_in_place));
        context.device.finish()?;
        let ring = Rc::new(Ring { memory, group_bytes, groups, is_small, padding_groups, places });
        self.last = Some((shape, subjects, Rc::clone(&ring)));
        Ok(ring)
    }
}

/// Places the workloads in random order, and gives the size of a group.
fn lay_out(workloads: &[Rc<Workload>], rotation: usize) -> (Vec<Vec<Range<usize>>>, usize) {
    let mut order: Vec<usize> = (0..workloads.len()).collect();
    fastrand::shuffle(&mut order);
    let mut places = vec![Vec::new(); workloads.len()];
    let mut end: usize = 0;
    for (placed, &index) in order.iter().enumerate() {
        // Buffers that push themselves out of cache need no copy for each kernel. With one each,
        // a kernel would be faster or slower by the luck of its pages.
        let is_large = workloads[index].cold_sizes().sum::<usize>() >= rotation;
        let is_twin =
            |&&other: &&usize| is_large && workloads[index].shares_cold_with(&workloads[other]);
        if let Some(&twin) = order[..placed].iter().find(is_twin) {
            places[index] = places[twin].clone();
            continue;
        }
        for size in workloads[index].cold_sizes() {
            let start = end.next_multiple_of(ALIGNMENT);
            end = start + size;
            places[index].push(start..end);
        }
        end += MAX_GAP.min(workloads[index].largest_cold().unwrap_or(0) / 16);
    }
    (places, end.max(1).next_multiple_of(ALIGNMENT))
}

/// Also says whether that many groups are too few to push each other out of cache.
fn count_groups(
    context: &Context,
    workloads: &[Rc<Workload>],
    group_bytes: usize,
) -> (usize, bool) {
    let rotation = context.platform.rotation.0 as usize;
    let Some(smallest) = workloads.iter().filter_map(|load| load.largest_cold()).min() else {
        return (1, false);
    };
    let (wanted, most) = match (context.platform.cache, &context.device) {
        (CacheMode::Hot, _) => (1, 1),
        (CacheMode::Cold, Device::Cpu) => (rotation.div_ceil(group_bytes), MAX_CPU_GROUPS),
        // A replay walks one kernel's copies alone, so those must outgrow the cache by themselves.
        (CacheMode::Cold, _) => (rotation.div_ceil(smallest), MAX_GPU_GROUPS),
    };
    (wanted.min(most), wanted > most)
}

fn padding_bytes(platform: &Platform, is_small: bool) -> usize {
    let rotation = platform.rotation.0 as usize;
    // NVIDIA's cards have no memory-side cache, and on an H100 the read adds 0.35 us to every launch.
    let is_amd = platform.gpu.as_ref().is_some_and(|runtime| !runtime.is_nvidia);
    match platform.cache {
        CacheMode::Cold if is_small => rotation,
        CacheMode::Cold if is_amd => LEAST_AMD_PADDING.max(rotation / 4),
        _ => 0,
    }
}
