//! `doctor --selftest` on the stand-in GPU, with each fault planted in turn.

use super::Machine;
use crate::doctor::part;
use crate::project::Outcome;

/// The CPU's parts have a test of their own.
fn selftest(machine: &Machine, options: &str, fault: &str) -> Outcome {
    let mut command = machine.command(&format!("doctor --selftest {options}"), fault);
    machine.project.json_of(command.env("CXX", "absent"))
}

#[track_caller]
fn names(fault: &str, name: &str, state: &str, words: [&str; 2]) {
    let Some(machine) = Machine::new() else { return };
    machine.release(if fault == "queue-crash" { "7.1.1" } else { "7.2.4" });
    let outcome = selftest(&machine, "", fault).exits(if state == "failed" { 2 } else { 0 });
    let found = part(&outcome, name);
    assert_eq!(found["state"], state, "{}", outcome.text);
    for (field, words) in ["detail", "advice"].into_iter().zip(words) {
        assert!(found[field].as_str().unwrap().contains(words), "{}", outcome.text);
    }
    let failed = outcome.json["selftest"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|part| part["state"] == "failed");
    assert!(failed.count() <= 1, "{}", outcome.text);
}

#[test]
fn a_sound_gpu_passes_each_part() {
    let Some(machine) = Machine::new() else { return };
    let outcome = selftest(&machine, "--require hip", "").exits(0).says("PASS");
    let parts = "runtime,launch,graph replay,ceiling,unchanged kernel,planted slowdown,rocprofv3 bytes,rocprofv3 trace";
    for name in parts.split(',') {
        assert_eq!(part(&outcome, &format!("hip {name}"))["state"], "ok", "{}", outcome.text);
    }
    assert_eq!(part(&outcome, "cpu launch")["state"], "absent");
    outcome.says("gives 230 GB/s, within the memory's 256 GB/s");
}

#[test]
fn an_old_rocm_that_crashes() {
    names("queue-crash", "hip runtime", "failed", ["SIGSEGV", "ROCm 7.1.1 is too old for gfx1151"]);
}

#[test]
fn wrong_answers() {
    names("wrong-sums", "hip launch", "failed", ["is wrong", ""]);
}

#[test]
fn events_that_give_no_time() {
    names("zero-time", "hip launch", "failed", ["time of zero or less", ""]);
}

#[test]
fn a_replay_that_runs_nothing() {
    names("empty-replay", "hip graph replay", "failed", ["when replayed", "use --no-graphs"]);
}

#[test]
fn reads_that_a_cache_serves() {
    names("cached", "hip ceiling", "failed", ["can deliver only 256 GB/s", "a cache"]);
}

#[test]
fn a_timer_that_misses_work() {
    names("blind-timer", "hip planted slowdown", "failed", ["not caught", "timer"]);
}

#[test]
fn a_profiler_with_no_counters() {
    names("no-counters", "hip rocprofv3 bytes", "failed", ["has no FETCH_SIZE", "from 7.2"]);
}

#[test]
fn a_counter_that_reads_half() {
    names("half", "hip rocprofv3 bytes", "warning", ["0.50 of a known read", "are gated"]);
}
