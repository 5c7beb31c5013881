//! `harness doctor`, completions and help.

use std::process::Command;

use serde_json::Value;

use crate::project::{Outcome, Project, checkout};
use crate::skip::skip;

fn check<'a>(outcome: &'a Outcome, name: &str) -> &'a Value {
    let checks = outcome.json["checks"].as_array().unwrap();
    checks.iter().find(|check| check["name"] == name).unwrap()
}

pub fn part<'a>(outcome: &'a Outcome, name: &str) -> &'a Value {
    let parts = outcome.json["selftest"].as_array().unwrap();
    parts.iter().find(|part| part["name"] == name).unwrap_or_else(|| panic!("{}", outcome.text))
}

#[test]
fn the_selftest_passes_on_the_cpu_and_lists_what_is_absent() {
    let project = Project::empty();
    let outcome = project.json("doctor --selftest --shape 1024x1024").exits(0).says("PASS");
    for name in ["cpu launch", "cpu ceiling"] {
        assert_eq!(part(&outcome, name)["state"], "ok", "{}", outcome.text);
    }
    // A very busy machine may leave these unsettled, which is a warning.
    assert!(part(&outcome, "cpu planted slowdown")["detail"].as_str().unwrap().contains("time +"));
    assert!(part(&outcome, "cpu unchanged kernel")["detail"].as_str().unwrap().contains("time "));
    if which::which("AMDuProfPcm").is_err() {
        assert_eq!(part(&outcome, "cpu AMDuProfPcm")["state"], "absent");
    }
    assert_eq!(project.git("status --porcelain"), "");
    project.run("doctor --selftest --shape 3x5").exits(2).says("too small");
    let mut bare = project.command("doctor --selftest");
    project
        .json_of(bare.env("CXX", "absent").env("HIPCXX", "absent"))
        .exits(2)
        .says("NOTHING CHECKED");
}

#[test]
fn a_failed_selftest_leaves_a_file_that_names_no_host_user_or_folder() {
    let project = Project::new();
    let mut command = project.command("doctor --selftest");
    let flags =
        format!("-DKEY=hunter2 -include {}/annabel/absent.h", project.outside.path().display());
    command.env("CXXFLAGS", flags).env("USER", "annabel").env("TMPDIR", project.outside.path());
    command.env("HIPCXX", project.root.join("annabel-clang"));
    let outcome = Outcome::of(&mut command)
        .exits(2)
        .says("does not build")
        .says("likely cause: the compiler");
    let file = outcome.text.lines().find_map(|line| line.split_once("or environment: ")).unwrap().1;
    let report = std::fs::read_to_string(file).unwrap();
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let outside = project.outside.path().to_str().unwrap();
    for private in ["annabel", "hunter2", "my repo", outside, &format!(" {} ", host.trim())] {
        assert!(!report.contains(private), "{private} in {report}");
    }
    assert!(report.contains("cpu launch") && report.contains("harness_version"));
}

#[test]
fn without_uprof_perf_finds_the_hot_spots() {
    let record = ["record", "-q", "-N", "-e", "cpu-clock:u", "-o", "/dev/null", "true"];
    if !Command::new("perf").args(record).output().is_ok_and(|output| output.status.success()) {
        return skip("Linux perf, and the right to use it");
    }
    let project = Project::new();
    let outcome = project.json("profile toy --tool perf --shape 512x1024 --cache hot").exits(0);
    let hottest = &outcome.json["profiler"]["hot_spots"][0];
    assert_eq!([&hottest["function"], &hottest["module"]], ["hk_gemv", "kernel.so"]);
    assert_eq!(project.git("status --porcelain"), "");
}

#[test]
fn rga_is_understood_where_it_numbers_a_kernel_whose_name_is_too_long() {
    let project = Project::empty();
    let fixtures = checkout().join("harness/tests/fixtures");
    let mut command = project.command("isa");
    command.arg(fixtures.join("isa/sample.co"));
    command.env("PATH", format!("{}:{}", fixtures.join("stand-ins").display(), env!("PATH")));
    // Under this folder, only the shorter of the two names fits into RGA's 256 bytes.
    let outside = project.outside.path();
    let deep = outside.join("d".repeat(215 - outside.as_os_str().len()));
    std::fs::create_dir(&deep).unwrap();
    let outcome = project.json_of(command.env("TMPDIR", deep)).omits("live-register");
    let figures = outcome.json.to_string();
    assert!(
        figures.contains("\"live_vgprs\":4") && figures.contains("\"live_vgprs\":5"),
        "{figures}"
    );
}

#[test]
fn it_measures_ceilings_and_noise_with_no_suite_and_writes_nothing() {
    let project = Project::empty();
    let outcome = project.json("doctor --budget 3s --require cpu").exits(0).says("smallest change");
    assert_eq!(check(&outcome, "C++ compiler")["ok"], true);
    assert_eq!(check(&outcome, "suite")["remedy"]["arch"], "harness init");
    let speed = &outcome.json["speeds"][0];
    assert!(speed["ceiling_bytes_per_second"].as_f64().unwrap() > 0.0);
    // A very busy machine may fit only one process into the budget.
    for figure in ["noise", "smallest_change"] {
        assert_eq!(speed[figure].as_f64() > Some(0.0), speed["processes"] != 1, "{speed}");
    }
    assert_eq!(project.git("status --porcelain"), "");
}

#[test]
fn each_missing_thing_has_its_cost_and_a_remedy_for_arch_and_debian() {
    let project = Project::new();
    project.append("harness.toml", "tiem = 1\n");
    let bare = |line: &str| {
        let mut command = project.command(line);
        for name in ["CXX", "HIPCXX", "CK_ROOT", "ZENDNN_ROOT", "GGML_ROOT"] {
            command.env(name, project.root.join("absent"));
        }
        project.json_of(&mut command)
    };
    let outcome =
        bare("doctor --budget 1ms").exits(0).says("pacman -S gcc").says("apt install g++");
    for name in ["C++ compiler", "HIP compiler", "CK", "ZenDNN", "ggml", "suite"] {
        assert_eq!(check(&outcome, name)["ok"], false, "{name}");
    }
    for check in outcome.json["checks"].as_array().unwrap() {
        let advice = [&check["cost"], &check["remedy"]["arch"], &check["remedy"]["debian"]];
        assert!(advice.iter().all(|text| text.is_string() == (check["ok"] == false)), "{check}");
    }
    outcome.says("harness.toml:6: unknown field `tiem`").says("were not measured");
    bare("doctor --quick --require cpu").exits(2).says("pacman -S gcc");
}

#[test]
fn it_finds_profilers_and_a_compiler_that_starts_but_cannot_build() {
    let project = Project::new();
    let stand_ins = checkout().join("harness/tests/fixtures/stand-ins");
    let mut command = project.command("doctor --budget 1ms");
    command.env("PATH", format!("{}:{}", stand_ins.display(), env!("PATH")));
    command.env("CXXFLAGS", "-include absent.h").env("HIPCXX", "absent");
    let outcome = project.json_of(&mut command).exits(0).says("the example kernel fails");
    for (name, ok) in
        [("AMDuProfCLI", true), ("suite", true), ("git", true), ("C++ compiler", false)]
    {
        assert_eq!(check(&outcome, name)["ok"], ok, "{name}");
    }
}

#[test]
fn bash_completes_commands_and_options_and_no_hidden_one() {
    let project = Project::empty();
    for shell in ["zsh", "fish", "bash"] {
        let script = project.run(&format!("completions {shell}")).exits(0).omits("__worker");
        project.write("script", script.says("stored").text);
    }
    let offers = |words: &str| {
        let script = format!(
            ". ./script; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _harness harness \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo ${{COMPREPLY[*]}}"
        );
        Outcome::of(Command::new("bash").args(["-c", &script]).current_dir(&project.root)).text
    };
    assert_eq!(offers("harness bis"), "bisect\n");
    assert_eq!(offers("harness compare --sto"), "--stored\n");
    assert_eq!(offers("harness init --ci gith"), "github\n");
}

#[test]
fn every_commands_help_has_an_example() {
    let project = Project::empty();
    let help = project.run("--help").exits(0).text;
    let listed =
        help.split("Commands:\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty());
    for name in
        listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help")
    {
        project
            .run(&format!("{name} --help"))
            .exits(0)
            .says("Example")
            .says(&format!("harness {name}"));
    }
}
