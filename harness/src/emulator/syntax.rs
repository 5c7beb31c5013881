//! One instruction as LLVM prints it: a mnemonic, operands and modifiers.

use std::cell::RefCell;

use super::wave::{EXEC, M0, PRIVATE_APERTURE, SCC, SHARED_APERTURE, SINK, VCC, VGPRS};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Vector(usize),
    Scalar(usize),
    Integer(i64),
    Float(f64),
    /// `null` or `off`, which reads as zero and drops what is written.
    Nothing,
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub place: Place,
    /// How many registers it spans.
    pub count: usize,
    /// It names the upper 16 bits of its register.
    pub is_high: bool,
    pub is_negated: bool,
    pub is_absolute: bool,
}

impl Operand {
    pub fn at(place: Place) -> Self {
        Self { place, count: 1, is_high: false, is_negated: false, is_absolute: false }
    }

    pub fn vector(self) -> Option<usize> {
        if let Place::Vector(index) = self.place { Some(index) } else { None }
    }

    /// The scalar register that a result goes to.
    pub fn scalar(self) -> Option<usize> {
        match self.place {
            Place::Scalar(index) => Some(index),
            Place::Nothing => Some(SINK),
            _ => None,
        }
    }

    pub fn integer(self) -> Option<i64> {
        if let Place::Integer(value) = self.place { Some(value) } else { None }
    }

    fn parse(word: &str) -> Option<Self> {
        if let Some(value) = integer(word) {
            return Some(Self::at(Place::Integer(value)));
        }
        if let Some(value) = word.parse().ok().filter(|_| word.contains('.')) {
            return Some(Self::at(Place::Float(value)));
        }
        let inside = |open: &str, close: char| word.strip_prefix(open)?.strip_suffix(close);
        if let Some(rest) = word.strip_prefix('-').or(inside("neg(", ')')) {
            return Some(Self { is_negated: true, ..Self::parse(rest)? });
        }
        if let Some(rest) = inside("|", '|').or(inside("abs(", ')')) {
            return Some(Self { is_absolute: true, ..Self::parse(rest)? });
        }
        if let Some(rest) = word.strip_suffix(".l").or(inside("lit(", ')')) {
            return Self::parse(rest);
        }
        if let Some(rest) = word.strip_suffix(".h") {
            return Some(Self { is_high: true, ..Self::parse(rest)? });
        }
        let (place, count) = match word {
            "null" | "off" => (Place::Nothing, 1),
            "vcc_lo" => (Place::Scalar(VCC), 1),
            "vcc_hi" => (Place::Scalar(VCC + 1), 1),
            "vcc" => (Place::Scalar(VCC), 2),
            "exec_lo" => (Place::Scalar(EXEC), 1),
            "exec_hi" => (Place::Scalar(EXEC + 1), 1),
            "exec" => (Place::Scalar(EXEC), 2),
            "m0" => (Place::Scalar(M0), 1),
            "src_scc" | "scc" => (Place::Scalar(SCC), 1),
            "src_shared_base" => (Place::Integer(SHARED_APERTURE as i64), 2),
            "src_private_base" => (Place::Integer(PRIVATE_APERTURE as i64), 2),
            _ => registers(word)?,
        };
        Some(Self { count, ..Self::at(place) })
    }
}

/// Such as `v3` or `s[4:7]`.
fn registers(word: &str) -> Option<(Place, usize)> {
    let (file, numbers) = word.split_at_checked(1)?;
    let numbers = numbers.trim_matches(['[', ']']);
    let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
    let (first, last): (usize, usize) = (first.parse().ok()?, last.parse().ok()?);
    let place = match file {
        "v" if last < VGPRS => Place::Vector(first),
        "s" if last < VCC => Place::Scalar(first),
        _ => return None,
    };
    Some((place, last.checked_sub(first)? + 1))
}

pub fn integer(word: &str) -> Option<i64> {
    match (word.strip_prefix("0x"), word.strip_prefix("-0x")) {
        (Some(digits), _) => u64::from_str_radix(digits, 16).ok().map(|value| value as i64),
        (_, Some(digits)) => i64::from_str_radix(digits, 16).ok().map(|value| -value),
        _ => word.parse().ok(),
    }
}

pub struct Statement<'a> {
    /// The mnemonic, without the suffix that names its encoding.
    pub name: &'a str,
    pub operands: Vec<Operand>,
    /// A modifier leaves this list when it is asked for, so those that no model knows remain.
    modifiers: RefCell<Vec<&'a str>>,
}

impl<'a> Statement<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut depth = 0;
        let mut words = text
            .split(|letter| {
                depth +=
                    i32::from(matches!(letter, '[' | '(')) - i32::from(matches!(letter, ']' | ')'));
                depth == 0 && matches!(letter, ' ' | '\t' | ',')
            })
            .filter(|word| !word.is_empty());
        let mnemonic = words.next().unwrap_or_default();
        let name =
            ["_dpp", "_e64", "_e32"].iter().fold(mnemonic, |name, end| name.trim_end_matches(end));
        let (mut operands, mut modifiers) = (Vec::new(), Vec::new());
        for word in words {
            match Operand::parse(word) {
                Some(operand) => operands.push(operand),
                None => modifiers.push(word),
            }
        }
        Self { name, operands, modifiers: RefCell::new(modifiers) }
    }

    pub fn operand(&self, index: usize) -> Option<Operand> {
        self.operands.get(index).copied()
    }

    /// What follows the colon in the modifier `name`.
    pub fn text(&self, name: &str) -> Option<&'a str> {
        let mut modifiers = self.modifiers.borrow_mut();
        let index = modifiers.iter().position(|word| word.split(':').next() == Some(name))?;
        Some(modifiers.remove(index).split_once(':').map_or("", |(_, value)| value))
    }

    pub fn flag(&self, name: &str) -> bool {
        self.text(name).is_some()
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        integer(self.text(name)?)
    }

    /// Such as `quad_perm:[1,0,3,2]`.
    pub fn list(&self, name: &str) -> Option<Vec<usize>> {
        self.text(name)?.trim_matches(['[', ']']).split(',').map(|item| item.parse().ok()).collect()
    }

    /// A list of zeros and ones, such as `op_sel:[0,1]`, with `default` for those that it lacks.
    pub fn bits(&self, name: &str, default: bool) -> [bool; 4] {
        let list = self.list(name).unwrap_or_default();
        std::array::from_fn(|index| list.get(index).map_or(default, |&bit| bit == 1))
    }

    pub fn is_understood(&self) -> bool {
        self.modifiers.borrow().is_empty()
    }
}
