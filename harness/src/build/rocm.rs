//! Finds ROCm: the user's own first, then the distribution's and the installed pieces.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::cache::installed;
use crate::os::child;
use crate::os::env::{self, find_program};
use crate::schema::Missing;

/// Strix Halo.
pub const DEFAULT_ARCH: &str = "gfx1151";

/// gfx1151 needs LLVM 18.
const LLVM_VERSIONS: std::ops::RangeInclusive<u32> = 18..=30;
pub(super) const REMEDY: &str = "install ROCm (Arch: pacman -S rocm-hip-sdk) or set ROCM_PATH";
const LIBRARY_FOLDERS: [&str; 3] = ["lib", "lib64", "lib/x86_64-linux-gnu"];
const RUNTIME_NAMES: [&str; 4] =
    ["libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"];

/// Folders that may be a ROCm install, best first.
pub fn roots() -> &'static [PathBuf] {
    static ROOTS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let named = ["ROCM_PATH", "HIP_PATH"].into_iter().filter_map(env::path);
        let usual = ["/opt/rocm", "/usr"].map(PathBuf::from);
        named.chain(ask_hipconfig()).chain(usual).filter(|root| root.is_dir()).collect()
    });
    &ROOTS
}

fn ask_hipconfig() -> Option<PathBuf> {
    let mut command = Command::new(find_program("hipconfig")?);
    let output = child::output(command.arg("--path"), child::QUESTION_TIME).ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

fn runtime_under(root: &Path) -> Option<PathBuf> {
    let in_folder = |folder: &str| RUNTIME_NAMES.map(|name| root.join(folder).join(name));
    LIBRARY_FOLDERS.into_iter().flat_map(in_folder).find(|path| path.is_file())
}

/// The HIP runtime of the install that kernels are built against, so that both use one copy.
pub fn find_runtime() -> Option<PathBuf> {
    let of_headers = root_with_headers().and_then(runtime_under);
    of_headers.or_else(|| roots().iter().find_map(|root| runtime_under(root)))
}

fn root_with_headers() -> Option<&'static Path> {
    let has_headers = |root: &&PathBuf| root.join("include/hip/hip_runtime.h").is_file();
    roots().iter().find(has_headers).map(PathBuf::as_path)
}

/// Where LLVM's program `name` may be, besides under that plain name: in ROCm, then newest first.
pub fn llvm_programs(name: &str) -> Vec<PathBuf> {
    let under = |root: &PathBuf| ["lib/llvm/bin", "llvm/bin"].map(|bin| root.join(bin).join(name));
    let versioned = LLVM_VERSIONS.rev().map(|version| format!("{name}-{version}").into());
    roots().iter().flat_map(under).chain(versioned).collect()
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
            format!("--rocm-device-lib-path={}", bitcode.display()),
            // Else the object's bytes change with the command line.
            "-fuse-cuid=none".to_owned(),
        ];
        if self.header_major().is_some_and(|major| major < 6) {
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

    fn header_major(&self) -> Option<u32> {
        let text = std::fs::read_to_string(self.root.join("include/hip/hip_version.h")).ok()?;
        text.lines()
            .find_map(|line| line.strip_prefix("#define HIP_VERSION_MAJOR")?.trim().parse().ok())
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
                format!("check that name, {REMEDY}, or run scripts/install-toolchains hip");
            Missing::new(format!("no ROCm device libraries for {arch}"), remedy)
        })
    }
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
