//! The part of HIP's C API that the worker uses, as a table of functions.
//!
//! Errors and enums are plain integers: newer runtimes return codes that older headers lack.

#![allow(non_snake_case)]

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use anyhow::{Context, Result, bail};

use crate::os::library::SharedLibrary;
use crate::worker::protocol::GpuRuntime;

/// A stream, an event or a graph.
pub type Handle = *mut c_void;

/// Calls a HIP function, in the caller's `unsafe` block, and turns its code into an error.
macro_rules! hip {
    ($gpu:expr, $name:ident($($argument:expr),*)) => {
        $gpu.api.expect_success(stringify!($name), ($gpu.api.$name)($($argument),*))
    };
}
pub(super) use hip;

/// The C string that `fill` writes into a buffer of the size it is given.
pub fn text(fill: impl FnOnce(*mut c_char, c_int) -> Result<()>) -> Result<String> {
    let mut bytes = [0_u8; 256];
    fill(bytes.as_mut_ptr().cast(), 255)?;
    Ok(CStr::from_bytes_until_nul(&bytes)?.to_string_lossy().into_owned())
}

macro_rules! constants {
    ($($name:ident = $hip:ident = $value:literal;)*) => {
        $(pub const $name: c_int = $value;)*
        #[cfg(test)]
        const CONSTANTS: &[(&str, c_int)] = &[$((stringify!($hip), $value)),*];
    };
}

constants! {
    SUCCESS = hipSuccess = 0;
    CAPTURE_UNJOINED = hipErrorStreamCaptureUnjoined = 904;
    NO_DEVICE = hipErrorNoDevice = 100;
    HOST_TO_DEVICE = hipMemcpyHostToDevice = 1;
    DEVICE_TO_HOST = hipMemcpyDeviceToHost = 2;
    DEVICE_TO_DEVICE = hipMemcpyDeviceToDevice = 3;
    STREAM_NON_BLOCKING = hipStreamNonBlocking = 1;
    CAPTURE_THREAD_LOCAL = hipStreamCaptureModeThreadLocal = 1;
    L2_CACHE_SIZE = hipDeviceAttributeL2CacheSize = 19;
    CAPABILITY_MAJOR = hipDeviceAttributeComputeCapabilityMajor = 23;
    CAPABILITY_MINOR = hipDeviceAttributeComputeCapabilityMinor = 61;
    MULTIPROCESSOR_COUNT = hipDeviceAttributeMultiprocessorCount = 63;
}

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> $result,)*
            /// Its struct differs between versions, so it is only ever searched for a name.
            pub get_properties: Option<unsafe extern "C" fn(*mut c_void, c_int) -> c_int>,
        }

        impl Api {
            fn opened(library: &SharedLibrary) -> Result<Self> {
                // SAFETY: a test below holds each signature against HIP's own headers.
                unsafe {
                    Ok(Self {
                        $($name: (library.find(stringify!($name)))
                            .context(concat!("the HIP runtime lacks ", stringify!($name)))?,)*
                        get_properties: (library.find("hipGetDevicePropertiesR0600"))
                            .or_else(|| library.find("hipGetDeviceProperties")),
                    })
                }
            }

            #[cfg(feature = "hip-link")]
            #[allow(clippy::missing_transmute_annotations)]
            fn linked() -> Self {
                // SAFETY: the same C functions, with integers in place of the crate's enums.
                unsafe {
                    Self {
                        $($name: std::mem::transmute(hip_runtime_sys::$name as *const ()),)*
                        get_properties: Some(std::mem::transmute(
                            hip_runtime_sys::hipGetDeviceProperties as *const (),
                        )),
                    }
                }
            }
        }

        #[cfg(test)]
        const SIGNATURES: &[(&str, &[&str])] =
            &[$((stringify!($name), &[stringify!($result) $(, stringify!($parameter))*])),*];
    };
}

functions! {
    hipGetErrorString(c_int) -> *const c_char;
    hipGetLastError() -> c_int;
    hipGetDeviceCount(*mut c_int) -> c_int;
    hipSetDevice(c_int) -> c_int;
    hipDeviceGetName(*mut c_char, c_int, c_int) -> c_int;
    hipDeviceGetPCIBusId(*mut c_char, c_int, c_int) -> c_int;
    hipDeviceGetAttribute(*mut c_int, c_int, c_int) -> c_int;
    hipRuntimeGetVersion(*mut c_int) -> c_int;
    hipDriverGetVersion(*mut c_int) -> c_int;
    hipDeviceSynchronize() -> c_int;
    hipMalloc(*mut *mut c_void, usize) -> c_int;
    hipFree(*mut c_void) -> c_int;
    hipMemcpy(*mut c_void, *const c_void, usize, c_int) -> c_int;
    hipStreamCreateWithFlags(*mut Handle, c_uint) -> c_int;
    hipEventCreate(*mut Handle) -> c_int;
    hipEventDestroy(Handle) -> c_int;
    hipEventRecord(Handle, Handle) -> c_int;
    hipEventSynchronize(Handle) -> c_int;
    hipEventElapsedTime(*mut f32, Handle, Handle) -> c_int;
    hipStreamBeginCapture(Handle, c_int) -> c_int;
    hipStreamEndCapture(Handle, *mut Handle) -> c_int;
    hipGraphGetNodes(Handle, *mut Handle, *mut usize) -> c_int;
    hipGraphInstantiate(*mut Handle, Handle, *mut Handle, *mut c_char, usize) -> c_int;
    hipGraphLaunch(Handle, Handle) -> c_int;
    hipGraphDestroy(Handle) -> c_int;
    hipGraphExecDestroy(Handle) -> c_int;
}

impl Api {
    pub fn expect_success(&self, call: &str, code: c_int) -> Result<()> {
        if code == SUCCESS {
            return Ok(());
        }
        // SAFETY: gives a static C string for any code.
        let text = unsafe { CStr::from_ptr((self.hipGetErrorString)(code)) };
        bail!("{call}: {} (HIP error {code})", text.to_string_lossy())
    }

    pub fn load(runtime: &GpuRuntime) -> Result<Self> {
        #[cfg(feature = "hip-link")]
        if !runtime.is_nvidia {
            return Ok(Self::linked());
        }
        Self::opened(
            &SharedLibrary::open(&runtime.library).context("the HIP runtime does not load")?,
        )
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use super::*;
    use crate::build::rocm;

    const PRELUDE: &str = r#"
        #include <hip/hip_runtime_api.h>
        #include <string_view>
        #include <type_traits>
        template <class T> constexpr char kind() {
          if constexpr (std::is_pointer_v<T>) return 'p';
          else return sizeof(T) == 4 && !std::is_floating_point_v<T> ? 'i' : std::is_same_v<T, size_t> ? 'z' : '?';
        }
        template <class R, class... A> constexpr bool is(R (*)(A...), std::string_view kinds) {
          const char found[] = {kind<R>(), kind<A>()..., 0};
          return kinds == found;
        }
        static_assert(sizeof(hipDeviceProp_t) <= 4096 && sizeof(hipDeviceProp_t::name) == 256);
    "#;

    /// HARNESS_TEST_HIP_INCLUDE names another version's include folder to check against.
    #[test]
    fn every_call_and_constant_matches_hips_headers() {
        let installed = rocm::roots().iter().map(|root| root.join("include"));
        let chosen = std::env::var_os("HARNESS_TEST_HIP_INCLUDE").map(std::path::PathBuf::from);
        let Some(include) =
            chosen.into_iter().chain(installed).find(|f| f.join("hip/hip_runtime_api.h").is_file())
        else {
            return crate::skip::skip("HIP's headers");
        };
        let mut source = PRELUDE.to_owned();
        for (name, value) in CONSTANTS {
            source += &format!("static_assert({name} == {value});\n");
        }
        for (name, types) in SIGNATURES {
            let kinds = types.iter().map(|&rust| match rust {
                "c_int" | "c_uint" => 'i',
                "usize" => 'z',
                _ => 'p',
            });
            source += &format!("static_assert(is(&{name}, \"{}\"));\n", String::from_iter(kinds));
        }
        let mut compiler = Command::new("c++")
            .args(["-std=c++20", "-fsyntax-only", "-xc++", "-", "-D__HIP_PLATFORM_AMD__"])
            .args(["-D__HIP_DISABLE_CPP_FUNCTIONS__", "-I"])
            .arg(include)
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
        assert!(compiler.wait().unwrap().success());
    }

    #[test]
    fn the_real_runtime_fills_the_table() {
        let Some(library) = rocm::find_runtime() else { return crate::skip::skip("libamdhip64") };
        let api = Api::load(&GpuRuntime { library, is_nvidia: false, device: 0 }).unwrap();
        // SAFETY: takes an integer and gives a C string.
        let text = unsafe { std::ffi::CStr::from_ptr((api.hipGetErrorString)(NO_DEVICE)) };
        assert!(text.to_str().unwrap().to_lowercase().contains("device"), "{text:?}");
        assert!(api.get_properties.is_some());
    }
}
