//! A defined operation's data at one size and draw, and what the reference or a kernel makes of it.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::{Result, anyhow};
use fastrand::Rng;

use super::data::{Choice, Data};
use super::hooks::{HookError, Hooks};
use super::reference::{self, Operand};
use super::sensitivity::Disturbance;
use super::spec::Defined;
use super::tolerance::Expected;
use crate::operation::contract::{Compute, InputValues, Results};
use crate::operation::trial::{Draw, Input};
use crate::os::mapping::HostBytes;
use crate::schema::Shape;
use crate::suite::operation::{Element, Role, SizedBuffer};

/// Larger cold buffers stay as they are while the inputs are disturbed.
const MOST_COLD_ELEMENTS_DISTURBED: usize = 1 << 20;

/// What gives the right results.
#[derive(Clone, Copy)]
pub enum Solver<'a> {
    Reference,
    /// A kernel, whose cold buffers are set up already.
    Kernel(Compute<'a>),
}

pub struct Question {
    shape: Shape,
    draw: Draw,
    cold: Vec<Data>,
    inputs: Vec<Data>,
    outputs: Vec<SizedBuffer>,
    /// The buffers that are results, in the order that they are given in.
    pub judged: Vec<SizedBuffer>,
    bytes: usize,
    hooks: Hooks,
    /// The reference's copy of each cold buffer, once it has needed one.
    plain_cold: RefCell<Vec<Option<Rc<HostBytes>>>>,
}

impl Question {
    pub fn new(defined: &Defined, shape: Shape, draw: Draw) -> Result<Self> {
        let buffers = defined.signature.at(shape).map_err(|error| anyhow!(error.why))?;
        let with_role =
            |role| buffers.iter().filter(move |buffer| buffer.config.role == role).cloned();
        let read = buffers.iter().filter(|buffer| buffer.config.is_read()).enumerate();
        let (cold, inputs): (Vec<Data>, Vec<Data>) = read
            .map(|(place, one)| Data::new(one.clone(), place, shape, defined.tensors_of(one)))
            .partition(|data| data.buffer.config.role == Role::Cold);
        let judged = [Role::Output, Role::Input, Role::Cold].into_iter().flat_map(with_role);
        Ok(Self {
            shape,
            draw,
            plain_cold: RefCell::new(vec![None; cold.len()]),
            cold,
            inputs,
            outputs: with_role(Role::Output).collect(),
            judged: judged.filter(|buffer| buffer.config.is_judged()).collect(),
            bytes: buffers.iter().map(|buffer| buffer.bytes).sum(),
            hooks: Hooks::load(defined)?,
        })
    }

    pub fn has_cold(&self) -> bool {
        !self.cold.is_empty()
    }

    pub fn write_cold(&self, index: usize, out: &mut [u8]) -> Result<()> {
        let choice = match self.draw {
            Draw::First => Choice::Ordinary(1),
            Draw::Second => Choice::Ordinary(2),
            Draw::Hard(hard) => Choice::Hard(hard),
        };
        self.cold[index].write(choice, &self.hooks, out)
    }

    pub fn made_cold(&self, index: usize) -> Result<HostBytes> {
        let mut bytes = HostBytes::zeroed(self.cold[index].buffer.bytes)?;
        self.write_cold(index, bytes.as_mut()).map(|()| bytes)
    }

    pub fn inputs(&self, input: Input) -> Result<InputValues> {
        let choice = match input {
            Input::First => Choice::Ordinary(1),
            Input::Second => Choice::Ordinary(2),
            Input::Hard(hard) => Choice::Hard(hard),
            Input::Fresh(seed) => Choice::Fresh(seed),
        };
        let buffers = self.inputs.iter().map(|data| data.made(choice, &self.hooks));
        Ok(InputValues { buffers: buffers.collect::<Result<_>>()?, scalars: Vec::new() })
    }

    /// Whether no ordinary trial gives a kernel other values than the first does.
    pub fn is_fixed(&self) -> Result<bool> {
        let varying = if self.inputs.is_empty() { &self.cold } else { &self.inputs };
        let fixed = varying.iter().map(|data| data.is_fixed(&self.hooks));
        Ok(!varying.is_empty() && fixed.collect::<Result<Vec<_>>>()?.into_iter().all(|one| one))
    }

    /// Whether a jitter is as small as the roundings of a kernel that works in f32.
    pub fn has_only_wide_floats(&self) -> bool {
        let mut disturbed = self.cold.iter().chain(&self.inputs).map(|data| &data.buffer);
        disturbed.all(|one| !Disturbance::reaches(one) || one.config.element == Element::F32)
    }

    /// Gives back the memory of the reference's cold buffers.
    pub fn release(&self) {
        self.plain_cold.borrow_mut().fill(None);
    }

    pub fn solve(&self, solver: Solver, input: Input) -> Result<Results> {
        self.solve_disturbed(solver, self.inputs(input)?, None)
    }

    /// Adds to `answer` how far each element moves.
    pub fn disturb(
        &self,
        solver: Solver,
        input: Input,
        disturbance: Disturbance,
        answer: &mut [Expected],
    ) -> Result<()> {
        let is_reference = matches!(solver, Solver::Reference);
        if !(self.inputs.iter().any(|data| Disturbance::reaches(&data.buffer))
            || (is_reference && self.cold.iter().any(is_disturbed)))
        {
            return Ok(());
        }
        let mut rng = Rng::with_seed(0);
        for _ in 0..disturbance.runs(self.bytes) {
            let change = Some((disturbance, &mut rng));
            let results = match self.solve_disturbed(solver, self.inputs(input)?, change) {
                // A reference may refuse values that it did not expect.
                Err(error) if error.is::<HookError>() => continue,
                results => results?,
            };
            for ((buffer, expected), moved) in self.judged.iter().zip(&mut *answer).zip(&results) {
                let moves = match disturbance {
                    Disturbance::Nudge => &mut expected.scales,
                    Disturbance::Jitter => &mut expected.jumps,
                };
                disturbance.record(buffer.config.element, &expected.bytes, moved, moves);
            }
        }
        Ok(())
    }

    fn solve_disturbed(
        &self,
        solver: Solver,
        mut values: InputValues,
        mut change: Option<(Disturbance, &mut Rng)>,
    ) -> Result<Results> {
        let has_change = change.is_some();
        let mut disturb = |data: &Data, bytes: &mut [u8]| {
            if let Some((disturbance, rng)) = &mut change
                && Disturbance::reaches(&data.buffer)
            {
                disturbance.apply(data.buffer.config.element, bytes, rng);
            }
        };
        self.inputs.iter().zip(&mut values.buffers).for_each(|(data, bytes)| disturb(data, bytes));
        if let Solver::Kernel(compute) = solver {
            return compute(values);
        }
        let mut cold = Vec::new();
        for (index, data) in self.cold.iter().enumerate() {
            let known = self.plain_cold.borrow()[index].clone();
            let plain = known.map_or_else(|| self.made_cold(index).map(Rc::new), Ok)?;
            self.plain_cold.borrow_mut()[index] = Some(Rc::clone(&plain));
            let is_changed = has_change && is_disturbed(data);
            if is_changed || data.buffer.config.in_place {
                let mut copy = HostBytes::of((*plain).as_ref())?;
                if is_changed {
                    disturb(data, copy.as_mut());
                }
                cold.push(Rc::new(copy));
            } else {
                cold.push(plain);
            }
        }
        let inputs = values.buffers.iter().map(|bytes| HostBytes::of(bytes).map(Rc::new));
        let inputs: Vec<Rc<HostBytes>> = inputs.collect::<Result<_>>()?;
        let [cold, inputs] = [(&self.cold, &cold), (&self.inputs, &inputs)].map(|(data, bytes)| {
            let in_place = data.iter().map(|data| data.buffer.config.in_place);
            Vec::from_iter(
                in_place.zip(bytes).map(|(is_in_place, bytes)| Operand { is_in_place, bytes }),
            )
        });
        reference::run(&self.hooks, self.shape, [&cold, &inputs], &self.outputs)
    }
}

fn is_disturbed(cold: &Data) -> bool {
    Disturbance::reaches(&cold.buffer) && cold.buffer.count() <= MOST_COLD_ELEMENTS_DISTURBED
}
