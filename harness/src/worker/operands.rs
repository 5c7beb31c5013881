//! A kernel's inputs and outputs, and the judging of what it leaves in them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::Result;

use super::device::Buffer;
use super::workload::Workload;
use crate::operation::{BufferSpec, Call, Input, POISON};
use crate::schema::Status;

pub struct Operands {
    pub workload: Rc<Workload>,
    pub inputs: Vec<Buffer>,
    outputs: Vec<Buffer>,
    /// The inputs' addresses, then the outputs'.
    addresses: Vec<*mut u8>,
    scalars: RefCell<Vec<f32>>,
    input: Cell<Input>,
}

impl Operands {
    pub fn new(workload: &Rc<Workload>) -> Result<Self> {
        let allocate = |specs: &[BufferSpec]| -> Result<Vec<Buffer>> {
            specs
                .iter()
                .map(|spec| Buffer::new(&workload.kernel.context.device, spec.bytes))
                .collect()
        };
        let (inputs, outputs) =
            (allocate(&workload.buffers.inputs)?, allocate(&workload.buffers.outputs)?);
        let operands = Self {
            workload: Rc::clone(workload),
            addresses: inputs.iter().chain(&outputs).map(|buffer| buffer.span().start()).collect(),
            inputs,
            outputs,
            scalars: RefCell::default(),
            input: Cell::new(Input::First),
        };
        operands.set_input(Input::First).map(|()| operands)
    }

    /// Puts other inputs at the same addresses.
    pub fn set_input(&self, input: Input) -> Result<()> {
        let values = self.workload.problem.inputs(input);
        self.input.set(input);
        self.scalars.replace(values.scalars);
        self.inputs
            .iter()
            .zip(values.buffers)
            .try_for_each(|(buffer, bytes)| buffer.set_input(&bytes))
    }

    /// Puts inputs there that no call has seen. They are left writable: changing a page's access
    /// would disturb every thread.
    pub fn refresh(&self, seed: u64) -> Result<()> {
        let values = self.workload.problem.inputs(Input::Fresh(seed));
        let was_fresh = matches!(self.input.replace(Input::Fresh(seed)), Input::Fresh(_));
        self.scalars.replace(values.scalars);
        for (buffer, bytes) in self.inputs.iter().zip(values.buffers) {
            if !was_fresh {
                buffer.make_writable();
            }
            buffer.span().write(&bytes)?;
        }
        Ok(())
    }

    /// Lends `job` the arguments of `call` with these operands added.
    pub fn complete<T>(&self, call: Call, job: impl FnOnce(&Call) -> T) -> T {
        let (inputs, outputs) = self.addresses.split_at(self.inputs.len());
        job(&Call { inputs, outputs, scalars: &self.scalars.borrow(), ..call })
    }

    /// Poisons the outputs, runs `call`, and judges what it left. `occasion` ends a complaint.
    pub fn verify<T>(&self, occasion: &str, call: impl FnOnce() -> Result<T>) -> Result<T> {
        let kernel = &self.workload.kernel;
        for output in self.outputs.iter().map(Buffer::span) {
            output.write(&vec![POISON; output.length()])?;
        }
        kernel.finish()?;
        let result = call()?;
        kernel.finish()?;
        self.judge(occasion).map(|()| result)
    }

    /// Judges the outputs as they are.
    pub fn judge(&self, occasion: &str) -> Result<()> {
        match self.mistake()? {
            Some(mistake) => Err(self.workload.kernel.fault(Status::Wrong, mistake + occasion)),
            None => Ok(()),
        }
    }

    fn mistake(&self) -> Result<Option<String>> {
        let mut values = Vec::new();
        for (output, spec) in self.outputs.iter().zip(&self.workload.buffers.outputs) {
            if let Some(place) = output.overrun()? {
                return Ok(Some(format!("wrote {place} of {}", spec.name)));
            }
            values.push(output.span().read()?);
        }
        Ok(self.workload.problem.mistake(self.input.get(), &values))
    }
}
