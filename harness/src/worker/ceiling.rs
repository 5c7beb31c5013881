//! The read kernel that every case is held against.

use std::rc::Rc;

use anyhow::{Context as _, Result, ensure};

use super::context::Context;
use super::device::{Buffer, Device, Span};
use crate::operation::ternary_gemv::{blank_args, hk_gemv_args};
use crate::os::library::SharedLibrary;
use crate::stats::median;

type VariantsFn = unsafe extern "C" fn() -> u32;
type ReadFn = unsafe extern "C" fn(*const hk_gemv_args, usize, u32) -> u64;

const SINK_BYTES: usize = 4096;
const TRIES_A_VARIANT: usize = 5;

pub struct Ceiling {
    read: ReadFn,
    pub variants: u32,
    sink: Buffer,
    context: Rc<Context>,
}

impl Ceiling {
    pub fn load(context: &Rc<Context>) -> Result<Self> {
        let library = SharedLibrary::open(&context.platform.ceiling)?;
        // SAFETY: the harness's own read kernels, under assets/ceiling, have these signatures.
        let (read, variants) = unsafe {
            (
                library.find("hk_read"),
                library.find::<VariantsFn>("hk_read_variants").map(|count| count()),
            )
        };
        let (read, variants) = read.zip(variants).context("the read kernel is damaged")?;
        let sink = Buffer::new(&context.device, SINK_BYTES, "the sink")?;
        Ok(Self { read, variants, sink, context: Rc::clone(context) })
    }

    /// The span's length is a multiple of 64.
    pub fn read(&self, span: &Span, variant: u32) -> Result<()> {
        let args = hk_gemv_args {
            weights: span.start().cast(),
            y: self.sink.span().start().cast(),
            ..blank_args(self.context.runtime())
        };
        // SAFETY: the span is alive, and the sink has the size that the kernel expects.
        let code = unsafe { (self.read)(&args, span.length(), variant) };
        // On the CPU the result is a checksum.
        ensure!(
            code == 0 || matches!(self.context.device, Device::Cpu),
            "the read kernel did not launch (HIP error {code})"
        );
        Ok(())
    }

    /// The best way to read differs by machine, size and thread count, so each is tried in turn.
    pub fn fastest_of(variants: u32, mut rate: impl FnMut(u32) -> Result<f64>) -> Result<u32> {
        let mut rates = vec![Vec::new(); variants as usize];
        for _ in 0..TRIES_A_VARIANT {
            for (variant, rates) in (0..).zip(&mut rates) {
                rates.push(rate(variant)?);
            }
        }
        let typical = (0..).zip(rates.iter().map(|rates| median(rates).unwrap_or(0.0)));
        Ok(typical.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |best| best.0))
    }
}
