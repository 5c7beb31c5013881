//! The compiler, SDKs and runtime that a kernel's own variables lead to.
//!
//! The search reads the environment in many places, so it is run in a child that has them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::rocm;
use super::sdk::{self, Sdk};
use super::toolchain::{COMPILER_VARIABLES, CompileTarget, Toolchain};
use crate::os::child;
use crate::schema::Missing;
use crate::suite::KernelConfig;
use crate::suite::words;

/// The hidden subcommand that does the search.
pub const COMMAND: &str = "__tools";
/// These choose a compiler, and mean nothing to the code that it makes.
pub const OF_COMPILER: [&str; 6] =
    ["CXX", "CXXFLAGS", "HIPCXX", "HIP_CLANG_PATH", "CUDA_PATH", "CUDA_HOME"];

#[derive(Serialize, Deserialize)]
pub struct Tools {
    pub toolchain: Toolchain,
    pub sdks: Vec<Sdk>,
    /// Of another ROCm than the harness itself has found.
    pub runtime: Option<PathBuf>,
}

impl Tools {
    /// `usual` is the compiler for a kernel that names none.
    pub fn of(config: &KernelConfig, usual: &Toolchain) -> Result<Result<Self, Missing>> {
        let bears = |(name, value): &(&String, &String)| {
            let mut known =
                (OF_COMPILER.into_iter().chain(rocm::ROOT_VARIABLES).chain(COMPILER_VARIABLES))
                    .chain(sdk::variables());
            // One that names the kernel's own build is for that build.
            known.any(|known| known == *name) && words::placeholders(value).next().is_none()
        };
        let variables: BTreeMap<String, String> = config
            .env
            .iter()
            .filter(bears)
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        if variables.is_empty() || usual.is_chosen {
            let sdks: Result<_, _> = config.sdks.iter().map(|name| Sdk::find(name)).collect();
            return Ok(sdks.map(|sdks| Self { toolchain: usual.clone(), sdks, runtime: None }));
        }
        let mut command = Command::new("/proc/self/exe");
        command
            .args([COMMAND, &serde_json::to_string(&(&usual.target, &config.sdks))?])
            .envs(&variables);
        let output = child::output(&mut command, 4 * child::QUESTION_TIME)?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
        let found: Result<Self, Missing> =
            serde_json::from_slice(&output.stdout).context("the search for its compiler failed")?;
        Ok(found.map(|mut tools| {
            tools.toolchain.variables = variables;
            let real = |path: Option<PathBuf>| path?.canonicalize().ok();
            tools.runtime =
                tools.runtime.filter(|own| real(Some(own.clone())) != real(rocm::find_runtime()));
            tools
        }))
    }

    /// What the child prints.
    pub fn search(question: &str) -> Result<String> {
        let (target, sdks): (CompileTarget, Vec<String>) = serde_json::from_str(question)?;
        let found = || {
            let (toolchain, runtime) = match &target {
                CompileTarget::Host => (Toolchain::host()?, None),
                CompileTarget::Nvidia(arch) => (Toolchain::nvidia(arch)?, None),
                CompileTarget::Amd(arch) => {
                    rocm::misnamed().next().map_or(Ok(()), Err)?;
                    (Toolchain::amd(arch, None)?, rocm::find_runtime())
                }
            };
            let sdks = sdks.iter().map(|name| Sdk::find(name)).collect::<Result<_, Missing>>()?;
            Ok::<_, Missing>(Self { toolchain, sdks, runtime })
        };
        Ok(serde_json::to_string(&found())?)
    }
}
