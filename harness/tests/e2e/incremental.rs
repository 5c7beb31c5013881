//! A kept build gives what a clean one would, for less work.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal};

use crate::project::Project;
use crate::skip::skip;

/// It "compiles" each part by copying it, and "links" whatever objects it finds, as a careless
/// Makefile would. A part that says `bad` fails half way, and one that says `stall` waits to be killed.
const MAKEFILE: &str = "FACTOR = 1
$(B)/all: $(patsubst parts/%,$(B)/%.o,$(wildcard parts/*))
\tcat $(B)/*.o > $@
$(B)/%.o: parts/%
\techo $< >> $(LOG); echo 1000 > $@; ! grep -q bad $<
\tif grep -q stall $< && test -e $(LOG).armed; then touch $(LOG).stalled; sleep 60; fi
\techo $$(($(FACTOR) * $$(cat shared.h) * $$(head -n 1 $<))) > $@
";

/// Its result is the sum of its parts, in microseconds.
fn project(keys: &str) -> Option<Project> {
    if which::which("make").is_err() {
        skip("make");
        return None;
    }
    let project = Project::empty();
    project.write("harness.toml", "kernels = ['kernels/*']");
    project.write("Makefile", MAKEFILE);
    project.write("shared.h", "1");
    (1..=3).for_each(|part| project.write(&format!("parts/{part}"), "100\n"));
    add_kernel(&project, "sum", keys);
    project.commit("Add the suite");
    Some(project)
}

fn add_kernel(project: &Project, name: &str, keys: &str) {
    let log = project.outside.path().join("log");
    let config = format!(
        "backend = 'command'\nbuild = ['make B={{build}} LOG={}']\npattern = '(?<time>\\d+) (?<unit>us)'
         run = \"awk '{{ sum += $1 }} END {{ print sum, \\\"us\\\" }}' {{build}}/all\"\n{keys}\n",
        log.display()
    );
    project.write(&format!("kernels/{name}/kernel.toml"), config);
}

/// The parts that were compiled since the last look.
fn compiled(project: &Project) -> Vec<String> {
    let log = project.outside.path().join("log");
    let text = std::fs::read_to_string(&log).unwrap_or_default();
    std::fs::write(log, "").unwrap();
    text.lines().map(str::to_owned).collect()
}

#[test]
fn only_the_edit_is_built_again_unless_a_clean_build_is_asked_for() {
    let Some(project) = project("incremental = true") else { return };
    add_kernel(&project, "twin", "incremental = true");
    project.commit("Share the build");
    project.run("compare main --json result.json --html page.html").exits(0);
    assert_eq!(compiled(&project).len(), 6);
    project.write("parts/2", "900\n");
    project.run("compare main --json other.json").exits(1);
    assert_eq!(compiled(&project), ["parts/2"]);
    // A deleted file starts from nothing, but these were never part of the tree.
    std::fs::remove_file(project.root.join("result.json")).unwrap();
    project.git("checkout .");
    project.run("compare main").exits(0);
    assert_eq!(compiled(&project), ["parts/2"]);
    project.run("run --processes 1 --clean").exits(0);
    assert_eq!(compiled(&project).len(), 3);
    project.run("record --processes 1").exits(0);
    assert!(compiled(&project).len() >= 3);
}

#[test]
fn inputs_narrow_what_is_a_change_and_what_is_left_out_is_named() {
    for mode in ["", "incremental = true"] {
        let Some(project) = project(&format!("inputs = ['parts', 'Makefile', 'shared.h']\n{mode}"))
        else {
            return;
        };
        project.run("compare main").exits(0);
        compiled(&project);
        project.write("NOTES.md", "words");
        project
            .json("compare main")
            .exits(0)
            .finds("sum", "same-code")
            .says("not among its `inputs`: NOTES.md");
        assert_eq!(compiled(&project), [""; 0]);
        project.write("parts/4", "900\n");
        project.json("compare main").exits(1).finds("sum", "regressed").says("parts/4");
    }
}

fn kill_a_build(project: &Project) {
    let [armed, stalled] =
        ["log.armed", "log.stalled"].map(|name| project.outside.path().join(name));
    std::fs::write(&armed, "").unwrap();
    let mut child = project
        .command("compare main")
        .process_group(0)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while !stalled.exists() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(10));
    }
    let _ = rustix::process::kill_process_group(Pid::from_child(&child), Signal::KILL);
    child.wait().unwrap();
    [armed, stalled].iter().for_each(|file| drop(std::fs::remove_file(file)));
}

#[test]
fn random_edits_reverts_deletions_and_kills_give_what_clean_builds_give() {
    let Some(project) = project("incremental = true") else { return };
    // Another build line, so that it shares nothing.
    add_kernel(&project, "clean", "env = { OTHER = '1' }");
    project.commit("Add the clean twin");
    let mut rng = fastrand::Rng::with_seed(19);
    for step in 0..45 {
        let (part, value) = (format!("parts/{}", rng.u8(2..=5)), 100 * rng.u32(1..9));
        let action = if step < 9 { step } else { rng.u8(0..9) };
        match action {
            0 | 1 => project.write(&part, format!("{value}\n")),
            2 => drop(std::fs::remove_file(project.root.join(&part))),
            3 => drop((project.git("checkout ."), project.git("clean -fdq"))),
            4 => project.write("shared.h", rng.u8(1..4).to_string()),
            5 => project.write("Makefile", MAKEFILE.replace("= 1", &format!("= {}", rng.u8(1..4)))),
            6 => {
                project.write(&part, format!("{value}\nstall\n"));
                kill_a_build(&project);
            }
            7 => {
                project.write(&part, "bad\n");
                // The second time, make would take the half-made object for a whole one.
                (0..2).for_each(|_| drop(project.run("compare main -k sum").exits(2)));
                project.write(&part, format!("{value}\n"));
            }
            _ => drop(project.commit("Move the base")),
        }
        let outcome = project.json("compare main");
        let seen = |kernel| {
            let case = outcome.case(kernel);
            [&case["verdict"], &case["time_ns"], &case["base"]["time_ns"]].map(Clone::clone)
        };
        assert_eq!(seen("sum"), seen("clean"), "step {step}, action {action}\n{}", outcome.text);
    }
}

#[test]
fn a_link_that_leads_to_another_old_file_is_built_again() {
    let Some(project) = project("incremental = true") else { return };
    let link = project.root.join("parts/4");
    project.write("fast", "100\n");
    project.write("slow", "900\n");
    std::os::unix::fs::symlink("../fast", &link).unwrap();
    project.commit("Link a part");
    project.run("compare main").exits(0);
    std::fs::remove_file(&link).unwrap();
    std::os::unix::fs::symlink("../slow", &link).unwrap();
    project.json("compare main").exits(1).finds("sum", "regressed");
}
