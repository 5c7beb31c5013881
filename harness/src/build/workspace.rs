//! The user's own build commands, run in a copy of the revision so that no checkout is touched.
//!
//! Unless the kernel is `incremental`, every build starts from nothing: what an earlier one left
//! could stand in for what this one no longer makes.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::copy::TreeCopy;
use super::data::Counted;
use super::step::{self, Refusal};
use super::{CompileError, Toolchain, alignment, redirect};
use crate::cache::snapshot::Snapshot;
use crate::cache::{Cache, CacheDir, hash};
use crate::os::child;
use crate::os::env::find_program;
use crate::suite::words::{self, Words};
use crate::suite::{Kernel, Suite};

/// A change to any of these makes both sides build again, so that they never differ by it.
const BUILD_VARIABLES: [&str; 12] = [
    "PATH",
    "CC",
    "CXX",
    "CFLAGS",
    "CXXFLAGS",
    "CPPFLAGS",
    "LDFLAGS",
    "RUSTFLAGS",
    "RUSTUP_TOOLCHAIN",
    "CMAKE_PREFIX_PATH",
    "ROCM_PATH",
    "HIPCXX",
];
const BUILD_TOOLS: [&str; 7] = ["cc", "c++", "clang++", "hipcc", "nvcc", "cmake", "rustc"];
const PACKAGE_LISTS: [&str; 3] = ["/var/lib/pacman/local", "/var/lib/dpkg/status", "/var/lib/rpm"];

#[derive(Clone, Debug)]
pub struct Workspace {
    /// The suite's root in the copy.
    pub root: PathBuf,
    /// Of the revision's files: the same on every machine.
    pub sources_hash: String,
    /// Inherited variables that named the working tree, and now name the copy.
    pub redirected: Vec<(String, OsString)>,
    copy: TreeCopy,
    checkout: PathBuf,
    env: BTreeMap<String, String>,
    /// The words that each placeholder for the HIP compiler stands for.
    hip: Vec<(&'static str, Vec<String>)>,
}

impl Workspace {
    /// Fails with a [`CompileError`] when a step does.
    pub fn build(
        cache: &Cache,
        suite: &Suite,
        kernel: &Kernel,
        hip: Option<&Toolchain>,
    ) -> Result<Self> {
        let checkout = &suite.checkout;
        let snapshot = Snapshot::of(cache, suite)?;
        let (steps, env) = (&kernel.config.build, &kernel.config.env);
        let counted = Counted::of(cache, suite, kernel)?;
        let sources_hash = snapshot.hash(|path| counted.holds(path));
        let hip = hip.filter(|_| kernel.builds_with_hip());
        let compiler = hip.map(Toolchain::fingerprint);
        let (tools, assets) = (tools(steps, env), cache.assets());
        let recipe = format!("{steps:?} {env:?} {checkout:?} {tools} {compiler:?} {assets:?}");
        let side = suite.side.filter(|_| kernel.config.incremental && !suite.is_committed_only);
        let place = cache.dir(CacheDir::Commands).display().to_string();
        let unwritable = || format!("cannot write in the cache {place}");
        let (key, entry);
        if let Some(side) = side {
            key = hash::text(&format!("{side:?} {:?} {recipe}", kernel.config.inputs));
            entry = cache.claim(CacheDir::Commands, &key).with_context(unwritable)?;
        } else {
            let linked = Vec::from_iter(snapshot.linked_places());
            key = hash::text(&format!("{sources_hash} {linked:?} {recipe}"));
            entry = cache.entry(CacheDir::Commands, &key);
        }
        fs::create_dir_all(&entry).with_context(unwritable)?;
        cache.pin(&entry);
        let lock = File::create(entry.join("lock")).with_context(unwritable)?;
        lock.lock()?;

        let copy = TreeCopy { entry };
        // Other kernels may share this build, and have linked against it already.
        let is_remade = suite.is_remade
            && File::create_new(cache.of_this_run(&format!("remade-{key}"))).is_ok();
        let unbuilt = match side {
            Some(_) if !is_remade => copy.update(&snapshot, |path| counted.starts_build(path)),
            None if !is_remade && copy.whole().is_some() => Ok(None),
            _ => copy.start_afresh(&snapshot).map(Some),
        };
        let unbuilt = unbuilt.with_context(unwritable)?;
        let of_hip =
            hip.iter().flat_map(|hip| words::OF_HIP.into_iter().zip(hip.for_own_build(cache)));
        let workspace = Self {
            root: copy.tree().join(&snapshot.prefix).components().collect(),
            sources_hash,
            redirected: redirect::variables(cache.listing(suite)?.working_top(suite), &copy.tree()),
            copy,
            checkout: checkout.to_owned(),
            env: env.clone(),
            hip: of_hip.collect(),
        };
        let Some(manifest) = unbuilt else { return Ok(workspace) };
        let built = steps.iter().try_for_each(|step| workspace.run_step(cache, step));
        let has_ended = built.as_ref().err().is_none_or(|error| error.is::<CompileError>());
        if side.is_some() && has_ended {
            workspace.copy.keep(manifest, built.is_ok()).with_context(unwritable)?;
        } else if built.is_ok() {
            workspace.copy.seal().with_context(unwritable)?;
        }
        built.map(|()| workspace)
    }

    /// With `{build}`, `{checkout}` and the `more` placeholders filled in.
    pub fn command(&self, line: &Words, more: &[(&str, String)]) -> Command {
        let values = [&self.places(&self.copy.build_folder()), more].concat();
        // A list of flags that stands alone stays a list. Inside a word it is one text.
        let mut filled = line.iter().flat_map(|word| {
            let list = self.hip.iter().find(|(name, _)| *word == format!("{{{name}}}"));
            list.map_or_else(|| vec![words::fill(word, &values)], |(_, list)| list.clone())
        });
        let mut command = Command::new(filled.next().unwrap_or_default());
        command
            .args(filled)
            .current_dir(&self.root)
            .env("PWD", &self.root)
            .envs(self.redirected.clone());
        // Each would lead a build back to the checkout, or both sides into one folder.
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "CARGO_TARGET_DIR"] {
            command.env_remove(name);
        }
        command.envs(self.env.iter().map(|(name, value)| (name, words::fill(value, &values))));
        command
    }

    /// The kernel as it is compiled in the copy. `{build}` is relative in its flags, so that what
    /// lies there is known by content.
    pub fn filled(&self, kernel: &Kernel) -> Kernel {
        let depth = self.root.components().count() - self.copy.entry.components().count();
        let up: PathBuf = std::iter::repeat_n(Component::ParentDir, depth).collect();
        let mut filled = kernel.clone();
        for flag in filled.config.flags.iter_mut().chain(&mut filled.config.library) {
            *flag = words::fill(flag, &self.places(&up.join("build")));
        }
        for value in filled.config.env.values_mut() {
            *value = words::fill(value, &self.places(&self.copy.build_folder()));
        }
        filled
    }

    fn places(&self, build: &Path) -> Vec<(&'static str, String)> {
        let values = [build, &self.checkout].map(|path| path.to_string_lossy().into_owned());
        let joined = |list: &[String]| match list {
            [word] => word.clone(),
            _ => shlex::try_join(list.iter().map(String::as_str)).unwrap_or_default(),
        };
        let of_hip = self.hip.iter().map(|(name, list)| (*name, joined(list)));
        words::PLACES.into_iter().zip(values).chain(of_hip).collect()
    }

    fn run_step(&self, cache: &Cache, step: &Words) -> Result<()> {
        let mut command = self.command(step, &[]);
        let line = child::shell_line(&command);
        let aligning = alignment::variables(cache.assets(), |name| {
            let own = command.get_envs().find(|(own, _)| *own == name);
            own.map_or_else(|| std::env::var_os(name), |(_, value)| value.map(Into::into))
        });
        command.envs(aligning);
        let Some(Refusal { printed, cause }) = step::run(&mut command)? else { return Ok(()) };
        let advice = step.shell_advice();
        Err(CompileError(format!("{line}\n{printed}error: {cause}{advice}")).into())
    }
}

/// Changes when the machine's build tools or libraries may have.
fn tools(steps: &[Words], env: &BTreeMap<String, String>) -> String {
    let programs = steps.iter().filter_map(|step| step.iter().next()).map(String::as_str);
    // Such as the compiler that CXX names, which may be replaced where it lies.
    let inherited: Vec<String> =
        BUILD_VARIABLES.iter().filter_map(|name| std::env::var(name).ok()).collect();
    let named = inherited.iter().chain(env.values()).flat_map(|value| value.split_whitespace());
    let installed = programs
        .chain(named)
        .chain(BUILD_TOOLS)
        .filter(|name| !name.starts_with('.'))
        .filter_map(find_program);
    let rustup = std::env::home_dir().map(|home| home.join(".rustup"));
    let of_rust =
        rustup.iter().flat_map(|home| ["settings.toml", "toolchains"].map(|n| home.join(n)));
    let files = installed.chain(PACKAGE_LISTS.map(PathBuf::from)).chain(of_rust);
    let stamps: Vec<Option<(u64, i64, i64)>> = files.map(|file| hash::stamp(&file)).collect();
    format!("{stamps:?} {:?}", BUILD_VARIABLES.map(std::env::var_os))
}
