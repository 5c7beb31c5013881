//! The scalar unit: arithmetic, compares, the execution mask and branches.

use super::formula::{Formula, Kind};
use super::integer::{self, add_with_carry, found, signed_field, subtract_with_borrow};
use super::{Step, float, on_registers, step};
use crate::emulator::program::Listing;
use crate::emulator::stop::Stop;
use crate::emulator::syntax::{Operand, Place, Statement};
use crate::emulator::wave::{EXEC, M0, SCC, State, VCC, Wave};

/// An operand that is the same for all lanes.
#[derive(Clone, Copy)]
pub enum Scalar {
    Word(usize),
    Pair(usize),
    Constant(u64),
}

impl Scalar {
    pub fn new(operand: Operand, kind: Kind) -> Option<Self> {
        match operand.place {
            Place::Scalar(index) if operand.count > 1 => Some(Self::Pair(index)),
            Place::Scalar(index) => Some(Self::Word(index)),
            place if kind.is_wide() => kind.constant(place).map(Self::Constant),
            place => kind.constant(place).map(|bits| Self::Constant(bits & 0xffff_ffff)),
        }
    }

    pub fn word(operand: Operand) -> Option<Self> {
        Self::new(operand, Kind::Int32)
    }

    #[inline(always)]
    pub fn read(self, wave: &Wave) -> u64 {
        match self {
            Self::Word(index) => wave.s[index].into(),
            Self::Pair(index) => wave.pair(index),
            Self::Constant(value) => value,
        }
    }
}

/// What an instruction does to SCC.
#[derive(Clone, Copy)]
enum Rule {
    Keeps(fn(u64, u64) -> u64),
    /// SCC says whether the result is not zero.
    Tests(fn(u64, u64) -> u64),
    /// It takes SCC and gives the new one.
    Sets(fn(u32, u32, bool) -> (u32, bool)),
    Selects,
}

fn logic(name: &str) -> Option<fn(u64, u64) -> u64> {
    Some(match name {
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        "nand" => |a, b| !(a & b),
        "nor" => |a, b| !(a | b),
        "xnor" => |a, b| !(a ^ b),
        "and_not0" => |a, b| !a & b,
        "or_not0" => |a, b| !a | b,
        "and_not1" => |a, b| a & !b,
        "or_not1" => |a, b| a | !b,
        _ => return None,
    })
}

fn signed((value, flag): (i32, bool)) -> (u32, bool) {
    (value as u32, flag)
}

fn shift_and_add<const BY: u32>(a: u32, b: u32, _: bool) -> (u32, bool) {
    let sum = (u64::from(a) << BY) + u64::from(b);
    (sum as u32, sum >> 32 != 0)
}

/// A bit field's width is in bits 16 to 22 of its second operand.
fn field_width(b: u64, most: u32) -> u32 {
    (b as u32 >> 16 & 0x7f).min(most)
}

fn ones(count: u32) -> u64 {
    u64::MAX.checked_shr(64 - count).unwrap_or(0)
}

#[rustfmt::skip]
fn rule(name: &str) -> Option<Rule> {
    use Rule::{Keeps, Selects, Sets, Tests};
    Some(match name {
        "mov_b32" | "mov_b64" | "movk_i32" => Keeps(|a, _| a),
        "cselect_b32" | "cselect_b64" | "cmov_b32" | "cmov_b64" | "cmovk_i32" => Selects,
        "add_u32" => Sets(|a, b, _| a.overflowing_add(b)),
        "sub_u32" => Sets(|a, b, _| a.overflowing_sub(b)),
        "add_i32" | "addk_i32" => Sets(|a, b, _| signed((a as i32).overflowing_add(b as i32))),
        "sub_i32" => Sets(|a, b, _| signed((a as i32).overflowing_sub(b as i32))),
        "addc_u32" => Sets(add_with_carry),
        "subb_u32" => Sets(subtract_with_borrow),
        "lshl1_add_u32" => Sets(shift_and_add::<1>),
        "lshl2_add_u32" => Sets(shift_and_add::<2>),
        "lshl3_add_u32" => Sets(shift_and_add::<3>),
        "lshl4_add_u32" => Sets(shift_and_add::<4>),
        "min_u32" => Sets(|a, b, _| (a.min(b), a < b)),
        "max_u32" => Sets(|a, b, _| (a.max(b), a >= b)),
        "min_i32" => Sets(|a, b, _| signed(((a as i32).min(b as i32), (a as i32) < b as i32))),
        "max_i32" => Sets(|a, b, _| signed(((a as i32).max(b as i32), a as i32 >= b as i32))),
        "abs_i32" => Tests(|a, _| (a as i32).unsigned_abs().into()),
        "absdiff_i32" => Tests(|a, b| (a as i32).wrapping_sub(b as i32).unsigned_abs().into()),
        "mul_i32" | "mulk_i32" => Keeps(u64::wrapping_mul),
        "mul_hi_u32" => Keeps(|a, b| (a * b) >> 32),
        "mul_hi_i32" => Keeps(|a, b| ((a as i32 as i64 * b as i32 as i64) >> 32) as u64),
        "not_b32" | "not_b64" => Tests(|a, _| !a),
        "lshl_b32" => Tests(|a, b| a << (b & 31)),
        "lshr_b32" => Tests(|a, b| a >> (b & 31)),
        "ashr_i32" => Tests(|a, b| (a as i32 >> (b & 31)) as u64),
        "lshl_b64" => Tests(|a, b| a << (b & 63)),
        "lshr_b64" => Tests(|a, b| a >> (b & 63)),
        "ashr_i64" => Tests(|a, b| (a as i64 >> (b & 63)) as u64),
        "bfe_u32" => Tests(|a, b| a >> (b & 31) & ones(field_width(b, 32))),
        "bfe_u64" => Tests(|a, b| a >> (b & 63) & ones(field_width(b, 64))),
        "bfe_i32" => Tests(|a, b| signed_field(a as i32, b as u32 & 31, field_width(b, 32)) as u64),
        "bfe_i64" => Tests(|a, b| match 64 - field_width(b, 64) {
            64 => 0,
            spare => (a as i64 >> (b & 63) << spare >> spare) as u64,
        }),
        "bfm_b32" => Keeps(|a, b| ones(a as u32 & 31) << (b & 31)),
        "bfm_b64" => Keeps(|a, b| ones(a as u32 & 63) << (b & 63)),
        "bitset0_b32" => Keeps(|bit, old| old & !(1 << (bit & 31))),
        "bitset1_b32" => Keeps(|bit, old| old | 1 << (bit & 31)),
        "bitset0_b64" => Keeps(|bit, old| old & !(1 << (bit & 63))),
        "bitset1_b64" => Keeps(|bit, old| old | 1 << (bit & 63)),
        "brev_b32" => Keeps(|a, _| a.reverse_bits() >> 32),
        "brev_b64" => Keeps(|a, _| a.reverse_bits()),
        "bcnt1_i32_b32" | "bcnt1_i32_b64" => Tests(|a, _| a.count_ones().into()),
        "bcnt0_i32_b32" => Tests(|a, _| (a as u32).count_zeros().into()),
        "bcnt0_i32_b64" => Tests(|a, _| a.count_zeros().into()),
        "ctz_i32_b32" | "ctz_i32_b64" => Keeps(|a, _| found(a.trailing_zeros(), 64).into()),
        "clz_i32_u32" => Keeps(|a, _| found((a as u32).leading_zeros(), 32).into()),
        "clz_i32_u64" => Keeps(|a, _| found(a.leading_zeros(), 64).into()),
        "cls_i32" => Keeps(|a, _| found((a as i32 ^ a as i32 >> 31).leading_zeros(), 32).into()),
        "cls_i32_i64" => Keeps(|a, _| found((a as i64 ^ a as i64 >> 63).leading_zeros(), 64).into()),
        "sext_i32_i8" => Keeps(|a, _| a as i8 as u64),
        "sext_i32_i16" => Keeps(|a, _| a as i16 as u64),
        "pack_ll_b32_b16" => Keeps(|a, b| a & 0xffff | b << 16),
        "pack_lh_b32_b16" => Keeps(|a, b| a & 0xffff | b & 0xffff_0000),
        "pack_hl_b32_b16" => Keeps(|a, b| a >> 16 | b << 16),
        "pack_hh_b32_b16" => Keeps(|a, b| a >> 16 | b & 0xffff_0000),
        "cvt_hi_f32_f16" => Keeps(|a, _| super::formula::widen(a as u32 >> 16).to_bits().into()),
        _ => Tests(logic(name.strip_suffix("_b32").or(name.strip_suffix("_b64"))?)?),
    })
}

/// The operands, with the 16-bit constant of a `k` form extended as its type asks.
fn operands(name: &str, statement: &Statement) -> Vec<Operand> {
    let mut operands = statement.operands.clone();
    let has_short = name.starts_with("cmpk_") || name.ends_with("k_i32");
    if let Some(Operand { place: Place::Integer(value), .. }) =
        operands.last_mut().filter(|_| has_short)
    {
        *value =
            if name.ends_with("i32") { (*value as i16).into() } else { (*value as u16).into() };
    }
    operands
}

fn arithmetic(name: &str, statement: &Statement) -> Option<Step> {
    let (rule, operands) = (rule(name)?, operands(name, statement));
    let kind = if name.ends_with("64") { Kind::Int64 } else { Kind::Int32 };
    let (target, is_wide) = (operands.first()?.scalar()?, operands[0].count > 1);
    // An instruction with one source has its target's old value as the other.
    let a = Scalar::new(*operands.get(1)?, kind)?;
    let b = Scalar::new(*operands.get(2).unwrap_or(&operands[0]), kind)?;
    on_registers(move |wave| {
        let (a, b, scc) = (a.read(wave), b.read(wave), wave.s[SCC] == 1);
        let result = match rule {
            Rule::Keeps(f) => f(a, b),
            Rule::Selects => {
                if scc {
                    a
                } else {
                    b
                }
            }
            Rule::Tests(f) => {
                let result = f(a, b);
                wave.s[SCC] = u32::from(if is_wide { result != 0 } else { result as u32 != 0 });
                result
            }
            Rule::Sets(f) => {
                let (result, scc) = f(a as u32, b as u32, scc);
                wave.s[SCC] = scc.into();
                result.into()
            }
        };
        if is_wide { wave.set_pair(target, result) } else { wave.s[target] = result as u32 }
    })
}

/// Compares and RDNA 3.5's scalar floats, which are the vector unit's formulas in one lane.
fn by_formula(formula: Formula, operands: &[Operand]) -> Option<Step> {
    let (target, given) = match formula.has_flag {
        true => (SCC, operands),
        false => (operands.first()?.scalar()?, &operands[1..]),
    };
    let mut sources = [Scalar::Constant(0); 4];
    for (index, &kind) in
        formula.operands.iter().enumerate().filter(|(_, kind)| **kind != Kind::Absent)
    {
        sources[index] = Scalar::new(*given.get(index).or(operands.first())?, kind)?;
    }
    on_registers(move |wave| {
        let (value, flag) = (formula.one_lane)([
            sources[0].read(wave),
            sources[1].read(wave),
            sources[2].read(wave),
            0,
        ]);
        wave.s[target] = if formula.has_flag { flag.into() } else { value as u32 };
    })
}

fn branch(name: &str, statement: &Statement, listing: &Listing, address: u64) -> Option<Step> {
    let words = statement.operand(0)?.integer()? as i16;
    let target = listing.index_of((address + 4).wrapping_add_signed(4 * i64::from(words)));
    let (register, if_zero) = match name {
        "branch" => return on_registers(move |wave| wave.next = target),
        "cbranch_scc0" => (SCC, true),
        "cbranch_scc1" => (SCC, false),
        "cbranch_vccz" => (VCC, true),
        "cbranch_vccnz" => (VCC, false),
        "cbranch_execz" => (EXEC, true),
        "cbranch_execnz" => (EXEC, false),
        _ => return None,
    };
    on_registers(move |wave| {
        if (wave.s[register] == 0) == if_zero {
            wave.next = target;
        }
    })
}

pub fn decode(statement: &Statement, listing: &Listing, address: u64) -> Option<Step> {
    let name = statement.name.strip_prefix("s_")?;
    let register = |index: usize| statement.operand(index)?.scalar();
    if let Some(relation) = name.strip_prefix("cmp_").or(name.strip_prefix("cmpk_")) {
        return by_formula(integer::compare(relation)?, &operands(name, statement));
    }
    if let Some(operation) = name.strip_suffix("_saveexec_b32").or(name.strip_suffix("_wrexec_b32"))
    {
        let (f, saves) = (logic(operation)?, name.contains("save"));
        let (target, source) = (register(0)?, Scalar::word(statement.operand(1)?)?);
        return on_registers(move |wave| {
            let (old, new) = (wave.exec(), f(source.read(wave), wave.exec().into()) as u32);
            wave.s[EXEC] = new;
            wave.s[target] = if saves { old } else { new };
            wave.s[SCC] = u32::from(new != 0);
        });
    }
    match name {
        "endpgm" => on_registers(|wave| wave.state = State::Ended),
        "barrier" => on_registers(|wave| wave.state = State::AtBarrier),
        "trap" => step(|_, _| Stop::fault("it traps, as `abort` does,".to_owned())),
        "denorm_mode" => {
            let mode = statement.operand(0)?.integer().filter(|mode| matches!(mode, 12 | 15))?;
            on_registers(move |wave| wave.flushes_denormals = mode == 12)
        }
        "getpc_b64" | "setpc_b64" | "swappc_b64" => {
            let link = register(0).filter(|_| name != "setpc_b64");
            let destination =
                register(statement.operands.len().checked_sub(1)?).filter(|_| name != "getpc_b64");
            step(move |wave, machine| {
                if let Some(destination) = destination {
                    wave.next = machine
                        .listing
                        .index_of(wave.pair(destination).wrapping_sub(machine.code_base));
                }
                if let Some(link) = link {
                    wave.set_pair(link, machine.code_base + address + 4);
                }
                Ok(())
            })
        }
        "bitcmp0_b32" | "bitcmp1_b32" | "bitcmp0_b64" | "bitcmp1_b64" => {
            let (kind, bits) =
                if name.ends_with("64") { (Kind::Int64, 64) } else { (Kind::Int32, 32) };
            let (value, bit) =
                (Scalar::new(statement.operand(0)?, kind)?, Scalar::word(statement.operand(1)?)?);
            let wanted = u64::from(name.starts_with("bitcmp1"));
            on_registers(move |wave| {
                wave.s[SCC] = u32::from(value.read(wave) >> (bit.read(wave) % bits) & 1 == wanted)
            })
        }
        "movrels_b32" | "movrels_b64" | "movreld_b32" | "movreld_b64" => {
            let (target, source, count) = (register(0)?, register(1)?, statement.operand(0)?.count);
            let moves_source = name.starts_with("movrels");
            on_registers(move |wave| {
                let by = wave.s[M0] as usize;
                let (from, to) =
                    if moves_source { (source + by, target) } else { (source, target + by) };
                // The hardware reads s0 in place of a register that does not exist, and writes none.
                let from = if from + count <= VCC || !moves_source { from } else { 0 };
                if to + count <= VCC || moves_source {
                    wave.s.copy_within(from..from + count, to);
                }
            })
        }
        _ if name.contains("branch") => branch(name, statement, listing, address),
        _ => arithmetic(name, statement)
            .or_else(|| by_formula(float::formula(name)?, &statement.operands)),
    }
}
