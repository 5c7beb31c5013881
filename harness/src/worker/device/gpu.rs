//! A GPU, spoken to only through HIP's C API. On NVIDIA an adapter gives the same calls.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::ptr::null_mut;

use anyhow::{Context, Result, ensure};

use super::hip::{self, Api, Handle, hip, text};
use super::nvml::Nvml;
use super::sysfs::{AmdGpu, Throttling};
use crate::schema::GpuState;
use crate::worker::protocol::{GpuInfo, GpuRuntime, NoGpu};

pub struct Gpu {
    pub(super) api: Api,
    device: c_int,
    is_nvidia: bool,
    stream: Cell<Handle>,
    nvml: OnceCell<Option<Nvml>>,
}

impl Gpu {
    pub fn open(runtime: &GpuRuntime) -> Result<Self> {
        let gpu = Self {
            api: Api::load(runtime)?,
            device: runtime.device as c_int,
            is_nvidia: runtime.is_nvidia,
            stream: Cell::new(null_mut()),
            nvml: OnceCell::new(),
        };
        let mut count: c_int = 0;
        // SAFETY: the pointer is to a live local.
        let code = unsafe { (gpu.api.hipGetDeviceCount)(&mut count) };
        ensure!(code != hip::NO_DEVICE && (code != hip::SUCCESS || count > 0), NoGpu);
        gpu.api.expect_success("hipGetDeviceCount", code)?;
        ensure!(
            i64::from(runtime.device) < i64::from(count),
            "there is no GPU {}; --device takes 0 to {}",
            runtime.device,
            count - 1
        );
        // SAFETY: takes no pointers.
        unsafe { hip!(gpu, hipSetDevice(gpu.device)) }?;
        Ok(gpu)
    }

    /// Non-blocking, so that a launch on the default stream is not ordered with it by luck.
    pub fn create_stream(&self) -> Result<()> {
        // SAFETY: the pointer is to a field of `self`.
        unsafe {
            hip!(
                self,
                hipStreamCreateWithFlags(self.stream.as_ptr(), hip::STREAM_NON_BLOCKING as u32)
            )
        }
    }

    pub fn stream(&self) -> Handle {
        self.stream.get()
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: takes nothing.
        unsafe { hip!(self, hipDeviceSynchronize()) }
    }

    fn attribute(&self, attribute: c_int) -> Result<c_int> {
        let mut value: c_int = 0;
        // SAFETY: the pointer is to a live local.
        unsafe { hip!(self, hipDeviceGetAttribute(&mut value, attribute, self.device)) }
            .map(|()| value)
    }

    pub fn info(&self) -> Result<GpuInfo> {
        let [mut runtime, mut driver]: [c_int; 2] = [0; 2];
        // SAFETY: the pointer is to a live local.
        unsafe { hip!(self, hipRuntimeGetVersion(&mut runtime)) }?;
        // SAFETY: the pointer is to a live local.
        unsafe { hip!(self, hipDriverGetVersion(&mut driver)) }?;
        let version = |number: c_int| match self.is_nvidia {
            true => format!("CUDA {}.{}", number / 1000, number % 1000 / 10),
            false => format!(
                "HIP {}.{}.{}",
                number / 10_000_000,
                number / 100_000 % 100,
                number % 100_000
            ),
        };
        let mut info = GpuInfo {
            // SAFETY: `out` has room for `size` bytes.
            name: text(|out, size| unsafe {
                hip!(self, hipDeviceGetName(out, size, self.device))
            })?,
            arch: self.arch()?,
            compute_units: self.attribute(hip::MULTIPROCESSOR_COUNT)?.max(0) as u32,
            l2_bytes: self.attribute(hip::L2_CACHE_SIZE).unwrap_or(0).max(0) as u64,
            memory_side_bytes: None,
            memory_limit: self.nvml().and_then(Nvml::memory_limit),
            software: BTreeMap::from([("gpu runtime".to_owned(), version(runtime))]),
        };
        match self.amd() {
            Some(amd) => amd.describe(&mut info),
            None => {
                let driver = self.nvml().and_then(Nvml::driver_version).unwrap_or(version(driver));
                info.software.insert("gpu driver".to_owned(), driver);
            }
        }
        Ok(info)
    }

    fn arch(&self) -> Result<String> {
        if self.is_nvidia {
            let (major, minor) =
                (self.attribute(hip::CAPABILITY_MAJOR)?, self.attribute(hip::CAPABILITY_MINOR)?);
            return Ok(format!("sm_{major}{minor}"));
        }
        let get =
            self.api.get_properties.context("the HIP runtime lacks hipGetDeviceProperties")?;
        let mut properties: [u64; 512] = [0; 512];
        // SAFETY: the buffer is aligned, and far larger than any version's hipDeviceProp_t.
        self.api.expect_success("hipGetDeviceProperties", unsafe {
            get(properties.as_mut_ptr().cast(), self.device)
        })?;
        let bytes: Vec<u8> = properties.iter().flat_map(|word| word.to_ne_bytes()).collect();
        arch_in_properties(&bytes).context("the HIP runtime names no gfx target for the GPU")
    }

    fn bus_id(&self) -> Option<String> {
        // SAFETY: `out` has room for `size` bytes.
        text(|out, size| unsafe { hip!(self, hipDeviceGetPCIBusId(out, size, self.device)) }).ok()
    }

    fn nvml(&self) -> Option<&Nvml> {
        self.nvml
            .get_or_init(|| self.bus_id().filter(|_| self.is_nvidia).and_then(|id| Nvml::open(&id)))
            .as_ref()
    }

    fn amd(&self) -> Option<AmdGpu> {
        let bus_id = self.bus_id().filter(|_| !self.is_nvidia)?;
        Some(AmdGpu::new("/sys".as_ref(), &bus_id))
    }

    /// How much an AMD GPU has been held back so far.
    pub fn throttling(&self) -> Option<Throttling> {
        self.amd()?.throttling()
    }

    /// `earlier` is from the start of the work that the state is to speak for.
    /// It is only ever read: the harness changes no setting of a GPU.
    pub fn state(&self, earlier: Option<Throttling>) -> Option<GpuState> {
        match self.is_nvidia {
            true => self.nvml().map(Nvml::state),
            false => self.amd()?.state(earlier),
        }
    }
}

/// `gcnArchName` moved between ROCm 5 and 6, but is the only `gfx` after the product's name.
fn arch_in_properties(properties: &[u8]) -> Option<String> {
    let rest = properties.get(256..)?;
    let start = rest.windows(4).position(|w| w.starts_with(b"gfx") && w[3].is_ascii_digit())?;
    Some(
        rest[start..]
            .iter()
            .take_while(|c| c.is_ascii_alphanumeric())
            .map(|&c| char::from(c))
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_target_is_found_in_either_versions_properties() {
        for offset in [396, 1160] {
            let mut properties = vec![0; 4096];
            properties[..11].copy_from_slice(b"gfx9 Radeon");
            properties[offset..][..15].copy_from_slice(b"gfx90a:sramecc+");
            assert_eq!(arch_in_properties(&properties).as_deref(), Some("gfx90a"));
        }
    }
}
