//! The C++ and the scripts that the binary carries, so that it needs nothing from a checkout.

pub const INCLUDE: &str = "include";
pub const ALIGN: &str = "align";
pub const NVIDIA_INCLUDE: &str = "nvidia/include";
pub const NVIDIA_ADAPTER: &str = "nvidia/adapter.cpp";
pub const HIP_CALLS: &str = "emulator/hip_calls.cpp";
pub const CPU_READ: &str = "ceiling/cpu_read.cpp";
pub const GPU_READ: &str = "ceiling/gpu_read.hip";

macro_rules! embed {
    ($($path:literal),* $(,)?) => { [$(($path, include_str!(concat!("../../assets/", $path)))),*] };
}

/// Each file's path under `assets/`, and its text.
pub const FILES: &[(&str, &str)] = &embed![
    "align/cc1",
    "align/cc1plus",
    "align/rustc",
    "include/harness_kernel.h",
    "ceiling/cpu_read.cpp",
    "ceiling/gpu_read.hip",
    "emulator/hip_calls.cpp",
    "nvidia/adapter.cpp",
    "nvidia/include/hip/hip_runtime.h",
    "nvidia/include/hip/hip_runtime_api.h",
    "nvidia/include/hip/hip_fp16.h",
    "nvidia/include/hip/hip_bf16.h",
    "nvidia/include/hip/hip_cooperative_groups.h",
];
