//! WMMA: D = A * B + C, on tiles of 16 by 16.
//!
//! Lane i holds row i of A and column i of B, and lanes 16 to 31 must repeat them. Register r of C
//! and D holds row 2r in the lower 16 lanes and row 2r + 1 in the upper, a column to a lane.

use half::bf16;

use super::float::brain;
use super::formula::{Half, Kind, Value, widen};
use super::integer::dot;
use super::{Step, on_registers};
use crate::emulator::syntax::Statement;
use crate::emulator::wave::{LANES, Lanes, Wave};

const SIDE: usize = 16;
const RESULT_REGISTERS: usize = 8;

type Dot = fn(u32, u32, [u32; 2]) -> i32;

/// The lane that holds the row of A for this element of D. Each half of the wave uses its own copy.
fn row_lane(register: usize, lane: usize) -> usize {
    lane / SIDE * SIDE + 2 * register + lane / SIDE
}

pub fn decode(statement: &Statement) -> Option<Step> {
    let (result, input) = statement.name.strip_prefix("v_wmma_")?.split_once("_16x16x16_")?;
    let [d, a, b] = [0, 1, 2].map(|index| statement.operand(index)?.vector());
    let (d, a, b, c) = (d?, a?, b?, statement.operand(3)?);
    let constant = if result == "f16" { Kind::Half } else { Kind::Single }.constant(c.place);
    let constant =
        constant.map(|bits| if result == "f16" { bits as u32 * 0x1_0001 } else { bits as u32 });
    let addends = move |wave: &Wave| -> [Lanes; RESULT_REGISTERS] {
        std::array::from_fn(|register| {
            c.vector().map_or([constant.unwrap_or(0); LANES], |first| wave.v[first + register])
        })
    };
    if c.vector().is_none() && (constant? != 0 && result == "bf16") {
        return None;
    }
    if result == "i32" {
        let ([is_a_signed, is_b_signed, ..], clamps) =
            (statement.bits("neg_lo", false), statement.flag("clamp"));
        let (words, sign, dot): (usize, u32, Dot) = match input {
            "iu8" => (4, 0x80, dot::<8>),
            "iu4" => (2, 0x8, dot::<4>),
            _ => return None,
        };
        let signs = [is_a_signed, is_b_signed].map(|is_signed| if is_signed { sign } else { 0 });
        return on_registers(move |wave| {
            let mut tile = addends(wave);
            for (register, sums) in tile.iter_mut().enumerate() {
                for (lane, sum) in sums.iter_mut().enumerate() {
                    let term = |word: usize| {
                        dot(
                            wave.v[a + word][row_lane(register, lane)],
                            wave.v[b + word][lane],
                            signs,
                        )
                    };
                    let (old, product) = (*sum as i32, (0..words).map(term).sum::<i32>());
                    *sum = if clamps {
                        old.saturating_add(product)
                    } else {
                        old.wrapping_add(product)
                    } as u32;
                }
            }
            wave.v[d..d + RESULT_REGISTERS].copy_from_slice(&tile);
        });
    }
    let read: fn(u32) -> f32 = match input {
        "f16" => widen,
        "bf16" => brain,
        _ => return None,
    };
    let narrow: Option<fn(f32) -> u32> = match result {
        "f16" => Some(|sum| Half(sum).bits() as u32),
        "bf16" => Some(|sum| bf16::from_f32(sum).to_bits().into()),
        _ => None,
    };
    let shift = if statement.bits("op_sel", false)[2] { 16 } else { 0 };
    on_registers(move |wave| {
        let unpack = |first: usize| -> [[f32; LANES]; SIDE] {
            std::array::from_fn(|k| wave.v[first + k / 2].map(|word| read(word >> (k % 2 * 16))))
        };
        let (rows, columns) = (unpack(a), unpack(b));
        for (register, addend) in addends(wave).into_iter().enumerate() {
            let mut sums = addend.map(|word| {
                if narrow.is_some() { read(word >> shift) } else { f32::from_bits(word) }
            });
            for (row, column) in rows.iter().zip(&columns) {
                for (half, sums) in sums.chunks_exact_mut(SIDE).enumerate() {
                    let factor = row[row_lane(register, half * SIDE)];
                    sums.iter_mut()
                        .zip(&column[half * SIDE..])
                        .for_each(|(sum, value)| *sum += factor * value);
                }
            }
            for (word, sum) in wave.v[d + register].iter_mut().zip(sums) {
                *word = narrow.map_or(sum.to_bits(), |narrow| {
                    *word & !(0xffff << shift) | narrow(sum) << shift
                });
            }
        }
    })
}
