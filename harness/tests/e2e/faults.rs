//! Kernels that are wrong or misbehave cost their own cases, and are named with the cause.

use crate::project::Project;

const HEADERS: &str =
    "#include <cmath>\n#include <cstdio>\n#include <cstdlib>\n#include <unistd.h>";

/// Runs `faults` (name, planted line, status, cause) beside a sound kernel.
fn each_is_named(faults: &[(&str, &str, &str, &str)]) {
    let project = Project::new();
    for (name, planted, ..) in faults {
        project.kernel(name, &format!("{HEADERS}\n#define {planted}"));
        project.append(&format!("kernels/{name}/kernel.toml"), "timeout = \"2s\"\n");
    }
    let outcome = project.json("run --processes 1").exits(3);
    for (name, _, status, cause) in faults {
        let case = outcome.case(name);
        assert_eq!(case["status"], *status, "{case}");
        assert!(case["detail"].as_str().unwrap().contains(cause), "{case}");
        assert!(case["time_ns"].is_null(), "{case}");
    }
    assert!(outcome.case("toy")["time_ns"].is_f64());
    assert!(outcome.text.len() < 10_000);
}

#[test]
fn a_kernel_that_ends_or_stops_its_process() {
    each_is_named(&[
        ("segfaults", "BEFORE *(volatile int *)8 = 1", "failed", "segmentation fault"),
        ("loops", "BEFORE for (;;) pause()", "failed", "hung for 2s in hk_gemv"),
        ("exits", "BEFORE exit(0)", "failed", "called exit(0)"),
        ("aborts", "BEFORE fputs(\"last words\", stderr), abort()", "failed", "last words"),
        ("floods", "BEFORE for (;;) puts(\"flood\")", "failed", "last output: f"),
        ("refuses", "BEFORE return 5", "failed", "returned 5"),
    ]);
}

#[test]
fn a_kernel_that_gives_a_wrong_answer() {
    each_is_named(&[
        ("nan", "AFTER a->y[3] = NAN", "wrong", "NaN"),
        ("lazy", "BEFORE return 0", "wrong", "y[0]"),
        ("one-weight-off", "AFTER a->y[9] += a->x_scale * a->row_scales[9]", "wrong", "y[9]"),
        ("past-y", "AFTER a->y[a->rows] = 1", "wrong", "past"),
        (
            "cached",
            "AFTER static float y[64]; static bool seen; \
             seen ? memcpy(a->y, y, sizeof y) : memcpy(y, a->y, sizeof y); seen = true",
            "wrong",
            "second x",
        ),
        (
            "tires",
            "AFTER static int calls; if (++calls > 12) a->y[0] = 0.1f",
            "wrong",
            "y[0] is 0.1",
        ),
    ]);
}

#[test]
fn a_kernel_that_only_prints_is_measured() {
    let project = Project::new();
    project.kernel("toy", &format!("{HEADERS}\n#define BEFORE puts(\"chatter\")"));
    let outcome = project.json("run --processes 1").exits(0);
    assert!(outcome.case("toy")["time_ns"].is_f64() && !outcome.text.contains("chatter"));
}

#[test]
fn a_kernels_own_werror_holds() {
    let project = Project::new();
    project.kernel("toy", "#warning look here");
    project.append("kernels/toy/kernel.toml", "flags = [\"-Werror\"]\n");
    project.run("check").exits(2).says("look here");
}
