//! A buffer's bytes as numbers.

use half::{bf16, f16};

use crate::suite::operation::Element;

impl Element {
    pub fn get(self, bytes: &[u8], index: usize) -> f64 {
        let (two, four) = (|| bytes.as_chunks().0[index], || bytes.as_chunks().0[index]);
        match self {
            Self::F32 => f32::from_ne_bytes(four()).into(),
            Self::F16 => f16::from_ne_bytes(two()).to_f64(),
            Self::Bf16 => bf16::from_ne_bytes(two()).to_f64(),
            Self::I8 | Self::Ternary => (bytes[index] as i8).into(),
            Self::U8 => bytes[index].into(),
            Self::I32 => i32::from_ne_bytes(four()).into(),
            Self::U32 => u32::from_ne_bytes(four()).into(),
        }
    }

    pub fn set(self, bytes: &mut [u8], index: usize, value: f64) {
        let out = &mut bytes[index * self.size()..][..self.size()];
        match self {
            Self::F32 => out.copy_from_slice(&(value as f32).to_ne_bytes()),
            Self::F16 => out.copy_from_slice(&f16::from_f32(value as f32).to_ne_bytes()),
            Self::Bf16 => out.copy_from_slice(&bf16::from_f32(value as f32).to_ne_bytes()),
            Self::I8 | Self::Ternary => out[0] = value as i8 as u8,
            Self::U8 => out[0] = value as u8,
            Self::I32 => out.copy_from_slice(&(value as i32).to_ne_bytes()),
            Self::U32 => out.copy_from_slice(&(value as u32).to_ne_bytes()),
        }
    }

    pub fn values(self, bytes: &[u8]) -> impl Iterator<Item = f64> + Clone {
        (0..bytes.len() / self.size()).map(move |index| self.get(bytes, index))
    }

    /// Replaces each element with what `change` makes of its index and its value.
    pub fn update(self, bytes: &mut [u8], mut change: impl FnMut(usize, f64) -> f64) {
        for index in 0..bytes.len() / self.size() {
            let value = change(index, self.get(bytes, index));
            self.set(bytes, index, value);
        }
    }

    /// The gap from `value` to the next number of this type that is further from zero.
    pub fn step(self, value: f64) -> f64 {
        let (epsilon, least): (f64, f64) = match self {
            Self::F32 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
            Self::F16 => (f16::EPSILON.into(), f16::MIN_POSITIVE.into()),
            Self::Bf16 => (bf16::EPSILON.into(), bf16::MIN_POSITIVE.into()),
            _ => return 1.0,
        };
        power_of_two_below(value.abs().max(least)) * epsilon
    }
}

pub fn power_of_two_below(value: f64) -> f64 {
    f64::from_bits(value.to_bits() & f64::INFINITY.to_bits())
}
