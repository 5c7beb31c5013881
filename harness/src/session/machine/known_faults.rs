//! GPU software that is known to fail, so that a crash is not put down to a kernel.

use crate::schema::{Machine, Missing};
use crate::worker::protocol::{FIRMWARE, OVERRIDDEN_TARGET};

/// The key of ROCm's release among a machine's software.
pub const ROCM: &str = "rocm";

/// The likeliest cause of a crash comes first.
pub fn find(machine: &Machine) -> Vec<Missing> {
    let software = |key: &str| machine.software.get(key).map(String::as_str);
    let overridden = software(OVERRIDDEN_TARGET);
    let is_strix_halo = [machine.gpu.as_deref(), overridden]
        .into_iter()
        .flatten()
        .any(|text| text.contains("gfx1151"));
    let mut faults = Vec::new();
    if is_strix_halo {
        // A distribution's ROCm may not say its release, and HIP's own version is then the best guide.
        let release =
            software(ROCM).or(software("gpu runtime").and_then(|v| v.strip_prefix("HIP ")));
        // 7.9 and 7.10 were previews, from before 7.2.
        let is_old = |text: &&str| {
            version(text).is_some_and(|v| v < [7, 2, 0] || matches!(v, [7, 9 | 10, _]))
        };
        faults.extend(release.filter(is_old).map(|release| {
            Missing::new(
                format!("ROCm {release} is too old for gfx1151, on which it crashes at times"),
                "install ROCm 7.2, or 7.11 or later",
            )
        }));
        if software(FIRMWARE).is_some_and(|versions| versions.split(", ").any(|v| v == "MES 0x83"))
        {
            faults.push(Missing::new(
                "MES firmware 0x83 hangs gfx1151",
                "install linux-firmware 20260110 or later",
            ));
        }
        let is_old = |text: &&str| version(text).is_some_and(|v| v < [6, 18, 4]);
        faults.extend(software("linux").filter(is_old).map(|linux| {
            Missing::new(
                format!("Linux {linux} may lack the fix that ROCm needs on gfx1151"),
                "use Linux 6.18.4 or later, unless your distribution has added the fix",
            )
        }));
    }
    faults.extend(overridden.map(|target| {
        Missing::new(
            format!("the GPU is a {target}, but kernels are built and baselines filed for another target"),
            "unset HSA_OVERRIDE_GFX_VERSION",
        )
    }));
    faults
}

/// The numbers at the start of `7.2.4-81` or `6.18.4-arch1-1`.
fn version(text: &str) -> Option<[u32; 3]> {
    let start = text.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
    let mut numbers = start.split('.').map(|number| number.parse().ok());
    Some([numbers.next()??, numbers.next()??, numbers.next().flatten().unwrap_or(0)])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn causes(arch: &str, software: &[(&str, &str)]) -> String {
        let machine = Machine {
            name: String::new(),
            cpu: String::new(),
            cores: 1,
            gpu: Some(format!("Radeon ({arch})")),
            software: software.iter().map(|&(key, value)| (key.into(), value.into())).collect(),
        };
        find(&machine).into_iter().map(|fault| fault.cause).collect()
    }

    #[test]
    fn the_release_decides_and_not_hips_version() {
        for (release, is_old) in [
            ("6.4.3-128", true),
            ("7.1.1", true),
            ("7.10.0", true),
            ("7.2.0", false),
            ("7.11.0a2026", false),
            ("10.0.0", false),
        ] {
            let software = [(ROCM, release), ("gpu runtime", "HIP 7.2.53150")];
            assert_eq!(causes("gfx1151", &software).contains("too old"), is_old, "{release}");
            assert_eq!(causes("gfx1100", &software), "");
        }
        assert!(causes("gfx1151", &[("gpu runtime", "HIP 6.1.40093")]).contains("too old"));
    }

    #[test]
    fn firmware_linux_and_an_overridden_target_are_named() {
        assert!(causes("gfx1151", &[(FIRMWARE, "MES 0x83, SMC 0xa640600")]).contains("0x83"));
        assert!(causes("gfx1151", &[("linux", "6.17.9-arch1-1")]).contains("6.17.9"));
        assert_eq!(causes("gfx1151", &[(FIRMWARE, "MES 0x86"), ("linux", "6.18.4-arch1-1")]), "");
        let overridden = causes("gfx1100", &[(OVERRIDDEN_TARGET, "gfx1151"), (ROCM, "7.0.2")]);
        assert!(overridden.contains("too old") && overridden.contains("the GPU is a gfx1151"));
    }
}
