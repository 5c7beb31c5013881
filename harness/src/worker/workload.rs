//! A problem in one kernel's layout, kept while the shape stays the same.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::device::{Buffer, Device};
use super::heartbeat::Phase;
use super::kernel::Kernel;
use super::protocol::SubjectId;
use crate::operation::{Buffers, Draw, OperationSpec, Problem};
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
    /// On the host, for each cold buffer that the kernel packs.
    packed: Vec<Option<Buffer>>,
}

impl Workload {
    /// Each cold buffer as the kernel takes it.
    pub fn cold(&self) -> impl Iterator<Item = &[u8]> {
        self.packed.iter().enumerate().map(|(index, packed)| match packed {
            // SAFETY: host memory that only `self` holds, and that nothing writes after packing.
            Some(packed) => unsafe {
                std::slice::from_raw_parts(packed.span().start(), packed.span().length())
            },
            None => self.problem.cold(index),
        })
    }

    pub fn largest_cold(&self) -> usize {
        self.cold().map(<[u8]>::len).max().unwrap_or(1)
    }

    pub fn bytes_expected(&self) -> Bytes {
        let cold = self.buffers.cold.iter().zip(self.cold().map(<[u8]>::len));
        let all = cold.chain(self.buffers.inputs.iter().map(|input| (input, input.bytes)));
        Bytes(all.filter(|(buffer, _)| buffer.is_read).map(|(_, bytes)| bytes as u64).sum())
    }
}

#[derive(Default)]
pub struct Workloads {
    shape: Option<Shape>,
    problems: HashMap<(OperationSpec, Draw), Rc<dyn Problem>>,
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
        let mut sizes = Vec::new();
        for (index, buffer) in buffers.cold.iter().enumerate() {
            sizes.push(packed_size(kernel, shape, index, buffer.bytes)?);
        }
        let key = (kernel.spec.problem_key(), draw);
        let problem = match self.problems.get(&key) {
            Some(known) => Rc::clone(known),
            None => kernel.operation.problem(shape, draw)?,
        };
        self.problems.insert(key, Rc::clone(&problem));
        let (mut packed, started) = (Vec::new(), Instant::now());
        for size in sizes {
            packed.push(size.map(|size| pack(kernel, shape, &*problem, size)).transpose()?);
        }
        let pack_time =
            if packed.iter().any(Option::is_some) { started.elapsed() } else { Duration::ZERO };
        let workload = Rc::new(Workload {
            kernel: Rc::clone(kernel),
            shape,
            buffers,
            problem,
            pack_time,
            packed,
        });
        self.by_subject.insert((kernel.subject, draw), Rc::clone(&workload));
        Ok(workload)
    }
}

fn packed_size(
    kernel: &Kernel,
    shape: Shape,
    buffer: usize,
    plain: usize,
) -> Result<Option<usize>> {
    match kernel.during(Phase::Pack, || kernel.functions.packed_size(shape, buffer)) {
        Some(0) => Err(kernel.fault(Status::Unsupported, "hk_packed_size returned 0")),
        Some(size) if size > plain * MAX_GROWTH + MAX_PADDING => Err(kernel.fault(
            Status::Failed,
            format!("hk_packed_size returned {size}, over {MAX_GROWTH} bytes a weight"),
        )),
        size => Ok(size),
    }
}

fn pack(kernel: &Kernel, shape: Shape, problem: &dyn Problem, size: usize) -> Result<Buffer> {
    let out = Buffer::new(&Device::Cpu, size)?;
    // SAFETY: the kernel's own operation made the problem for this shape, and `out` has the size
    // that the kernel asked for.
    let code = kernel.during(Phase::Pack, || unsafe {
        kernel.functions.pack(shape, problem, out.span().start())
    });
    if code != 0 {
        return Err(kernel.refusal(Phase::Pack, code));
    }
    match out.overrun()? {
        Some(place) => Err(kernel.fault(Status::Wrong, format!("hk_pack wrote {place} of `out`"))),
        None => Ok(out),
    }
}
