//! The atomic operations, which global memory and the LDS share.

use super::float::{max, min};
use crate::emulator::wave::{Wave, join};

#[derive(Clone, Copy)]
pub struct Atomic {
    /// From the old value, the data and the value to compare with, it gives the new value.
    pub change: fn(u64, u64, u64) -> u64,
    pub registers: usize,
}

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

impl Atomic {
    /// `name` is such as `add_u32`.
    pub fn parse(name: &str) -> Option<Self> {
        let (operation, kind) = name.rsplit_once('_')?;
        let change: fn(u64, u64, u64) -> u64 = match (operation, kind) {
            ("add", "f32") => |old, data, _| (single(old) + single(data)).to_bits().into(),
            ("min", "f32") => |old, data, _| {
                (min(single(old).into(), single(data).into()) as f32).to_bits().into()
            },
            ("max", "f32") => |old, data, _| {
                (max(single(old).into(), single(data).into()) as f32).to_bits().into()
            },
            ("min", "f64") => {
                |old, data, _| min(f64::from_bits(old), f64::from_bits(data)).to_bits()
            }
            ("max", "f64") => {
                |old, data, _| max(f64::from_bits(old), f64::from_bits(data)).to_bits()
            }
            (_, "f32" | "f64") => return None,
            ("min", "i32") => |old, data, _| (old as i32).min(data as i32) as u64,
            ("max", "i32") => |old, data, _| (old as i32).max(data as i32) as u64,
            ("min", "i64") => |old, data, _| (old as i64).min(data as i64) as u64,
            ("max", "i64") => |old, data, _| (old as i64).max(data as i64) as u64,
            ("min", _) => |old, data, _| old.min(data),
            ("max", _) => |old, data, _| old.max(data),
            ("add", _) => |old, data, _| old.wrapping_add(data),
            ("sub", _) => |old, data, _| old.wrapping_sub(data),
            ("rsub", _) => |old, data, _| data.wrapping_sub(old),
            ("csub", _) => |old, data, _| old.saturating_sub(data),
            ("inc", _) => |old, limit, _| if old >= limit { 0 } else { old + 1 },
            ("dec", _) => |old, limit, _| if old == 0 || old > limit { limit } else { old - 1 },
            ("and", _) => |old, data, _| old & data,
            ("or", _) => |old, data, _| old | data,
            ("xor", _) => |old, data, _| old ^ data,
            ("swap" | "storexchg", _) => |_, data, _| data,
            ("cmpswap" | "cmpstore", _) => {
                |old, data, expected| if old == expected { data } else { old }
            }
            _ => return None,
        };
        Some(Self { change, registers: if kind.ends_with("64") { 2 } else { 1 } })
    }

    /// One lane's operand, which starts at the VGPR `first`.
    pub fn operand(self, wave: &Wave, first: usize, lane: usize) -> u64 {
        let word = |index: usize| {
            wave.v
                .get(first + index)
                .filter(|_| index < self.registers)
                .map_or(0, |lanes| lanes[lane])
        };
        join(word(0), word(1))
    }

    pub fn give_back(self, wave: &mut Wave, first: usize, lane: usize, old: u64) {
        (0..self.registers)
            .for_each(|index| wave.v[first + index][lane] = (old >> (32 * index)) as u32);
    }
}
