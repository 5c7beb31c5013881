//! Each thing that a machine may lack: what that costs, and how to get it.

pub struct Need {
    pub name: &'static str,
    pub cost: &'static str,
    pub arch: &'static str,
    pub debian: &'static str,
}

const fn anywhere(name: &'static str, cost: &'static str, remedy: &'static str) -> Need {
    Need { name, cost, arch: remedy, debian: remedy }
}

pub const GPU: Need = Need {
    name: "GPU",
    cost: "hip kernels are built for gfx1151 and emulated, but not timed",
    arch: "pacman -S rocm-hip-runtime, then see that rocminfo lists it",
    debian: "apt install rocminfo, join the render group, then see that rocminfo lists it",
};

pub const CXX: Need = Need {
    name: "C++ compiler",
    cost: "no cpu kernel is built",
    arch: "pacman -S gcc, or set CXX",
    debian: "apt install g++, or set CXX",
};

pub const HIP: Need = Need {
    name: "HIP compiler",
    cost: "no hip kernel is built, so registers and spills go ungated",
    arch: "pacman -S rocm-hip-sdk, or set ROCM_PATH",
    debian: "apt install clang-19 lld-19 clang-tools-19 libamdhip64-dev, then \
             harness install-toolchains hip",
};

pub const ROCM: Need = Need {
    name: "ROCm",
    cost: "no kernel runs on an AMD GPU",
    arch: "pacman -S rocm-hip-sdk, or set ROCM_PATH",
    debian: "apt install rocm-hip-sdk from AMD's repository, or set ROCM_PATH",
};

/// By their names in `sdks`.
pub const SDKS: [(&str, Need); 3] = [
    (
        "ck",
        Need {
            name: "CK",
            cost: "kernels with sdks = [\"ck\"] are skipped",
            arch: "pacman -S composable-kernel, or harness install-toolchains ck, or set CK_ROOT",
            debian: "harness install-toolchains ck, or set CK_ROOT",
        },
    ),
    (
        "zendnn",
        anywhere(
            "ZenDNN",
            "kernels with sdks = [\"zendnn\"] are skipped",
            "harness install-toolchains zendnn, or set ZENDNN_ROOT",
        ),
    ),
    (
        "ggml",
        anywhere(
            "ggml",
            "kernels with sdks = [\"ggml\"] are skipped",
            "harness install-toolchains ggml, or set GGML_ROOT",
        ),
    ),
];

/// Profilers are named by their programs.
pub const AMD_PROFILERS: [Need; 3] = [
    Need {
        name: "rocprofv3",
        cost: NO_BYTES_COST,
        arch: "install the package that `pacman -F rocprofv3` names",
        debian: "apt install rocprofiler-sdk from AMD's repository",
    },
    Need {
        name: "rocprof-compute",
        cost: "no `harness profile --tool rocprof-compute`",
        arch: "install rocprofiler-compute from the AUR or from AMD's source",
        debian: "apt install rocprofiler-compute from AMD's repository",
    },
    Need {
        name: "rocprof-sys-sample",
        cost: "no `harness profile --tool rocprof-sys`",
        arch: "install rocprofiler-systems from the AUR or from AMD's source",
        debian: "apt install rocprofiler-systems from AMD's repository",
    },
];

pub const NVIDIA_PROFILERS: [Need; 1] = [Need {
    name: "ncu",
    cost: NO_BYTES_COST,
    arch: "pacman -S nsight-compute",
    debian: "apt install nsight-compute",
}];

const UPROF_ARCH: &str = "install amduprof from the AUR";
const UPROF_DEBIAN: &str = "install the .deb from AMD's uProf page";

pub const CPU_PROFILERS: [Need; 3] = [
    Need {
        name: "perf",
        cost: "without uProf, `harness profile` finds no hot spots in cpu kernels",
        arch: "pacman -S perf",
        debian: "apt install linux-perf",
    },
    Need {
        name: "AMDuProfCLI",
        cost: "`harness profile` has no branch, cache or vector counts for cpu kernels",
        arch: UPROF_ARCH,
        debian: UPROF_DEBIAN,
    },
    Need {
        name: "AMDuProfPcm",
        cost: "records lack the whole system's memory traffic",
        arch: UPROF_ARCH,
        debian: UPROF_DEBIAN,
    },
];

pub const PERF_COST: &str = "cpu kernels' bytes are the pages they touch, blind to re-reads";
pub const NO_BYTES_COST: &str = "the bytes that hip kernels read are neither measured nor gated";
pub const MISNAMED_COST: &str =
    "hip kernels may be built and run with a ROCm that you did not mean";
pub const FAULTY_COST: &str =
    "hip kernels may crash or hang through no fault of theirs, or be filed under the wrong GPU";
