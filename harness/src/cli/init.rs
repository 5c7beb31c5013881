use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::output;
use crate::git::Repo;
use crate::os::write;
use crate::render::printable;
use crate::schema::Exit;
use crate::suite::{self, SUITE_FILE, Selection, Suite, ci_jobs, example};

const GITLAB_FILE: &str = ".gitlab-ci.yml";
const GITLAB_JOBS: &str = "ci/gitlab.yml";

/// Start a suite here, with an example kernel; no file is overwritten
///
/// Inside a suite that exists, it adds only what the options ask for.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  harness init\n  harness init --hip --ci github")]
pub struct Args {
    /// Add an example for the GPU
    #[arg(long)]
    hip: bool,
    /// Make the example an operation of your own with this name, not a ternary GEMV
    #[arg(long, value_name = "NAME", value_parser = example::operation_name)]
    operation: Option<String>,
    /// Add the jobs that gate changes, record baselines and write the weekly report
    #[arg(long, value_enum, value_name = "SYSTEM")]
    ci: Option<System>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum System {
    Github,
    Gitlab,
}

pub fn run(args: &Args) -> Result<Exit> {
    let here = std::env::current_dir()?.canonicalize()?;
    let top = Repo::open(&here).ok().map(|repo| repo.workdir().to_owned());
    let is_ours = |root: &PathBuf| top.as_ref().is_none_or(|top| root.starts_with(top));
    let existing = suite::find_root(&here).ok().filter(is_ours);
    let root = existing.as_deref().unwrap_or(&here);
    let top_or_root = top.as_deref().unwrap_or(root);

    let mut steps = Vec::new();
    if top.is_none() {
        steps.push("run `git init`: comparisons are between commits".to_owned());
    }
    if let Some(name) = &args.operation {
        let files = example::operation(name, args.hip);
        add(root, &Vec::from_iter(files.iter().map(|(path, text)| (&**path, &**text))), &here)?;
        let suite = Suite::load(root, &Selection::default());
        if existing.is_some() && !suite.is_ok_and(|suite| suite.kernel(name).is_some()) {
            steps.push(format!("see that {SUITE_FILE} has kernels/{name} under `kernels`, and operations/{name} under `operations`"));
        }
    } else if existing.is_none() {
        add(root, example::CPU_KERNEL, &here)?;
    }
    if existing.is_none() || args.operation.is_some() {
        steps.push("run `harness run` to check and time the example".to_owned());
        steps.push("commit, edit the kernel, and run `harness compare HEAD`".to_owned());
    }
    // After the kernel, so that an interrupted `init` can be run again.
    add(root, example::SUITE, &here)?;
    if args.hip && args.operation.is_none() {
        add(root, example::HIP_KERNEL, &here)?;
    }
    if let Some(system) = args.ci {
        add(
            top_or_root,
            if system == System::Github { ci_jobs::GITHUB } else { ci_jobs::GITLAB },
            &here,
        )?;
        steps.extend(ci_steps(system, top_or_root, root));
    }
    for step in steps {
        output::print(&(printable(&format!("next: {step}")) + "\n"));
    }
    Ok(Exit::Pass)
}

fn add(folder: &Path, files: &[(&str, &str)], here: &Path) -> Result<()> {
    for (name, text) in files {
        let path = folder.join(name);
        let shown = printable(&path.strip_prefix(here).unwrap_or(&path).to_string_lossy());
        if path.symlink_metadata().is_ok() {
            output::print(&format!("kept {shown}, which already exists\n"));
            continue;
        }
        let mode = if text.starts_with("#!") { 0o777 } else { 0o666 };
        write::new_file(&path, text.as_bytes(), mode)
            .with_context(|| format!("cannot write {shown}"))?;
        output::print(&format!("wrote {shown}\n"));
    }
    Ok(())
}

/// What the user must still do for the jobs to run.
fn ci_steps(system: System, top: &Path, root: &Path) -> Vec<String> {
    let mut steps = Vec::new();
    let pipeline: String = std::fs::read_to_string(top.join(GITLAB_FILE)).unwrap_or_default();
    if system == System::Gitlab && !pipeline.contains(GITLAB_JOBS) {
        steps.push(format!("add `- local: {GITLAB_JOBS}` under `include:` in {GITLAB_FILE}"));
    }
    if let Some(folder) = root.strip_prefix(top).ok().filter(|_| root != top) {
        steps.push(format!("set HARNESS_SUITE to {} in the jobs", folder.display()));
    }
    steps
}
