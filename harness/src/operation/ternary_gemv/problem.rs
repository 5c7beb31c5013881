//! Seeded inputs, and the answers that the harness works out for itself.
//!
//! Weights here are plain -1/0/+1 and know of no layout, so a kernel and its reference cannot
//! share a packing bug. Scales have at most three significant bits, so that a kernel may apply
//! them at any point of its sum and still be exact in f32.

use std::cell::OnceCell;

use anyhow::Result;
use fastrand::Rng;
use half::f16;

use crate::operation::contract::{Draw, Input, InputValues, POISON, Plain, Problem};
use crate::os::mapping::Mapping;
use crate::os::parallel;
use crate::schema::Shape;
use crate::suite::{OutputType, WeightKind};

const SEED: u64 = 158;
const X_SCALE: f32 = 3.0 / 128.0;
/// The whole answer to each new x would cost more than the call that is being timed.
const FRESH_ROWS_CHECKED: usize = 4;
/// Weights are drawn and summed in parts of this many, on every core, since each process does it again.
const PART: usize = 2 << 20;
const MINUS: u8 = -1i8 as u8;

/// The cold buffers, by index.
pub const WEIGHTS: usize = 0;
pub const ROW_SCALES: usize = 1;

/// At every place, the weight of at least one of the two draws is not zero.
pub struct GemvProblem {
    shape: Shape,
    output: OutputType,
    weights: Mapping,
    row_scales: Mapping,
    /// By fixed input.
    sums: [OnceCell<Vec<(usize, i32)>>; 3],
}

impl GemvProblem {
    pub fn new(shape: Shape, kind: WeightKind, output: OutputType, draw: Draw) -> Result<Self> {
        let mut weights = Mapping::new(shape.weights())?;
        let cells = &mut weights.bytes_mut()[..shape.weights()];
        parallel::map(cells.chunks_mut(PART).enumerate(), |(index, part)| {
            Rng::with_seed(SEED + ((index as u64) << 32)).fill(part)
        });
        // Two rows of one sign give the largest sums there are. The edges stay random.
        let (rows, cols) = (shape.rows() as usize, shape.cols() as usize);
        if rows >= 4 {
            cells[rows / 2 * cols..][..cols].fill(0xff);
            cells[(rows / 2 - 1) * cols..][..cols].fill(0);
        }
        parallel::map(cells.chunks_mut(PART), |part| match kind {
            WeightKind::Ternary => make_ternary(part, draw),
            WeightKind::ThreeOfFour => make_three_of_four(part, draw),
        });
        weights.set_read_only(true)?;
        let mut rng = Rng::with_seed(SEED + 1 + draw as u64);
        let mut row_scales = Mapping::new(4 * rows)?;
        for scale in &mut row_scales.bytes_mut().as_chunks_mut().0[..rows] {
            *scale = (f32::from(rng.u8(4..8)) / f32::from(64u16 << rng.u8(0..3))).to_ne_bytes();
        }
        row_scales.set_read_only(true)?;
        Ok(Self { shape, output, weights, row_scales, sums: Default::default() })
    }

    fn weights(&self) -> &[u8] {
        &self.weights.bytes()[..self.shape.weights()]
    }

    fn row_scale(&self, row: usize) -> f32 {
        f32::from_ne_bytes(self.row_scales.bytes().as_chunks().0[row])
    }

    /// x and its scale. No fixed activation is zero, so that every weight counts.
    fn activations(&self, input: Input) -> (Vec<u8>, f32) {
        let cols = self.shape.cols() as usize;
        let (lowest, highest) = (i8::MIN as u8, i8::MAX as u8);
        let between = |seed, first, last| {
            let mut rng = Rng::with_seed(SEED + seed);
            let mut x: Vec<u8> = (0..cols).map(|_| rng.u8(1..)).collect();
            (x[cols - 1], x[0]) = (last, first);
            x
        };
        match input {
            Input::First => (between(3, lowest, highest), X_SCALE),
            Input::Second => (between(4, highest, lowest), 1.0 / 32.0),
            // This overflows a 16-bit partial sum.
            Input::Extreme => (vec![lowest; cols], 1.0 / 64.0),
            Input::Fresh(seed) => {
                let mut x = vec![0; cols];
                Rng::with_seed(seed).fill(&mut x);
                (x, X_SCALE)
            }
        }
    }

    /// The rows to check, each with its sum.
    fn sums(&self, input: Input) -> Vec<(usize, i32)> {
        let x: Vec<i16> = self.activations(input).0.iter().map(|&x| (x as i8).into()).collect();
        let sum = |row: usize| (row, dot(&self.weights()[row * x.len()..][..x.len()], &x));
        let (rows, rows_a_part) = (self.shape.rows() as usize, PART.div_ceil(x.len()));
        let known = match input {
            Input::First => &self.sums[0],
            Input::Second => &self.sums[1],
            Input::Extreme => &self.sums[2],
            Input::Fresh(seed) => {
                let mut rng = Rng::with_seed(!seed);
                return (0..FRESH_ROWS_CHECKED).map(|_| sum(rng.usize(..rows))).collect();
            }
        };
        let sum_part = |(index, part): (usize, &[u8])| {
            let sums = part.chunks(x.len()).map(|row| dot(row, &x));
            Vec::from_iter((index * rows_a_part..).zip(sums))
        };
        let parts = self.weights().chunks(rows_a_part * x.len()).enumerate();
        known.get_or_init(|| parallel::map(parts, sum_part).concat()).clone()
    }

    fn wrong_row(&self, input: Input, outputs: &[Vec<u8>]) -> Option<String> {
        let (y, output, x_scale) = (&outputs[0], self.output, self.activations(input).1);
        let sums = self.sums(input);
        let mut wrong = sums.iter().filter_map(|&(row, sum)| {
            let step = f64::from(x_scale) * f64::from(self.row_scale(row));
            let (expected, actual) = (step * f64::from(sum), output.value(y, row));
            // The floor, far below one weight's worth, is for sums that cancel to almost nothing.
            let tolerance = (expected.abs() * output.tolerance()).max(step / 64.0);
            let is_right = (actual - expected).abs() <= tolerance;
            (!is_right).then_some((row, actual, expected))
        });
        let (row, actual, expected) = wrong.next()?;
        let is_poison = y[row * output.size()..][..output.size()].iter().all(|&b| b == POISON);
        let found = if is_poison { "was never written".into() } else { format!("is {actual}") };
        let count = 1 + wrong.count();
        Some(format!(
            "y[{row}] {found}, expected {expected} ({count} of {} rows wrong)",
            sums.len()
        ))
    }
}

impl Problem for GemvProblem {
    fn cold(&self, buffer: usize) -> Result<Plain<'_>> {
        Ok(Box::new(match buffer {
            WEIGHTS => self.weights(),
            _ => &self.row_scales.bytes()[..4 * self.shape.rows() as usize],
        }))
    }

    fn inputs(&self, input: Input) -> Result<InputValues> {
        let (x, scale) = self.activations(input);
        Ok(InputValues { buffers: vec![x], scalars: vec![scale] })
    }

    fn verifies_fresh_inputs(&self) -> bool {
        true
    }

    fn mistake(&self, input: Input, results: &[Vec<u8>]) -> Result<Option<String>> {
        Ok(self.wrong_row(input, results))
    }
}

impl OutputType {
    pub(super) fn size(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F16 => 2,
        }
    }

    /// Two to four ulps in f32, one to two in fp16.
    fn tolerance(self) -> f64 {
        match self {
            Self::F32 => 2.0 * f64::from(f32::EPSILON),
            Self::F16 => f16::EPSILON.to_f64(),
        }
    }

    fn value(self, y: &[u8], row: usize) -> f64 {
        match self {
            Self::F32 => f32::from_ne_bytes(y.as_chunks().0[row]).into(),
            Self::F16 => f16::from_ne_bytes(y.as_chunks().0[row]).to_f64(),
        }
    }
}

/// 128 products fit 16 bits, and the compiler vectorises narrow sums well for any CPU.
fn dot(row: &[u8], x: &[i16]) -> i32 {
    let block = |(weights, x): (&[u8], &[i16])| -> i32 {
        weights.iter().zip(x).map(|(&w, &x)| i16::from(w as i8) * x).sum::<i16>().into()
    };
    row.chunks(128).zip(x.chunks(128)).map(block).sum()
}

/// Turns random bytes into weights.
fn make_ternary(cells: &mut [u8], draw: Draw) {
    let (low, middle, high) = match draw {
        Draw::First => (MINUS, 0, 1),
        Draw::Second => (0, 1, MINUS),
    };
    for cell in cells {
        *cell = match *cell {
            0..85 => low,
            85..171 => middle,
            _ => high,
        };
    }
}

/// Five bits of each group's first byte give the place of its zero and its three signs.
fn make_three_of_four(cells: &mut [u8], draw: Draw) {
    let groups: [[u8; 4]; 32] = std::array::from_fn(|code| {
        let sign = |bit: usize| if code >> bit & 1 == 1 { 1 } else { MINUS };
        let mut group: [u8; 4] = [0, sign(2), sign(3), sign(4)];
        group.rotate_right((code + draw as usize) % 4);
        group
    });
    for group in cells.as_chunks_mut::<4>().0 {
        *group = groups[usize::from(group[0] % 32)];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHAPE: Shape = Shape::of(9, 300);

    fn answer(problem: &GemvProblem, weights: &[u8], input: Input) -> Vec<u8> {
        let (x, scale) = problem.activations(input);
        let rows = weights.chunks(x.len()).zip((0..).map(|row| problem.row_scale(row)));
        rows.flat_map(|(row, row_scale)| {
            let sum: i64 = row.iter().zip(&x).map(|(&w, &x)| w as i8 as i64 * x as i8 as i64).sum();
            (scale * row_scale * sum as f32).to_ne_bytes()
        })
        .collect()
    }

    #[test]
    fn dropping_any_one_weight_is_caught() {
        for kind in [WeightKind::Ternary, WeightKind::ThreeOfFour] {
            let problems = [Draw::First, Draw::Second]
                .map(|d| GemvProblem::new(SHAPE, kind, OutputType::F32, d).unwrap());
            let is_caught = |problem: &GemvProblem, weights: &[u8]| {
                let y = answer(problem, weights, Input::First);
                problem.wrong_row(Input::First, &[y]).is_some()
            };
            assert!(!problems.iter().any(|problem| is_caught(problem, problem.weights())));
            for place in 0..SHAPE.weights() {
                assert!(problems.iter().any(|problem| {
                    let mut weights = problem.weights().to_vec();
                    weights[place] = 0;
                    is_caught(problem, &weights)
                }));
            }
        }
    }

    #[test]
    fn three_of_four_has_one_zero_a_group_and_all_32_patterns() {
        let problem =
            GemvProblem::new(SHAPE, WeightKind::ThreeOfFour, OutputType::F32, Draw::Second)
                .unwrap();
        let groups: std::collections::HashSet<_> = problem.weights().chunks(4).collect();
        assert_eq!(groups.len(), 32);
        assert!(groups.iter().all(|group| group.iter().filter(|&&w| w == 0).count() == 1));
    }

    #[test]
    fn inputs_reach_both_ends_and_scales_are_exact_in_fp16() {
        let problem =
            GemvProblem::new(SHAPE, WeightKind::Ternary, OutputType::F32, Draw::First).unwrap();
        let (x, scale) = problem.activations(Input::First);
        assert!(x.contains(&0x80) && x.contains(&0x7f) && !x.contains(&0));
        assert!(
            (0..9)
                .map(|row| problem.row_scale(row))
                .chain([scale])
                .all(|s| f16::from_f32(s).to_f32() == s)
        );
        assert_eq!(problem.sums(Input::Extreme)[3..5], [(3, 128 * 300), (4, -128 * 300)]);
    }
}
