//! One workgroup, whose waves take turns from barrier to barrier.

use super::lds::Lds;
use super::machine::{Machine, Unwritten};
use super::module::Module;
use super::stop::{Done, Stop};
use super::wave::{State, Wave};

/// A wave gives way after this many instructions, since it may be waiting for another.
const TURN: u64 = 1 << 14;

pub struct Group {
    pub waves: Vec<Wave>,
    pub lds: Lds,
}

impl Group {
    pub fn new(waves: usize) -> Self {
        Self { waves: (0..waves).map(Wave::new).collect(), lds: Lds::default() }
    }

    pub fn has_ended(&self) -> bool {
        self.waves.iter().all(|wave| wave.state == State::Ended)
    }

    /// Runs until it ends or has had a turn, and gives how many instructions that took. `counts`
    /// has an entry for each instruction of the module.
    pub fn take_turn(
        &mut self,
        module: &Module,
        machine: &mut Machine,
        counts: &mut [u64],
    ) -> Done<u64> {
        std::mem::swap(&mut self.lds, &mut machine.lds);
        let executed = self.run_waves(module, machine, counts);
        std::mem::swap(&mut self.lds, &mut machine.lds);
        if let Some((byte, instruction)) = self.lds.unwritten.take() {
            machine.unwritten.get_or_insert_with(|| Unwritten {
                what: format!("byte {byte} of shared memory"),
                instruction,
            });
        }
        executed
    }

    fn run_waves(
        &mut self,
        module: &Module,
        machine: &mut Machine,
        counts: &mut [u64],
    ) -> Done<u64> {
        let mut executed = 0;
        while executed < TURN && !self.has_ended() {
            for wave in &mut self.waves {
                executed += run_wave(wave, module, machine, counts).map_err(|stop| {
                    stop.and(&format!(" {}", module.listing.locate(wave.current())))
                })?;
            }
            // A barrier does not wait for waves that have ended.
            if self.waves.iter().all(|wave| wave.state != State::Running) {
                machine.lds.pass_barrier();
                for wave in self.waves.iter_mut().filter(|wave| wave.state == State::AtBarrier) {
                    wave.state = State::Running;
                }
            }
        }
        Ok(executed)
    }
}

fn run_wave(
    wave: &mut Wave,
    module: &Module,
    machine: &mut Machine,
    counts: &mut [u64],
) -> Done<u64> {
    let mut executed = 0;
    while matches!(wave.state, State::Running) && executed < TURN {
        let index = wave.next;
        wave.next += 1;
        let Some(step) = module.step(index) else { return Stop::fault("it runs".to_owned()) };
        counts[index] += 1;
        executed += 1;
        step(wave, machine)?;
    }
    wave.executed += executed;
    Ok(executed)
}
