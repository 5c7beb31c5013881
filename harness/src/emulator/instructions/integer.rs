//! The vector unit's integer and bit instructions, and its compares.

use super::formula::{Absent, Formula, Half, Value, binary, ternary, unary};

#[inline(always)]
fn low_bits(count: u32) -> u32 {
    (1_u32 << (count & 31)).wrapping_sub(1)
}

#[inline(always)]
fn u24(value: u32) -> u32 {
    value & 0xff_ffff
}

#[inline(always)]
fn i24(value: i32) -> i32 {
    value << 8 >> 8
}

pub fn signed_field(value: i32, offset: u32, width: u32) -> i32 {
    if width == 0 { 0 } else { (value >> offset).wrapping_shl(32 - width).wrapping_shr(32 - width) }
}

/// The count of bits before the first that is set, or all ones where none is.
pub fn found(count: u32, bits: u32) -> u32 {
    if count == bits { u32::MAX } else { count }
}

#[inline(always)]
fn permute(high: u32, low: u32, selectors: u32) -> u32 {
    let pick = |shift: u32| {
        let selector = selectors >> shift & 0xff;
        let byte = match selector {
            0..8 => (if selector < 4 { low } else { high }) >> (selector % 4 * 8),
            8..12 => ((if selector < 10 { low } else { high }) >> (selector % 2 * 16 + 15) & 1)
                .wrapping_neg(),
            12 => 0,
            _ => 0xff,
        };
        (byte & 0xff) << shift
    };
    pick(0) | pick(8) | pick(16) | pick(24)
}

/// Element `index` of those of `BITS` bits in a word. `sign` is its top bit if it is signed, else 0.
#[inline(always)]
pub fn element<const BITS: u32>(word: u32, index: u32, sign: u32) -> i32 {
    ((word >> (index * BITS) & low_bits(BITS)) ^ sign).wrapping_sub(sign) as i32
}

#[inline(always)]
pub fn dot<const BITS: u32>(a: u32, b: u32, signs: [u32; 2]) -> i32 {
    let term = |index| {
        element::<BITS>(a, index, signs[0]).wrapping_mul(element::<BITS>(b, index, signs[1]))
    };
    let four = |first: u32| {
        term(first)
            .wrapping_add(term(first + 1))
            .wrapping_add(term(first + 2))
            .wrapping_add(term(first + 3))
    };
    if BITS == 8 { four(0) } else { four(0).wrapping_add(four(4)) }
}

/// The dot products. `signed` says which of the first two operands are so.
pub fn dot_product(name: &str, signed: [bool; 2], clamps: bool) -> Option<Formula> {
    fn of<const BITS: u32>(signed: [bool; 2], clamps: bool, is_unsigned: bool) -> Formula {
        let signs = signed.map(|is_signed| u32::from(is_signed) << (BITS - 1));
        match (clamps, is_unsigned) {
            (false, _) => ternary(move |a, b, c: i32| c.wrapping_add(dot::<BITS>(a, b, signs))),
            (true, false) => {
                ternary(move |a, b, c: i32| c.saturating_add(dot::<BITS>(a, b, signs)))
            }
            (true, true) => {
                ternary(move |a, b, c: u32| c.saturating_add(dot::<BITS>(a, b, signs) as u32))
            }
        }
    }
    Some(match name {
        "dot4_i32_iu8" => of::<8>(signed, clamps, false),
        "dot4_u32_u8" => of::<8>([false; 2], clamps, true),
        "dot8_i32_iu4" => of::<4>(signed, clamps, false),
        "dot8_u32_u4" => of::<4>([false; 2], clamps, true),
        _ => return None,
    })
}

/// The forms with `clamp`.
pub fn saturating(name: &str) -> Option<Formula> {
    Some(match name {
        "add_nc_u32" => binary(u32::saturating_add),
        "sub_nc_u32" => binary(u32::saturating_sub),
        "subrev_nc_u32" => binary(|a, b: u32| b.saturating_sub(a)),
        "add_nc_i32" => binary(i32::saturating_add),
        "sub_nc_i32" => binary(i32::saturating_sub),
        "add_nc_u16" | "add_u16" => binary(u16::saturating_add),
        "sub_nc_u16" | "sub_u16" => binary(u16::saturating_sub),
        "add_nc_i16" | "add_i16" => binary(i16::saturating_add),
        "sub_nc_i16" | "sub_i16" => binary(i16::saturating_sub),
        _ => return None,
    })
}

#[rustfmt::skip]
pub fn formula(name: &str) -> Option<Formula> {
    Some(match name {
        "mov_b32" => unary(|a: u32| a),
        "mov_b16" => unary(|a: u16| a),
        "cndmask_b32" => ternary(|a: u32, b: u32, picks: bool| if picks { b } else { a }),
        "cndmask_b16" => ternary(|a: u16, b: u16, picks: bool| if picks { b } else { a }),

        "add_nc_u32" | "add_nc_i32" => binary(u32::wrapping_add),
        "sub_nc_u32" | "sub_nc_i32" => binary(u32::wrapping_sub),
        "subrev_nc_u32" => binary(|a, b: u32| b.wrapping_sub(a)),
        "add_nc_u16" | "add_nc_i16" | "add_u16" | "add_i16" => binary(u16::wrapping_add),
        "sub_nc_u16" | "sub_nc_i16" | "sub_u16" | "sub_i16" => binary(u16::wrapping_sub),
        "add3_u32" => ternary(|a: u32, b, c| a.wrapping_add(b).wrapping_add(c)),
        "add_co_u32" => binary(|a: u32, b: u32| (a.wrapping_add(b), a > !b)),
        "sub_co_u32" => binary(|a: u32, b: u32| (a.wrapping_sub(b), a < b)),
        "subrev_co_u32" => binary(|a: u32, b: u32| (b.wrapping_sub(a), b < a)),
        "add_co_ci_u32" => ternary(add_with_carry),
        "sub_co_ci_u32" => ternary(subtract_with_borrow),
        "subrev_co_ci_u32" => ternary(|a, b, borrow| subtract_with_borrow(b, a, borrow)),
        "sad_u32" => ternary(|a: u32, b, c: u32| c.wrapping_add(a.abs_diff(b))),
        "sad_u16" => ternary(|a, b, c: u32| c.wrapping_add(differences::<16>(a, b))),
        "sad_u8" => ternary(|a, b, c: u32| c.wrapping_add(differences::<8>(a, b))),

        "mul_lo_u32" => binary(u32::wrapping_mul),
        "mul_lo_u16" => binary(u16::wrapping_mul),
        "mul_hi_u32" => binary(|a: u32, b: u32| ((a as u64 * b as u64) >> 32) as u32),
        "mul_hi_i32" => binary(|a: i32, b: i32| ((a as i64 * b as i64) >> 32) as i32),
        "mul_u32_u24" => binary(|a, b| u24(a).wrapping_mul(u24(b))),
        "mul_i32_i24" => binary(|a, b| i24(a).wrapping_mul(i24(b))),
        "mul_hi_u32_u24" => binary(|a, b| ((u24(a) as u64 * u24(b) as u64) >> 32) as u32),
        "mul_hi_i32_i24" => binary(|a, b| ((i24(a) as i64 * i24(b) as i64) >> 32) as i32),
        "mad_u32_u24" => ternary(|a, b, c| u24(a).wrapping_mul(u24(b)).wrapping_add(c)),
        "mad_i32_i24" => ternary(|a, b, c| i24(a).wrapping_mul(i24(b)).wrapping_add(c)),
        "mad_u16" | "mad_i16" => ternary(|a: u16, b, c| a.wrapping_mul(b).wrapping_add(c)),
        "mad_u32_u16" => ternary(|a: u16, b: u16, c| (a as u32 * b as u32).wrapping_add(c)),
        "mad_i32_i16" => ternary(|a: i16, b: i16, c| (a as i32 * b as i32).wrapping_add(c)),
        "mad_u64_u32" => ternary(|a: u32, b: u32, c| (a as u64 * b as u64).overflowing_add(c)),
        "mad_i64_i32" => ternary(|a: i32, b: i32, c: i64| {
            let sum = a as i128 * b as i128 + c as i128;
            (sum as i64, sum < 0)
        }),

        "not_b32" => unary(|a: u32| !a),
        "and_b32" => binary(|a: u32, b: u32| a & b),
        "or_b32" => binary(|a: u32, b: u32| a | b),
        "xor_b32" => binary(|a: u32, b: u32| a ^ b),
        "xnor_b32" => binary(|a: u32, b: u32| !(a ^ b)),
        "not_b16" => unary(|a: u16| !a),
        "and_b16" => binary(|a: u16, b: u16| a & b),
        "or_b16" => binary(|a: u16, b: u16| a | b),
        "xor_b16" => binary(|a: u16, b: u16| a ^ b),
        "or3_b32" => ternary(|a: u32, b: u32, c: u32| a | b | c),
        "xor3_b32" => ternary(|a: u32, b: u32, c: u32| a ^ b ^ c),
        "and_or_b32" => ternary(|a: u32, b: u32, c: u32| a & b | c),
        "xad_u32" => ternary(|a: u32, b: u32, c| (a ^ b).wrapping_add(c)),

        "lshlrev_b16" => binary(|by: u16, a: u16| a.wrapping_shl(by.into())),
        "lshrrev_b16" => binary(|by: u16, a: u16| a.wrapping_shr(by.into())),
        "ashrrev_i16" => binary(|by: u16, a: i16| a.wrapping_shr(by.into())),
        "lshlrev_b32" => binary(|by, a: u32| a.wrapping_shl(by)),
        "lshrrev_b32" => binary(|by, a: u32| a.wrapping_shr(by)),
        "ashrrev_i32" => binary(|by, a: i32| a.wrapping_shr(by)),
        "lshlrev_b64" => binary(|by, a: u64| a.wrapping_shl(by)),
        "lshrrev_b64" => binary(|by, a: u64| a.wrapping_shr(by)),
        "ashrrev_i64" => binary(|by, a: i64| a.wrapping_shr(by)),
        "lshl_add_u32" => ternary(|a: u32, by, c| a.wrapping_shl(by).wrapping_add(c)),
        "add_lshl_u32" => ternary(|a: u32, b, by| a.wrapping_add(b).wrapping_shl(by)),
        "lshl_or_b32" => ternary(|a: u32, by, c: u32| a.wrapping_shl(by) | c),

        "bfe_u32" => ternary(|a: u32, offset, width| a.wrapping_shr(offset) & low_bits(width)),
        "bfe_i32" => ternary(|a, offset: u32, width: u32| signed_field(a, offset & 31, width & 31)),
        "bfi_b32" => ternary(|mask: u32, a: u32, b: u32| mask & a | !mask & b),
        "bfm_b32" => binary(|width, offset| low_bits(width).wrapping_shl(offset)),
        "alignbit_b32" => ternary(|a: u32, b: u32, by: u32| (((a as u64) << 32 | b as u64) >> (by & 31)) as u32),
        "alignbyte_b32" => ternary(|a: u32, b: u32, by: u32| (((a as u64) << 32 | b as u64) >> (by % 4 * 8)) as u32),
        "perm_b32" => ternary(permute),
        "bfrev_b32" => unary(u32::reverse_bits),
        "bcnt_u32_b32" => binary(|a: u32, b| a.count_ones().wrapping_add(b)),
        "clz_i32_u32" => unary(|a: u32| found(a.leading_zeros(), 32)),
        "ctz_i32_b32" => unary(|a: u32| found(a.trailing_zeros(), 32)),
        "cls_i32" => unary(|a: i32| found((a ^ a >> 31).leading_zeros(), 32)),
        // The third operand is the mask of the lanes below, and a wave of 32 has none above 31.
        "mbcnt_lo_u32_b32" => ternary(|a: u32, b, below: u32| (a & below).count_ones().wrapping_add(b)),
        "mbcnt_hi_u32_b32" => binary(|_: u32, b: u32| b),

        "cvt_u32_u16" => unary(|a: u16| a as u32),
        "cvt_i32_i16" => unary(|a: i16| a as i32),
        "cvt_pk_u16_u32" => binary(|a: u32, b: u32| a.min(0xffff) | b.min(0xffff) << 16),
        "cvt_pk_i16_i32" => binary(|a: i32, b: i32| a.clamp(-32768, 32767) & 0xffff | b.clamp(-32768, 32767) << 16),
        _ => match name.rsplit_once('_')? {
            (name, "u32") => extremum::<u32>(name)?,
            (name, "i32") => extremum::<i32>(name)?,
            (name, "u16") => extremum::<u16>(name)?,
            (name, "i16") => extremum::<i16>(name)?,
            _ => return None,
        },
    })
}

#[inline(always)]
pub fn add_with_carry(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let sum = a.wrapping_add(b).wrapping_add(carry as u32);
    (sum, (sum < a) | (carry & (sum == a)))
}

#[inline(always)]
pub fn subtract_with_borrow(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    (a.wrapping_sub(b).wrapping_sub(borrow as u32), (a < b) | (borrow & (a == b)))
}

fn differences<const BITS: u32>(a: u32, b: u32) -> u32 {
    (0..32 / BITS).map(|at| element::<BITS>(a, at, 0).abs_diff(element::<BITS>(b, at, 0))).sum()
}

fn extremum<T: Value + Ord>(name: &str) -> Option<Formula> {
    Some(match name {
        "min" => binary(T::min),
        "max" => binary(T::max),
        "min3" => ternary(|a: T, b, c| a.min(b).min(c)),
        "max3" => ternary(|a: T, b, c| a.max(b).max(c)),
        "med3" => ternary(|a: T, b, c| a.min(b).max(a.max(b).min(c))),
        "minmax" => ternary(|a: T, b, c| a.min(b).max(c)),
        "maxmin" => ternary(|a: T, b, c| a.max(b).min(c)),
        _ => return None,
    })
}

/// `name` is such as `lt_f32`. The scalar unit has the same relations.
pub fn compare(name: &str) -> Option<Formula> {
    /// A relation's place here has a bit each for less, equal, greater and unordered.
    const RELATIONS: [&str; 16] = [
        "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq",
        "nlt", "t",
    ];
    fn of<T: Value + PartialOrd>(relation: usize) -> Formula {
        let [less, equal, greater, unordered] = [1, 2, 4, 8].map(|bit| relation & bit != 0);
        binary(move |a: T, b: T| {
            let (lt, eq, gt) = (a < b, a == b, a > b);
            (Absent, lt & less | eq & equal | gt & greater | !(lt | eq | gt) & unordered)
        })
    }
    let (relation, kind) = name.split_once('_')?;
    let relation = match relation {
        "class" => return super::float::class(kind),
        "ne" => "lg",
        "tru" => "t",
        other => other,
    };
    let relation = RELATIONS.iter().position(|known| *known == relation)?;
    Some(match kind {
        "u16" => of::<u16>(relation),
        "i16" => of::<i16>(relation),
        "u32" => of::<u32>(relation),
        "i32" => of::<i32>(relation),
        "u64" => of::<u64>(relation),
        "i64" => of::<i64>(relation),
        "f16" => of::<Half>(relation),
        "f32" => of::<f32>(relation),
        "f64" => of::<f64>(relation),
        _ => return None,
    })
}
