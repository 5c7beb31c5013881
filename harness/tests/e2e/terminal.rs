//! What a tired person sees.

use crate::project::{HUNGRY, Outcome, Project};
use crate::skip::skip;

#[test]
fn the_verdict_comes_first_unchanged_cases_are_folded_and_all_fits_80_columns() {
    let project = Project::new();
    let long = "a-kernel-with-a-name-that-is-longer-than-anyone-would-like";
    for name in ["other", long] {
        project.kernel(name, "");
    }
    project.commit(
        "Add kernels with a subject that goes on and on, far beyond unreasonableness itself",
    );
    project.kernel(long, HUNGRY);
    let narrow = |line: &str| Outcome::of(project.command(line).env("COLUMNS", "80"));
    let outcome = narrow("compare main")
        .exits(1)
        .says("\nregressed")
        .says("2 cases unchanged")
        .omits("other/64x256/t1")
        .omits("unreas");
    for text in [
        outcome.text,
        narrow("run --processes 3").exits(0).text,
        narrow("compare main --all").says("other/64x256/t1").text,
    ] {
        assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
    }
}

#[test]
fn a_rate_that_fell_reads_as_a_fall() {
    let project = Project::empty();
    project.write("harness.toml", "kernels = ['kernels/*']");
    let config = |rate| {
        format!(
            "backend = 'command'\nrun = 'echo {rate} tok/s'\npattern = '(?<rate>\\d+) (?<unit>\\S+)'"
        )
    };
    project.write("kernels/bench/kernel.toml", config(100));
    project.commit("Add the benchmark");
    project.write("kernels/bench/kernel.toml", config(50));
    let outcome = project.json("compare main").exits(1).says("-50.0% [");
    assert!((outcome.case("bench")["change"]["estimate"].as_f64().unwrap() - 1.0).abs() < 1e-9);
}

#[test]
fn an_unsettled_case_says_what_would_settle_it() {
    let project = Project::new();
    project.kernel("toy", "int edit = 1;");
    project
        .run("compare main --budget 0 --shape 8x256")
        .says("UNSETTLED")
        .says("to settle:")
        .says("-k toy/8x256/t1 --shape 8x256 --budget 2m");
}

#[test]
fn a_sweep_with_no_gpu_ranks_nothing_and_shows_registers() {
    let project = Project::empty();
    project.run("init --hip").exits(0);
    if project.run("isa").code != 0 {
        return skip("a HIP compiler");
    }
    let outcome = project
        .json("sweep example-hip -D UNUSED=1,2")
        .says("VGPRs")
        .says("occupancy")
        .says("none is ranked")
        .omits("time vs best");
    assert!(outcome.json["ranking"][1]["occupancy"].is_u64());
}
