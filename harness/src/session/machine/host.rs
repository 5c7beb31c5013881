//! This machine as one command finds it: its compilers, its GPU, and the lock on both.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::description;
use super::known_faults;
use crate::build::{self, Toolchain, rocm};
use crate::cache::Cache;
use crate::os::lock::MachineLock;
use crate::profilers::DeviceKind;
use crate::progress;
use crate::runner::native::{self, Counting, NativeRunner};
use crate::runner::program::{GpuProfiling, ProgramRunner};
use crate::schema::{Backend, Calibration, Machine, Missing};
use crate::session::options::HostOptions;
use crate::worker::protocol::{GpuInfo, GpuRuntime, NoGpu, Platform, ReadVariants};

pub struct FoundGpu {
    pub runtime: GpuRuntime,
    pub info: GpuInfo,
}

pub struct Host {
    pub cache: Cache,
    pub options: HostOptions,
    pub machine: Machine,
    pub gpu: Result<FoundGpu, Missing>,
    /// What is known of a GPU that is there but does not work. `gpu` has the reason.
    pub broken_gpu: Option<GpuInfo>,
    /// When its turn came, and it began to look for the GPU.
    pub opened: Instant,
    pub programs: Arc<ProgramRunner>,
    /// There is a slot for each backend.
    toolchains: [OnceLock<Result<Toolchain, Missing>>; 3],
    natives: Mutex<BTreeMap<Backend, Arc<NativeRunner>>>,
    _lock: Option<MachineLock>,
}

impl Host {
    /// Waits its turn before it builds anything, since a build would disturb the other run.
    pub fn open(options: &HostOptions) -> Result<Self> {
        let cache = Cache::open()?;
        let lock = MachineLock::acquire(|holder| {
            progress::say(&format!("waiting for {holder} to finish measuring"))
        })?;
        Self::with(cache, Some(lock), options)
    }

    /// For a command that runs no kernel, and so need not wait.
    pub fn open_to_inspect() -> Result<Self> {
        Self::with(Cache::open()?, None, &HostOptions::default())
    }

    fn with(cache: Cache, lock: Option<MachineLock>, options: &HostOptions) -> Result<Self> {
        let opened = Instant::now();
        progress::show("looking for a GPU");
        let mut broken_gpu = None;
        let gpu = find_gpu(&cache, options.device.unwrap_or(0), &mut broken_gpu);
        if let Err(missing) = &gpu {
            ensure!(options.device.is_none(), "--device: {missing}");
            ensure!(!options.require.contains(&Backend::Hip), "--require hip: {missing}");
        }
        let mut machine = description::describe(gpu.as_ref().ok().map(|gpu| &gpu.info));
        machine.name = options.machine.clone().unwrap_or(machine.name);
        Ok(Self {
            cache,
            options: options.clone(),
            machine,
            broken_gpu: broken_gpu.filter(|_| gpu.is_err()),
            gpu,
            opened,
            programs: Arc::new(ProgramRunner::new(options.explain)),
            toolchains: Default::default(),
            natives: Mutex::default(),
            _lock: lock,
        })
    }

    /// Kernels that are built from now on are timed with graph replay, or without.
    pub fn allow_graphs(&mut self, allows: bool) {
        self.options.no_graphs = !allows;
        self.natives().remove(&Backend::Hip);
    }

    /// What is known to go wrong with this machine's GPU software.
    pub fn known_faults(&self) -> Vec<Missing> {
        let gpu = self.gpu.as_ref().ok().map(|gpu| &gpu.info).or(self.broken_gpu.as_ref());
        known_faults::find(&description::describe(gpu))
    }

    pub fn gpu_device(&self) -> DeviceKind {
        if self.gpu.as_ref().is_ok_and(|gpu| gpu.runtime.is_nvidia) {
            DeviceKind::NvidiaGpu
        } else {
            DeviceKind::AmdGpu
        }
    }

    /// With no GPU, HIP kernels are still built, for Strix Halo.
    pub fn toolchain(&self, backend: Backend) -> Result<&Toolchain, Missing> {
        let find = || match (backend, &self.gpu) {
            (Backend::Cpu | Backend::Command, _) => Toolchain::host(),
            (Backend::Hip, Ok(gpu)) if gpu.runtime.is_nvidia => Toolchain::nvidia(&gpu.info.arch),
            (Backend::Hip, Ok(gpu)) => Toolchain::amd(&gpu.info.arch, None),
            (Backend::Hip, Err(_)) => Toolchain::amd(rocm::DEFAULT_ARCH, None),
        };
        self.toolchains[backend as usize].get_or_init(find).as_ref().map_err(Clone::clone)
    }

    /// The runner of cpu or hip kernels, for a backend whose compiler is here.
    pub fn native(&self, backend: Backend) -> Result<Arc<NativeRunner>> {
        let mut natives = self.natives();
        if let Some(runner) = natives.get(&backend) {
            return Ok(Arc::clone(runner));
        }
        let gpu = self.gpu.as_ref().ok().filter(|_| backend == Backend::Hip);
        let ceiling = if backend == Backend::Hip && gpu.is_none() {
            // Its kernels are only emulated, and so are held against no ceiling.
            PathBuf::new()
        } else {
            progress::show("building the read ceiling");
            build::ceiling(&self.cache, self.toolchain(backend)?)
                .context("cannot build the read kernel")?
        };
        let platform = Platform {
            gpu: gpu.map(|gpu| gpu.runtime.clone()),
            gpu_arch: gpu.map(|gpu| gpu.info.arch.clone()),
            allows_graphs: !self.options.no_graphs,
            read_variants: ReadVariants::default(),
            ceiling,
            emulator: None,
            cache: self.options.cache,
            rotation: gpu
                .map_or_else(description::cpu_rotation, |gpu| description::gpu_rotation(&gpu.info)),
        };
        let counting = match (self.options.no_counters, self.options.profile) {
            (true, _) => Counting::Nothing,
            (false, false) => Counting::Bytes,
            (false, true) => Counting::BytesAndSystem,
        };
        let runner = Arc::new(NativeRunner::new(platform, counting));
        natives.insert(backend, Arc::clone(&runner));
        Ok(runner)
    }

    /// For a command whose GPU kernels are cases.
    pub fn gpu_profiling(&self) -> Result<GpuProfiling> {
        let device = self.gpu_device();
        if self.options.no_counters {
            return Ok(GpuProfiling { device, calibrator: None });
        }
        let calibrator = match self
            .gpu
            .as_ref()
            .map_err(Clone::clone)
            .and_then(|_| self.toolchain(Backend::Hip))
        {
            Ok(_) => Ok(self.native(Backend::Hip)?),
            Err(missing) => {
                Err(Missing::new("the counter cannot be calibrated", missing.to_string()))
            }
        };
        Ok(GpuProfiling { device, calibrator: Some(calibrator) })
    }

    pub fn calibrations(&self) -> Vec<Calibration> {
        self.natives().values().filter_map(|runner| runner.counters.calibration()).collect()
    }

    fn natives(&self) -> MutexGuard<'_, BTreeMap<Backend, Arc<NativeRunner>>> {
        self.natives.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// An AMD GPU if there is one, else an NVIDIA one.
fn find_gpu(cache: &Cache, device: u32, broken: &mut Option<GpuInfo>) -> Result<FoundGpu, Missing> {
    let mut probe = |library: PathBuf, is_nvidia| {
        let runtime = GpuRuntime { library, is_nvidia, device };
        let advice =
            if is_nvidia { "check nvidia-smi" } else { "check rocminfo and access to /dev/kfd" };
        let (mut info, first_work) = native::probe_gpu(&runtime).map_err(|error| {
            let cause = format!("{error:#}");
            // The driver makes this device only where it has a GPU.
            if error.is::<NoGpu>() && !Path::new("/dev/kfd").exists() {
                return Missing::new(cause, advice);
            }
            *broken = Some(GpuInfo::default());
            let needs = if is_nvidia { "" } else { "; gfx1151 needs ROCm 7.2 or later" };
            Missing::new(cause, format!("{advice}{needs}"))
        })?;
        let release = rocm::release().filter(|_| !is_nvidia);
        info.software.extend(release.map(|release| (known_faults::ROCM.to_owned(), release)));
        let Err(error) = first_work else { return Ok(FoundGpu { runtime, info }) };
        let known = known_faults::find(&description::describe(Some(&info)));
        let cause = format!("the {} GPU is there, but cannot copy a page: {error:#}", info.arch);
        *broken = Some(info);
        Err(Missing::new(cause, known.first().map_or(advice.to_owned(), Missing::to_string)))
    };
    let amd = match rocm::find_runtime() {
        Some(library) => probe(library, false),
        None => Err(Missing::new("no GPU runtime", "install ROCm, or set ROCM_PATH")),
    };
    if amd.is_ok() || !Path::new("/dev/nvidiactl").exists() {
        return amd;
    }
    // The adapter has no device code, so any target that nvcc knows will do.
    match build::nvidia_adapter(cache, &Toolchain::nvidia("sm_80")?) {
        Ok(adapter) => probe(adapter, true),
        Err(error) => {
            *broken = Some(GpuInfo::default());
            let cause = format!("the NVIDIA adapter does not build: {error:#}");
            Err(Missing::new(cause, "check the CUDA toolkit"))
        }
    }
}
