//! The vector unit: how operands reach a formula, and its results the registers.

use super::cross_lane::Dpp;
use super::formula::{Formula, Half, Inputs, Kind, Value, widen};
use super::{Step, float, integer, step};
use crate::emulator::machine::{Results, Wide};
use crate::emulator::syntax::{Operand, Place, Statement};
use crate::emulator::wave::{Active, EXEC, LANES, Lanes, VCC, Wave};

const ZEROS: Lanes = [0; LANES];

enum Origin {
    Vector(usize),
    Scalar(usize),
    Mask(usize),
    Constant(Box<Wide>),
}

struct Source {
    origin: Origin,
    kind: Kind,
    is_high: bool,
    /// The sign bits that `abs` clears and `neg` flips.
    cleared: u32,
    flipped: u32,
    /// It is a 16-bit float that the formula takes as an f32.
    is_widened: bool,
    dpp: Option<Dpp>,
}

impl Source {
    fn new(operand: Operand, kind: Kind) -> Option<Self> {
        let origin = match (operand.place, kind.constant(operand.place)) {
            (_, Some(bits)) if kind == Kind::Mask => {
                Origin::Constant(Box::new([spread(bits as u32), ZEROS]))
            }
            (_, Some(bits)) => {
                Origin::Constant(Box::new([[bits as u32; LANES], [(bits >> 32) as u32; LANES]]))
            }
            (Place::Scalar(index), _) if kind == Kind::Mask => Origin::Mask(index),
            (Place::Scalar(index), _) => Origin::Scalar(index),
            _ => Origin::Vector(operand.vector()?),
        };
        let sign = if kind.is_narrow() { 1 << 15 } else { 1 << 31 };
        let [cleared, flipped] =
            [operand.is_absolute, operand.is_negated].map(|is_set| if is_set { sign } else { 0 });
        Some(Self {
            origin,
            kind,
            is_high: operand.is_high,
            cleared,
            flipped,
            is_widened: false,
            dpp: None,
        })
    }

    fn is_altered(&self) -> bool {
        self.is_high || self.cleared | self.flipped != 0 || self.is_widened || self.dpp.is_some()
    }

    /// Gives the operand where it lies if it can, and else makes it in `room`.
    #[inline(always)]
    fn read<'a>(&'a self, wave: &'a Wave, room: &'a mut Wide, is_altered: bool) -> [&'a Lanes; 2] {
        match &self.origin {
            Origin::Vector(index) if !is_altered => return [&wave.v[*index], &wave.v[index + 1]],
            Origin::Constant(value) if !is_altered => return [&value[0], &value[1]],
            Origin::Vector(index) => *room = [wave.v[*index], wave.v[index + 1]],
            Origin::Constant(value) => *room = **value,
            Origin::Mask(index) => room[0] = spread(wave.s[*index]),
            Origin::Scalar(index) => {
                room[0] = [wave.s[*index]; LANES];
                if self.kind.is_wide() {
                    room[1] = [wave.s[index + 1]; LANES];
                }
            }
        }
        if is_altered {
            self.alter(wave, &mut room[usize::from(self.kind.is_wide())]);
        }
        [&room[0], &room[1]]
    }

    fn alter(&self, wave: &Wave, words: &mut Lanes) {
        if let Some(dpp) = &self.dpp {
            *words = dpp.gather(words, wave.exec());
        }
        let shift = if self.is_high { 16 } else { 0 };
        for word in words.iter_mut() {
            *word = *word >> shift & !self.cleared ^ self.flipped;
        }
        if self.is_widened {
            words.iter_mut().for_each(|word| *word = widen(*word).to_bits());
        } else if wave.flushes_denormals && self.kind == Kind::Single {
            flush(words);
        }
    }
}

#[inline(always)]
fn spread(mask: u32) -> Lanes {
    const BITS: Lanes = {
        let (mut bits, mut lane) = (ZEROS, 0);
        while lane < LANES {
            bits[lane] = 1 << lane;
            lane += 1;
        }
        bits
    };
    let mut lanes = BITS;
    lanes.iter_mut().for_each(|bit| *bit &= mask);
    lanes
}

fn flush(words: &mut Lanes) {
    words.iter_mut().for_each(|word| *word = float::flush(f32::from_bits(*word)).to_bits());
}

struct Operation {
    formula: Formula,
    sources: Vec<Source>,
    target: Option<usize>,
    /// A 16-bit result goes to the upper half. The other half is always kept.
    is_high: bool,
    flags_target: Option<usize>,
    /// A float result is kept between 0 and 1.
    clamps: bool,
}

impl Operation {
    /// `operands` are as they are printed, with the results first.
    fn new(name: &str, formula: Formula, operands: &[Operand]) -> Option<Self> {
        let mut operands = operands.iter().copied();
        let result = if formula.result == Kind::Absent { None } else { Some(operands.next()?) };
        let flags_target = match formula.has_flag {
            true if name.starts_with("cmpx_") => Some(EXEC),
            true => Some(operands.next()?.scalar()?),
            false => None,
        };
        let mut sources = Vec::new();
        for &kind in formula.operands.iter().filter(|&&kind| kind != Kind::Absent) {
            sources.push(match operands.next() {
                Some(operand) => Source::new(operand, kind)?,
                None if kind == Kind::Mask => Source::new(Operand::at(Place::Scalar(VCC)), kind)?,
                None if name.starts_with("mbcnt") => Source {
                    origin: Origin::Constant(Box::new([
                        spread(u32::MAX).map(|bit| bit - 1),
                        ZEROS,
                    ])),
                    ..Source::new(result?, kind)?
                },
                // An instruction such as `fmac` adds to its own target.
                None => Source::new(result?, kind)?,
            });
        }
        let target = match result {
            Some(operand) => Some(operand.vector()?),
            None => None,
        };
        let is_high = result.is_some_and(|operand| operand.is_high);
        let operation = Self { formula, sources, target, is_high, flags_target, clamps: false };
        operands.next().is_none().then_some(operation)
    }

    #[inline(always)]
    fn compute(&self, wave: &Wave, rooms: &mut [Wide; 4], results: &mut Results) {
        let mut inputs: Inputs = [[&ZEROS; 2]; 4];
        for ((source, room), input) in self.sources.iter().zip(rooms).zip(&mut inputs) {
            let flushes = wave.flushes_denormals && source.kind == Kind::Single;
            *input = source.read(wave, room, flushes || source.is_altered());
        }
        (self.formula.all_lanes)(&inputs, results);
        if self.clamps {
            self.clamp(&mut results.value);
        }
        if wave.flushes_denormals && self.formula.result == Kind::Single {
            flush(&mut results.value[0]);
        }
    }

    fn clamp(&self, [low, high]: &mut Wide) {
        let change = |value: f64| float::min(float::max(value, 0.0), 1.0);
        for (low, high) in low.iter_mut().zip(high) {
            let bits = match self.formula.result {
                Kind::Half => Half(change(widen(*low).into()) as f32).bits(),
                Kind::Single => (change(f32::from_bits(*low).into()) as f32).bits(),
                _ => change(f64::from_bits(u64::from(*high) << 32 | u64::from(*low))).bits(),
            };
            (*low, *high) = (bits as u32, (bits >> 32) as u32);
        }
    }

    #[inline(always)]
    fn commit(&self, wave: &mut Wave, results: &Results) {
        let dpp = self.sources[0].dpp.as_ref();
        let mask = dpp.map_or(wave.exec(), |dpp| dpp.written(wave.exec()));
        match self.target {
            Some(target) if self.formula.result.is_narrow() => {
                let shift = if self.is_high { 16 } else { 0 };
                for lane in Active(mask) {
                    let word = &mut wave.v[target][lane];
                    *word = *word & !(0xffff << shift) | results.value[0][lane] << shift;
                }
            }
            Some(target) => {
                wave.write(target, &results.value[0], mask);
                if self.formula.result.is_wide() {
                    wave.write(target + 1, &results.value[1], mask);
                }
            }
            None => {}
        }
        if let Some(target) = self.flags_target {
            wave.s[target] = results.flags & mask;
        }
    }
}

/// Both read their operands before either writes.
fn together(first: Operation, second: Operation) -> Option<Step> {
    step(move |wave, machine| {
        first.compute(wave, &mut machine.operands, &mut machine.results[0]);
        second.compute(wave, &mut machine.operands, &mut machine.results[1]);
        first.commit(wave, &machine.results[0]);
        second.commit(wave, &machine.results[1]);
        Ok(())
    })
}

/// The operation `name`, with the modifiers that every encoding may have.
fn operation(name: &str, statement: &Statement, clamps: bool) -> Option<Operation> {
    let compared = name.strip_prefix("cmp_").or(name.strip_prefix("cmpx_"));
    let (formula, clamps_float) = match compared {
        Some(relation) => (integer::compare(relation)?, false),
        None if name.starts_with("dot4") || name.starts_with("dot8") => {
            let [a, b, ..] = statement.bits("neg_lo", false);
            (integer::dot_product(name, [a, b], clamps)?, false)
        }
        None => match float::formula(name) {
            Some(formula) => (formula, clamps),
            None if clamps => (integer::saturating(name)?, false),
            None => (integer::formula(name)?, false),
        },
    };
    let is_float = matches!(formula.result, Kind::Half | Kind::Single | Kind::Double);
    let mut operation = Operation::new(name, formula, &statement.operands)?;
    // A dot product of floats ignores `clamp`.
    operation.clamps = clamps_float && !name.starts_with("dot2");
    (is_float || !operation.clamps).then_some(operation)
}

pub fn dual(x: &Statement, y: &Statement) -> Option<Step> {
    let half = |half: &Statement| operation(half.name.strip_prefix("v_dual_")?, half, false);
    together(half(x)?, half(y)?)
}

/// A packed instruction is its 16-bit namesake, once for each half.
fn packed(name: &str, statement: &Statement) -> Option<Step> {
    let clamps = statement.flag("clamp");
    let half = |is_high: bool, picks: [bool; 4], negated: [bool; 4]| {
        let mut half =
            operation(name, statement, clamps).filter(|half| half.formula.result.is_narrow())?;
        half.is_high = is_high;
        for (index, source) in half.sources.iter_mut().enumerate() {
            source.is_high = picks[index];
            source.flipped ^= u32::from(negated[index]) << 15;
        }
        Some(half)
    };
    together(
        half(false, statement.bits("op_sel", false), statement.bits("neg_lo", false))?,
        half(true, statement.bits("op_sel_hi", true), statement.bits("neg_hi", false))?,
    )
}

pub fn decode(statement: &Statement) -> Option<Step> {
    let name = statement.name.strip_prefix("v_")?;
    if let Some(name) = name.strip_prefix("pk_") {
        return packed(name, statement);
    }
    let mut operation = operation(name, statement, statement.flag("clamp"))?;
    let picks = statement.bits("op_sel", false);
    if name.starts_with("fma_mix") {
        let are_halves = statement.bits("op_sel_hi", false);
        for index in (0..3).filter(|&index| are_halves[index]) {
            let half = Source::new(statement.operand(index + 1)?, Kind::Half)?;
            operation.sources[index] =
                Source { is_high: half.is_high || picks[index], is_widened: true, ..half };
        }
        operation.is_high = name == "fma_mixhi_f16";
    } else if name.starts_with("dot2_f32") {
        let (low, high) = (statement.bits("neg_lo", false), statement.bits("neg_hi", false));
        for (index, source) in operation.sources.iter_mut().enumerate() {
            source.flipped ^= match index {
                2 => u32::from(low[index]) << 31,
                _ => u32::from(low[index]) << 15 | u32::from(high[index]) << 31,
            };
        }
        if picks.contains(&true) {
            return None;
        }
    } else {
        // The bit after those of the printed operands picks the half of the result.
        let printed = operation.sources.iter().filter(|source| source.kind != Kind::Mask).count();
        let picks_result = picks[printed.min(3)] || picks[3];
        operation.is_high |= picks_result;
        for (source, picks) in operation.sources.iter_mut().zip(picks) {
            source.is_high |= picks && source.kind.is_narrow();
        }
        if name == "fmac_f16" {
            operation.sources[2].is_high = operation.is_high;
        }
    }
    operation.sources[0].dpp = Dpp::parse(statement);
    step(move |wave, machine| {
        operation.compute(wave, &mut machine.operands, &mut machine.results[0]);
        operation.commit(wave, &machine.results[0]);
        Ok(())
    })
}
