//! Finding ROCm, and building with it.

use std::path::Path;
use std::process::Command;

use super::{Machine, program};
use crate::project::{Outcome, TOY};

#[test]
fn a_kernel_with_two_sources_links_and_builds_alike_each_time() {
    let Some(machine) = Machine::new() else { return };
    let project = &machine.project;
    project
        .write("kernels/gpu/kernel.toml", "backend = 'hip'\nsources = ['gemv.hip', 'more.hip']\n");
    project
        .write("kernels/gpu/more.hip", "#include <hip/hip_runtime.h>\n__global__ void more() {}\n");
    project.commit("Add a source");
    // A flag that changes no code makes it build again, under another command line.
    project.append("kernels/gpu/kernel.toml", "flags = ['-DUNUSED']\n");
    machine.json("compare --changed-only", "").exits(0).finds("gpu", "same-code");
}

#[test]
fn headers_come_from_the_chosen_rocm_and_not_from_the_system_or_hip_path() {
    let Some(machine) = Machine::new().map(Machine::own_rocm) else { return };
    let headers = machine.rocm.join("include/hip");
    std::fs::remove_file(&headers).unwrap();
    Outcome::of(Command::new("cp").args(["-rs", "/usr/include/hip"]).arg(&headers)).exits(0);
    std::fs::remove_file(headers.join("hip_ext.h")).unwrap();
    std::fs::write(headers.join("hip_ext.h"), "#define IS_CHOSEN\n").unwrap();
    let source = "#include <hip/hip_ext.h>\n#ifndef IS_CHOSEN\n#error other headers\n#endif\n";
    machine.project.write("kernels/gpu/gemv.hip", format!("{source}{TOY}"));
    Outcome::of(machine.command("check", "").env("HIP_PATH", "/usr")).exits(0);
}

#[test]
fn a_rocm_path_that_names_no_rocm_is_told_of() {
    let Some(machine) = Machine::new() else { return };
    let kernel = "#include <hip/hip_runtime.h>\n__global__ void idle() {}";
    machine.project.write("kernels/gpu/gemv.hip", format!("{kernel}\n{TOY}"));
    for (folder, fault) in [("absent", "is no folder"), ("lib", "holds no include/hip")] {
        for line in ["isa --no-rga", "doctor --quick"] {
            let mut command = machine.command(line, "");
            Outcome::of(command.env("ROCM_PATH", machine.rocm.join(folder))).exits(0).says(fault);
        }
    }
}

#[test]
fn a_rocm_that_pip_installed_is_found_and_its_own_profiler_comes_before_the_paths() {
    let Some(machine) = Machine::new() else { return };
    let bin = machine.project.outside.path().join("bin");
    program(&bin.join("rocm-sdk"), &format!("echo '{}'", machine.rocm.display()));
    program(&bin.join("rocprofv3"), "echo 'of another ROCm' >&2; exit 1");
    let path = format!("{}:{}", bin.display(), env!("PATH"));
    for has_variable in [true, false] {
        let mut command = machine.command("check --profile --require hip --shape 1024x1024", "");
        if !has_variable {
            command.env_remove("ROCM_PATH");
        }
        let outcome = machine.project.json_of(command.env("PATH", &path)).exits(0);
        assert_eq!(outcome.case("gpu")["bytes_read"]["source"], "rocprofv3 FETCH_SIZE");
    }
}

#[test]
fn rocms_composable_kernel_gives_way_to_the_pinned_one_if_it_does_not_know_gfx1151() {
    let Some(machine) = Machine::new().map(Machine::own_rocm) else { return };
    let write = |path: &Path, text: &str| {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    };
    let toolchains = machine.project.outside.path().join("toolchains");
    write(&toolchains.join("ck/sdk.toml"), "version = 'pinned'\nflags = []\n");
    write(&machine.rocm.join("include/ck_tile/core.hpp"), "");
    for (targets, chosen) in [("__gfx1100__", "ck pinned"), ("__gfx1151__", "ck (own install")] {
        write(&machine.rocm.join("include/ck_tile/core/config.hpp"), targets);
        let mut doctor = machine.command("doctor --quick", "");
        Outcome::of(doctor.env("HARNESS_TOOLCHAINS", &toolchains)).exits(0).says(chosen);
    }
}

#[test]
fn headers_that_are_too_old_for_the_code_are_named_with_the_version_that_it_needs() {
    let Some(machine) = Machine::new() else { return };
    let version = std::fs::read_to_string("/usr/include/hip/hip_version.h").unwrap();
    if !version.contains("HIP_VERSION_MAJOR 5") {
        return crate::skip::skip("a distribution's HIP 5");
    }
    let kernel = "__global__ void sum(int *p) { *p = __shfl_xor_sync(~0ull, *p, 1); }";
    machine
        .project
        .write("kernels/gpu/gemv.hip", format!("#include <hip/hip_runtime.h>\n{kernel}\n{TOY}"));
    let told = machine.json("check", "").exits(2).says("__shfl_xor_sync needs HIP 7.0 or later");
    told.says("harness install-toolchains hip-headers");
}

#[test]
fn a_rocm_that_is_too_old_for_gfx1151_is_named_whether_or_not_it_crashes() {
    let Some(machine) = Machine::with_release("7.10.0") else { return };
    let too_old = "ROCm 7.10.0 is too old for gfx1151";
    machine.json("doctor --quick --require hip", "queue-crash").exits(2).says(too_old);
    machine.json("check --require hip", "queue-crash").exits(2).says(too_old).says("SIGSEGV");
    let software = &machine.json("check", "").exits(0).says(too_old).json["machine"]["software"];
    assert_eq!([&software["rocm"], &software["gpu driver"]], ["7.10.0", "Linux's amdgpu"]);
}
