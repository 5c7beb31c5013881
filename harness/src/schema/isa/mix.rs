//! Which instructions a stretch of code holds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Counts of instructions as written, not as executed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mix {
    pub instructions: BTreeMap<String, u64>,
    /// Loads from memory, by width in bits. A GPU's scalar, LDS and scratch loads are left out.
    /// The keys are text because serde cannot read numbers as keys of a flattened record.
    pub loads: BTreeMap<String, u64>,
    /// The longest chain of those loads in which each is issued after a wait for the one before.
    /// Only for a GPU, and not in every record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub load_trips: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Class {
    /// Dot products and matrix multiplications.
    Dot,
    Vector,
    Scalar,
    Memory,
    #[strum(to_string = "LDS")]
    Lds,
    Scratch,
    Branch,
    Wait,
}

impl Class {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// The first class with a prefix of the mnemonic wins. AMD GPUs' have an underscore; the rest
    /// are x86's, and the NPU's vector multiplications.
    const PREFIXES: [(Self, &str); 7] = [
        (Self::Dot, "v_dot v_dual_dot v_wmma v_swmmac v_mfma v_smfmac"),
        (Self::Dot, "vpdp vpmadd pmadd vdp tdp vmac"),
        (Self::Scratch, "scratch_"),
        (Self::Lds, "ds_"),
        (Self::Memory, "global_ buffer_ flat_ tbuffer_ image_ s_load s_buffer_"),
        (Self::Branch, "s_branch s_cbranch s_setpc s_swappc s_call s_endpgm j call ret"),
        (Self::Wait, "s_wait s_delay s_nop s_barrier s_sleep s_clause nop"),
    ];

    pub fn of(mnemonic: &str) -> Self {
        let is_sse = (mnemonic.starts_with('p') || mnemonic.starts_with("movdq"))
            && !["push", "pop", "pext", "pdep", "popcnt", "pause"].contains(&mnemonic)
            && !mnemonic.starts_with("prefetch")
            || ["ps", "pd"].iter().any(|end| mnemonic.ends_with(end));
        let has_prefix = |list: &str| list.split(' ').any(|start| mnemonic.starts_with(start));
        match Self::PREFIXES.iter().find(|(_, list)| has_prefix(list)) {
            Some((class, _)) => *class,
            None if mnemonic.starts_with('v') || is_sse => Self::Vector,
            None => Self::Scalar,
        }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Mix {
    pub fn total(&self) -> u64 {
        self.count_where(|_| true)
    }

    pub fn count(&self, class: Class) -> u64 {
        self.count_where(|mnemonic| Class::of(mnemonic) == class)
    }

    pub fn count_where(&self, is_counted: impl Fn(&str) -> bool) -> u64 {
        let counted = self.instructions.iter().filter(|(mnemonic, _)| is_counted(mnemonic));
        counted.fold(0, |sum, (_, count)| sum.saturating_add(*count))
    }

    /// Each width in bits with its count, widest first.
    pub fn load_widths(&self) -> Vec<(u64, u64)> {
        let widths =
            self.loads.iter().filter_map(|(bits, count)| Some((bits.parse().ok()?, *count)));
        let mut widths: Vec<(u64, u64)> = widths.collect();
        widths.sort_by(|a, b| b.cmp(a));
        widths
    }

    /// Such as `4x128 1x32`.
    pub fn loads_in_words(&self) -> String {
        let words: Vec<String> =
            self.load_widths().iter().map(|(bits, count)| format!("{count}x{bits}")).collect();
        if words.is_empty() { "none".to_owned() } else { words.join(" ") }
    }
}
