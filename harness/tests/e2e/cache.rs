//! The cache: its bound, `harness clean`, and what faults leave of it.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::project::{HUNGRY, Outcome, Project, checkout};
use crate::skip::skip;

/// Inside the working tree, as GitLab needs it.
fn run(project: &Project, line: &str, limit: &str) -> Outcome {
    let mut command = project.command(line);
    command.env("HARNESS_CACHE", project.root.join(".cache")).env("HARNESS_CACHE_LIMIT", limit);
    Outcome::of(&mut command)
}

fn named(project: &Project, name: &str) -> Vec<PathBuf> {
    let found =
        Command::new("find").arg(project.root.join(".cache")).args(["-name", name]).output();
    String::from_utf8(found.unwrap().stdout).unwrap().lines().map(PathBuf::from).collect()
}

#[test]
fn the_bound_spares_the_run_itself_and_clean_spares_what_is_not_ours() {
    let project = Project::new();
    run(&project, "clean", "").exits(0).says("empty");
    run(&project, "check", "lots").exits(2).says("HARNESS_CACHE_LIMIT");
    run(&project, "check", "").exits(0);
    assert_eq!(project.git("status --porcelain"), "");
    // The toy and the read ceiling, and then a second toy.
    for (prelude, limit, libraries) in [("int a;", "1GB", 3), ("int b;", "1kB", 2)] {
        project.kernel("toy", prelude);
        run(&project, "check", limit).exits(0);
        assert_eq!(named(&project, "kernel.so").len(), libraries);
    }
    project.write(".cache/toolchains/ck/sdk.toml", "");
    project.write(".cache/builds/mine/sdk.toml", "");
    run(&project, "clean", "").exits(0).says("freed").omits("kept");
    assert_eq!([named(&project, "kernel.so").len(), named(&project, "sdk.toml").len()], [0, 2]);
}

#[test]
fn an_entry_that_lost_or_changed_a_file_is_made_again() {
    let project = Project::new();
    project.kernel("toy", HUNGRY);
    let line = "compare --budget 1ms";
    run(&project, line, "").exits(1);
    let remove: fn(&Path) = |file| std::fs::remove_file(file).unwrap();
    let empty: fn(&Path) = |file| std::fs::write(file, "").unwrap();
    for (name, damage) in [
        ("gemv.cpp", empty),
        ("kernel.toml", remove),
        ("kernel.so", empty),
        ("harness_kernel.h", remove),
    ] {
        let files = named(&project, name);
        assert!(!files.is_empty(), "{name}");
        files.iter().for_each(|file| damage(file));
        run(&project, line, "").exits(1).says("1 regressed");
    }
}

fn fault_trial(kinds: &[&str], trials: &str) -> Outcome {
    let mut command = Command::new(checkout().join("scripts/fault-trial"));
    command.args(kinds).env("HARNESS", env!("CARGO_BIN_EXE_harness")).env("TRIALS", trials);
    Outcome::of(&mut command).exits(0)
}

#[test]
fn a_killed_run_leaves_nothing_behind() {
    fault_trial(&["kill", "stuck"], "2").says("stuck: 3 trials, the fault struck in 3, 0 failed");
}

#[test]
fn two_runs_at_once_both_get_the_right_answer() {
    fault_trial(&["pair"], "1").says("pair: 1 trials");
}

#[test]
fn a_full_disk_is_named_and_leaves_nothing_behind() {
    let mount = ["--map-root-user", "--mount", "mount", "-t", "tmpfs", "test", "/tmp"];
    if !Command::new("unshare").args(mount).output().is_ok_and(|ended| ended.status.success()) {
        return skip("unshare, and leave to mount a tmpfs");
    }
    fault_trial(&["full"], "6").omits("struck in 0");
}

#[test]
fn a_large_file_gives_the_same_hash_in_every_checkout() {
    let hash = |first_byte: u8| {
        let project = Project::empty();
        project.write("harness.toml", "kernels = ['bench']");
        project.write("bench/kernel.toml", "backend = 'command'\nrun = 'true'");
        project.write("model", [first_byte]);
        let model = std::fs::File::options().write(true).open(project.root.join("model"));
        model.unwrap().set_len(65 << 20).unwrap();
        project.json("check").exits(0).json["builds"]["bench"]["inputs"].clone()
    };
    let first = hash(1);
    assert!(first.is_string() && first == hash(1) && first != hash(2));
}
