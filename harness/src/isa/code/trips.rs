//! Counts the trips to memory that a stretch of GPU code makes one after another.

use std::sync::LazyLock;

use regex::Regex;

use super::listing::Instruction;

/// How far a wave has got. Of two, the greater never ends with fewer trips.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Progress {
    waited_for: u64,
    /// The loads issued since the last of those trips.
    loads: u64,
}

impl Progress {
    fn after(self, instruction: &Instruction) -> Self {
        if instruction.load_bits.is_some() {
            Self { loads: self.loads + 1, ..self }
        } else if loads_left(&instruction.text).is_some_and(|left| left < self.loads) {
            // Loads come back in order, so a wait that leaves all of these is for earlier ones.
            Self { waited_for: self.waited_for + 1, loads: 0 }
        } else {
            self
        }
    }

    fn trips(self) -> u64 {
        self.waited_for + u64::from(self.loads > 0)
    }
}

/// How many vector loads a wait leaves in flight. `None` if it does not wait for them.
fn loads_left(text: &str) -> Option<u64> {
    static COUNT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^s_waitcnt .*vmcnt\((\d+)\)").expect("a valid pattern"));
    let (mnemonic, operands) = text.split_once(' ')?;
    let last = || u64::from_str_radix(operands.rsplit(' ').next()?.strip_prefix("0x")?, 16).ok();
    match mnemonic {
        "s_waitcnt" => COUNT.captures(text)?[1].parse().ok(),
        "s_wait_loadcnt" | "s_waitcnt_vmcnt" => last(),
        "s_wait_loadcnt_dscnt" => Some(last()? >> 8),
        _ => None,
    }
}

/// The most on any path. `steps` has each instruction's index with those that can follow it, and
/// puts it before them; a step back to an earlier one closes a loop, and is not taken.
pub fn most(code: &[Instruction], steps: impl Iterator<Item = (usize, Vec<usize>)>) -> u64 {
    let mut reached = vec![Progress::default(); code.len()];
    let mut most = 0;
    for (index, successors) in steps {
        let progress = reached[index].after(&code[index]);
        most = most.max(progress.trips());
        for next in successors {
            reached[next] = reached[next].max(progress);
        }
    }
    most
}

#[cfg(test)]
mod tests {
    use super::super::flow;
    use super::*;
    use crate::schema::isa::Processor;

    /// `load` is a vector load, and a branch ends with the index that it goes to.
    fn code(lines: &str) -> Vec<Instruction> {
        let instruction = |text: &str| Instruction {
            address: 0,
            text: text.to_owned(),
            mnemonics: text.split(' ').take(1).map(str::to_owned).collect(),
            load_bits: (text == "load").then_some(32),
            target: text.split_once(' ').and_then(|(_, target)| target.parse().ok()),
        };
        lines.split("; ").map(instruction).collect()
    }

    #[test]
    fn a_load_after_a_wait_for_another_is_a_second_trip() {
        for (lines, trips) in [
            ("s_waitcnt vmcnt(0)", 0),
            ("load; load; s_waitcnt vmcnt(1); s_waitcnt vmcnt(0)", 1),
            ("load; s_waitcnt vmcnt(0); load", 2),
            ("load; s_waitcnt vmcnt(0) lgkmcnt(0); load; s_waitcnt vmcnt(0); load", 3),
            ("load; s_waitcnt lgkmcnt(0); load", 1),
            ("load; s_waitcnt vmcnt(1); load", 1),
            // The third load leaves on the first one's return, and the fourth on the second's.
            ("load; load; s_waitcnt vmcnt(1); load; s_waitcnt vmcnt(1); load", 2),
            ("load; s_waitcnt_vmcnt null, 0x0; load", 2),
            ("load; s_wait_loadcnt 0x0; load", 2),
            ("load; s_wait_loadcnt_dscnt 0x1; load", 2),
            ("load; s_wait_loadcnt_dscnt 0x100; s_wait_kmcnt 0x0; load", 1),
            // Either load, but never both.
            ("s_cbranch_scc0 4; load; s_waitcnt vmcnt(0); s_endpgm; load; s_endpgm", 1),
            // A wait that was moved out of line.
            ("load; s_cbranch_scc0 4; load; s_endpgm; s_waitcnt vmcnt(0); s_branch 2", 2),
        ] {
            assert_eq!(flow::load_trips(&code(lines)), trips, "{lines}");
        }
    }

    #[test]
    fn a_loop_counts_one_pass_of_its_own() {
        let around = |body: &str| {
            code(&format!("load; s_waitcnt vmcnt(0); {body}; s_cbranch_scc0 2; load; s_endpgm"))
        };
        for (body, trips) in
            [("load; load; s_waitcnt vmcnt(0)", 1), ("load; s_waitcnt vmcnt(0); load", 2)]
        {
            let inner = flow::inner_loop(&around(body), Processor::Gpu).unwrap();
            assert_eq!(inner.load_trips, Some(trips), "{body}");
        }
    }
}
