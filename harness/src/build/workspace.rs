//! The user's own build commands, run in a copy of the revision so that no checkout is touched.
//!
//! Every build starts from nothing: what an earlier one left could stand in for what this one
//! no longer makes. Builds embed their folder's path, so an entry is made in place, and counts
//! only once it is sealed.

use std::collections::BTreeMap;

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::step::{self, Refusal};
use super::{CompileError, Toolchain, redirect};
use crate::cache::snapshot::Snapshot;
use crate::cache::{Cache, Shelf, hash, listing};
use crate::os::env::find_program;
use crate::os::{child, write};
use crate::suite::words::{self, Words};
use crate::suite::{Kernel, Suite};

const SEAL: &str = "seal";
const FOLDERS: [&str; 2] = ["tree", "build"];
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
    entry: PathBuf,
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
        let sources_hash = snapshot.hash();
        let hip = hip.filter(|_| kernel.builds_with_hip());
        let compiler = hip.map(Toolchain::fingerprint);
        let key =
            format!("{sources_hash} {steps:?} {env:?} {checkout:?} {} {compiler:?}", tools(steps));
        let entry = cache.entry(Shelf::Commands, &hash::text(&key));
        let mut workspace = Self {
            redirected: Vec::new(),
            root: entry.join("tree").join(&snapshot.prefix).components().collect(),
            sources_hash,
            entry,
            checkout: checkout.to_owned(),
            env: env.clone(),
            hip: hip
                .iter()
                .flat_map(|hip| words::OF_HIP.into_iter().zip(hip.for_own_build(cache)))
                .collect(),
        };
        let place = workspace.entry.display().to_string();
        let unwritable = || format!("cannot write in the cache {place}");
        fs::create_dir_all(&workspace.entry).with_context(unwritable)?;
        cache.hold(&workspace.entry);
        let lock = File::create(workspace.entry.join("lock")).with_context(unwritable)?;
        lock.lock()?;
        let is_built = !suite.is_remade && workspace.is_whole();
        if !is_built {
            workspace.start_afresh(&snapshot).with_context(unwritable)?;
        }
        workspace.redirected = redirect::variables(
            cache.listing(suite)?.working_top(suite),
            &workspace.entry.join("tree"),
        );
        if !is_built {
            steps.iter().try_for_each(|step| workspace.run_step(step))?;
            workspace.seal().with_context(unwritable)?;
        }
        Ok(workspace)
    }

    /// With `{build}`, `{checkout}` and the `more` placeholders filled in.
    pub fn command(&self, line: &Words, more: &[(&str, String)]) -> Command {
        let values = [&self.places(&self.entry.join("build")), more].concat();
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
        let depth = self.root.components().count() - self.entry.components().count();
        let up: PathBuf = std::iter::repeat_n(Component::ParentDir, depth).collect();
        let mut filled = kernel.clone();
        for flag in filled.config.flags.iter_mut().chain(&mut filled.config.library) {
            *flag = words::fill(flag, &self.places(&up.join("build")));
        }
        for value in filled.config.env.values_mut() {
            *value = words::fill(value, &self.places(&self.entry.join("build")));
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

    /// Notes every file that the build left, with a NUL after each name.
    fn seal(&self) -> Result<()> {
        let mut names = Vec::new();
        for folder in FOLDERS {
            for file in listing::walk(&self.entry.join(folder), |_| false)? {
                names.extend(Path::new(folder).join(file).as_os_str().as_bytes());
                names.push(0);
            }
        }
        write::file(&self.entry.join(SEAL), &names)
    }

    /// A run may change a file that the build left, but one that is gone was lost.
    fn is_whole(&self) -> bool {
        let is_there =
            |name: &[u8]| self.entry.join(OsStr::from_bytes(name)).symlink_metadata().is_ok();
        fs::read(self.entry.join(SEAL))
            .is_ok_and(|names| names.split(|&byte| byte == 0).all(is_there))
    }

    fn start_afresh(&self, snapshot: &Snapshot) -> Result<()> {
        if self.entry.join(SEAL).exists() {
            fs::remove_file(self.entry.join(SEAL))?;
        }
        let left = FOLDERS.map(|name| self.entry.join(name)).into_iter();
        left.filter(|folder| folder.exists()).try_for_each(fs::remove_dir_all)?;
        fs::create_dir_all(self.entry.join("build"))?;
        snapshot.copy_to(&self.entry.join("tree"))
    }

    fn run_step(&self, step: &Words) -> Result<()> {
        let mut command = self.command(step, &[]);
        let Some(Refusal { printed, cause }) = step::run(&mut command)? else { return Ok(()) };
        let (line, advice) = (child::shell_line(&command), step.shell_advice());
        Err(CompileError(format!("{line}\n{printed}error: {cause}{advice}")).into())
    }
}

/// Changes when the machine's build tools or libraries may have.
fn tools(steps: &[Words]) -> String {
    let programs = steps.iter().filter_map(|step| step.iter().next()).map(String::as_str);
    let installed =
        programs.chain(BUILD_TOOLS).filter(|name| !name.starts_with('.')).filter_map(find_program);
    let rustup = std::env::home_dir().map(|home| home.join(".rustup"));
    let of_rust =
        rustup.iter().flat_map(|home| ["settings.toml", "toolchains"].map(|n| home.join(n)));
    let files = installed.chain(PACKAGE_LISTS.map(PathBuf::from)).chain(of_rust);
    let stamps: Vec<Option<(u64, i64, i64)>> = files.map(|file| hash::stamp(&file)).collect();
    format!("{stamps:?} {:?}", BUILD_VARIABLES.map(std::env::var_os))
}
