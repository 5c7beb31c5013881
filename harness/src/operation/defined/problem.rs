//! A defined operation's data at one size. It is made anew when asked for, since it can be large.

use anyhow::{Result, anyhow};

use super::answers::Answers;
use super::hooks::{HookError, Hooks};
use super::seeding::Stock;
use super::spec::Defined;
use super::{args, trials};
use crate::operation::contract::{Call, Draw, Input, InputValues, POISON, Plain, Problem};
use crate::os::mapping::HostBytes;
use crate::schema::{Oracle, Shape};
use crate::suite::operation::{Element, Role, SizedBuffer};

const GUARD: usize = 4096;

struct Seeded {
    buffer: SizedBuffer,
    stock: Stock,
    /// From its name, so that no other buffer's coming or going changes it.
    seed: u64,
}

pub struct DefinedProblem {
    shape: Shape,
    draw: Draw,
    cold: Vec<Seeded>,
    inputs: Vec<Seeded>,
    outputs: Vec<SizedBuffer>,
    hooks: Hooks,
    answers: Answers,
}

impl DefinedProblem {
    pub fn new(defined: &Defined, shape: Shape, draw: Draw) -> Result<Self> {
        let buffers = defined.signature.at(shape).map_err(|error| anyhow!(error.why))?;
        let with_role =
            |role| buffers.iter().filter(move |buffer| buffer.config.role == role).cloned();
        let seeded = |buffer: SizedBuffer| {
            let seed = u64::from_le_bytes(
                blake3::hash(buffer.name.as_bytes()).as_bytes().as_chunks().0[0],
            );
            Seeded { stock: Stock::new(&buffer, seed), seed, buffer }
        };
        let judged = [Role::Output, Role::Input, Role::Cold].into_iter().flat_map(with_role);
        let judged = judged.filter(|buffer| buffer.config.is_judged()).collect();
        let problem = Self {
            shape,
            draw,
            cold: with_role(Role::Cold).map(seeded).collect(),
            inputs: with_role(Role::Input).map(seeded).collect(),
            outputs: with_role(Role::Output).collect(),
            hooks: Hooks::load(defined)?,
            answers: Answers::new(defined, judged, shape, draw),
        };
        if defined.has_reference {
            let trials =
                trials::list(&defined.signature).into_iter().filter(|trial| trial.draw == draw);
            problem.ask_reference(trials.map(|trial| trial.input))?;
        }
        Ok(problem)
    }

    /// Gets the answers that no other worker has, before the kernel's copies take up memory.
    fn ask_reference(&self, wanted: impl Iterator<Item = Input>) -> Result<()> {
        let mut cold = Vec::new();
        for input in wanted.filter(|&input| !self.answers.has(input)) {
            if cold.is_empty() || self.cold.iter().any(|cold| cold.buffer.config.in_place) {
                cold = (0..self.cold.len())
                    .map(|index| self.made_cold(index))
                    .collect::<Result<_>>()?;
            }
            let inputs: Vec<HostBytes> = self
                .inputs(input)?
                .buffers
                .iter()
                .map(|bytes| HostBytes::of(bytes))
                .collect::<Result<_>>()?;
            // With room after each, to tell of a reference that writes past the end.
            let poisoned =
                |output: &SizedBuffer| HostBytes::of(&vec![POISON; output.bytes + GUARD]);
            let outputs: Vec<HostBytes> =
                self.outputs.iter().map(poisoned).collect::<Result<_>>()?;
            let [at_cold, at_inputs, at_outputs] = [&cold, &inputs, &outputs]
                .map(|list| Vec::from_iter(list.iter().map(HostBytes::start)));
            let call = Call {
                inputs: &at_inputs,
                outputs: &at_outputs,
                ..Call::with_cold(self.shape, &at_cold, args::on_host())
            };
            // SAFETY: every buffer was just made on the host at its plain size, and none is borrowed.
            unsafe { self.hooks.run_reference(&call) }?;

            let mut results = Vec::new();
            for (output, bytes) in self.outputs.iter().zip(&outputs) {
                let (own, after) = bytes.as_ref().split_at(output.bytes);
                if after.iter().any(|&byte| byte != POISON) {
                    return Err(HookError(format!(
                        "hk_reference wrote past the end of {}",
                        output.name
                    ))
                    .into());
                }
                results.push(own);
            }
            let read = self.inputs.iter().zip(&inputs).chain(self.cold.iter().zip(&cold));
            results.extend(
                read.filter(|(of, _)| of.buffer.config.in_place).map(|(_, bytes)| bytes.as_ref()),
            );
            if let Some(fault) = self.answers.first_nan(&results) {
                let remedy = "mend the reference, or give its inputs a `range`";
                return Err(HookError(format!("after hk_reference, {fault}; {remedy}")).into());
            }
            self.answers.keep(input, &results)?;
        }
        Ok(())
    }

    fn made_cold(&self, index: usize) -> Result<HostBytes> {
        let mut bytes = HostBytes::zeroed(self.cold[index].buffer.bytes)?;
        self.write_cold(index, bytes.as_mut()).map(|()| bytes)
    }
}

impl Problem for DefinedProblem {
    fn cold(&self, buffer: usize) -> Result<Plain<'_>> {
        Ok(Box::new(self.made_cold(buffer)?))
    }

    fn write_cold(&self, buffer: usize, out: &mut [u8]) -> Result<()> {
        let Seeded { buffer, stock, seed } = &self.cold[buffer];
        let seed = seed.wrapping_add(1 + self.draw as u64);
        stock.fill(out, seed);
        if buffer.config.element == Element::Ternary {
            stock.plant_runs(out);
        }
        self.hooks.fill(&buffer.name, self.shape, out, seed)
    }

    fn inputs(&self, input: Input) -> Result<InputValues> {
        let mut buffers = Vec::new();
        for Seeded { buffer, stock, seed } in &self.inputs {
            let seed = seed.wrapping_add(match input {
                Input::First | Input::Extreme => 1,
                Input::Second => 2,
                Input::Fresh(seed) => seed,
            });
            let mut bytes = vec![0; buffer.bytes];
            if input == Input::Extreme && buffer.config.element.size() == 1 {
                stock.fill_with_extreme(&mut bytes);
            } else {
                stock.fill(&mut bytes, seed);
            }
            self.hooks.fill(&buffer.name, self.shape, &mut bytes, seed)?;
            buffers.push(bytes);
        }
        Ok(InputValues { buffers, scalars: Vec::new() })
    }

    fn verifies_fresh_inputs(&self) -> bool {
        false
    }

    fn mistake(&self, input: Input, results: &[Vec<u8>]) -> Result<Option<String>> {
        self.answers.mistake(input, results)
    }

    fn passed(&self) -> Result<Option<Oracle>> {
        self.answers.passed()
    }
}
