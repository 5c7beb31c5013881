//! One revision's kernel, from its sources to what a runner needs and a record holds.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::data::DataFiles;
use super::library::{Library, Recipe};
use super::private::PrivateLibraries;
use super::step::CompileError;
use super::toolchain::{CompileTarget, Toolchain};
use super::tools::Tools;
use super::workspace::Workspace;
use super::{builtin, inputs, redirect};
use crate::cache::{Cache, hash};
use crate::schema::{BuildInfo, Missing};
use crate::suite::operation::Definition;
use crate::suite::{Kernel, KernelConfig, Suite};

/// A record names no more of a kernel's data files. Its code hash covers them all.
pub const MOST_DATA_LISTED: usize = 200;

/// A kernel as one revision has it.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub suite: &'a Suite,
    pub kernel: &'a Kernel,
}

/// Why a kernel was not built, where the harness itself did not fail.
#[derive(Clone, Debug)]
pub enum Failure {
    /// This machine lacks a compiler or an SDK.
    Unavailable(Missing),
    Refused(CompileError),
}

/// A kernel's library, and what it needs to run.
#[derive(Clone, Debug)]
pub struct Build {
    pub library: Library,
    /// The suite's root, or its copy for a kernel with build commands.
    pub root: PathBuf,
    /// The kernel's variables, with their placeholders filled in.
    pub env: BTreeMap<String, String>,
    /// Inherited variables that named the working tree, and now name this revision's copy.
    pub redirected: Vec<(String, OsString)>,
    /// Folders that the worker must search for shared libraries.
    pub library_path: Vec<PathBuf>,
    /// Hash of the shared libraries that come from the revision's tree, if it has any.
    pub private_libraries: Option<String>,
    /// Where it names a ROCm of its own: that runtime, and a read kernel that is built for it.
    pub own_runtime: Option<[PathBuf; 2]>,
}

impl Source<'_> {
    /// Builds a cpu or hip kernel. `march` replaces the processor that its flags name.
    pub fn library(
        self,
        cache: &Cache,
        toolchain: &Toolchain,
        march: Option<&str>,
    ) -> Result<Result<(Build, BuildInfo), Failure>> {
        match Tools::of(&self.kernel.config, toolchain)? {
            Ok(tools) => split_refusal(self.compile(cache, march, &tools)),
            Err(missing) => Ok(Err(Failure::Unavailable(missing))),
        }
    }

    /// Runs a command's own build lines. `hip` is for one that asks for that compiler.
    pub fn program(
        self,
        cache: &Cache,
        hip: Option<&Toolchain>,
    ) -> Result<Result<(Workspace, BuildInfo), Failure>> {
        let tools = hip.map(|usual| Tools::of(&self.kernel.config, usual)).transpose()?;
        let tools = match tools.transpose() {
            Ok(tools) => tools,
            Err(missing) => return Ok(Err(Failure::Unavailable(missing))),
        };
        let hip = tools.as_ref().map(|tools| &tools.toolchain);
        split_refusal(Workspace::build(cache, self.suite, self.kernel, hip).map(|workspace| {
            let info = BuildInfo {
                inputs: workspace.sources_hash.clone(),
                code: workspace.sources_hash.clone(),
                toolchain: "its own build commands".to_owned(),
                ..BuildInfo::default()
            };
            (workspace, info)
        }))
    }

    /// `build` with the library that gives the hash `code`, if the cache still has that.
    pub fn once_built(self, cache: &Cache, build: &Build, code: &str) -> Result<Option<Build>> {
        let data = DataFiles::of(cache, self.suite, self.kernel)?
            .without(&build.library.inputs.in_tree)
            .hash(&self.suite.root, self.kernel);
        let is_sought = |library: &str| {
            code_hash(library, build.private_libraries.as_deref(), data.as_deref(), self.kernel)
                == code
        };
        Ok(build
            .library
            .in_cache(cache, is_sought)
            .map(|library| Build { library, ..build.clone() }))
    }

    /// Hash of all that may be the kernel's code or data. It needs no compiler.
    pub fn fingerprint(self, cache: &Cache) -> Result<String> {
        let Self { suite, kernel } = self;
        let files = DataFiles::of(cache, suite, kernel)?.with_sources(&suite.root, kernel);
        Ok(format!(
            "{:?} {} {:?}",
            files.hash(&suite.root, kernel),
            self.inputs_hash(&[]),
            kernel.config.build
        ))
    }

    /// Whether `other` was made from this kernel's own inputs. `own` is its build here, if any.
    pub fn is_origin_of(self, other: &BuildInfo, own: Option<&BuildInfo>) -> bool {
        own.is_some_and(|own| own.inputs == other.inputs)
            || self.inputs_hash(&other.files) == other.inputs
    }

    fn compile(
        self,
        cache: &Cache,
        march: Option<&str>,
        tools: &Tools,
    ) -> Result<(Build, BuildInfo)> {
        let Tools { toolchain, sdks, runtime } = tools;
        let has_steps = !self.kernel.config.build.is_empty();
        let hip = (toolchain.target != CompileTarget::Host).then_some(toolchain);
        let workspace =
            has_steps.then(|| Workspace::build(cache, self.suite, self.kernel, hip)).transpose()?;
        let (root, mut kernel) = match &workspace {
            Some(workspace) => (&workspace.root, workspace.filled(self.kernel)),
            None => (&self.suite.root, self.kernel.clone()),
        };
        if let Some(march) = march {
            kernel
                .config
                .flags
                .retain(|flag| !flag.starts_with("-march=") && flag != "-mtune=native");
            kernel.config.flags.push(format!("-march={march}"));
        }
        if kernel.config.inspect_only {
            // It is never loaded, so it may call code that is not here.
            kernel.config.flags.push("-Wl,-z,undefs".to_owned());
        }
        let recipe = Recipe {
            root,
            sources: kernel.sources(),
            flags: kernel.config.flags.clone(),
            sdk_flags: sdks.iter().flat_map(|sdk| sdk.flags.clone()).collect(),
            header: kernel.operation.as_ref().map(|definition| definition.signature.header()),
        };
        let mut library =
            match kernel.config.library.as_ref().zip(self.kernel.config.library.as_ref()) {
                Some((filled, named)) => Library::made_by_user(root.join(filled), named)?,
                None => recipe.build(cache, toolchain)?,
            };
        let private = PrivateLibraries::of(&mut library, root, &kernel.config);
        let mut library_path = private.search_path(cache)?;
        let mut versions = toolchain.description();
        for sdk in sdks {
            library_path.extend(sdk.library_path.iter().cloned());
            versions += &format!(", {}", sdk.version);
        }
        let data = DataFiles::of(cache, self.suite, self.kernel)?.without(&library.inputs.in_tree);
        let nameable =
            data.files.iter().filter(|file| file.to_str().is_some()).take(MOST_DATA_LISTED);
        let files: Vec<PathBuf> = library.inputs.in_tree.iter().chain(nameable).cloned().collect();
        // The user's own build may read any file of the revision.
        let (inputs, files) = match &workspace {
            Some(workspace) => (workspace.sources_hash.clone(), Vec::new()),
            None => (self.inputs_hash(&files), files),
        };
        let private_libraries = private.hash()?;
        let data = data.hash(&self.suite.root, self.kernel);
        let code =
            code_hash(&library.hash, private_libraries.as_deref(), data.as_deref(), self.kernel);
        let info = BuildInfo { inputs, files, code, toolchain: versions, ..BuildInfo::default() };
        let listing = cache.listing(self.suite)?;
        let redirected = match &workspace {
            Some(workspace) => workspace.redirected.clone(),
            None => redirect::variables(listing.working_top(self.suite), &listing.top),
        };
        let (root, env) = (root.clone(), kernel.config.env);
        let own_runtime = match runtime {
            Some(runtime) => Some([runtime.clone(), builtin::ceiling(cache, toolchain)?]),
            None => None,
        };
        Ok((
            Build { library, root, env, redirected, library_path, private_libraries, own_runtime },
            info,
        ))
    }

    /// Hash of the kernel's settings and of `files`. It needs no compiler, and is the same on
    /// every machine, so it can tell whether a record was made from a revision's own inputs.
    fn inputs_hash(self, files: &[PathBuf]) -> String {
        let mut hasher = inputs::hash_contents(&self.suite.root, files);
        let KernelConfig { backend, sources, flags, sdks, .. } = &self.kernel.config;
        let settings = serde_json::json!([backend, sources, flags, sdks]).to_string();
        hasher.update(settings.as_bytes()).update(self.kernel.run_settings().as_bytes());
        hash::short(hasher.finalize())
    }
}

/// The library with an operation's reference and fill hooks, where it has any. `root` is that of
/// the suite that defines it.
pub fn hooks(
    cache: &Cache,
    toolchain: &Toolchain,
    root: &Path,
    definition: &Definition,
) -> Result<Result<Option<Library>, Failure>> {
    let recipe = Recipe {
        root,
        sources: definition.sources.clone(),
        flags: definition.flags.clone(),
        sdk_flags: Vec::new(),
        header: Some(definition.signature.header()),
    };
    split_refusal((!recipe.sources.is_empty()).then(|| recipe.build(cache, toolchain)).transpose())
}

/// Equal for two builds exactly when the same code would run in the same way.
fn code_hash(
    library: &str,
    private_libraries: Option<&str>,
    data: Option<&str>,
    kernel: &Kernel,
) -> String {
    let (private, data) = (private_libraries.unwrap_or_default(), data.unwrap_or_default());
    hash::text(&format!("{library} {private} {}{data}", kernel.run_settings()))
}

/// Tells the compiler's refusal of the code from a failure of the machine.
fn split_refusal<T>(built: Result<T>) -> Result<Result<T, Failure>> {
    built.map(Ok).or_else(|error| Ok(Err(Failure::Refused(error.downcast()?))))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Records hold this hash, so it must never change.
    #[test]
    fn the_code_hash_is_as_released() {
        let config =
            toml::from_str("backend = 'cpu'\nscales = 'packed'\nenv = { A = 'b' }").unwrap();
        let kernel = Kernel::new("k".into(), "k".into(), config);
        let hashes =
            [None, Some("private")].map(|private| code_hash("library", private, None, &kernel));
        assert_eq!(hashes, ["87f1f45a65e025d73017c12c", "d39e7a7885ef23bf2dc3dbda"]);
    }
}
