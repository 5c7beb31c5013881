use serde_json::json;

use super::*;
use crate::schema::isa::{IsaExpectations, Mix};

const CLANG: &str = "clang version 19.1.7 for gfx1151";

fn function(name: &str, occupancy: u64, spills: u64, mnemonic: &str) -> IsaKernel {
    let mix = Mix { instructions: [(mnemonic.to_owned(), 4)].into(), ..Mix::default() };
    IsaKernel {
        name: name.into(),
        symbol: name.into(),
        arch: "gfx1151".into(),
        occupancy: Some(occupancy),
        vgprs: Some(1536 / occupancy + spills),
        vgpr_spills: Some(spills),
        sgpr_spills: Some(0),
        mix: Some(mix),
        ..IsaKernel::default()
    }
}

fn dotting(name: &str, occupancy: u64, spills: u64) -> IsaKernel {
    function(name, occupancy, spills, "v_dot4_i32_iu8")
}

fn build(toolchain: &str, isa: &[IsaKernel]) -> BuildInfo {
    let fields = json!({"inputs": "", "files": [], "code": "", "toolchain": toolchain, "isa": isa});
    serde_json::from_value(fields).unwrap()
}

fn table(text: &str) -> IsaExpectations {
    toml::from_str(text).unwrap()
}

#[test]
fn only_worse_spills_occupancy_and_lost_dots_regress() {
    let old = [dotting("k<1>", 16, 0), dotting("k<2>", 8, 3)];
    let same = || old[1].clone();
    for (new, expected) in [
        (vec![dotting("k<1>", 16, 0), dotting("k<2>", 10, 1)], None),
        (vec![dotting("k<1>", 16, 1), same()], Some("k<1>: VGPR spills 0 -> 1")),
        (vec![dotting("k<1>", 12, 0), same()], Some("k<1>: occupancy 16 -> 12")),
        (vec![function("k<1>", 16, 0, "v_mad_i32_i24"), same()], Some("lost its dot products")),
        (vec![function("k<1>", 16, 0, "v_wmma_i32_16x16x16_iu8"), same()], None),
        (vec![IsaKernel { mix: None, ..old[0].clone() }, same()], None),
        (vec![IsaKernel { dynamic_stack: true, ..old[0].clone() }, same()], Some("stack")),
        (vec![same()], None),
        // Renamed, with names that suggest the other pairing.
        (vec![dotting("j<1>", 8, 3), dotting("j<2>", 16, 0)], None),
        // Re-parameterised: it may not hide behind the other's spills.
        (vec![dotting("k<1, 4>", 16, 2), same()], Some("k<1, 4>: VGPR spills 0 -> 2")),
        (vec![old[0].clone(), same(), dotting("k<3>", 8, 3)], None),
        (
            vec![old[0].clone(), same(), dotting("k<3>", 8, 4)],
            Some("4 where the base's worst is 3"),
        ),
    ] {
        let found = compare_functions(&old, &new).regressions;
        assert_eq!(found.len(), usize::from(expected.is_some()), "{found:?} {expected:?}");
        assert!(expected.is_none_or(|words| found[0].contains(words)), "{found:?}");
    }
}

#[test]
fn another_compiler_target_or_sdk_version_is_never_gated() {
    let old = build(&format!("{CLANG}, ck 1"), &[dotting("k", 16, 0)]);
    for (toolchain, is_gated) in [
        (format!("{CLANG}, ck 1"), true),
        (CLANG.to_owned(), true),
        (format!("{CLANG}, ck 2"), false),
        (CLANG.replace("19", "22") + ", ck 1", false),
        (CLANG.replace("1151", "1150") + ", ck 1", false),
    ] {
        let findings = compare(&old, &build(&toolchain, &[dotting("k", 8, 9)]));
        assert_eq!(!findings.regressions.is_empty(), is_gated, "{toolchain}");
        assert_eq!(findings.changes[0].contains("not gated"), !is_gated);
    }
}

#[test]
fn a_gpu_rule_holds_for_each_function_and_a_cpu_rule_for_any() {
    let functions = [dotting("gemv<1>", 16, 0), function("quantize", 8, 0, "v_mul_f32")];
    for (arch, rules, expected) in [
        ("gfx1151", "require = ['v_dot4']", Some("require v_dot4: none in quantize")),
        ("gfx1151", "require = ['v_dot4']\nfunctions = 'gemv<*>'", None),
        ("gfx1151", "functions = 'gemm'", Some("no function to check")),
        ("gfx1151", "min_occupancy = 8\nmax_spills = 0", None),
        ("gfx1151", "max_vgprs = 96", Some("max_vgprs 96: 192 VGPRs in quantize")),
        ("gfx1151", "max_lds_bytes = 0", Some("no figure for LDS bytes")),
        ("znver5", "require = ['v_dot4']", None),
        ("znver5", "max_load_trips = 1", Some("no figure for trips to memory")),
        ("znver5", "require_in_loop = ['v_dot4']", Some("none in any function")),
    ] {
        let found = violations(arch, &table(rules), &functions);
        assert_eq!(found.len(), usize::from(expected.is_some()), "{rules}: {found:?}");
        assert!(expected.is_none_or(|words| found[0].contains(words)), "{found:?}");
    }
}

#[test]
fn a_rule_that_the_base_breaks_fails_only_a_patch_that_makes_it_worse() {
    let rules = table("max_spills = 0");
    let (old, table) = ([dotting("a", 16, 2), dotting("b", 16, 0)], Some(&rules));
    for (spills, is_failed) in [([2, 0], false), ([1, 0], false), ([3, 0], true), ([0, 1], true)] {
        let new = [dotting("a", 16, spills[0]), dotting("b", 16, spills[1])];
        let [base, patch] = [&old, &new].map(|code| Held { table, functions: Some(code) });
        let findings = hold_patch("gfx1151", base, patch);
        assert_eq!(!findings.violations.is_empty(), is_failed, "{spills:?}");
    }
}

#[test]
fn trips_are_judged_in_the_loop_and_a_record_without_them_excuses_nothing() {
    let with_trips = |whole: Option<u64>, in_loop: Option<u64>| {
        let mix = |load_trips| Mix { load_trips, ..Mix::default() };
        let inner_loop = in_loop.map(|trips| mix(Some(trips)));
        [IsaKernel { mix: Some(mix(whole)), inner_loop, ..dotting("k", 16, 0) }]
    };
    let (rules, old) = (table("max_load_trips = 1"), with_trips(None, None));
    assert!(rules.names_instructions());
    for (whole, in_loop, is_failed) in
        [(1, None, false), (2, None, true), (3, Some(1), false), (3, Some(2), true)]
    {
        let new = with_trips(Some(whole), in_loop);
        let [base, patch] =
            [&old, &new].map(|code| Held { table: Some(&rules), functions: Some(code) });
        let expected =
            is_failed.then_some("[isa.gfx1151] max_load_trips 1: 2 trips to memory in k");
        assert_eq!(hold_patch("gfx1151", base, patch).violations, Vec::from_iter(expected));
    }
}
