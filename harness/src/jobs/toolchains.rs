//! Installs pinned toolchains, with the scripts that the binary carries.

use std::fs::File;
use std::os::fd::AsFd;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::cache::installed;
use crate::os::child::{self, End};

const TIME_LIMIT: Duration = Duration::from_secs(2 * 3600);

macro_rules! scripts {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../assets/toolchains/", $name)))),*]
    };
}

const SCRIPTS: &[(&str, &str)] = &scripts![
    "install.sh",
    "conda.sh",
    "hip.sh",
    "ck.sh",
    "zendnn.sh",
    "ggml.sh",
    "hip-headers.sh",
    "llvm.sh"
];

#[derive(Clone, Copy, clap::ValueEnum, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Installable {
    /// ROCm's device libraries, so that a plain clang 19 or later compiles for gfx1151
    Hip,
    /// Composable Kernel's headers
    Ck,
    /// ZenDNN
    Zendnn,
    /// ggml's CPU kernels, built for this machine
    Ggml,
    /// HIP 7.1's headers, for a system that has HIP 5
    HipHeaders,
    /// llvm-objdump 22, for GPUs that the system's does not know
    Llvm,
}

/// With no names, the scripts choose. They print as they go.
pub fn install(names: &[Installable]) -> Result<()> {
    let root = installed("").context("there is no home folder; set HARNESS_TOOLCHAINS")?;
    let folder = tempfile::tempdir().context("cannot make a temporary folder; check TMPDIR")?;
    for (name, text) in SCRIPTS {
        std::fs::write(folder.path().join(name), text).context("cannot write a temporary file")?;
    }
    let mut command = Command::new("bash");
    command.arg(folder.path().join("install.sh")).env("HARNESS_TOOLCHAINS", root);
    command.args(names.iter().map(<&str>::from));
    let stdout: File = std::io::stdout().as_fd().try_clone_to_owned()?.into();
    let stderr: File = std::io::stderr().as_fd().try_clone_to_owned()?.into();
    match child::run(&mut command, [&stdout, &stderr], TIME_LIMIT).context("cannot start bash")? {
        End::Exited { status, .. } if status.success() => Ok(()),
        End::Exited { .. } => bail!("not every toolchain was installed; the lines above say why"),
        End::OutOfTime => bail!("installing ran past the limit of 2 hours; check the network"),
        End::TooMuchOutput => bail!("an installer {}", child::TOO_MUCH_OUTPUT),
    }
}
