//! A problem in one kernel's layout, kept while the shape stays the same.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::device::{Buffer, Device, Span};
use super::heartbeat::Phase;
use super::kernel::Kernel;
use super::protocol::SubjectId;
use crate::operation::{BufferSpec, Buffers, Draw, InputValues, OperationSpec, Problem, Slot};
use crate::schema::{Bytes, Shape, Status};

/// No layout needs more than this for each plain byte, beyond room to pad a small shape.
const MAX_GROWTH: usize = 16;
const MAX_PADDING: usize = 256 << 20;

pub struct Workload {
    pub kernel: Rc<Kernel>,
    pub shape: Shape,
    draw: Draw,
    pub buffers: Buffers,
    pub problem: Rc<dyn Problem>,
    /// Zero for a kernel that packs nothing.
    pub pack_time: Duration,
    /// On the host, for each buffer that the kernel packs. An input's is used again for each call.
    packed_cold: Vec<Option<Buffer>>,
    packed_inputs: Vec<Option<Buffer>>,
}

fn sizes<'a>(specs: &'a [BufferSpec], packed: &'a [Option<Buffer>]) -> impl Iterator<Item = usize> {
    let pairs = specs.iter().zip(packed);
    pairs.map(|(spec, packed)| packed.as_ref().map_or(spec.bytes, |packed| packed.span().length()))
}

impl Workload {
    /// Of each cold buffer, as the kernel takes it.
    pub fn cold_sizes(&self) -> impl Iterator<Item = usize> {
        sizes(&self.buffers.cold, &self.packed_cold)
    }

    pub fn input_sizes(&self) -> impl Iterator<Item = usize> {
        sizes(&self.buffers.inputs, &self.packed_inputs)
    }

    /// `None` where it has no cold buffer.
    pub fn largest_cold(&self) -> Option<usize> {
        self.cold_sizes().max()
    }

    /// Whether both would be given the very same cold bytes, and leave them so.
    pub fn shares_cold_with(&self, other: &Self) -> bool {
        let is_plain = |load: &Self| {
            load.packed_cold.iter().all(Option::is_none)
                && load.buffers.cold.iter().all(|buffer| !buffer.is_in_place)
        };
        is_plain(self) && is_plain(other) && self.kernel.spec.shares_data_with(&other.kernel.spec)
    }

    pub fn bytes_expected(&self) -> Bytes {
        let specs = self.buffers.cold.iter().chain(&self.buffers.inputs);
        let all = specs.zip(self.cold_sizes().chain(self.input_sizes()));
        Bytes(all.filter(|(buffer, _)| buffer.is_read).map(|(_, bytes)| bytes as u64).sum())
    }

    /// On a GPU the second draw has no guards, so that a memory checker sees where each buffer ends.
    pub fn allocate(&self, size: usize, spec: &BufferSpec) -> Result<Buffer> {
        match &self.kernel.context.device {
            device @ Device::Gpu(_) if self.draw == Draw::Second => Buffer::bare(device, size),
            device => Buffer::new(device, size, &spec.name),
        }
    }

    /// Writes a cold buffer as the kernel takes it.
    pub fn write_cold(&self, index: usize, out: &Span) -> Result<()> {
        match &self.packed_cold[index] {
            // SAFETY: host memory that only `self` holds, and that nothing writes after packing.
            Some(packed) => out.write(unsafe {
                std::slice::from_raw_parts(packed.span().start(), packed.span().length())
            }),
            None => {
                out.fill(&|bytes| self.kernel.in_hooks(|| self.problem.write_cold(index, bytes)))
            }
        }
    }

    /// Lays each input out as the kernel takes it, and gives the time that its packers took.
    pub fn pack_inputs(&self, values: &mut InputValues) -> Result<Duration> {
        let mut time = Duration::ZERO;
        for (index, (bytes, packed)) in
            values.buffers.iter_mut().zip(&self.packed_inputs).enumerate()
        {
            if let Some(out) = packed {
                out.span().write(&vec![0; out.span().length()])?;
                time += pack(&self.kernel, self.shape, Slot::Input(index), &[bytes], out)?;
                *bytes = out.span().read()?;
            }
        }
        Ok(time)
    }
}

#[derive(Default)]
pub struct Workloads {
    shape: Option<Shape>,
    by_subject: HashMap<(SubjectId, Draw), Rc<Workload>>,
    problems: Vec<(OperationSpec, Draw, Rc<dyn Problem>)>,
}

impl Workloads {
    /// Forgets what is of another shape, or of a hard draw that has been tried.
    fn turn_to(&mut self, shape: Shape, draw: Draw) {
        if self.shape != Some(shape) {
            *self = Self { shape: Some(shape), ..Self::default() };
        }
        let is_needed = |other: Draw| other == draw || !matches!(other, Draw::Hard(_));
        self.by_subject.retain(|&(_, other), _| is_needed(other));
        self.problems.retain(|&(_, other, _)| is_needed(other));
    }

    pub fn problem(
        &mut self,
        kernel: &Kernel,
        shape: Shape,
        draw: Draw,
    ) -> Result<Rc<dyn Problem>> {
        self.turn_to(shape, draw);
        let mut known = self.problems.iter().filter(|(_, other, _)| *other == draw);
        if let Some((.., problem)) = known.find(|(spec, ..)| spec.shares_problem_with(&kernel.spec))
        {
            return Ok(Rc::clone(problem));
        }
        let problem = kernel.in_hooks(|| kernel.operation.problem(shape, draw))?;
        self.problems.push((kernel.spec.clone(), draw, Rc::clone(&problem)));
        Ok(problem)
    }

    pub fn get(&mut self, kernel: &Rc<Kernel>, shape: Shape, draw: Draw) -> Result<Rc<Workload>> {
        self.turn_to(shape, draw);
        if let Some(known) = self.by_subject.get(&(kernel.subject, draw)) {
            return Ok(Rc::clone(known));
        }
        let buffers = kernel
            .operation
            .buffers(shape)
            .map_err(|why| kernel.fault(Status::Unsupported, why))?;
        let room = |specs: &[BufferSpec], slot: fn(usize) -> Slot| -> Result<Vec<_>> {
            (0..)
                .zip(specs)
                .map(|(index, spec)| room_to_pack(kernel, shape, slot(index), spec))
                .collect()
        };
        let (packed_cold, packed_inputs) =
            (room(&buffers.cold, Slot::Cold)?, room(&buffers.inputs, Slot::Input)?);
        let problem = self.problem(kernel, shape, draw)?;
        let pack_time = pack_cold(kernel, shape, &*problem, &packed_cold)?;
        let workload = Rc::new(Workload {
            kernel: Rc::clone(kernel),
            shape,
            draw,
            buffers,
            problem,
            pack_time,
            packed_cold,
            packed_inputs,
        });
        self.by_subject.insert((kernel.subject, draw), Rc::clone(&workload));
        Ok(workload)
    }
}

/// `None` where the kernel takes the buffer plain.
fn room_to_pack(
    kernel: &Kernel,
    shape: Shape,
    slot: Slot,
    spec: &BufferSpec,
) -> Result<Option<Buffer>> {
    let function = kernel.operation.function_names().packed_size.replace('*', &spec.name);
    match kernel.during(Phase::Pack, || kernel.functions.packed_size(shape, slot)) {
        Some(0) => Err(kernel.fault(Status::Unsupported, format!("{function} returned 0"))),
        Some(size) if size > spec.bytes * MAX_GROWTH + MAX_PADDING => Err(kernel.fault(
            Status::Failed,
            format!("{function} returned {size}, over {MAX_GROWTH} times the plain {}", spec.name),
        )),
        size => size.map(|size| Buffer::new(&Device::Cpu, size, &spec.name)).transpose(),
    }
}

fn pack_cold(
    kernel: &Kernel,
    shape: Shape,
    problem: &dyn Problem,
    packed: &[Option<Buffer>],
) -> Result<Duration> {
    if packed.iter().all(Option::is_none) {
        return Ok(Duration::ZERO);
    }
    let made = kernel.in_hooks(|| {
        (0..packed.len()).map(|index| problem.cold(index)).collect::<Result<Vec<_>>>()
    })?;
    let plain: Vec<&[u8]> = made.iter().map(|bytes| (**bytes).as_ref()).collect();
    let outs = packed.iter().enumerate().filter_map(|(index, out)| Some((index, out.as_ref()?)));
    outs.map(|(index, out)| pack(kernel, shape, Slot::Cold(index), &plain, out)).sum()
}

/// Gives the time that the packer took.
fn pack(
    kernel: &Kernel,
    shape: Shape,
    slot: Slot,
    plain: &[&[u8]],
    out: &Buffer,
) -> Result<Duration> {
    let (code, time) = kernel.during(Phase::Pack, || {
        let started = Instant::now();
        // SAFETY: the kernel's own operation made the plain buffers for this shape, and `out` has
        // the size that the kernel asked for.
        let code = unsafe { kernel.functions.pack(shape, slot, plain, out.span().start()) };
        (code, started.elapsed())
    });
    if code != 0 {
        return Err(kernel.refusal(Phase::Pack, code));
    }
    match out.overrun()? {
        Some(place) => Err(kernel.fault(
            Status::Wrong,
            format!("{} wrote {place} of `out`", Phase::Pack.name(&*kernel.operation)),
        )),
        None => Ok(time),
    }
}
