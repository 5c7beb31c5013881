//! Finds ROCm: the user's own first, then the distribution's and the installed pieces.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::cache::installed;
use crate::os::env::{self, find_program};
use crate::os::{child, read};
use crate::progress;
use crate::schema::Missing;

/// Strix Halo.
pub const DEFAULT_ARCH: &str = "gfx1151";

/// gfx1151 needs LLVM 18.
const LLVM_VERSIONS: std::ops::RangeInclusive<u32> = 18..=30;
pub(super) const REMEDY: &str = "install ROCm (Arch: pacman -S rocm-hip-sdk) or set ROCM_PATH";
const LIBRARY_FOLDERS: [&str; 3] = ["lib", "lib64", "lib/x86_64-linux-gnu"];
const RUNTIME_NAMES: [&str; 4] =
    ["libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"];

pub const ROOT_VARIABLES: [&str; 2] = ["ROCM_PATH", "HIP_PATH"];
const MAIN_HEADER: &str = "include/hip/hip_runtime.h";

/// Folders that may be a ROCm install, best first.
pub fn roots() -> &'static [PathBuf] {
    static ROOTS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        misnamed().for_each(|why| progress::say(&format!("warning: {why}")));
        let named = ROOT_VARIABLES.into_iter().filter_map(env::path);
        // The first knows where pip has put ROCm.
        let asked = [ask("rocm-sdk", &["path", "--root"]), ask("hipconfig", &["--path"])];
        let usual = ["/opt/rocm", "/opt/rocm/core", "/usr"].map(PathBuf::from);
        named.chain(asked.into_iter().flatten()).chain(usual).filter(|root| root.is_dir()).collect()
    });
    &ROOTS
}

/// Each variable that names something other than a ROCm that kernels can be built with.
pub fn misnamed() -> impl Iterator<Item = Missing> {
    ROOT_VARIABLES.into_iter().filter_map(|variable| {
        let root = env::path(variable).filter(|root| !root.join(MAIN_HEADER).is_file())?;
        let fault = if root.is_dir() {
            format!("holds no {MAIN_HEADER}")
        } else {
            "is no folder".to_owned()
        };
        Some(Missing::new(
            format!("{variable} is {}, which {fault}, so another ROCm may be used", root.display()),
            "point it at an install, or unset it",
        ))
    })
}

fn ask(program: &str, arguments: &[&str]) -> Option<PathBuf> {
    let mut command = Command::new(find_program(program)?);
    let output = child::output(command.args(arguments), child::QUESTION_TIME).ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

fn runtime_under(root: &Path) -> Option<PathBuf> {
    let in_folder = |folder: &str| RUNTIME_NAMES.map(|name| root.join(folder).join(name));
    LIBRARY_FOLDERS.into_iter().flat_map(in_folder).find(|path| path.is_file())
}

/// The install whose runtime is loaded: the one that kernels are built against, so that both use
/// one copy.
pub fn runtime_root() -> Option<&'static Path> {
    let mut all = root_with_headers().into_iter().chain(roots().iter().map(PathBuf::as_path));
    all.find(|root| runtime_under(root).is_some())
}

pub fn find_runtime() -> Option<PathBuf> {
    runtime_under(runtime_root()?)
}

/// Such as `7.2.4`. HIP's own version is no guide to it: ROCm 7.10 calls its HIP 7.2.
pub fn release() -> Option<String> {
    read::system_file(runtime_root()?.join(".info/version"))
}

fn root_with_headers() -> Option<&'static Path> {
    roots().iter().find(|root| root.join(MAIN_HEADER).is_file()).map(PathBuf::as_path)
}

/// Where LLVM's program `name` may be, besides under that plain name: in ROCm, then newest first,
/// then as `install-toolchains` has it.
pub fn llvm_programs(name: &str) -> Vec<PathBuf> {
    let under = |root: &PathBuf| ["lib/llvm/bin", "llvm/bin"].map(|bin| root.join(bin).join(name));
    let versioned = LLVM_VERSIONS.rev().map(|version| format!("{name}-{version}").into());
    roots()
        .iter()
        .flat_map(under)
        .chain(versioned)
        .chain(installed(&format!("llvm/bin/{name}")))
        .collect()
}

/// The major and minor version of the headers that kernels are built with, the installed ones aside.
pub(super) fn header_version() -> Option<(u32, u32)> {
    let text = read::system_file(root_with_headers()?.join("include/hip/hip_version.h"))?;
    let part = |name: &str| {
        let define = format!("#define HIP_VERSION_{name}");
        text.lines().find_map(|line| line.strip_prefix(&define)?.trim().parse().ok())
    };
    part("MAJOR").zip(part("MINOR"))
}

fn has_old_headers() -> bool {
    header_version().is_some_and(|(major, _)| major < 6)
}

/// The folder of the newer headers that `install-toolchains` lays over HIP 5's.
pub(super) fn newer_headers() -> Option<PathBuf> {
    let root = installed("hip-headers").filter(|root| root.join(MAIN_HEADER).is_file())?;
    has_old_headers().then(|| root.join("include"))
}

pub(super) struct Compiler {
    pub clang: PathBuf,
    root: &'static Path,
}

pub(super) fn find_compiler(chosen: Option<&Path>) -> Result<Compiler, Missing> {
    let root = root_with_headers().ok_or_else(|| Missing::new("no HIP headers", REMEDY))?;
    let named = (chosen.map(Path::to_owned))
        .or_else(|| env::value("HIPCXX").map(Into::into))
        .or_else(|| Some(env::path("HIP_CLANG_PATH")?.join("clang++")));
    let own = ["lib/llvm/bin/clang++", "llvm/bin/clang++", "bin/amdclang++"].map(|p| root.join(p));
    // The oldest comes first as the nearest in age to a system's headers.
    let versioned = LLVM_VERSIONS.map(|version| PathBuf::from(format!("clang++-{version}")));
    let mut candidates = own.into_iter().chain(versioned).chain(["clang++".into()]);
    let clang = (named.or_else(|| candidates.find_map(find_program)))
        .ok_or_else(|| Missing::new("no clang that builds HIP", REMEDY))?;
    Ok(Compiler { clang, root })
}

impl Compiler {
    pub fn compile_flags(&self, arch: &str, version: &str) -> Result<Vec<OsString>, Missing> {
        let bitcode = self.device_libraries(arch)?;
        let mut flags = vec![
            "-xhip".to_owned(),
            format!("--offload-arch={arch}"),
            format!("--rocm-path={}", self.root.display()),
            // Else clang would prefer HIP_PATH.
            format!("--hip-path={}", self.root.display()),
            format!("--rocm-device-lib-path={}", bitcode.display()),
        ];
        if has_old_headers() {
            flags.extend(flags_for_old_headers(arch, &bitcode, version));
        }
        Ok(flags.into_iter().map(Into::into).collect())
    }

    pub fn link_flags(&self) -> Vec<OsString> {
        match runtime_under(self.root) {
            Some(runtime) => vec![runtime.into()],
            None => vec!["-lamdhip64".into()],
        }
    }

    /// clang searches ROCm's folder last by itself, so a distribution's headers would win over it.
    pub fn include_folders(&self) -> Vec<PathBuf> {
        let own = Some(self.root.join("include")).filter(|folder| !is_system_include(folder));
        newer_headers().into_iter().chain(own).collect()
    }

    fn device_libraries(&self, arch: &str) -> Result<PathBuf, Missing> {
        let root = glob::Pattern::escape(&self.root.to_string_lossy());
        let places = [
            "amdgcn/bitcode",
            "lib/llvm/amdgcn/bitcode",
            "lib/llvm/lib/clang/*/lib/amdgcn/bitcode",
            "lib/amdgcn/bitcode",
            "lib/*/amdgcn/bitcode",
            "lib/llvm-*/lib/clang/*/amdgcn/bitcode",
        ];
        let own = places.iter().filter_map(|place| glob::glob(&format!("{root}/{place}")).ok());
        let pinned = installed("rocm-device-libs/lib/amdgcn/bitcode");
        let number: &str = arch.trim_start_matches("gfx").split(':').next().unwrap_or_default();
        let file = format!("oclc_isa_version_{number}.bc");
        let named = env::path("HIP_DEVICE_LIB_PATH").into_iter();
        let mut folders = named.chain(own.flatten().flatten()).chain(pinned);
        folders.find(|folder| folder.join(&file).is_file()).ok_or_else(|| {
            let remedy =
                format!("check that name, {REMEDY}, or run `harness install-toolchains hip`");
            Missing::new(format!("no ROCm device libraries for {arch}"), remedy)
        })
    }
}

/// Naming the system's own folder again would break the standard headers' #include_next.
pub(super) fn is_system_include(folder: &Path) -> bool {
    folder.canonicalize().is_ok_and(|real| real == Path::new("/usr/include"))
}

/// What HIP 5's headers, as Debian has them, need and newer clangs no longer supply.
fn flags_for_old_headers(arch: &str, bitcode: &Path, version: &str) -> Vec<String> {
    let major = (version.split_once("clang version "))
        .and_then(|(_, rest)| rest.split('.').next()?.parse().ok())
        .unwrap_or(0);
    let wave = if arch.starts_with("gfx9") { 64 } else { 32 };
    let mut flags =
        vec![format!("-D__AMDGCN_WAVEFRONT_SIZE={wave}"), "-Wno-macro-redefined".to_owned()];
    // Their barrier calls into hip.bc. The host's pass takes nothing from it, but warns.
    let library = bitcode.join("hip.bc");
    if major >= 20 && library.is_file() {
        let link = ["-Wno-linker-warnings", "-Xclang", "-mlink-builtin-bitcode", "-Xclang"];
        flags.extend(link.map(str::to_owned));
        flags.push(library.display().to_string());
    }
    // Their hip_fp16.h calls two functions that were in clang's own headers.
    if major >= 22 {
        flags.push("-D__llvm_amdgcn_rcp_f16=__builtin_amdgcn_rcph".to_owned());
        flags.push(
            "-D__llvm_amdgcn_rcp_2f16(v)=__half2(hrcp(__low2half(v)),hrcp(__high2half(v)))"
                .to_owned(),
        );
    }
    flags
}
