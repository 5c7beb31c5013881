//! A function of one lane's operands, made into one of a whole wave's.
//!
//! The types of a closure's parameters say how its operands are read.

use std::sync::Arc;

use half::f16;

use crate::emulator::machine::Results;
use crate::emulator::syntax::Place;
use crate::emulator::wave::{LANES, Lanes, join};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Absent,
    /// One bit for each lane, in a scalar register.
    Mask,
    Int16,
    Int32,
    Int64,
    Half,
    HalfPair,
    Single,
    Double,
}

impl Kind {
    pub fn is_wide(self) -> bool {
        matches!(self, Self::Int64 | Self::Double)
    }

    pub fn is_narrow(self) -> bool {
        matches!(self, Self::Int16 | Self::Half)
    }

    /// The bits of a constant operand of this kind.
    pub fn constant(self, place: Place) -> Option<u64> {
        Some(match (place, self) {
            (Place::Nothing, _) => 0,
            // A literal gives the upper half of a double.
            (Place::Integer(bits @ 65..=0xffff_ffff), Self::Double) => (bits as u64) << 32,
            (Place::Integer(bits), _) => bits as u64,
            (Place::Float(value), Self::Double | Self::Int64) => value.to_bits(),
            (Place::Float(value), Self::Half | Self::HalfPair) => {
                f16::from_f64(value).to_bits().into()
            }
            (Place::Float(value), _) => (value as f32).to_bits().into(),
            (Place::Vector(_) | Place::Scalar(_), _) => return None,
        })
    }
}

/// A 16-bit float, held as the f32 of the same value. A result is rounded when it is stored.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Half(pub f32);

/// The two 16-bit floats of a register, the lower first.
#[derive(Clone, Copy)]
pub struct Halves(pub f32, pub f32);

/// Unlike the `half` crate's, this has no branch or call, so that loops over lanes are vectorised.
#[inline(always)]
pub fn widen(bits: u32) -> f32 {
    let magnitude = bits & 0x7fff;
    let rebias = if magnitude >= 0x7c00 { 224 << 23 } else { 112 << 23 };
    let subnormal = (magnitude as i32 as f32 * (1.0 / 16_777_216.0)).to_bits();
    let unsigned =
        if magnitude < 0x400 { subnormal } else { (magnitude << 13).wrapping_add(rebias) };
    f32::from_bits(unsigned | (bits & 0x8000) << 16)
}

pub trait Value: Copy + 'static {
    const KIND: Kind;
    fn from_bits(bits: u64) -> Self;
    fn bits(self) -> u64;
}

macro_rules! values {
    ($($type:ty: $kind:ident, |$bits:pat_param| $read:expr, |$value:pat_param| $write:expr;)*) => {$(
        impl Value for $type {
            const KIND: Kind = Kind::$kind;
            #[inline(always)]
            fn from_bits($bits: u64) -> Self { $read }
            #[inline(always)]
            fn bits(self) -> u64 { let $value = self; $write }
        }
    )*};
}

/// Stands for an operand or a result that an instruction lacks.
#[derive(Clone, Copy)]
pub struct Absent;

values! {
    Absent: Absent, |_| Absent, |_| 0;
    bool: Mask, |bits| bits as u32 != 0, |value| value as u64;
    u16: Int16, |bits| bits as u16, |value| value as u64;
    i16: Int16, |bits| bits as i16, |value| value as u16 as u64;
    u32: Int32, |bits| bits as u32, |value| value as u64;
    i32: Int32, |bits| bits as i32, |value| value as u32 as u64;
    u64: Int64, |bits| bits, |value| value;
    i64: Int64, |bits| bits as i64, |value| value as u64;
    f32: Single, |bits| f32::from_bits(bits as u32), |value| value.to_bits() as u64;
    f64: Double, |bits| f64::from_bits(bits), |value| value.to_bits();
    Half: Half, |bits| Half(widen(bits as u32)), |value| f16::from_f32(value.0).to_bits() as u64;
    Halves: HalfPair, |bits| Halves(widen(bits as u32), widen(bits as u32 >> 16)),
        |value| Half(value.0).bits() | Half(value.1).bits() << 16;
}

/// A value, or a value and a bit for a lane mask.
pub trait Outcome {
    const RESULT: Kind;
    const HAS_FLAG: bool;
    fn split(self) -> (u64, bool);
}

impl<T: Value> Outcome for T {
    const RESULT: Kind = T::KIND;
    const HAS_FLAG: bool = false;
    #[inline(always)]
    fn split(self) -> (u64, bool) {
        (self.bits(), false)
    }
}

impl<T: Value> Outcome for (T, bool) {
    const RESULT: Kind = T::KIND;
    const HAS_FLAG: bool = true;
    #[inline(always)]
    fn split(self) -> (u64, bool) {
        (self.0.bits(), self.1)
    }
}

/// The lower and upper words of each operand.
pub type Inputs<'a> = [[&'a Lanes; 2]; 4];
type OneLane = dyn Fn([u64; 4]) -> (u64, bool) + Send + Sync;
type AllLanes = dyn Fn(&Inputs, &mut Results) + Send + Sync;

pub struct Formula {
    pub operands: [Kind; 4],
    pub result: Kind,
    pub has_flag: bool,
    pub one_lane: Arc<OneLane>,
    pub all_lanes: Box<AllLanes>,
}

pub trait Pure: Copy + Send + Sync + 'static {}
impl<T: Copy + Send + Sync + 'static> Pure for T {}

pub fn unary<A: Value, R: Outcome>(f: impl Fn(A) -> R + Pure) -> Formula {
    quaternary(move |a, _: Absent, _: Absent, _: Absent| f(a))
}

pub fn binary<A: Value, B: Value, R: Outcome>(f: impl Fn(A, B) -> R + Pure) -> Formula {
    quaternary(move |a, b, _: Absent, _: Absent| f(a, b))
}

pub fn ternary<A: Value, B: Value, C: Value, R: Outcome>(
    f: impl Fn(A, B, C) -> R + Pure,
) -> Formula {
    quaternary(move |a, b, c, _: Absent| f(a, b, c))
}

pub fn quaternary<A: Value, B: Value, C: Value, D: Value, R: Outcome>(
    f: impl Fn(A, B, C, D) -> R + Pure,
) -> Formula {
    let one_lane: Arc<OneLane> = Arc::new(move |[a, b, c, d]: [u64; 4]| {
        f(A::from_bits(a), B::from_bits(b), C::from_bits(c), D::from_bits(d)).split()
    });
    Formula {
        operands: [A::KIND, B::KIND, C::KIND, D::KIND],
        result: R::RESULT,
        has_flag: R::HAS_FLAG,
        all_lanes: vectorised(f).unwrap_or_else(|| lane_by_lane(Arc::clone(&one_lane))),
        one_lane,
    }
}

fn lane_by_lane(one_lane: Arc<OneLane>) -> Box<AllLanes> {
    Box::new(move |inputs, results| {
        results.flags = 0;
        for lane in 0..LANES {
            let (bits, flag) = one_lane(inputs.map(|[low, high]| join(low[lane], high[lane])));
            results.value[0][lane] = bits as u32;
            results.value[1][lane] = (bits >> 32) as u32;
            results.flags |= u32::from(flag) << lane;
        }
    })
}

#[cfg(not(target_arch = "x86_64"))]
fn vectorised<F>(_: F) -> Option<Box<AllLanes>> {
    None
}

#[cfg(target_arch = "x86_64")]
fn vectorised<A: Value, B: Value, C: Value, D: Value, R: Outcome>(
    f: impl Fn(A, B, C, D) -> R + Pure,
) -> Option<Box<AllLanes>> {
    #[target_feature(enable = "avx2,fma")]
    fn apply<A: Value, B: Value, C: Value, D: Value, R: Outcome>(
        f: impl Fn(A, B, C, D) -> R,
        &[a, b, c, d]: &Inputs,
        results: &mut Results,
    ) {
        let (mut lane, mut flags) = (0, 0);
        // A build with little optimisation runs this several times as fast as a `for`.
        while lane < LANES {
            let (bits, flag) = f(
                A::from_bits(join(a[0][lane], a[1][lane])),
                B::from_bits(join(b[0][lane], b[1][lane])),
                C::from_bits(join(c[0][lane], c[1][lane])),
                D::from_bits(join(d[0][lane], d[1][lane])),
            )
            .split();
            results.value[0][lane] = bits as u32;
            if const { matches!(R::RESULT, Kind::Int64 | Kind::Double) } {
                results.value[1][lane] = (bits >> 32) as u32;
            }
            flags |= (flag as u32) << lane;
            lane += 1;
        }
        results.flags = flags;
    }
    if !(is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")) {
        return None;
    }
    // SAFETY: this CPU has the features that `apply` is built for.
    Some(Box::new(move |inputs, results| unsafe { apply(f, inputs, results) }))
}
