//! A CPU kernel on one thread, called on copies of its weights that no cache can hold.

#[allow(dead_code, non_camel_case_types, clippy::undocumented_unsafe_blocks)]
#[path = "../../src/operation/ternary_gemv/abi.rs"]
mod abi;

use std::ffi::{c_int, c_void};
use std::path::{Path, PathBuf};
use std::process::Command;

use abi::hk_gemv_args;
use libloading::Library;

const KERNELS: [&str; 2] = ["cpu-t2", "cpu-sherry"];
const SHAPES: [(u32, u32); 4] = [(640, 2560), (2560, 2560), (2560, 6912), (6912, 2560)];
const RING_BYTES: usize = 160 << 20;

type Gemv = unsafe extern "C" fn(*const hk_gemv_args) -> c_int;
type PackedSize = unsafe extern "C" fn(u32, u32) -> usize;
type Pack = unsafe extern "C" fn(*const i8, *const f32, u32, u32, *mut c_void) -> c_int;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line(#[allow(dead_code)] [u8; 64]);

#[derive(Clone, Copy)]
pub struct Case {
    kernel: &'static str,
    rows: u32,
    cols: u32,
}

pub struct Cold {
    gemv: Gemv,
    args: hk_gemv_args,
    ring: Vec<Line>,
    copy_lines: usize,
    next: usize,
    /// What `args` and `gemv` point into.
    _held: (Vec<Line>, Vec<Line>, Vec<f32>, Library),
}

pub fn cases() -> impl Iterator<Item = Case> {
    KERNELS.into_iter().flat_map(|kernel| SHAPES.map(|(rows, cols)| Case { kernel, rows, cols }))
}

impl Case {
    pub fn name(self) -> String {
        format!("{}/{}x{}", self.kernel, self.rows, self.cols)
    }

    /// The gate trial puts its own builds beside a copy of this program.
    fn library(self) -> PathBuf {
        let file: String = format!("{}.so", self.kernel);
        let beside: PathBuf = std::env::current_exe().expect("a path").with_file_name(&file);
        if beside.exists() {
            return beside;
        }
        let built: PathBuf = Path::new(env!("CARGO_TARGET_TMPDIR")).join(file);
        let mut compiler: Command = Command::new("c++");
        compiler.current_dir(env!("CARGO_MANIFEST_DIR"));
        compiler.args(["-std=c++20", "-O3", "-march=native", "-shared", "-fPIC"]);
        compiler.args(["-I../kernels", "-Iassets/include", "-o"]).arg(&built);
        compiler.arg(format!("../kernels/{}/gemv.cpp", self.kernel));
        assert!(compiler.status().is_ok_and(|status| status.success()), "{compiler:?} failed");
        built
    }

    pub fn prepare(self) -> Cold {
        let Self { rows, cols, .. } = self;
        // One zero in every four suits both formats.
        let weight = |index: u32| [0, 1, -1, 1][(index + index / 4 * 7) as usize % 4];
        let weights: Vec<i8> = (0..rows * cols).map(weight).collect();
        let scales: Vec<f32> = vec![1.0; rows as usize];
        let lines = |bytes: usize| vec![Line([1; 64]); bytes.div_ceil(64)];
        let (x, mut y): (Vec<Line>, Vec<Line>) = (lines(cols as usize), lines(4 * rows as usize));
        // SAFETY: the library is our own kernel, with the signatures of harness_kernel.h, and
        // every buffer has the size that the header asks for.
        let (gemv, packed, library): (Gemv, Vec<Line>, Library) = unsafe {
            let library: Library = Library::new(self.library()).expect("the kernel loads");
            let size: PackedSize = *library.get("hk_packed_size").expect("hk_packed_size");
            let pack: Pack = *library.get("hk_pack").expect("hk_pack");
            let mut packed: Vec<Line> = vec![Line([0; 64]); size(rows, cols).div_ceil(64)];
            let out: *mut c_void = packed.as_mut_ptr().cast();
            assert_eq!(pack(weights.as_ptr(), scales.as_ptr(), rows, cols, out), 0);
            (*library.get("hk_gemv").expect("hk_gemv"), packed, library)
        };
        let args: hk_gemv_args = hk_gemv_args {
            row_scales: scales.as_ptr(),
            x: x.as_ptr().cast(),
            x_scale: 1.0,
            y: y.as_mut_ptr().cast(),
            rows,
            cols,
            threads: 1,
            ..hk_gemv_args::default()
        };
        let ring: Vec<Line> = ring_of(&packed);
        Cold { gemv, args, ring, copy_lines: packed.len(), next: 0, _held: (x, y, scales, library) }
    }
}

/// In huge pages where they are to be had, as the harness's own ring is.
fn ring_of(packed: &[Line]) -> Vec<Line> {
    let copies: usize = RING_BYTES.div_ceil(size_of_val(packed));
    let mut ring: Vec<Line> = Vec::with_capacity(copies * packed.len());
    let first_page: *mut Line = ring.as_mut_ptr().map_addr(|at: usize| at.next_multiple_of(4096));
    // SAFETY: only advice, on pages within the vector's allocation.
    unsafe { libc::madvise(first_page.cast(), RING_BYTES - 8192, libc::MADV_HUGEPAGE) };
    (0..copies).for_each(|_| ring.extend_from_slice(packed));
    ring
}

impl Cold {
    pub fn call(&mut self) -> c_int {
        self.next = (self.next + self.copy_lines) % self.ring.len();
        self.args.weights = self.ring[self.next..].as_ptr().cast();
        // SAFETY: `args` names one whole copy of the weights, and buffers that `self` holds.
        unsafe { (self.gemv)(&self.args) }
    }
}
