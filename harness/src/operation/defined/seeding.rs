//! Seeded values, at the speed of a copy: a buffer is pieced together from a small random stock.

use fastrand::Rng;
use half::{bf16, f16};

use crate::suite::operation::{Element, SizedBuffer};

const STOCK_ELEMENTS: usize = 1 << 15;
/// A prime, so that pieces keep step with no row or tile.
const LONGEST_PIECE: usize = 1021;
/// Even a short buffer has this many pieces, and so does not come round again.
const LEAST_PIECES: usize = 5;
/// Two rows of the widest layer.
const LONGEST_RUN: usize = 1 << 18;

pub struct Stock {
    element: Element,
    bytes: Vec<u8>,
    ends: [f64; 2],
}

impl Stock {
    pub fn new(SizedBuffer { config, range, .. }: &SizedBuffer, seed: u64) -> Self {
        let (element, low, high) = (config.element, *range.start(), *range.end());
        let mut rng = Rng::with_seed(seed);
        let mut bytes = Vec::with_capacity(STOCK_ELEMENTS * element.size());
        for _ in 0..STOCK_ELEMENTS {
            let value = match &config.values {
                Some(values) => values[rng.usize(..values.len())],
                None if element.is_float() => low + (high - low) * rng.f64(),
                None => rng.i64(low as i64..=high as i64) as f64,
            };
            encode(element, value, &mut bytes);
        }
        Self { element, bytes, ends: [low, high] }
    }

    pub fn fill(&self, out: &mut [u8], seed: u64) {
        let (mut rng, size) = (Rng::with_seed(seed), self.element.size());
        let elements = (out.len() / size).div_ceil(LEAST_PIECES).min(LONGEST_PIECE);
        for piece in out.chunks_mut(elements * size) {
            let start = rng.usize(..=STOCK_ELEMENTS - elements) * size;
            piece.copy_from_slice(&self.bytes[start..start + piece.len()]);
        }
    }

    /// For an 8-bit buffer: the end of its range that is furthest from zero, everywhere.
    pub fn fill_with_extreme(&self, out: &mut [u8]) {
        let [low, high] = self.ends;
        out.fill(if low.abs() > high.abs() { low } else { high } as i16 as u8);
    }

    /// For ternary weights: a run of each sign, which give the largest sums there are.
    pub fn plant_runs(&self, out: &mut [u8]) {
        let (middle, length) = (out.len() / 2, (out.len() / 16).min(LONGEST_RUN));
        out[middle - length..middle].fill(self.ends[0] as i8 as u8);
        out[middle..middle + length].fill(self.ends[1] as i8 as u8);
    }
}

fn encode(element: Element, value: f64, out: &mut Vec<u8>) {
    match element {
        Element::F32 => out.extend((value as f32).to_ne_bytes()),
        Element::F16 => out.extend(f16::from_f32(value as f32).to_ne_bytes()),
        Element::Bf16 => out.extend(bf16::from_f32(value as f32).to_ne_bytes()),
        Element::I8 | Element::Ternary => out.push(value as i8 as u8),
        Element::U8 => out.push(value as u8),
        Element::I32 => out.extend((value as i32).to_ne_bytes()),
        Element::U32 => out.extend((value as u32).to_ne_bytes()),
    }
}
