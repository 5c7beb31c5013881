//! The libraries that a kernel may ask for with `sdks`. A user's own copy comes first.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::rocm;
use crate::cache::{hash, installed};
use crate::os::env;
use crate::schema::Missing;
use crate::suite::toml_file;

/// Also the format of `sdk.toml` in an installed SDK's folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sdk {
    pub version: String,
    pub flags: Vec<String>,
    #[serde(default)]
    pub library_path: Vec<PathBuf>,
}

/// Describes the install at a root, or names the file that it lacks.
type Describe = fn(&Path) -> Result<Sdk, String>;

const KNOWN: [(&str, &str, Describe); 3] =
    [("ck", "CK_ROOT", ck), ("zendnn", "ZENDNN_ROOT", zendnn), ("ggml", "GGML_ROOT", ggml)];

/// Those that name a user's own install.
pub(super) fn variables() -> [&'static str; 3] {
    KNOWN.map(|(_, variable, _)| variable)
}

impl Sdk {
    pub fn find(name: &str) -> Result<Self, Missing> {
        let known: Option<(&str, &str, Describe)> = KNOWN.into_iter().find(|sdk| sdk.0 == name);
        if let Some((_, variable, describe)) = known
            && let Some(root) = env::path(variable)
        {
            return describe(&root).map_err(|file| {
                Missing::new(
                    format!("{variable} holds no {file}"),
                    "point it at an install, or unset it",
                )
            });
        }
        let pinned = installed(name).filter(|folder| folder.join("sdk.toml").is_file());
        // An old one still serves older GPUs, where there is no other.
        let is_wanted = |root: &&PathBuf| pinned.is_none() || knows_strix_halo(root);
        if name == "ck"
            && let Some(sdk) = rocm::roots().iter().filter(is_wanted).find_map(|root| ck(root).ok())
        {
            return Ok(sdk);
        }
        if let Some(folder) = pinned {
            let sdk: Self = toml_file::read(&folder, Path::new("sdk.toml")).map_err(|error| {
                Missing::new(format!("SDK {name}: {error}"), "install it again")
            })?;
            return Ok(Self { version: format!("{name} {}", sdk.version), ..sdk });
        }
        Err(match known {
            Some((_, variable, _)) => Missing::new(
                format!("no {name} SDK"),
                format!("set {variable}, or run `harness install-toolchains {name}`"),
            ),
            None => Missing::new(
                format!("no SDK named {name:?}"),
                "use ck, zendnn or ggml, or write its sdk.toml",
            ),
        })
    }
}

/// The first of `folders` under `root` that holds `file`.
fn folder_with(root: &Path, folders: &[&str], file: &str) -> Result<PathBuf, String> {
    let mut candidates = folders.iter().map(|folder| root.join(folder));
    candidates.find(|folder| folder.join(file).is_file()).ok_or_else(|| file.to_owned())
}

/// An install has no one place for its version, so it is known by the hash of a central file.
fn version(name: &str, file: &Path) -> String {
    match hash::file(file) {
        Ok(hash) => format!("{name} (own install {:.8})", hash.to_hex()),
        Err(_) => format!("{name} (own install)"),
    }
}

fn include_flag(folder: &Path) -> String {
    format!("-isystem{}", folder.display())
}

/// Composable Kernel does from April 2025 on.
fn knows_strix_halo(root: &Path) -> bool {
    let names_it = |file: &str| {
        std::fs::read_to_string(root.join("include/ck_tile/core").join(file))
            .is_ok_and(|text| text.contains(rocm::DEFAULT_ARCH))
    };
    names_it("config.hpp") || names_it("arch/arch.hpp")
}

fn ck(root: &Path) -> Result<Sdk, String> {
    let include = folder_with(root, &["include", ""], "ck_tile/core.hpp")?;
    let is_system = rocm::is_system_include(&include);
    Ok(Sdk {
        version: version("ck", &include.join("ck_tile/core/config.hpp")),
        flags: (!is_system).then(|| include_flag(&include)).into_iter().collect(),
        library_path: Vec::new(),
    })
}

fn ggml(root: &Path) -> Result<Sdk, String> {
    let include = folder_with(root, &["include"], "ggml-cpu.h")?;
    let lib = folder_with(root, &["lib", "lib64"], "libggml-cpu.so")?;
    let mut flags = vec![format!("-I{}", include.display()), format!("-L{}", lib.display())];
    flags.extend(["-lggml-cpu", "-lggml-base"].map(str::to_owned));
    Ok(Sdk {
        version: version("ggml", &lib.join("libggml-cpu.so")),
        flags,
        library_path: vec![lib],
    })
}

/// An install is `zendnnl/{include,lib}` beside `deps/*/{include,lib}`.
fn zendnn(root: &Path) -> Result<Sdk, String> {
    let include = folder_with(root, &["zendnnl/include", "include"], "zendnnl.hpp")?;
    let folders = ["zendnnl/lib", "zendnnl/lib64", "lib", "lib64"];
    let under_deps = |pattern: &str| -> Vec<PathBuf> {
        let root = glob::Pattern::escape(&root.to_string_lossy());
        let mut found: Vec<PathBuf> = glob::glob(&format!("{root}/deps/*/{pattern}"))
            .into_iter()
            .flatten()
            .flatten()
            .collect();
        // lib64 may be a link to lib, and an archive that is linked whole twice clashes with itself.
        let mut seen = HashSet::new();
        found.retain(|path| seen.insert(path.canonicalize().ok()));
        found
    };
    let mut flags: Vec<String> = ["-DHK_ZENDNN_HEADERS", "-fopenmp"].map(str::to_owned).into();
    flags.extend([include].iter().chain(&under_deps("include")).map(|f| include_flag(f)));
    let mut library_path = under_deps("lib*");
    let library: PathBuf;
    if let Ok(lib) = folder_with(root, &folders, "libzendnnl.so") {
        library = lib.join("libzendnnl.so");
        flags.extend([format!("-L{}", lib.display()), "-lzendnnl".to_owned()]);
        library_path.insert(0, lib);
    } else {
        library = folder_with(root, &folders, "libzendnnl_archive.a")?.join("libzendnnl_archive.a");
        // Its operators, and AOCL-DLP's code generators, register themselves from static
        // constructors that nothing names. Other archives there, such as gtest's, must stay out.
        let (whole, others): (Vec<PathBuf>, Vec<PathBuf>) = (under_deps("lib*/*.a").into_iter())
            .partition(|archive| archive.starts_with(root.join("deps/aocldlp")));
        let name = |archive: &PathBuf| archive.display().to_string();
        flags.push("-Wl,--whole-archive".to_owned());
        flags.extend([&library].into_iter().chain(&whole).map(name));
        flags.extend(["-Wl,--no-whole-archive", "-Wl,--start-group"].map(str::to_owned));
        flags.extend(others.iter().map(name));
        flags.extend(["-Wl,--end-group", "-ldl"].map(str::to_owned));
    }
    Ok(Sdk { version: version("zendnn", &library), flags, library_path })
}
