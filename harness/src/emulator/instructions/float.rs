//! The vector unit's floating-point instructions and conversions.
//!
//! Where the hardware approximates, as in `rcp` and `exp`, these give the nearest value. The three
//! helpers of a division only ever come together, so the first two scale nothing and
//! `div_fixup` gives the IEEE quotient that the sequence is defined to reach.

use std::f64::consts::TAU;

use half::{bf16, f16};

use super::formula::{Absent, Formula, Half, Halves, Value, binary, quaternary, ternary, unary};

/// A float type, for the instructions that all three widths have. Doing them in f64 and then
/// rounding gives the correctly rounded result of each narrower type.
trait Float: Value {
    const LEAST_NORMAL: f64;
    /// The largest value below 1.
    const BELOW_ONE: f64;
    fn get(self) -> f64;
    fn nearest(value: f64) -> Self;
}

impl Float for Half {
    const LEAST_NORMAL: f64 = 1.0 / 16384.0;
    const BELOW_ONE: f64 = 1.0 - 1.0 / 2048.0;
    fn get(self) -> f64 {
        self.0.into()
    }
    /// Rounding to odd on the way keeps the second rounding right.
    fn nearest(value: f64) -> Self {
        let single = value as f32;
        if f64::from(single) == value || !single.is_finite() {
            return Self(single);
        }
        Self(f32::from_bits(
            (single.to_bits() - u32::from(f64::from(single).abs() > value.abs())) | 1,
        ))
    }
}

impl Float for f32 {
    const LEAST_NORMAL: f64 = f32::MIN_POSITIVE as f64;
    const BELOW_ONE: f64 = 1.0_f32.next_down() as f64;
    fn get(self) -> f64 {
        self.into()
    }
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Float for f64 {
    const LEAST_NORMAL: f64 = f64::MIN_POSITIVE;
    const BELOW_ONE: f64 = 1.0_f64.next_down();
    fn get(self) -> f64 {
        self
    }
    fn nearest(value: f64) -> Self {
        value
    }
}

/// A NaN loses to any number, and -0 is less than +0.
#[inline(always)]
pub fn min(a: f64, b: f64) -> f64 {
    if b.is_nan() || a < b || (a == b && a.is_sign_negative()) { a } else { b }
}

#[inline(always)]
pub fn max(a: f64, b: f64) -> f64 {
    if b.is_nan() || a > b || (a == b && b.is_sign_negative()) { a } else { b }
}

fn median(a: f64, b: f64, c: f64) -> f64 {
    if a.is_nan() || b.is_nan() || c.is_nan() {
        min(min(a, b), c)
    } else {
        max(min(a, b), min(max(a, b), c))
    }
}

#[inline(always)]
pub fn flush(value: f32) -> f32 {
    if value.abs() < f32::MIN_POSITIVE { 0.0_f32.copysign(value) } else { value }
}

fn ldexp(value: f64, exponent: i32) -> f64 {
    let power = |exponent: i32| f64::from_bits(((1023 + exponent) as u64) << 52);
    // The small step comes first, so that only the last can round.
    let exponent = exponent.clamp(-2200, 2200);
    let last = exponent.clamp(-1022, 1023);
    let middle = (exponent - last).clamp(-1022, 1023);
    value * power(exponent - last - middle) * power(middle) * power(last)
}

fn frexp(value: f64) -> (f64, i32) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let scale = if value.is_normal() { 0 } else { 64 };
    let exponent = (ldexp(value, scale).to_bits() >> 52 & 0x7ff) as i32 - 1022 - scale;
    (ldexp(value, -exponent), exponent)
}

fn half_towards_zero(value: f32) -> u32 {
    let nearest = f16::from_f32(value);
    u32::from(nearest.to_bits()) - u32::from(nearest.to_f32().abs() > value.abs())
}

pub fn brain(bits: u32) -> f32 {
    f32::from_bits(bits << 16)
}

fn brain_dot(a: u32, b: u32, sum: f32) -> f32 {
    brain(a >> 16).mul_add(brain(b >> 16), brain(a).mul_add(brain(b), sum))
}

#[inline(always)]
fn half_dot(a: Halves, b: Halves, sum: f32) -> f32 {
    a.1.mul_add(b.1, a.0.mul_add(b.0, sum))
}

/// In DirectX 9, zero times anything is zero.
fn legacy(a: f32, b: f32) -> (f32, f32) {
    if a == 0.0 || b == 0.0 { (0.0, 0.0) } else { (a, b) }
}

#[rustfmt::skip]
pub fn formula(name: &str) -> Option<Formula> {
    Some(match name {
        "add_f32" => binary(|a: f32, b: f32| a + b),
        "sub_f32" => binary(|a: f32, b: f32| a - b),
        "subrev_f32" => binary(|a: f32, b: f32| b - a),
        "mul_f32" => binary(|a: f32, b: f32| a * b),
        "fma_f32" | "fmac_f32" | "fmaak_f32" | "fmamk_f32" | "fma_mix_f32" => ternary(f32::mul_add),
        "fma_mixlo_f16" | "fma_mixhi_f16" => ternary(|a: f32, b, c| Half(a.mul_add(b, c))),
        "mul_dx9_zero_f32" => binary(|a, b| { let (a, b) = legacy(a, b); a * b }),
        "fma_dx9_zero_f32" | "fmac_dx9_zero_f32" => ternary(|a, b, c| { let (a, b) = legacy(a, b); a.mul_add(b, c) }),
        "add_f16" => binary(|a: Half, b: Half| Half(a.0 + b.0)),
        "sub_f16" => binary(|a: Half, b: Half| Half(a.0 - b.0)),
        "subrev_f16" => binary(|a: Half, b: Half| Half(b.0 - a.0)),
        "mul_f16" => binary(|a: Half, b: Half| Half(a.0 * b.0)),
        "fma_f16" | "fmac_f16" | "fmaak_f16" | "fmamk_f16" => ternary(|a: Half, b: Half, c: Half| Half::nearest(a.get() * b.get() + c.get())),
        "add_f64" => binary(|a: f64, b: f64| a + b),
        "mul_f64" => binary(|a: f64, b: f64| a * b),
        "fma_f64" => ternary(f64::mul_add),

        "dot2_f32_f16" | "dot2acc_f32_f16" => ternary(half_dot),
        "dot2_f16_f16" => ternary(|a, b, c: Half| Half(half_dot(a, b, c.0))),
        "dot2_f32_bf16" | "dot2acc_f32_bf16" => ternary(brain_dot),
        "dot2_bf16_bf16" => ternary(|a, b, c: u16| bf16::from_f32(brain_dot(a, b, brain(c.into()))).to_bits()),

        "ldexp_f16" => binary(|a: Half, by: i16| Half::nearest(ldexp(a.get(), by.into()))),
        "ldexp_f32" => binary(|a: f32, by| ldexp(a.get(), by) as f32),
        "ldexp_f64" => binary(ldexp),
        "frexp_exp_i16_f16" => unary(|a: Half| frexp(a.get()).1 as i16),
        "frexp_exp_i32_f32" => unary(|a: f32| frexp(a.get()).1),
        "frexp_exp_i32_f64" => unary(|a| frexp(a).1),
        "div_scale_f32" => ternary(|a: f32, _: f32, _: f32| (a, false)),
        "div_scale_f64" => ternary(|a: f64, _: f64, _: f64| (a, false)),
        "div_fmas_f32" => quaternary(|a: f32, b, c, _: bool| a.mul_add(b, c)),
        "div_fmas_f64" => quaternary(|a: f64, b, c, _: bool| a.mul_add(b, c)),

        "cvt_f32_i32" => unary(|a: i32| a as f32),
        "cvt_f32_u32" => unary(|a: u32| a as f32),
        "cvt_f32_f16" => unary(|a: Half| a.0),
        "cvt_f32_f64" => unary(|a: f64| a as f32),
        "cvt_f32_ubyte0" | "cvt_f32_ubyte1" | "cvt_f32_ubyte2" | "cvt_f32_ubyte3" => {
            let shift = 8 * u32::from(name.bytes().last()? - b'0');
            unary(move |a: u32| (a >> shift & 0xff) as f32)
        }
        "cvt_off_f32_i4" => unary(|a: i32| (a << 28 >> 28) as f32 / 16.0),
        "cvt_f64_i32" => unary(|a: i32| a as f64),
        "cvt_f64_u32" => unary(|a: u32| a as f64),
        "cvt_f64_f32" => unary(|a: f32| a as f64),
        "cvt_f16_f32" => unary(Half),
        "cvt_f16_i16" => unary(|a: i16| Half(a.into())),
        "cvt_f16_u16" => unary(|a: u16| Half(a.into())),
        "cvt_i32_f32" => unary(|a: f32| a as i32),
        "cvt_u32_f32" => unary(|a: f32| a as u32),
        "cvt_i32_f64" => unary(|a: f64| a as i32),
        "cvt_u32_f64" => unary(|a: f64| a as u32),
        "cvt_i16_f16" => unary(|a: Half| a.0 as i16),
        "cvt_u16_f16" => unary(|a: Half| a.0 as u16),
        "cvt_floor_i32_f32" => unary(|a: f32| a.floor() as i32),
        "cvt_nearest_i32_f32" => unary(|a: f32| (a.get() + 0.5).floor() as i32),
        "cvt_pk_rtz_f16_f32" => binary(|a, b| half_towards_zero(a) | half_towards_zero(b) << 16),
        "cvt_pk_i16_f32" => binary(|a: f32, b: f32| a as i16 as u16 as u32 | (b as i16 as u32) << 16),
        "cvt_pk_u16_f32" => binary(|a: f32, b: f32| a as u16 as u32 | (b as u16 as u32) << 16),
        "pack_b32_f16" => binary(|a: Half, b: Half| Halves(a.0, b.0)),
        _ => match name.rsplit_once('_')? {
            (name, "f16") => of_any_width::<Half>(name).or_else(|| approximate(name).map(through::<Half>))?,
            (name, "f64") => of_any_width::<f64>(name).or_else(|| approximate(name).map(through::<f64>))?,
            // In f32 the approximate instructions neither take nor give a denormal.
            (name, "f32") => of_any_width::<f32>(name).or_else(|| {
                approximate(name).map(|f| unary(move |a: f32| flush(f(flush(a).into()) as f32)))
            })?,
            _ => return None,
        },
    })
}

fn through<T: Float>(f: fn(f64) -> f64) -> Formula {
    unary(move |a: T| T::nearest(f(a.get())))
}

fn of_any_width<T: Float>(name: &str) -> Option<Formula> {
    let three = |f: fn(f64, f64, f64) -> f64| {
        ternary(move |a: T, b: T, c: T| T::nearest(f(a.get(), b.get(), c.get())))
    };
    Some(match name {
        "floor" => through::<T>(f64::floor),
        "ceil" => through::<T>(f64::ceil),
        "trunc" => through::<T>(f64::trunc),
        "rndne" => through::<T>(f64::round_ties_even),
        "fract" => through::<T>(|a| (a - a.floor()).clamp(0.0, T::BELOW_ONE)),
        "frexp_mant" => through::<T>(|a| frexp(a).0),
        "min" => binary(|a: T, b: T| T::nearest(min(a.get(), b.get()))),
        "max" => binary(|a: T, b: T| T::nearest(max(a.get(), b.get()))),
        "min3" => three(|a, b, c| min(min(a, b), c)),
        "max3" => three(|a, b, c| max(max(a, b), c)),
        "minmax" => three(|a, b, c| max(min(a, b), c)),
        "maxmin" => three(|a, b, c| min(max(a, b), c)),
        "med3" => three(median),
        "div_fixup" => three(|_, denominator, numerator| numerator / denominator),
        _ => return None,
    })
}

fn approximate(name: &str) -> Option<fn(f64) -> f64> {
    Some(match name {
        "rcp" | "rcp_iflag" => f64::recip,
        "sqrt" => f64::sqrt,
        "rsq" => |a| a.sqrt().recip(),
        "exp" => f64::exp2,
        "log" => f64::log2,
        // These take whole turns, not radians.
        "sin" => |a| (a.fract() * TAU).sin(),
        "cos" => |a| (a.fract() * TAU).cos(),
        _ => return None,
    })
}

/// `v_cmp_class`. From the lowest, the mask's bits are the two NaNs, then infinite, normal,
/// denormal and zero when negative, and the same in reverse when positive.
pub fn class(kind: &str) -> Option<Formula> {
    fn of<T: Float>(is_quiet: fn(T) -> bool) -> Formula {
        binary(move |a: T, mask: u32| {
            let (value, size) = (a.get(), a.get().abs());
            let rank = u32::from(size > 0.0)
                + u32::from(size >= T::LEAST_NORMAL)
                + u32::from(size.is_infinite());
            let bit = match value.is_sign_negative() {
                _ if value.is_nan() => u32::from(is_quiet(a)),
                true => 5 - rank,
                false => 6 + rank,
            };
            (Absent, mask >> bit & 1 == 1)
        })
    }
    Some(match kind {
        "f16" => of(|a: Half| a.0.to_bits() >> 22 & 1 == 1),
        "f32" => of(|a: f32| a.to_bits() >> 22 & 1 == 1),
        "f64" => of(|a: f64| a.to_bits() >> 51 & 1 == 1),
        _ => return None,
    })
}
