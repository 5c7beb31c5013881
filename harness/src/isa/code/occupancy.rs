//! How many waves of a kernel fit on one SIMD, reckoned as the compiler that built it does.

use crate::schema::isa::OccupancyLimit;

/// From this version clang reports the best of the workgroup sizes that a kernel allows. Before
/// it, the largest.
const CLANG_WITH_BEST_WORKGROUP: u32 = 20;

/// What one kernel asks for.
#[derive(Clone, Debug)]
pub struct Demand {
    /// Those that the code uses, with its AGPRs.
    pub vgprs: u64,
    /// As the descriptor reserves them. clang adds spare ones for `amdgpu_waves_per_eu`, and
    /// newer versions also wherever LDS already keeps waves out.
    pub vgpr_blocks: u64,
    pub sgprs: u64,
    pub lds_bytes: u64,
    pub wave_size: u64,
    pub workgroup_size: u64,
    pub is_workgroup_fixed: bool,
    /// On RDNA, a workgroup may spread over a pair of compute units.
    pub is_wgp_mode: bool,
}

/// What one compute unit has. Registers are counted for a wave of 64.
struct Hardware {
    is_rdna: bool,
    waves_per_simd: u64,
    vgprs_per_simd: u64,
    vgpr_granule: u64,
    /// The registers in one of the descriptor's blocks.
    vgpr_block: u64,
    lds_bytes: u64,
}

const GCN: Hardware = Hardware {
    is_rdna: false,
    waves_per_simd: 10,
    vgprs_per_simd: 256,
    vgpr_granule: 4,
    vgpr_block: 4,
    lds_bytes: 64 << 10,
};
const CDNA: Hardware =
    Hardware { waves_per_simd: 8, vgprs_per_simd: 512, vgpr_granule: 8, vgpr_block: 8, ..GCN };
const RDNA: Hardware =
    Hardware { is_rdna: true, waves_per_simd: 16, vgprs_per_simd: 512, vgpr_granule: 8, ..GCN };

fn hardware(arch: &str) -> Option<Hardware> {
    Some(match arch.strip_prefix("gfx")? {
        "900" | "902" | "904" | "906" | "908" | "909" | "90c" => GCN,
        "90a" | "940" | "941" | "942" => CDNA,
        "950" => Hardware { lds_bytes: 160 << 10, ..CDNA },
        "1010" | "1011" | "1012" | "1013" => {
            Hardware { waves_per_simd: 20, vgpr_granule: 4, ..RDNA }
        }
        "1030" | "1031" | "1032" | "1033" | "1034" | "1035" | "1036" => RDNA,
        "1102" | "1103" | "1150" | "1152" | "1153" => RDNA,
        "1100" | "1101" | "1151" | "1200" | "1201" => {
            Hardware { vgprs_per_simd: 768, vgpr_granule: 12, ..RDNA }
        }
        _ => return None,
    })
}

/// The waves, and what keeps out more. `None` for a GPU that is not known here.
pub fn calculate(
    arch: &str,
    demand: &Demand,
    clang: Option<u32>,
) -> Option<(u64, Option<OccupancyLimit>)> {
    let hardware = hardware(arch)?;
    if ![32, 64].contains(&demand.wave_size) {
        return None;
    }
    let may_shrink = clang >= Some(CLANG_WITH_BEST_WORKGROUP) && !demand.is_workgroup_fixed;
    let with_lds = hardware.by_workgroups(demand, demand.lds_bytes, may_shrink);
    let workgroup_limit = if with_lds < hardware.by_workgroups(demand, 0, may_shrink) {
        OccupancyLimit::Lds
    } else {
        OccupancyLimit::Workgroup
    };
    // A wave of 32 has twice the file, in granules twice as large.
    let used = demand.vgprs.div_ceil(64 / demand.wave_size);
    // Of equals the first is named.
    let bounds = [
        (hardware.waves_per_simd, None),
        (hardware.by_vgprs(used), Some(OccupancyLimit::Vgprs)),
        (hardware.by_sgprs(demand.sgprs), Some(OccupancyLimit::Sgprs)),
        (with_lds, Some(workgroup_limit)),
        (hardware.by_vgprs(demand.vgpr_blocks * hardware.vgpr_block), Some(OccupancyLimit::Vgprs)),
    ];
    bounds.into_iter().min_by_key(|(waves, _)| *waves)
}

impl Hardware {
    fn by_vgprs(&self, vgprs: u64) -> u64 {
        (self.vgprs_per_simd / vgprs.max(1).next_multiple_of(self.vgpr_granule)).max(1)
    }

    fn by_sgprs(&self, sgprs: u64) -> u64 {
        match sgprs {
            _ if self.is_rdna => self.waves_per_simd,
            ..=80 => 10,
            81..=88 => 9,
            89..=100 => 8,
            _ => 7,
        }
    }

    /// Workgroups are resident whole, and each takes LDS and, with several waves, a barrier.
    fn by_workgroups(&self, demand: &Demand, lds_bytes: u64, may_shrink: bool) -> u64 {
        let units = if self.is_rdna && demand.is_wgp_mode { 2 } else { 1 };
        let simds = if self.is_rdna { 2 * units } else { 4 };
        let (slots, barriers) = (simds * self.waves_per_simd, 16 * units);
        let groups_by_lds = (self.lds_bytes * units / lds_bytes.max(1)).min(slots);
        let group_waves = demand.workgroup_size.div_ceil(demand.wave_size).max(1);
        let groups = match group_waves {
            1 => groups_by_lds,
            _ => groups_by_lds.min(slots / group_waves).min(barriers),
        };
        let mut waves = groups * group_waves;
        if may_shrink && groups_by_lds > waves {
            waves = groups_by_lds * (slots / groups_by_lds).min(group_waves);
        }
        waves.div_ceil(simds).max(1)
    }
}
