//! Writing an operation: the manual, `init`, and mistakes.

use regex::Regex;

use super::NORM_FILE;
use crate::project::{Project, checkout};

#[test]
fn the_manuals_example_gates_a_norm_in_15_lines_and_checks_it_in_30() {
    let manual = std::fs::read_to_string(checkout().join("docs/operations.md")).unwrap();
    let block = Regex::new(r"(?s)```\w+\n(?:#|//) (\S+)\n(.*?)```").unwrap();
    let files: Vec<_> = block.captures_iter(&manual).map(|found| found.extract::<2>().1).collect();
    let lines =
        |files: &[[&str; 2]]| files.iter().map(|[_, text]| text.lines().count()).sum::<usize>();
    assert!(files.len() == 5 && lines(&files[..4]) <= 15 && lines(&files) < 30);

    let project = Project::empty();
    files[..4].iter().for_each(|[path, text]| project.write(path, text));
    project.write(
        "kernels/my-norm/norm.cpp",
        "#include <cmath>
         void rms_norm(const float *x, const float *gain, float *y, int n) {
           float squares = 0;
           for (int i = 0; i < n; ++i) squares += x[i] * x[i];
           for (int i = 0; i < n; ++i) y[i] = x[i] * gain[i] / std::sqrt(squares / n + 1e-5f);
         }",
    );
    project.commit("Gate the norm");
    project.run("compare main --all").exits(0).says("my-norm/6912/t1");
    project.replace("kernels/my-norm/norm.cpp", "squares / n", "squares / (n - 9)");
    project.run("compare main").exits(3);
    project.run("check").exits(0);
    project.write(files[4][0], files[4][1]);
    project.append(NORM_FILE, "reference = \"reference.cpp\"\n");
    project.run("check").exits(3);
    project.git("checkout kernels");
    project.run("check").exits(0).omits("no reference");
}

#[test]
fn init_writes_an_operation_that_works_in_a_new_suite_and_in_an_old_one() {
    for project in [Project::empty(), Project::new()] {
        project.run("init --operation my-op --hip").exits(0).omits("see that");
        let outcome =
            project.json("run --processes 1 -k 'my-op*'").exits(0).says("A token on the CPU");
        assert_eq!(outcome.case("my-op")["checked_against"], "reference");
        assert_ne!(outcome.case("my-op-hip")["status"], "failed");
        project
            .run("list --header my-op")
            .exits(0)
            .says("  const float *gain;\n")
            .says("  float eps;\n");
    }
    let project = Project::new();
    project.replace("harness.toml", "kernels/*", "kernels/toy");
    project.run("init --operation my-op").exits(0).says("has kernels/my-op under `kernels`");
    project.run("init --operation ../up").exits(2).says("use letters");
}

#[test]
fn a_mistake_gets_its_file_its_line_and_a_remedy() {
    let project = Project::with_operation("rmsnorm", false);
    let many: String =
        (0..40).map(|n| format!("buffers.b{n} = {{ type = 'u8', count = 1 }}\n")).collect();
    for (old, new, line, words) in [
        ("\"f32\", count = \"n\"", "'f33', count = 'n'", 5, "did you mean `f32`?"),
        ("count = \"n\"", "count = 'nn'", 5, "did you mean `n`?"),
        ("count = \"n\"", "count = 'n - 2560'", 5, "must be 1 or more"),
        ("count = \"n\"", "count = 'n*n*n*n*n*n'", 5, "too large to count"),
        ("count = \"n\"", "count = 'n * n * n'", 5, "over the limit of 8.00 GB"),
        ("\"cold\"", "'inout'", 5, "add in_place = true"),
        ("\"cold\"", "'cold', tolerance = 1", 5, "a tolerance is for a result"),
        ("\"cold\"", "'cold', range = [2, 1]", 5, "swap them"),
        ("\"cold\"", "'cold', range = [0, 1e99]", 5, "cannot hold"),
        ("\"output\"", "'output', tolerance = nan", 6, "from 0 up"),
        ("\"output\"", "'input'", 4, "no buffer is a result"),
        ("buffers.gain", "buffers.stream", 5, "is taken by C++ or by the harness"),
        ("buffers.gain", "buffers.'a; b'", 5, "cannot be a field in C"),
        ("buffers.gain", "buffers.n", 5, "is used twice"),
        ("buffers.x", &(many + "buffers.x"), 4, "over the limit of 32"),
        ("\"1x2560\"", "'2560'", 2, "write tokensxn"),
        ("\"1x2560\"", "'0x2560'", 2, "each axis starts at 1"),
        ("\"1x2560\"", "", 2, "sizes is empty"),
        ("1e-5", "'small'", 3, "a scalar is a finite number"),
        ("scalars.eps = 1e-5", "reference = 'ref.cpp'", 3, "there is no file"),
        ("scalars.eps = 1e-5", "launches = { 2x2 = 3 }", 3, "name one of `sizes`"),
        ("scalars.eps = 1e-5", "bound = 'arithmetic'", 3, "needs a count"),
        ("sizes", "size", 2, "did you mean `sizes`?"),
    ] {
        project.replace(NORM_FILE, old, new);
        project.run("list").exits(2).says(&format!("{NORM_FILE}:{line}: ")).says(words);
        project.git("checkout .");
    }
    for (old, new, words) in [
        (
            "'rmsnorm'",
            "'rms-norm'",
            "kernel.toml:2: there is no operation \"rms-norm\"; did you mean \"rmsnorm\"?",
        ),
        ("backend", "output = 'f16'\nbackend", "kernel.toml:1: `output` is for the ternary GEMV"),
    ] {
        project.replace("kernels/k/kernel.toml", old, new);
        project.run("list").exits(2).says(words);
        project.git("checkout .");
    }
}

#[test]
fn sizes_are_picked_on_the_command_line_and_none_is_dropped() {
    let project = Project::with_operation("rmsnorm", true);
    project.operation("residual", true);
    project.kernel_of("residual", "add", "");
    project
        .run("check --size 3x7,1x1 --size residual=5")
        .exits(0)
        .says("k/3x7/t1")
        .says("k/1x1/t1")
        .says("add/5/t1");
    project.run("list --size 9").exits(0).says("add/9/t1").says("k/1x2560/t1");
    project.run("list --size 1x2x3").exits(2).says("write residual=n or rmsnorm=tokensxn");
    project.run("list --size norm=1x2").exits(2).says("fits none of the chosen kernels");
    project.run("list --size rmsnorm=4").exits(2).says("does not fit the axes");
    project.run("list --size 4000000000x4000000000").exits(2).says("--size for rmsnorm");
    project.run("list --shape 4x4").exits(2).says("use --size");
}

#[test]
fn a_size_that_no_kernel_takes_is_refused_for_two_commits_too() {
    let project = Project::with_operation("rmsnorm", true);
    project.run("compare HEAD..HEAD --size typo=1x4096").exits(2).says("typo");
}
