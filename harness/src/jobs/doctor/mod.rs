//! What this machine has and lacks, and how well it measures.

mod examples;
mod needs;
pub mod selftest;
mod speeds;

use std::time::Duration;

use anyhow::Result;

use crate::build::{Sdk, rocm};
use crate::cache::Cache;
use crate::git::Repo;
use crate::profilers::{self, DeviceKind, Toolbox};
use crate::schema::diagnosis::{Check, Diagnosis, Remedy};
use crate::schema::{Backend, FORMAT, Missing};
use crate::session::Host;
use crate::suite::{self, Selection, Suite};
use needs::Need;
use speeds::SpeedTrial;

/// A description, or why there is nothing to describe.
type Found = Result<String, String>;

/// With no budget, nothing is built or timed.
pub fn examine(host: &Host, budget: Option<Duration>) -> Result<Diagnosis> {
    let trial: SpeedTrial =
        budget.map(|budget| speeds::measure(host, budget)).transpose()?.unwrap_or_default();
    let compiler = |backend: Backend| -> Found {
        let toolchain = host.toolchain(backend).map_err(cause)?;
        match trial.faults.get(&backend) {
            Some(fault) => Err(format!("{}: {fault}", toolchain.description())),
            None => Ok(toolchain.description()),
        }
    };
    let gpu = match &host.gpu {
        Ok(_) => Ok(host.machine.gpu.clone().unwrap_or_default()),
        Err(missing) => Err(cause(missing.clone())),
    };
    let runs = [
        (Backend::Cpu, compiler(Backend::Cpu).is_ok()),
        (Backend::Hip, compiler(Backend::Hip).is_ok() && gpu.is_ok()),
    ];
    let mut checks = vec![
        present("CPU", format!("{}, {} usable cores", host.machine.cpu, host.machine.cores)),
        needs::GPU.check(gpu),
        needs::CXX.check(compiler(Backend::Cpu)),
        needs::HIP.check(compiler(Backend::Hip)),
        needs::ROCM.check(rocm_runtime()),
    ];
    let faulty = |name, cost, why: Missing| absent(name, why.cause, cost, anywhere(&why.remedy));
    checks.extend(rocm::misnamed().map(|why| faulty("ROCm's folder", needs::MISNAMED_COST, why)));
    checks.extend(
        host.known_faults().into_iter().map(|why| faulty("GPU software", needs::FAULTY_COST, why)),
    );
    for (name, need) in needs::SDKS {
        checks.push(need.check(Sdk::find(name).map(|sdk| sdk.version).map_err(cause)));
    }
    checks.extend(profilers(host));
    // A profiler that is installed may still count nothing, or count wrongly.
    let has_counter = profilers::find_counter(&Toolbox::installed(), host.gpu_device()).is_ok();
    if budget.is_some() && has_counter && runs.contains(&(Backend::Hip, true)) {
        checks.push(match host.native(Backend::Hip)?.counters.trusted_source()? {
            Ok(source) => present("GPU bytes", source),
            Err(why) => faulty("GPU bytes", needs::NO_BYTES_COST, why),
        });
    }
    checks.extend(project()?);
    let (cache, limit) = (Cache::root()?, Cache::limit()?);
    checks.push(present("cache", format!("{}, kept under {limit}", cache.display())));
    Ok(Diagnosis {
        format: FORMAT,
        machine: host.machine.clone(),
        checks,
        unusable: runs.into_iter().filter(|(_, runs)| !runs).map(|(backend, _)| backend).collect(),
        speeds: trial.speeds,
    })
}

fn present(name: &'static str, detail: String) -> Check {
    Check { name, ok: true, detail, cost: None, remedy: None }
}

/// Without its own short remedy, since each check has a fuller one.
fn cause(missing: Missing) -> String {
    missing.cause
}

impl Need {
    fn check(&self, found: Found) -> Check {
        let remedy = Remedy { arch: self.arch.into(), debian: self.debian.into() };
        found.map_or_else(
            |detail| absent(self.name, detail, self.cost, remedy),
            |detail| present(self.name, detail),
        )
    }
}

fn absent(name: &'static str, detail: String, cost: &'static str, remedy: Remedy) -> Check {
    Check { name, ok: false, detail, cost: Some(cost), remedy: Some(remedy) }
}

fn anywhere(remedy: &str) -> Remedy {
    Remedy { arch: remedy.to_owned(), debian: remedy.to_owned() }
}

fn rocm_runtime() -> Found {
    let runtime = rocm::find_runtime().ok_or("no libamdhip64")?;
    let release: String = rocm::release().map(|text| format!("{text}, ")).unwrap_or_default();
    Ok(format!("{release}{}", runtime.canonicalize().unwrap_or(runtime).display()))
}

fn profilers(host: &Host) -> Vec<Check> {
    let toolbox = Toolbox::installed();
    let of_gpu: &[Need] = if host.gpu_device() == DeviceKind::NvidiaGpu {
        &needs::NVIDIA_PROFILERS
    } else {
        &needs::AMD_PROFILERS
    };
    let program = |need: &Need| {
        let found = toolbox.find(need.name, need.name).map_err(|_| "not on PATH".to_owned());
        need.check(found.map(|path| path.display().to_string()))
    };
    let counter = match profilers::find_counter(&toolbox, DeviceKind::Cpu) {
        Ok(counter) => present("perf_event", counter.source()),
        Err(why) => absent("perf_event", why.cause, needs::PERF_COST, anywhere(&why.remedy)),
    };
    of_gpu.iter().chain(&needs::CPU_PROFILERS).map(program).chain([counter]).collect()
}

/// The suite and the repository around the current folder.
fn project() -> Result<[Check; 2]> {
    let here = std::env::current_dir()?.canonicalize()?;
    let first_line =
        |error: anyhow::Error| format!("{error:#}").lines().take(1).collect::<String>();
    let cost = "nothing can be measured here";
    let suite = match suite::find_root(&here) {
        Err(_) => {
            absent("suite", "no harness.toml here or above".into(), cost, anywhere("harness init"))
        }
        Ok(root) => match Suite::load(&root, &Selection::default()) {
            Ok(_) => present("suite", root.display().to_string()),
            Err(error) => absent("suite", first_line(error), cost, anywhere("edit that file")),
        },
    };
    let base = Repo::open(&here).and_then(|repo| {
        let (tip, name) = repo.resolve("main")?;
        Ok(format!("compares with {:.9}, the merge base with {name}", repo.merge_base(tip, &name)?))
    });
    let git = match base {
        Ok(detail) => present("git", detail),
        Err(error) => {
            let Missing { cause, remedy } = error
                .downcast()
                .unwrap_or_else(|other| Missing::new(first_line(other), "git status"));
            absent("git", cause, "`compare` has no default base", anywhere(&remedy))
        }
    };
    Ok([suite, git])
}
