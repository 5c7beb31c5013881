//! What a case computes, as its suite says, and how its answers were judged.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// The built-in operation's name.
pub const TERNARY_GEMV: &str = "ternary-gemv";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    /// Null for a command. Early records lack it, and hold only ternary GEMVs and commands.
    pub operation: Option<String>,
    /// Arithmetic operations a call, where operation.toml counts them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation_count: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bound: Option<Bound>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launches_per_token: Option<u32>,
    /// Most of what it reads is in cache, so a read of memory is no yardstick for it.
    #[serde(skip)]
    pub is_mostly_cached: bool,
}

impl Work {
    /// The name of an operation that the user has defined.
    pub fn defined(&self) -> Option<&str> {
        self.operation.as_deref().filter(|&name| name != TERNARY_GEMV)
    }
}

/// What limits a perfect kernel. A share of the read ceiling is claimed only for `Memory`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Bound {
    Memory,
    Cache,
    Arithmetic,
}

/// Where the right answers of a defined operation came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Oracle {
    Reference,
    /// The base's own outputs.
    Base,
    /// The kernel's own first outputs, which shows only that it repeats itself.
    Itself,
}

/// A kind of hard input that a kernel says it gets wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Unhandled {
    /// Integers at the ends of their range.
    Extreme,
    Large,
    Tiny,
    Zeros,
    OneSign,
    Constant,
    /// It does not round to the nearest.
    Rounding,
}

/// How near a kernel came to being wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToleranceUsed {
    /// The largest error of any element, over what that element is allowed.
    pub share: f64,
    /// The input that it was on, in words.
    pub input: String,
}

impl ToleranceUsed {
    /// Keeps the larger share in `most`.
    pub fn raise(most: &mut Option<Self>, share: f64, input: &str) {
        if most.as_ref().is_none_or(|most| share > most.share) {
            *most = Some(Self { share, input: input.to_owned() });
        }
    }
}

/// A hard input that a kernel gets wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HardFailure {
    /// In words. It is the same for any kernel of the operation.
    pub input: String,
    pub status: super::Status,
    pub detail: String,
    /// The word in `cannot_handle` that leaves it out.
    pub key: Option<Unhandled>,
    /// The buffer whose `range` could rule it out.
    pub range_of: Option<String>,
}

impl HardFailure {
    /// The first in full, the inputs of the others, and the keys that would excuse them.
    pub fn describe(all: &[Self]) -> Option<String> {
        const NAMED: usize = 3;
        let (first, others) = all.split_first()?;
        let mut text = first.detail.clone();
        if !others.is_empty() {
            let names = Vec::from_iter(others.iter().take(NAMED).map(|other| other.input.as_str()));
            let end = if text.ends_with('?') { "" } else { "." };
            text += &format!("{end} It also fails with {}", names.join(", "));
            text.extend(
                (others.len() > NAMED).then(|| format!(" and {} more", others.len() - NAMED)),
            );
        }
        let listed = |words: BTreeSet<String>| {
            Some(Vec::from_iter(words).join(", ")).filter(|list| !list.is_empty())
        };
        let buffers = listed(all.iter().filter_map(|one| one.range_of.clone()).collect());
        let keys = listed(all.iter().filter_map(|one| Some(format!("\"{}\"", one.key?))).collect());
        let remedies = Vec::from_iter(
            (buffers
                .map(|buffers| format!("give {buffers} a `range` in operation.toml"))
                .into_iter())
            .chain(keys.map(|keys| format!("add cannot_handle = [{keys}] to kernel.toml"))),
        );
        if !remedies.is_empty() {
            text += &format!(" (if it is not meant for that, {})", remedies.join(", or "));
        }
        Some(text)
    }
}
