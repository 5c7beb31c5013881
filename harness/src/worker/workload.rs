//! A problem in one kernel's layout, kept while the shape stays the same.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::device::{Buffer, Device, Span};
use super::heartbeat::Phase;
use super::kernel::Kernel;
use super::protocol::SubjectId;
use crate::operation::{BufferSpec, Buffers, Draw, Input, Problem, Slot};
use crate::schema::{Bytes, Shape, Status};

/// No layout needs more than this for each plain byte, beyond room to pad a small shape.
const MAX_GROWTH: usize = 16;
const MAX_PADDING: usize = 256 << 20;

pub struct Workload {
    pub kernel: Rc<Kernel>,
    pub shape: Shape,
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
        is_plain(self) && is_plain(other) && self.kernel.spec.shares_cold_with(&other.kernel.spec)
    }

    pub fn bytes_expected(&self) -> Bytes {
        let specs = self.buffers.cold.iter().chain(&self.buffers.inputs);
        let all = specs.zip(self.cold_sizes().chain(self.input_sizes()));
        Bytes(all.filter(|(buffer, _)| buffer.is_read).map(|(_, bytes)| bytes as u64).sum())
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

    /// Each input as the kernel takes it, and the scalars.
    pub fn inputs(&self, input: Input) -> Result<(Vec<Vec<u8>>, Vec<f32>)> {
        let mut values = self.kernel.in_hooks(|| self.problem.inputs(input))?;
        for (index, (bytes, packed)) in
            values.buffers.iter_mut().zip(&self.packed_inputs).enumerate()
        {
            if let Some(out) = packed {
                out.span().write(&vec![0; out.span().length()])?;
                pack(&self.kernel, self.shape, Slot::Input(index), &[bytes], out)?;
                *bytes = out.span().read()?;
            }
        }
        Ok((values.buffers, values.scalars))
    }
}

#[derive(Default)]
pub struct Workloads {
    shape: Option<Shape>,
    by_subject: HashMap<(SubjectId, Draw), Rc<Workload>>,
}

impl Workloads {
    pub fn get(&mut self, kernel: &Rc<Kernel>, shape: Shape, draw: Draw) -> Result<Rc<Workload>> {
        if self.shape != Some(shape) {
            *self = Self { shape: Some(shape), ..Self::default() };
        }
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
        let mut others = self.by_subject.iter().filter(|((_, other), _)| *other == draw);
        let problem =
            match others.find(|(_, other)| other.kernel.spec.shares_problem_with(&kernel.spec)) {
                Some((_, other)) => Rc::clone(&other.problem),
                None => kernel.in_hooks(|| kernel.operation.problem(shape, draw))?,
            };
        let pack_time = pack_cold(kernel, shape, &*problem, &packed_cold)?;
        let workload = Rc::new(Workload {
            kernel: Rc::clone(kernel),
            shape,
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
    let started = Instant::now();
    for (index, out) in packed.iter().enumerate() {
        out.iter().try_for_each(|out| pack(kernel, shape, Slot::Cold(index), &plain, out))?;
    }
    Ok(started.elapsed())
}

fn pack(kernel: &Kernel, shape: Shape, slot: Slot, plain: &[&[u8]], out: &Buffer) -> Result<()> {
    // SAFETY: the kernel's own operation made the plain buffers for this shape, and `out` has the
    // size that the kernel asked for.
    let code = kernel.during(Phase::Pack, || unsafe {
        kernel.functions.pack(shape, slot, plain, out.span().start())
    });
    if code != 0 {
        return Err(kernel.refusal(Phase::Pack, code));
    }
    match out.overrun()? {
        Some(place) => Err(kernel.fault(
            Status::Wrong,
            format!("{} wrote {place} of `out`", Phase::Pack.name(&*kernel.operation)),
        )),
        None => Ok(()),
    }
}
