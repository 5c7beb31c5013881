//! Bytes from the stand-in profilers, for kernels and for whole programs.

use super::Machine;
use crate::project::Outcome;

const COMPARE: &str = "compare --shape 1024x1024 --budget 1ms";

/// The example kernel, which the stand-in runs quickly, and a patch that launches it twice.
fn reading_twice() -> Option<Machine> {
    let machine = Machine::new()?;
    let example = include_str!("../../../assets/init/kernels/example-hip/gemv.hip");
    machine.project.write("kernels/gpu/gemv.hip", example);
    machine.project.commit("Use the example");
    let twice = example.replace("  gemv<<<", "  for (int i = 0; i < 2; ++i) gemv<<<");
    machine.project.write("kernels/gpu/gemv.hip", twice);
    Some(machine)
}

#[test]
fn a_counter_that_reads_a_steady_half_still_gates_and_is_labelled() {
    let Some(machine) = reading_twice() else { return };
    let outcome =
        machine.json(COMPARE, "half").exits(1).says("reads 0.50 of a known read at two sizes");
    let case = outcome.case("gpu");
    assert_eq!(
        case["bytes_read"]["source"],
        "rocprofv3 FETCH_SIZE, which counts 0.50 of true bytes"
    );
    assert_eq!(case["bytes_read"]["value"], 1024 * 1028 + 1024);
    assert_eq!(case["bytes_change"], 1.0);
    outcome.says("where the base read 527 kB").omits("bytes not judged");
}

#[test]
fn the_closing_line_says_when_a_gpu_ran_and_no_bytes_were_judged() {
    let Some(machine) = reading_twice() else { return };
    for (options, fault) in [("", "capped"), ("--cache hot", "")] {
        let outcome = machine.json(&format!("{COMPARE} --markdown ../summary.md {options}"), fault);
        let summary = machine.project.read("../summary.md");
        for closing in [outcome.text.lines().last(), summary.lines().next()] {
            assert!(
                closing.unwrap().ends_with("bytes not judged in 1 GPU case"),
                "{}",
                outcome.text
            );
        }
    }
}

#[test]
fn doctor_calibrates_the_counter() {
    let Some(machine) = Machine::new() else { return };
    let mut doctor = machine.command("doctor --budget 1ms", "no-counters");
    Outcome::of(doctor.env("CXX", "absent")).exits(0).says("GPU bytes").says("counters from 7.2");
}

/// A command with `profile = true` that prints these dispatches.
fn with_program(dispatches: &str) -> Option<Machine> {
    let machine = Machine::new()?;
    let config = "backend = 'command'\nrun = 'cat kernels/app/dispatches'\nprofile = true\n";
    machine.project.write("kernels/app/kernel.toml", config);
    machine.project.write("kernels/app/dispatches", dispatches);
    machine.project.commit("Add a program");
    Some(machine)
}

#[test]
fn a_programs_kernels_get_bytes_from_each_of_its_processes_and_nothing_is_left_behind() {
    let Some(machine) = with_program("first 1048576 1\nsecond 2097152 2\n") else { return };
    let outcome = machine.json("check --profile -k app", "").exits(0);
    for (name, bytes) in [("gpu/first", 1 << 20), ("gpu/second", 2 << 20)] {
        let case = outcome.cases().iter().find(|case| case["name"] == name);
        assert_eq!(case.expect(name)["bytes_read"]["value"], bytes, "{}", outcome.text);
    }
    machine.json("check --profile -k gpu --shape 1024x1024", "").exits(0);
    assert!(!machine.project.root.join(".rocprofv3").exists());
}

#[test]
fn a_program_that_aborts_only_under_the_profiler_gives_no_partial_figures() {
    let Some(machine) = with_program("warm 1024\nwarm 1024\nmain 2097152\n") else { return };
    machine.json("check -k app", "partial").says("SIGABRT").says("graphs").omits("gpu/warm");
}

#[test]
fn rocprof_compute_may_split_the_command_line_again() {
    let Some(machine) = Machine::new() else { return };
    let outcome = machine.json("profile gpu --cache hot --tool rocprof-compute", "").exits(0);
    assert!(outcome.json["profiler"]["bytes_read"]["value"].is_u64(), "{}", outcome.text);
    assert!(!machine.project.root.join(".rocprofv3").exists());
}
