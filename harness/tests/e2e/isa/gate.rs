//! `compare` on a machine with no GPU.

use serde_json::json;

use super::{function, gpu_project, without_gpu, write_kernel};
use crate::project::{Outcome, Project};

#[track_caller]
fn regresses(project: &Project) -> Outcome {
    let outcome = without_gpu(project, "compare --no-emulate").exits(1).finds("gpu", "regressed");
    assert_eq!(outcome.case("gpu")["reasons"], json!(["isa"]));
    outcome
}

#[test]
fn a_comment_edit_passes_and_the_figures_are_in_the_result() {
    let Some(project) = gpu_project("[isa.gfx1151]\nrequire = [\"v_dot4\"]") else { return };
    project.append("kernels/gpu/gemv.hip", "// Only a comment.\n");
    let outcome = without_gpu(&project, "compare").exits(0).finds("gpu", "same-code");
    let figures = outcome.json["builds"]["gpu"]["isa"].as_array().unwrap();
    assert_eq!((figures.len(), &figures[0]["occupancy"]), (2, &json!(16)));
}

#[test]
fn a_planted_spill_fails_even_under_a_new_name() {
    let Some(project) = gpu_project("") else { return };
    write_kernel(&project, "#define RENAME\n#define SPILL 128", "");
    regresses(&project).says("matvec<128>: VGPR spills 0 -> ").omits("matvec<64>: VGPR spills");
    project.run("accept gpu/64x256/t1 --kind isa --reason 'Measured elsewhere'").exits(0);
    without_gpu(&project, "compare").exits(0).finds("gpu", "accepted");
}

#[test]
fn a_rename_alone_is_shown_and_passes() {
    let tables = "[isa.gfx1151]\nfunctions = \"NAME\"\nmax_spills = 0";
    let Some(project) = gpu_project(&tables.replace("NAME", "gemv")) else { return };
    write_kernel(&project, "#define RENAME", &tables.replace("NAME", "matvec"));
    without_gpu(&project, "compare").exits(0).says("matvec<64>: was gemv<64>");
}

#[test]
fn a_record_holds_the_figures_and_gates_only_its_own_compilers_code() {
    let Some(project) = gpu_project("") else { return };
    let recorded = without_gpu(&project, "record").exits(0);
    let path = recorded.text.lines().find_map(|line| line.strip_prefix("wrote ")).unwrap();
    project.commit("Record a baseline");
    write_kernel(&project, "#define HOARD", "");
    let new = without_gpu(&project, "run").exits(0).json.to_string();
    project.write("../new.json", &new);
    project.run(&format!("diff {path} ../new.json")).exits(1).says("occupancy 16 -> 10");
    project.write("../new.json", new.replace("clang version ", "clang version 9"));
    project.run(&format!("diff {path} ../new.json")).exits(0).says("machine code is not gated");
}

#[test]
fn lower_occupancy_fails() {
    let Some(project) = gpu_project("") else { return };
    write_kernel(&project, "#define HOARD", "");
    regresses(&project).says("occupancy 16 -> 10 (limited by VGPRs)");
}

#[test]
fn a_lost_dot_product_fails_and_a_patch_cannot_drop_the_rule() {
    let Some(project) = gpu_project("[isa.gfx1151]\nrequire_in_loop = [\"v_dot4\"]") else {
        return;
    };
    write_kernel(&project, "#define NO_DOT", "");
    regresses(&project)
        .says("lost its dot products (v_dot4_i32_iu8)")
        .says("[isa.gfx1151] require_in_loop v_dot4: none in gemv<")
        .says("the base's rule");
}

#[test]
fn a_load_that_waits_for_another_fails() {
    let tables = "[isa.gfx1151]\nmax_load_trips = 1";
    let Some(project) = gpu_project(tables) else { return };
    project.run("isa").exits(0);
    let source = project.read("kernels/gpu/gemv.hip");
    project.write("kernels/gpu/gemv.hip", source.replace("(a.x)[i]", "(a.x)[w[i] & 1]"));
    regresses(&project).says("[isa.gfx1151] max_load_trips 1: 2 trips to memory in gemv<");
}

#[test]
fn the_read_ceiling_issues_its_loads_before_it_waits() {
    let Some(project) = gpu_project("[isa.gfx1151]\nmax_load_trips = 1") else { return };
    project.write("kernels/gpu/gemv.hip", include_str!("../../../assets/ceiling/gpu_read.hip"));
    let outcome = project.json("isa").exits(0);
    let widest = function(&outcome, "plain_read<256, 8, true>");
    assert_eq!(
        (&widest["mix"]["loads"], &widest["mix"]["load_trips"]),
        (&json!({"128": 8}), &json!(1))
    );
}

#[test]
fn a_rule_fails_the_patch_that_adds_it_but_not_later_ones() {
    let Some(project) = gpu_project("") else { return };
    write_kernel(&project, "", "[isa.gfx1151]\nforbid = [\"v_dot*\"]");
    regresses(&project).says("forbid v_dot*: 1 in gemv<");
    project.run("isa").exits(1).says("FAIL");
    project.commit("Add a rule that fails");
    without_gpu(&project, "compare").exits(0).says("the base fails this too");
}

#[test]
fn a_table_brings_another_target_under_the_gate() {
    let tables = "[isa.gfx942]\nrequire = [\"v_dot4*\"]";
    let Some(project) = gpu_project(tables) else { return };
    write_kernel(&project, "#ifdef __GFX9__\n#define NO_DOT\n#endif", tables);
    regresses(&project).says("[isa.gfx942] require v_dot4*: none");
}

#[test]
fn a_cpu_table_is_checked_for_a_processor_that_the_host_need_not_be() {
    if !cfg!(target_arch = "x86_64") {
        return;
    }
    let project = Project::new();
    project.append("kernels/toy/kernel.toml", "[isa.x86-64-v3]\nforbid = [\"div\", \"idiv\"]\n");
    project.commit("Forbid division");
    project.append("kernels/toy/gemv.cpp", "int share(int a, int b) { return a / b; }\n");
    let outcome = project.json("compare").exits(1).says("forbid idiv: 1 in share");
    assert_eq!(outcome.case("toy")["reasons"], json!(["isa"]));
}

#[test]
fn a_table_that_could_never_hold_is_an_error() {
    let project = Project::new();
    let config = project.read("kernels/toy/kernel.toml");
    for (table, message) in [
        ("[isa.gfx1151]", "[isa.gfx1151] is no target for a cpu kernel"),
        ("[isa.znver5]\nrequires = []", "did you mean `require`?"),
        (
            "[isa.znver5]\nforbid = [\"div eax\"]",
            "kernel.toml:4: \"div eax\" does not name an instruction",
        ),
    ] {
        project.write("kernels/toy/kernel.toml", format!("{config}{table}\n"));
        project.run("isa").exits(2).says(message);
    }
}
