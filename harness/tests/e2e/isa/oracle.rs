//! Our figures against clang's own `-Rpass-analysis=kernel-resource-usage`.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::Value;

use super::{functions, gpu_project, has};
use crate::project::{Outcome, Project};

const TARGETS: [&str; 4] = ["gfx1151", "gfx1100", "gfx1201", "gfx942"];
const COMPILERS: [&str; 2] = ["clang++-19", "clang++-22"];
const REMARKS: &str = "-Rpass-analysis=kernel-resource-usage";

/// By symbol, then by our name for the figure.
fn remarks(printed: &str) -> BTreeMap<&str, BTreeMap<&str, u64>> {
    let mut all: BTreeMap<&str, BTreeMap<&str, u64>> = BTreeMap::new();
    let mut symbol = "";
    for line in printed.lines() {
        let Some((_, remark)) = line.split_once("remark: ") else { continue };
        let (key, value) = remark.split(" [-R").next().unwrap().trim().split_once(": ").unwrap();
        let field = match key {
            "Function Name" => {
                symbol = value;
                continue;
            }
            "SGPRs" | "TotalSGPRs" => "sgprs",
            "VGPRs" => "vgprs",
            "AGPRs" => "agprs",
            "SGPRs Spill" => "sgpr_spills",
            "VGPRs Spill" => "vgpr_spills",
            "ScratchSize [bytes/lane]" => "scratch_bytes",
            "LDS Size [bytes/block]" => "lds_bytes",
            "Occupancy [waves/SIMD]" => "occupancy",
            _ => continue,
        };
        all.entry(symbol).or_default().insert(field, value.parse().unwrap());
    }
    all
}

#[track_caller]
fn assert_agrees(ours: &[Value], printed: &str, setting: &str) {
    let theirs = remarks(printed);
    assert!(!ours.is_empty() && ours.len() == theirs.len(), "{setting}: {printed}");
    let mut faults = Vec::new();
    for function in ours {
        let figures = &theirs[function["symbol"].as_str().unwrap()];
        assert!(figures.len() >= 7, "{figures:?}");
        for (field, &value) in figures.iter().filter(|&(field, &value)| function[field] != value) {
            faults
                .push(format!("{} {field}: {}, clang {value}", function["name"], function[field]));
        }
    }
    assert!(faults.is_empty(), "{setting}:\n{}", faults.join("\n"));
    println!("{setting}: {} functions agree", ours.len());
}

/// Kernels on both sides of every step. `lanes` are the workgroup sizes that LDS is tried with.
fn family(arch: &str, lanes: &[u32]) -> String {
    let mut source = String::new();
    let mut kernel = |name: String, lanes: u32, attributes: &str, body: String| {
        source += &format!(
            "extern \"C\" __attribute__((global, amdgpu_flat_work_group_size(1, {lanes}){attributes})) \
             void {name}() {{ {body} }}\n"
        );
    };
    let taking = |registers: String| format!("asm volatile(\"\" ::: {registers});");
    let (is_cdna, granule) = if arch == "gfx942" { (true, 8) } else { (false, 12) };
    for last in (32..256).filter(|last| last % granule == 0 || (last + 1) % granule == 0) {
        kernel(format!("vgprs_{last}"), 64, "", taking(format!("\"v{last}\"")));
    }
    for last in [70, 74, 81, 82, 93, 94, 95, 100] {
        kernel(format!("sgprs_{last}"), 64, "", taking(format!("\"s{last}\"")));
    }
    for last in [0, 39, 40, 127, 128, 255].into_iter().filter(|_| is_cdna) {
        kernel(format!("agprs_{last}"), 64, "", taking(format!("\"v127\", \"a{last}\"")));
    }
    for waves in [2, 4, 7] {
        kernel(
            format!("capped_{waves}"),
            64,
            &format!(", amdgpu_waves_per_eu(1, {waves})"),
            String::new(),
        );
    }
    for waves in 1..=32 {
        kernel(format!("lanes_{waves}"), 32 * waves, "", String::new());
    }
    let pool = if is_cdna { 64 << 10 } else { 128 << 10 };
    for &lanes in lanes {
        let groups = 1..=(pool / 64 / lanes + 1);
        let sizes: BTreeSet<u32> =
            groups.flat_map(|n| [pool / n, pool / n / 512 * 512, pool / n + 1]).collect();
        for bytes in sizes.into_iter().filter(|&bytes| bytes <= 64 << 10) {
            let body =
                format!("__attribute__((shared)) char s[{bytes}]; asm volatile(\"\" :: \"v\"(s));");
            kernel(format!("lds_{lanes}_{bytes}"), lanes, "", body);
        }
    }
    kernel("scratch".into(), 64, "", "volatile int a[99]; a[a[0]] = 1;".into());
    let spill = |class: char| {
        let each =
            |line: &str| format!("_Pragma(\"unroll\") for (int &x : a) asm volatile({line});");
        format!(
            "int a[150]; {} {}",
            each(&format!("\"\" : \"={class}\"(x)")),
            each(&format!("\"\" :: \"{class}\"(x)"))
        )
    };
    kernel("vgpr_spill".into(), 1024, ", amdgpu_num_vgpr(64)", spill('v'));
    kernel("sgpr_spill".into(), 64, "", spill('s'));
    source
}

/// Gives the functions, which have been checked.
fn try_family(compiler: &str, arch: &str, lanes: &[u32], flags: &[&str]) -> Vec<Value> {
    let project = Project::empty();
    project.write("family.hip", family(arch, lanes));
    let mut command = Command::new(compiler);
    command.args(
        "-xhip -O1 -nogpuinc -nogpulib --cuda-device-only -w -c family.hip -o family.co".split(' '),
    );
    command
        .arg(format!("--offload-arch={arch}"))
        .args([REMARKS, "-fno-caret-diagnostics"])
        .args(flags);
    let printed = Outcome::of(command.current_dir(&project.root)).exits(0).text;
    let outcome = project.json("isa family.co --no-rga").exits(0);
    assert_agrees(functions(&outcome), &printed, &format!("{compiler} {arch} {flags:?}"));
    functions(&outcome).to_vec()
}

/// The occupancies that the family reaches by running short of one resource.
fn steps(family: &[Value], limit: &str) -> Vec<u64> {
    let limited = family.iter().filter(|function| function["occupancy_limit"] == limit);
    Vec::from_iter(limited.map(|f| f["occupancy"].as_u64().unwrap()).collect::<BTreeSet<u64>>())
}

fn assert_crosses_every_step(compiler: &str, arch: &str, lanes: &[u32]) {
    let family = try_family(compiler, arch, lanes, &[]);
    let (by_vgprs, most) = match arch {
        "gfx942" => (vec![1, 2, 3, 4, 5, 6, 7], 8),
        _ => (vec![5, 6, 7, 8, 9, 10, 12], 16),
    };
    assert_eq!(steps(&family, "vgprs"), by_vgprs);
    assert_eq!(steps(&family, "lds"), Vec::from_iter(1..most));
    for field in ["vgpr_spills", "sgpr_spills", "scratch_bytes"] {
        assert!(family.iter().any(|function| function[field] != 0), "no {field} on {arch}");
    }
}

#[test]
fn a_family_agrees_with_clang_19_at_every_step() {
    for arch in TARGETS.into_iter().take_while(|_| has(&["clang++-19"])) {
        assert_crosses_every_step("clang++-19", arch, &[if arch == "gfx942" { 32 } else { 64 }]);
    }
}

#[test]
fn a_family_agrees_with_clang_22_at_every_step() {
    if has(&["clang++-22"]) {
        assert_crosses_every_step("clang++-22", "gfx1151", &[64]);
    }
}

#[test]
#[ignore = "takes minutes; scripts/check-occupancy runs it"]
fn the_whole_family_agrees_on_every_target_and_in_every_mode() {
    for compiler in COMPILERS.into_iter().filter(|compiler| has(&[compiler])) {
        for arch in TARGETS {
            assert_crosses_every_step(compiler, arch, &[32, 64, 96, 192, 256, 448, 1024]);
        }
        for flags in [&["-mwavefrontsize64"][..], &["-mcumode"]] {
            try_family(compiler, "gfx1151", &[64, 192], flags);
        }
        for arch in ["gfx906", "gfx90a", "gfx1010", "gfx1030", "gfx1103", "gfx1150"] {
            try_family(compiler, arch, &[64, 192], &[]);
        }
        if compiler == "clang++-22" {
            try_family(compiler, "gfx950", &[64, 192], &[]);
        }
    }
}

#[test]
#[ignore = "takes minutes; scripts/check-occupancy runs it"]
fn our_kernels_agree_on_every_target() {
    let Some(project) = gpu_project("") else { return };
    std::fs::remove_dir_all(project.root.join("kernels")).unwrap();
    project.copy(&["kernels", "operations"]);
    for compiler in COMPILERS.into_iter().filter(|compiler| has(&[compiler])) {
        // The harness's own build, with the remarks kept. A new script is never in the cache.
        let (script, log) =
            (project.root.join(format!("loud-{compiler}")), project.root.join("log"));
        let text = format!("#!/bin/sh\nexec {compiler} {REMARKS} \"$@\" 2>>'{}'\n", log.display());
        std::fs::write(&script, text).unwrap();
        std::fs::set_permissions(&script, std::fs::Permissions::from_mode(0o755)).unwrap();
        for arch in TARGETS {
            for kernel in ["hip-t2", "hip-sherry", "ck-sherry-fused"] {
                project.write("log", "");
                let line =
                    format!("isa {kernel} --arch {arch} --compiler ./loud-{compiler} --no-rga");
                let outcome = project.json(&line).exits(0);
                assert_agrees(
                    functions(&outcome),
                    &project.read("log"),
                    &format!("{compiler} {arch} {kernel}"),
                );
            }
        }
    }
}
