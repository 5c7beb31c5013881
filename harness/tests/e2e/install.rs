//! A team's first hour: the installed binary, in a CMake and Google Benchmark project.

use std::path::PathBuf;
use std::process::Command;

use crate::gpu::program;
use crate::project::{Outcome, Project};
use crate::skip::skip;

const CMAKE: &str = "\
cmake_minimum_required(VERSION 3.16)
project(sums CXX)
find_package(benchmark REQUIRED)
add_executable(bench bench.cpp)
target_link_libraries(bench benchmark::benchmark_main)
";

const BENCHMARK: &str = r#"
#include <benchmark/benchmark.h>
static void sum(benchmark::State &state) {
  for (auto _ : state)
    for (int i = 0; i < 1000 * PASSES; ++i) benchmark::DoNotOptimize(i);
}
BENCHMARK(sum)->Iterations(1000);
"#;

/// The first example of the manual's page on commands, so that it is known to work.
fn documented_config() -> &'static str {
    let page = include_str!("../../../docs/commands.md");
    page.split("```toml\n").nth(1).unwrap().split("```").next().unwrap()
}

#[test]
fn init_record_edit_compare_report() {
    let project = Project::empty();
    project.write("CMakeLists.txt", CMAKE);
    project.write("bench.cpp", BENCHMARK.replace("PASSES", "1"));
    let mut probe = Command::new("cmake");
    probe.arg("-B").arg(project.outside.path().join("probe")).current_dir(&project.root);
    if !probe.output().is_ok_and(|output| output.status.success()) {
        return skip("CMake and Google Benchmark");
    }
    // scripts/check-install names what `cargo install` made.
    let built = std::env::var_os("HARNESS_TEST_BINARY");
    let installed = project.outside.path().join("harness");
    let built = built.map_or_else(|| env!("CARGO_BIN_EXE_harness").into(), PathBuf::from);
    // Not fs::copy: a file that this process has open for writing cannot be run.
    Outcome::of(Command::new("cp").arg(built).arg(&installed)).exits(0);
    let harness = |line: &str| {
        let mut command = Command::new(&installed);
        command.args(line.split(' ')).current_dir(&project.root).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", project.outside.path());
        Outcome::of(command.env("HARNESS_LOCK", project.outside.path().join("lock")))
    };

    harness("init").exits(0);
    project.write("kernels/bench/kernel.toml", documented_config());
    project.commit("Add the suite");
    harness("record --processes 2").exits(0).says("bench/-/t1/sum");
    project.commit("Record it");
    project.write("bench.cpp", BENCHMARK.replace("PASSES", "8"));
    harness("compare main -k bench").exits(1).says("regressed (time)").says("Google Benchmark");
    assert_eq!(project.git("status --porcelain --ignored"), "M bench.cpp");
    harness("report -o report.html").exits(0);
    assert!(project.read("report.html").contains("sum/iterations:1000"));
}

#[test]
fn the_binary_carries_its_installers_and_takes_nothing_but_what_is_pinned() {
    let project = Project::empty();
    let (bin, toolchains) = (project.root.join("bin"), project.root.join("my toolchains"));
    let other_bitcode = "while [ $1 != --prefix ]; do shift; done\n\
                         mkdir -p \"$2/lib/amdgcn/bitcode\"; echo other >\"$2/lib/amdgcn/bitcode/ocml.bc\"";
    program(&bin.join("micromamba"), other_bitcode);
    program(&bin.join("python3"), "exit 1");
    let mut command = project.command("install-toolchains hip ck");
    command
        .env("PATH", format!("{}:/usr/bin:/bin", bin.display()))
        .env("HARNESS_TOOLCHAINS", &toolchains);
    let outcome = Outcome::of(&mut command).exits(2).says("does not have the pinned hash");
    outcome.says("pip is needed").says("could not install: hip ck");
    assert!(!toolchains.join("rocm-device-libs/lib").exists());
    project.run("install-toolchains cuda").exits(2).says("hip-headers");
    project.run("doctor --quick").exits(0).omits("scripts/");
}
