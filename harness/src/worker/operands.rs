//! A kernel's inputs, outputs and scratch, and the judging of what it leaves in them.

use std::cell::{Cell, Ref, RefCell};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;

use super::device::Buffer;
use super::workload::Workload;
use crate::operation::{BufferSpec, Input, InputValues, POISON, Results};
use crate::schema::Status;

pub struct Operands {
    pub workload: Rc<Workload>,
    pub inputs: Vec<Buffer>,
    outputs: Vec<Buffer>,
    scratch: Vec<Buffer>,
    /// These are the addresses of the inputs, the outputs and the scratch.
    pub addresses: [Vec<*mut u8>; 3],
    scalars: RefCell<Vec<f32>>,
    input: Cell<Input>,
    is_protected: Cell<bool>,
    pack_time: Cell<Duration>,
}

impl Operands {
    pub fn new(workload: &Rc<Workload>) -> Result<Self> {
        let buffers = &workload.buffers;
        let allocate = |(size, spec): (usize, &BufferSpec)| workload.allocate(size, spec);
        let plain = |specs: &[BufferSpec]| {
            specs.iter().map(|spec| allocate((spec.bytes, spec))).collect::<Result<Vec<_>>>()
        };
        let inputs = workload
            .input_sizes()
            .zip(&buffers.inputs)
            .map(allocate)
            .collect::<Result<Vec<_>>>()?;
        let (outputs, scratch) = (plain(&buffers.outputs)?, plain(&buffers.scratch)?);
        scratch.iter().try_for_each(|buffer| cover(buffer, 0))?;
        let operands = Self {
            workload: Rc::clone(workload),
            addresses: [&inputs, &outputs, &scratch]
                .map(|list| list.iter().map(|buffer| buffer.span().start()).collect()),
            inputs,
            outputs,
            scratch,
            scalars: RefCell::default(),
            input: Cell::new(Input::First),
            is_protected: Cell::new(false),
            pack_time: Cell::default(),
        };
        operands.set_input(Input::First).map(|()| operands)
    }

    /// Puts other inputs at the same addresses, and makes those that are only read read-only.
    pub fn set_input(&self, input: Input) -> Result<()> {
        self.write_input(input)?;
        for (buffer, spec) in self.inputs.iter().zip(&self.workload.buffers.inputs) {
            buffer.set_read_only(!spec.is_in_place);
        }
        self.is_protected.set(true);
        Ok(())
    }

    /// Puts inputs there that no call has seen.
    pub fn refresh(&self, seed: u64) -> Result<()> {
        self.write_input(Input::Fresh(seed))
    }

    /// They are left writable: changing a page's access would disturb every thread.
    pub fn write_input(&self, input: Input) -> Result<()> {
        self.input.set(input);
        self.write_values(self.workload.kernel.in_hooks(|| self.workload.problem.inputs(input))?)
    }

    pub fn write_values(&self, mut values: InputValues) -> Result<()> {
        self.pack_time.set(self.workload.pack_inputs(&mut values)?);
        self.scalars.replace(values.scalars);
        if self.is_protected.take() {
            self.inputs.iter().for_each(|buffer| buffer.set_read_only(false));
        }
        self.inputs
            .iter()
            .zip(values.buffers)
            .try_for_each(|(buffer, bytes)| buffer.span().write(&bytes))
    }

    pub fn input(&self) -> Input {
        self.input.get()
    }

    /// What packing the present inputs took.
    pub fn pack_time(&self) -> Duration {
        self.pack_time.get()
    }

    /// Undoes what earlier calls did to the inputs that are updated in place.
    pub fn restore(&self) -> Result<()> {
        let is_written = self.workload.buffers.inputs.iter().any(|spec| spec.is_in_place);
        if is_written { self.set_input(self.input.get()) } else { Ok(()) }
    }

    /// Covers the outputs with `byte`, and the scratch with NaNs.
    pub fn poison(&self, byte: u8) -> Result<()> {
        let scratch = self.scratch.iter().zip(&self.workload.buffers.scratch);
        let unkept = scratch.filter(|(_, spec)| !spec.is_in_place).map(|(buffer, _)| buffer);
        self.outputs.iter().try_for_each(|buffer| cover(buffer, byte))?;
        unkept.into_iter().try_for_each(|buffer| cover(buffer, POISON))
    }

    pub fn scalars(&self) -> Ref<'_, Vec<f32>> {
        self.scalars.borrow()
    }

    /// The outputs, and then the inputs that are updated in place.
    fn written(&self) -> impl Iterator<Item = (&Buffer, &BufferSpec)> {
        let buffers = &self.workload.buffers;
        let in_place = self.inputs.iter().zip(&buffers.inputs).filter(|(_, spec)| spec.is_in_place);
        self.outputs.iter().zip(&buffers.outputs).chain(in_place)
    }

    pub fn results(&self) -> Result<Results> {
        self.written().map(|(buffer, _)| buffer.span().read()).collect()
    }

    /// Judges the results as they are. `occasion` ends a complaint.
    pub fn verify(&self, occasion: &str) -> Result<()> {
        self.verify_with(Vec::new(), occasion).map(drop)
    }

    /// `cold` holds what the call left in the cold buffers that it updates. Gives the share of its
    /// tolerance that the kernel uses.
    pub fn verify_with(&self, cold: Results, occasion: &str) -> Result<f64> {
        let Workload { buffers, problem, kernel, .. } = &*self.workload;
        let wrong = |mistake: String| Err(kernel.fault(Status::Wrong, mistake + occasion));
        for (buffer, spec) in self.written().chain(self.scratch.iter().zip(&buffers.scratch)) {
            if let Some(place) = buffer.overrun()? {
                return wrong(format!("wrote {place} of {}", spec.name));
            }
        }
        if matches!(self.input(), Input::Fresh(_)) && !problem.verifies_fresh_inputs() {
            return Ok(0.0);
        }
        let mut results = self.results()?;
        results.extend(cold);
        let judgement = kernel.in_hooks(|| problem.judge(self.input(), &results))?;
        judgement.mistake.map_or(Ok(judgement.share), wrong)
    }
}

fn cover(buffer: &Buffer, byte: u8) -> Result<()> {
    buffer.span().write(&vec![byte; buffer.span().length()])
}
