//! What the emulator saw one call of a kernel do.

use serde::{Deserialize, Serialize};

/// A skipped case's detail starts so where the emulator, and not the kernel, lacks something.
pub const NOT_EMULATED: &str = "not emulated";

/// Each count is of instructions that one wave executed, apart from waits and hints.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Executed {
    /// Such as `emulated gfx1151`.
    pub source: String,
    pub launches: u64,
    /// The sum of the five kinds below.
    pub instructions: u64,
    pub vector: u64,
    pub matrix: u64,
    pub scalar: u64,
    pub memory: u64,
    pub shared: u64,
    /// The longest wave of each launch, summed. It falls when work is spread over more waves.
    pub longest_wave: u64,
    /// The source lines that executed most, or the functions where the code has no lines.
    pub hottest: Vec<HotLine>,
    /// How many calls were checked, and whether the budget of instructions left some out.
    pub calls_checked: u64,
    pub is_cut_short: bool,
    /// The same code was also timed on this machine's GPU.
    pub is_timed_code: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HotLine {
    pub place: String,
    pub instructions: u64,
}
