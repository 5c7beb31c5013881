//! Builds kernels at run time, into a cache keyed by everything that affects the result.

mod assets;
mod cache;
mod export;
mod inputs;
mod library;
mod private;
pub mod rocm;
mod sdk;
mod snapshot;
mod step;
mod store;
mod toolchain;
mod workspace;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use cache::Cache;
pub use export::Export;
pub use library::{Library, Recipe};
pub use sdk::Sdk;
pub use step::CompileError;
pub use store::{Store, Trimmed};
pub use toolchain::{Target, Toolchain, find_program};
pub use workspace::Workspace;

use crate::suite::{Kernel, KernelConfig};
use private::PrivateLibraries;

/// Something this machine lacks, with the remedy. It costs the kernels that need it, no more.
#[derive(Clone, Debug)]
pub struct Unavailable(pub String);

/// A kernel's library, and what it needs to run.
#[derive(Clone, Debug)]
pub struct Build {
    pub library: Library,
    /// The compiler, target and SDKs, by version.
    pub toolchain: String,
    /// Folders that the worker must search for shared libraries.
    pub library_path: Vec<PathBuf>,
    /// Hash of the shared libraries that come from the revision's tree, if it has any.
    pub private_libraries: Option<String>,
}

/// How to compile `kernel` from the revision at `root`, with the SDKs it asks for.
pub fn recipe<'a>(root: &'a Path, kernel: &Kernel, sdks: &[Sdk]) -> Recipe<'a> {
    Recipe {
        root,
        sources: kernel.sources(),
        flags: kernel.config.flags.clone(),
        sdk_flags: sdks.iter().flat_map(|sdk: &Sdk| sdk.flags.clone()).collect(),
    }
}

/// Fails with a [`CompileError`] when the fault is the code's.
pub fn build_kernel(
    cache: &Cache,
    toolchain: &Toolchain,
    root: &Path,
    kernel: &Kernel,
    sdks: &[Sdk],
) -> Result<Build> {
    let mut library: Library = recipe(root, kernel, sdks).build(cache, toolchain)?;
    let private: PrivateLibraries = PrivateLibraries::of(&mut library, root, &kernel.config);
    let of_sdks = sdks.iter().flat_map(|sdk: &Sdk| sdk.library_path.clone());
    let versions = sdks.iter().map(|sdk: &Sdk| format!(", {}", sdk.version));
    Ok(Build {
        toolchain: toolchain.description() + &versions.collect::<String>(),
        private_libraries: private.hash()?,
        library_path: private.search_path(cache)?.into_iter().chain(of_sdks).collect(),
        library,
    })
}

impl Build {
    /// Equal for two builds exactly when the same code would run in the same way.
    pub fn code_hash(&self, kernel: &Kernel) -> String {
        let private: &str = self.private_libraries.as_deref().unwrap_or_default();
        let parts: String = format!("{} {private} {}", self.library.hash, kernel.run_settings());
        inputs::short(blake3::hash(parts.as_bytes()))
    }
}

/// Hash of `kernel`'s settings and of `files` under `root`. It needs no compiler, and is the same
/// on every machine, so it can tell whether a record was made from a revision's own inputs.
pub fn inputs_hash(root: &Path, kernel: &Kernel, files: &[PathBuf]) -> String {
    let mut hasher: blake3::Hasher = inputs::hash_contents(root, files);
    let KernelConfig { backend, sources, flags, sdks, .. } = &kernel.config;
    let settings: String = serde_json::json!([backend, sources, flags, sdks]).to_string();
    hasher.update(settings.as_bytes()).update(kernel.run_settings().as_bytes());
    inputs::short(hasher.finalize())
}

/// The read kernel that measures the ceiling on this toolchain's device.
pub fn build_ceiling(cache: &Cache, toolchain: &Toolchain) -> Result<Library> {
    match toolchain.target {
        Target::Host => build_asset(cache, toolchain, assets::CPU_READ, &[NATIVE]),
        _ => build_asset(cache, toolchain, assets::GPU_READ, &[]),
    }
}

/// The library that gives HIP's C API over CUDA.
pub fn build_nvidia_adapter(cache: &Cache, toolchain: &Toolchain) -> Result<Library> {
    build_asset(cache, toolchain, assets::NVIDIA_ADAPTER, &[])
}

const NATIVE: &str = if cfg!(target_arch = "x86_64") { "-march=native" } else { "-mcpu=native" };

fn build_asset(
    cache: &Cache,
    toolchain: &Toolchain,
    file: &str,
    flags: &[&str],
) -> Result<Library> {
    let flags: Vec<String> = ["-O3"].iter().chain(flags).map(|&flag| flag.to_owned()).collect();
    let recipe: Recipe =
        Recipe { root: cache.assets(), sources: vec![file.into()], flags, sdk_flags: Vec::new() };
    recipe.build(cache, toolchain)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Records hold this hash, so it must never change.
    #[test]
    fn the_code_hash_is_as_released() {
        let config =
            toml::from_str("backend = 'cpu'\nscales = 'packed'\nenv = { A = 'b' }").unwrap();
        let kernel = Kernel { name: "k".into(), folder: "k".into(), config, command: None };
        let hashes = [None, Some("private".to_owned())].map(|private_libraries| {
            let library =
                Library { path: "k.so".into(), hash: "library".into(), inputs: Default::default() };
            Build { library, toolchain: "g++".into(), library_path: Vec::new(), private_libraries }
                .code_hash(&kernel)
        });
        assert_eq!(hashes, ["87f1f45a65e025d73017c12c", "d39e7a7885ef23bf2dc3dbda"]);
    }
}
