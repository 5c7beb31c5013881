//! What kernel.toml may ask of machine code.

use std::fmt;

use glob::Pattern;
use serde::Deserialize;

use super::Resource;

/// The kinds of processor whose code can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Processor {
    Gpu,
    Cpu,
    Npu,
}

impl Processor {
    /// `arch` is such as `gfx1151`, `aie2p` or `znver5`.
    pub fn of(arch: &str) -> Self {
        match arch.get(..3) {
            Some("gfx") => Self::Gpu,
            Some("aie") => Self::Npu,
            _ => Self::Cpu,
        }
    }
}

/// One `[isa.TARGET]` table of kernel.toml.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct IsaExpectations {
    /// Narrows the table to the functions whose name holds this text; `*` stands for any.
    pub functions: Option<String>,
    pub require: Vec<InstructionPattern>,
    pub require_in_loop: Vec<InstructionPattern>,
    pub forbid: Vec<InstructionPattern>,
    /// Bounds `Mix::load_trips`, in the same code as `require_in_loop`.
    pub max_load_trips: Option<u64>,
    max_vgprs: Option<u64>,
    max_sgprs: Option<u64>,
    max_spills: Option<u64>,
    max_scratch_bytes: Option<u64>,
    max_lds_bytes: Option<u64>,
    max_code_bytes: Option<u64>,
    min_occupancy: Option<u64>,
}

impl IsaExpectations {
    /// Each limit that is set: its key, the figure that it bounds, and its value.
    pub fn limits(&self) -> impl Iterator<Item = (&'static str, Resource, u64)> {
        let all = [
            ("max_vgprs", Resource::Vgprs, self.max_vgprs),
            ("max_sgprs", Resource::Sgprs, self.max_sgprs),
            ("max_spills", Resource::VgprSpills, self.max_spills),
            ("max_spills", Resource::SgprSpills, self.max_spills),
            ("max_scratch_bytes", Resource::Scratch, self.max_scratch_bytes),
            ("max_lds_bytes", Resource::Lds, self.max_lds_bytes),
            ("max_code_bytes", Resource::Code, self.max_code_bytes),
            ("min_occupancy", Resource::Occupancy, self.min_occupancy),
        ];
        all.into_iter().filter_map(|(key, figure, limit)| Some((key, figure, limit?)))
    }

    pub fn names_instructions(&self) -> bool {
        !(self.require.is_empty() && self.require_in_loop.is_empty() && self.forbid.is_empty())
            || self.max_load_trips.is_some()
    }

    pub fn covers(&self, function: &str) -> bool {
        let Some(wanted) = &self.functions else { return true };
        let find = |rest: &'_ str, part: &str| rest.find(part).map(|at| at + part.len());
        let mut parts = wanted.split('*');
        parts.try_fold(0, |at, part| Some(at + find(&function[at..], part)?)).is_some()
    }
}

/// A mnemonic, or its start up to an underscore. `*` stands for any text and `|` for "or".
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct InstructionPattern(Vec<Pattern>);

impl InstructionPattern {
    pub fn matches(&self, mnemonic: &str) -> bool {
        // Half of a dual-issue pair does the same work as the instruction on its own.
        let single = mnemonic.replacen("v_dual_", "v_", 1);
        [mnemonic, &single].into_iter().any(|name| {
            let mut starts = name.match_indices('_').map(|(at, _)| &name[..at]).chain([name]);
            starts.any(|start| self.0.iter().any(|choice| choice.matches(start)))
        })
    }
}

impl TryFrom<String> for InstructionPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.*?".contains(c);
        let choice = |word: &str| -> Option<Pattern> {
            let word = word.trim().to_ascii_lowercase();
            // Counts leave out the encoding, which comes and goes with register allocation.
            let word = word.replace("_e32", "").replace("_e64", "");
            let word = word.trim_end_matches('_');
            Pattern::new(word).ok().filter(|_| !word.is_empty() && word.chars().all(is_allowed))
        };
        text.split('|').map(choice).collect::<Option<_>>().map(Self).ok_or_else(|| {
            format!(
                "{text:?} does not name an instruction; write one without operands, such as \
                 \"v_dot4\", \"scratch_*\" or \"v_bfi_b32|v_bitop3\""
            )
        })
    }
}

impl fmt::Display for InstructionPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Pattern::as_str).collect::<Vec<&str>>().join("|"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_words_of_a_mnemonic() {
        for (pattern, mnemonic, expected) in [
            ("v_dot4", "v_dot4_i32_iu8", true),
            ("V_DOT4_I32_IU8", "v_dot4_i32_iu8", true),
            ("v_dot4", "v_dot4c_i32_i8", false),
            ("v_dot4*", "v_dot4c_i32_i8", true),
            ("v_and_b32_e32", "v_dual_and_b32", true),
            ("v_and", "v_and_or_b32", true),
            ("v_and_b32", "v_and_or_b32", false),
            ("scratch_", "scratch_load_b32", true),
            ("div", "divps", false),
            ("v_bfi | *_load_b128", "buffer_load_b128", true),
        ] {
            let parsed = InstructionPattern::try_from(pattern.to_owned()).unwrap();
            assert_eq!(parsed.matches(mnemonic), expected, "{pattern} {mnemonic}");
        }
        for bad in ["", "v_bfi|", "v_mov v0, v1", "v_dot4, v_bfi"] {
            assert!(InstructionPattern::try_from(bad.to_owned()).is_err(), "{bad}");
        }
    }
}
