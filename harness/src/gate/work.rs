//! The rule on the instructions that an emulated call executes.
//!
//! A count is no time, so the rule is wide. It lets through more work that buys something which a
//! GPU rewards: fewer bytes, or shorter waves.

use super::finding::Finding;
use crate::schema::{Case, Reason, Verdict};

/// A call may execute this many times the base's instructions.
const MOST_GROWTH: f64 = 1.5;
/// The bytes or the longest wave must fall below these shares of the base's to excuse more.
const FEWER_BYTES: f64 = 0.95;
const SHORTER_WAVE: f64 = 0.5;

/// `is_no_slower` says that both sides were timed here, and that the new one passed.
pub fn compare(base: &Case, new: &Case, is_no_slower: bool) -> Finding {
    let both = base.executed.as_ref().zip(new.executed.as_ref());
    let Some((old, now)) = both.filter(|(old, now)| old.source == now.source) else {
        return Finding::default();
    };
    let ratio = |old: u64, now: u64| now as f64 / old.max(1) as f64;
    let growth = ratio(old.instructions, now.instructions);
    if growth <= MOST_GROWTH {
        return Finding::default();
    }
    let executes = format!(
        "executes {} instructions where the base executes {} ({}; limit {MOST_GROWTH}x)",
        now.instructions, old.instructions, now.source
    );
    let reads_less =
        (base.bytes_read.as_ref().zip(new.bytes_read.as_ref())).is_some_and(|(old, now)| {
            old.source == now.source && ratio(old.value.0, now.value.0) < FEWER_BYTES
        });
    if is_no_slower && now.is_timed_code {
        Finding::remark(format!("{executes}, but is timed no slower on this GPU"))
    } else if reads_less {
        Finding::remark(format!("{executes}, but reads fewer bytes"))
    } else if ratio(old.longest_wave, now.longest_wave) < SHORTER_WAVE {
        Finding::remark(format!("{executes}, but spreads them over shorter waves"))
    } else {
        Finding::new(Reason::Work, Verdict::Regressed, Some(growth - 1.0)).because(executes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::{Backend, Bytes, BytesRead, CaseId, Executed, Shape, Status};

    fn case(instructions: u64, longest_wave: u64, bytes: u64, is_timed_code: bool) -> Case {
        let id = CaseId::new("k", Shape::NONE, 1);
        Case {
            executed: Some(Executed {
                instructions,
                longest_wave,
                is_timed_code,
                ..Executed::default()
            }),
            bytes_read: Some(BytesRead { value: Bytes(bytes), source: String::new(), noise: 0.0 }),
            ..Case::unmeasured(id, Backend::Hip, Status::Emulated, None)
        }
    }

    #[test]
    fn far_more_work_regresses_unless_it_buys_something() {
        for (new, is_no_slower, regresses) in [
            (case(1500, 200, 1000, false), false, false),
            (case(1501, 200, 1000, false), false, true),
            (case(5000, 78, 1000, false), false, true),
            (case(5000, 200, 900, false), false, false),
            (case(5000, 40, 1000, false), false, false),
            (case(5000, 200, 1000, true), true, false),
            (case(5000, 200, 1000, true), false, true),
            (case(5000, 200, 1000, false), true, true),
        ] {
            let finding = compare(&case(1000, 100, 1000, false), &new, is_no_slower);
            assert_eq!(finding.is(Verdict::Regressed), regresses, "{:?}", new.executed);
        }
    }
}
