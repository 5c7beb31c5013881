//! One measuring run at a time.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use crate::project::Project;

#[test]
fn a_second_run_says_whom_it_waits_for_and_goes_on_when_that_one_is_killed() {
    let project = Project::new();
    project.kernel("stuck", "#include <unistd.h>\n#define BEFORE pause()");
    project.append("kernels/stuck/kernel.toml", "timeout = \"2m\"\n");
    let mut first = project.command("check -k stuck").stdout(Stdio::null()).spawn().unwrap();
    let lock = project.outside.path().join("lock");
    while std::fs::read_to_string(&lock).unwrap_or_default().is_empty() {
        assert!(first.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    let mut command = project.command("check -k toy");
    let mut second = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(second.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
    project.run("list").exits(0);
    project.run("isa toy").omits("waiting");
    let has_waited = second.try_wait().unwrap().is_none();
    first.kill().unwrap();
    first.wait().unwrap();
    assert!(second.wait().unwrap().success() && has_waited);
    assert!(line.contains(&format!("waiting for `harness check` (pid {}", first.id())), "{line}");
}

#[test]
fn a_file_with_another_use_is_locked_and_not_written() {
    let project = Project::new();
    project.write("../lock", "Somebody's text");
    project.run("check").exits(0);
    assert_eq!(project.read("../lock"), "Somebody's text");
}
