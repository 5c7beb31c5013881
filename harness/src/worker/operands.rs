//! A kernel's inputs, outputs and scratch, and the judging of what it leaves in them.

use std::cell::{Cell, Ref, RefCell};
use std::rc::Rc;

use anyhow::Result;

use super::device::Buffer;
use super::workload::Workload;
use crate::operation::{BufferSpec, Input, POISON};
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
}

impl Operands {
    pub fn new(workload: &Rc<Workload>) -> Result<Self> {
        let (buffers, device) = (&workload.buffers, &workload.kernel.context.device);
        let allocate = |(size, spec): (usize, &BufferSpec)| Buffer::new(device, size, &spec.name);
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
        let (values, scalars) = self.workload.inputs(input)?;
        self.input.set(input);
        self.scalars.replace(scalars);
        if self.is_protected.take() {
            self.inputs.iter().for_each(|buffer| buffer.set_read_only(false));
        }
        self.inputs.iter().zip(values).try_for_each(|(buffer, bytes)| buffer.span().write(&bytes))
    }

    /// Undoes what earlier calls did to the inputs that are updated in place.
    pub fn restore(&self) -> Result<()> {
        let is_written = self.workload.buffers.inputs.iter().any(|spec| spec.is_in_place);
        if is_written { self.set_input(self.input.get()) } else { Ok(()) }
    }

    pub fn poison(&self) -> Result<()> {
        let scratch = self.scratch.iter().zip(&self.workload.buffers.scratch);
        let unkept = scratch.filter(|(_, spec)| !spec.is_in_place).map(|(buffer, _)| buffer);
        self.outputs.iter().chain(unkept).try_for_each(|buffer| cover(buffer, POISON))
    }

    pub fn scalars(&self) -> Ref<'_, Vec<f32>> {
        self.scalars.borrow()
    }

    /// Judges the results as they are. `occasion` ends a complaint.
    pub fn verify(&self, occasion: &str) -> Result<()> {
        self.verify_with(Vec::new(), occasion)
    }

    /// `cold` holds what the call left in the cold buffers that it updates.
    pub fn verify_with(&self, cold: Vec<Vec<u8>>, occasion: &str) -> Result<()> {
        match self.mistake(cold)? {
            Some(mistake) => Err(self.workload.kernel.fault(Status::Wrong, mistake + occasion)),
            None => Ok(()),
        }
    }

    fn mistake(&self, cold: Vec<Vec<u8>>) -> Result<Option<String>> {
        let Workload { buffers, problem, .. } = &*self.workload;
        let in_place = self.inputs.iter().zip(&buffers.inputs).filter(|(_, spec)| spec.is_in_place);
        let results = self.outputs.iter().zip(&buffers.outputs).chain(in_place);
        for (buffer, spec) in results.clone().chain(self.scratch.iter().zip(&buffers.scratch)) {
            if let Some(place) = buffer.overrun()? {
                return Ok(Some(format!("wrote {place} of {}", spec.name)));
            }
        }
        if matches!(self.input.get(), Input::Fresh(_)) && !problem.verifies_fresh_inputs() {
            return Ok(None);
        }
        let values =
            results.map(|(buffer, _)| buffer.span().read()).chain(cold.into_iter().map(Ok));
        problem.mistake(self.input.get(), &values.collect::<Result<Vec<_>>>()?)
    }
}

fn cover(buffer: &Buffer, byte: u8) -> Result<()> {
    buffer.span().write(&vec![byte; buffer.span().length()])
}
