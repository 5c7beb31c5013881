//! The calls into a kernel that keep the harness's side of `harness_kernel.h`.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::time::Duration;

use super::abi::{HK_ABI_VERSION, hk_gemv_args};
use super::problem::{ROW_SCALES, WEIGHTS};
use crate::operation::common::{CommonFunctions, time_calls};
use crate::operation::contract::{Call, EntryPoints, Runtime, Slot};
use crate::os::library::SharedLibrary;
use crate::schema::Shape;

type GemvFn = unsafe extern "C" fn(*const hk_gemv_args) -> c_int;
type PackedSizeFn = unsafe extern "C" fn(u32, u32) -> usize;
type PackFn = unsafe extern "C" fn(*const i8, *const f32, u32, u32, *mut c_void) -> c_int;
type SetupFn = unsafe extern "C" fn(*const hk_gemv_args, *mut *mut c_void) -> c_int;

pub struct GemvFunctions {
    gemv: GemvFn,
    packed_size: Option<PackedSizeFn>,
    pack: Option<PackFn>,
    setup: Option<SetupFn>,
    common: CommonFunctions,
}

impl GemvFunctions {
    pub fn find(library: &SharedLibrary) -> Result<Self, &'static str> {
        // SAFETY: each type is the one that harness_kernel.h declares, as a test below shows.
        let found = unsafe {
            Self {
                gemv: library.find("hk_gemv").ok_or("hk_gemv")?,
                packed_size: library.find("hk_packed_size"),
                pack: library.find("hk_pack"),
                setup: library.find("hk_setup"),
                common: CommonFunctions::find(library),
            }
        };
        match (found.packed_size, found.pack) {
            (None, Some(_)) => Err("hk_packed_size"),
            (Some(_), None) => Err("hk_pack"),
            _ => Ok(found),
        }
    }
}

/// The arguments that do not depend on a kernel or its data.
pub fn blank_args(Runtime { threads, stream, pool, parallel_for }: Runtime) -> hk_gemv_args {
    let parallel_for = Some(parallel_for);
    hk_gemv_args {
        threads,
        stream,
        abi_version: HK_ABI_VERSION,
        pool,
        parallel_for,
        ..Default::default()
    }
}

fn args(call: &Call) -> hk_gemv_args {
    hk_gemv_args {
        weights: call.cold[WEIGHTS].cast(),
        row_scales: call.cold[ROW_SCALES].cast(),
        x: call.inputs.first().map_or(null_mut(), |x| x.cast()),
        x_scale: call.scalars.first().copied().unwrap_or_default(),
        y: call.outputs.first().map_or(null_mut(), |y| y.cast()),
        rows: call.shape.rows(),
        cols: call.shape.cols(),
        state: call.state,
        ..blank_args(call.runtime)
    }
}

impl EntryPoints for GemvFunctions {
    fn packed_size(&self, shape: Shape, slot: Slot) -> Option<usize> {
        let packed_size = self.packed_size.filter(|_| slot == Slot::Cold(WEIGHTS))?;
        // SAFETY: takes no pointers.
        Some(unsafe { packed_size(shape.rows(), shape.cols()) })
    }

    unsafe fn pack(&self, shape: Shape, _: Slot, plain: &[&[u8]], out: *mut u8) -> c_int {
        let Some(pack) = self.pack else { return 0 };
        let (weights, scales) = (plain[WEIGHTS].as_ptr(), plain[ROW_SCALES].as_ptr());
        // SAFETY: the caller vouches for the three buffers' sizes.
        unsafe { pack(weights.cast(), scales.cast(), shape.rows(), shape.cols(), out.cast()) }
    }

    unsafe fn set_up(&self, call: &Call) -> Result<*mut c_void, c_int> {
        let mut state = null_mut();
        // SAFETY: both pointers are to live locals, and the caller vouches for the buffers.
        match self.setup.map_or(0, |setup| unsafe { setup(&args(call), &mut state) }) {
            0 => Ok(state),
            code => Err(code),
        }
    }

    unsafe fn run(&self, calls: &[Call]) -> (c_int, Duration) {
        // SAFETY: the caller vouches for the buffers.
        unsafe { time_calls(self.gemv, &Vec::from_iter(calls.iter().map(args))) }
    }

    fn common(&self) -> &CommonFunctions {
        &self.common
    }
}

#[cfg(test)]
mod tests {
    use super::super::abi;
    use super::*;
    use crate::operation::common::{DescribeFn, TeardownFn};
    use std::path::Path;

    // Never called: this compiles only while the types above are the header's.
    #[allow(dead_code)]
    fn types_match_the_header() -> (GemvFn, PackedSizeFn, PackFn, SetupFn, TeardownFn, DescribeFn) {
        (
            abi::hk_gemv,
            abi::hk_packed_size,
            abi::hk_pack,
            abi::hk_setup,
            abi::hk_teardown,
            abi::hk_describe,
        )
    }

    /// Run with HARNESS_TEST_BLESS=1 to write abi.rs anew.
    #[test]
    fn abi_rs_is_generated_from_the_current_header() {
        if std::panic::catch_unwind(bindgen::clang_version).is_err() {
            return crate::skip::skip("libclang");
        }
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
        let generated = bindgen::builder()
            .header(folder.join("assets/include/harness_kernel.h").to_str().unwrap())
            .allowlist_item("(hk|HK)_.*")
            .derive_default(true)
            .generate_comments(false)
            .layout_tests(false)
            .disable_header_comment()
            .raw_line(
                "//! Generated by bindgen from harness_kernel.h; a test in entry_points.rs says how.",
            )
            .generate()
            .unwrap()
            .to_string();
        let file = folder.join("src/operation/ternary_gemv/abi.rs");
        if std::env::var_os("HARNESS_TEST_BLESS").is_some() {
            std::fs::write(&file, &generated).unwrap();
        }
        // rustfmt may be absent or set up otherwise.
        let tokens = |text: &str| text.replace(|c: char| c.is_whitespace() || c == ',', "");
        assert_eq!(tokens(&std::fs::read_to_string(file).unwrap()), tokens(&generated));
    }
}
