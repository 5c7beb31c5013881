//! An AMD GPU's clocks, temperature and users, from the amdgpu files that AMD SMI also reads.

use std::path::Path;

use crate::os::read::system_file;
use crate::schema::GpuState;

/// These files give no reason for a low clock, so one this far under the top counts as throttled.
const THROTTLED_BELOW: f64 = 0.75;

pub fn state(sys: &Path, bus_id: &str) -> Option<GpuState> {
    let device = sys.join("bus/pci/devices").join(bus_id.to_lowercase());
    let hwmon = std::fs::read_dir(device.join("hwmon")).ok()?.next()?.ok()?.path();
    let sensor = |name: &str, unit: u64| -> Option<u32> {
        u32::try_from(system_file(hwmon.join(name))?.parse::<u64>().ok()? / unit).ok()
    };
    let levels = |name: &str| clock_levels(&system_file(device.join(name)).unwrap_or_default());
    let current = |name: &str| levels(name).into_iter().find(|level| level.1).map(|level| level.0);
    let core_mhz = sensor("freq1_input", 1_000_000).or_else(|| current("pp_dpm_sclk"));
    let max_core_mhz = levels("pp_dpm_sclk").into_iter().map(|level| level.0).max();
    let is_low = |&(now, top): &(u32, u32)| f64::from(now) < THROTTLED_BELOW * f64::from(top);
    let throttled_by = core_mhz.zip(max_core_mhz).filter(is_low).map(|_| {
        match system_file(device.join("power_dpm_force_performance_level")) {
            Some(level) if level != "auto" => format!("its performance level, {level}"),
            _ => "power, heat or its power profile".to_owned(),
        }
    });
    Some(GpuState {
        source: "sysfs".to_owned(),
        core_mhz,
        max_core_mhz,
        memory_mhz: current("pp_dpm_mclk"),
        celsius: sensor("temp1_input", 1000),
        processes: std::fs::read_dir(sys.join("class/kfd/kfd/proc"))
            .ok()
            .map(|all| all.count() as u32),
        throttled_by,
    })
}

/// Each level's MHz, and whether it is the current one. Lines are like `1: 1100Mhz *`.
fn clock_levels(text: &str) -> Vec<(u32, bool)> {
    let level = |line: &str| -> Option<(u32, bool)> {
        let digits: String =
            line.split_once(':')?.1.trim().chars().take_while(char::is_ascii_digit).collect();
        Some((digits.parse().ok()?, line.trim_end().ends_with('*')))
    };
    text.lines().filter_map(level).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_clocks_heat_and_users_and_notes_a_low_clock() {
        let sys = tempfile::tempdir().unwrap();
        for (path, text) in [
            ("bus/pci/devices/0000:c5:00.0/hwmon/hwmon3/freq1_input", "1100000000\n"),
            ("bus/pci/devices/0000:c5:00.0/hwmon/hwmon3/temp1_input", "91000\n"),
            ("bus/pci/devices/0000:c5:00.0/pp_dpm_sclk", "0: 600Mhz \n1: 1100Mhz *\n2: 2900Mhz \n"),
            ("bus/pci/devices/0000:c5:00.0/pp_dpm_mclk", "0: 400Mhz \n1: 1000Mhz *\n"),
            ("class/kfd/kfd/proc/71/pasid", ""),
            ("class/kfd/kfd/proc/72/pasid", ""),
        ] {
            std::fs::create_dir_all(sys.path().join(path).parent().unwrap()).unwrap();
            std::fs::write(sys.path().join(path), text).unwrap();
        }
        let found = state(sys.path(), "0000:C5:00.0").unwrap();
        assert_eq!((found.core_mhz, found.max_core_mhz), (Some(1100), Some(2900)));
        assert_eq!(
            (found.memory_mhz, found.celsius, found.processes),
            (Some(1000), Some(91), Some(2))
        );
        assert!(found.throttled_by.is_some());
        assert_eq!(state(sys.path(), "0000:01:00.0"), None);
    }
}
