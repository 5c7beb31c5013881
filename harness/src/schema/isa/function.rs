//! The figures of one function.

use serde::{Deserialize, Serialize};

use super::Mix;

/// One GPU kernel function, or one CPU or NPU function. A figure that its processor lacks is null.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct IsaKernel {
    /// Demangled, without its parameters.
    pub name: String,
    pub symbol: String,
    pub arch: String,
    pub vgprs: Option<u64>,
    pub agprs: Option<u64>,
    pub sgprs: Option<u64>,
    pub vgpr_spills: Option<u64>,
    pub sgpr_spills: Option<u64>,
    /// For each lane.
    pub scratch_bytes: Option<u64>,
    /// It also takes scratch whose size is known only at run time.
    pub dynamic_stack: bool,
    /// For each workgroup, without what a launch adds.
    pub lds_bytes: Option<u64>,
    pub wave_size: Option<u64>,
    /// The most that it may be launched with.
    pub workgroup_size: Option<u64>,
    /// Waves on each SIMD.
    pub occupancy: Option<u64>,
    /// Null when every wave slot is filled.
    pub occupancy_limit: Option<OccupancyLimit>,
    /// Null where the file gives the function no size.
    pub code_bytes: Option<u64>,
    /// Null where there was no disassembler. A GPU kernel's covers the functions that it calls.
    pub mix: Option<Mix>,
    /// Null also for a function with no loop that loads or multiplies.
    pub inner_loop: Option<Mix>,
    /// The most that are live at once, by Radeon GPU Analyzer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live_vgprs: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum OccupancyLimit {
    #[strum(to_string = "VGPRs")]
    Vgprs,
    #[strum(to_string = "SGPRs")]
    Sgprs,
    #[strum(to_string = "LDS")]
    Lds,
    /// Whole workgroups do not fill the wave slots.
    #[strum(to_string = "workgroup size")]
    Workgroup,
}

impl OccupancyLimit {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A resource of a function, as tables, limits and comparisons name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Resource {
    #[strum(to_string = "VGPRs")]
    Vgprs,
    #[strum(to_string = "AGPRs")]
    Agprs,
    #[strum(to_string = "SGPRs")]
    Sgprs,
    #[strum(to_string = "VGPR spills")]
    VgprSpills,
    #[strum(to_string = "SGPR spills")]
    SgprSpills,
    #[strum(to_string = "scratch bytes")]
    Scratch,
    #[strum(to_string = "LDS bytes")]
    Lds,
    #[strum(to_string = "wave size")]
    Wave,
    #[strum(to_string = "workgroup size")]
    Workgroup,
    #[strum(to_string = "code bytes")]
    Code,
    Occupancy,
}

impl Resource {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn of(self, function: &IsaKernel) -> Option<u64> {
        match self {
            Self::Vgprs => function.vgprs,
            Self::Agprs => function.agprs,
            Self::Sgprs => function.sgprs,
            Self::VgprSpills => function.vgpr_spills,
            Self::SgprSpills => function.sgpr_spills,
            Self::Scratch => function.scratch_bytes,
            Self::Lds => function.lds_bytes,
            Self::Wave => function.wave_size,
            Self::Workgroup => function.workgroup_size,
            Self::Code => function.code_bytes,
            Self::Occupancy => function.occupancy,
        }
    }
}

impl IsaKernel {
    /// The name. One that would fill the line loses its namespaces, and then its middle.
    pub fn brief_name(&self) -> String {
        const END_CHARS: usize = 36;
        const MOST_CHARS: usize = 2 * END_CHARS + "...".len();
        if self.name.chars().count() <= MOST_CHARS {
            return self.name.clone();
        }
        let unqualified = |part: &'_ str| -> String {
            let outer = part.strip_suffix("::");
            outer
                .map_or(part, |outer| {
                    outer.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_')
                })
                .to_owned()
        };
        let name: String = self.name.split_inclusive("::").map(unqualified).collect();
        let chars: Vec<char> = name.chars().collect();
        if chars.len() <= MOST_CHARS {
            return name;
        }
        let (start, end) = (&chars[..END_CHARS], &chars[chars.len() - END_CHARS..]);
        format!("{}...{}", String::from_iter(start), String::from_iter(end))
    }
}
