//! GPU code that is gated without being run, and commands that need a GPU.

use crate::project::Project;
use crate::skip::skip;

/// It calls code that is not there, as one file of an engine would.
const ENGINE: &str = "#include <hip/hip_runtime.h>
    void elsewhere();
    void host() { elsewhere(); }
    __global__ void steady(float *y) { y[threadIdx.x] = 1; }
    __global__ void edited(float *y, int at) { y[threadIdx.x] = at; }\n";
const SPILLS: &str = "volatile float big[300]; big[at] = 1; y[threadIdx.x] = big[at / 2];";

fn project(config: &str) -> Option<Project> {
    let project = Project::empty();
    project.write("harness.toml", "kernels = ['kernels/*']\nshapes = ['8x8', '16x16']");
    project.write("src/engine.hip", ENGINE);
    project.write("kernels/engine/kernel.toml", config);
    project.commit("Inspect the engine");
    let outcome = project.json("check");
    let lacks_compiler = outcome.case("engine")["detail"]
        .as_str()
        .is_some_and(|why| why.contains("ROCm") && !why.contains("built"));
    if lacks_compiler {
        skip("a HIP compiler");
    }
    (!lacks_compiler).then_some(project)
}

#[test]
fn sources_or_a_library_go_under_the_isa_gate_with_one_finding_a_function() {
    for keys in [
        "sources = ['../../src/engine.hip']",
        "build = ['{hip_compiler} {hip_flags} -O2 -fPIC -shared src/engine.hip -o {build}/lib.so {hip_link_flags}']
         library = '{build}/lib.so'",
    ] {
        let Some(project) = project(&format!("backend = 'hip'\ninspect_only = true\n{keys}\n")) else { return };
        project.run("check").exits(0).says("NOT CHECKED: 1 inspected");
        project.replace("src/engine.hip", "= 1;", "= 2;");
        let outcome = project.json("compare main --strict").exits(0).says("NOT CHECKED").omits("PASS");
        assert!(outcome.case("engine")["verdict"].is_null());
        project.replace("src/engine.hip", "y[threadIdx.x] = at;", SPILLS);
        let outcome = project.json("compare main").exits(1).finds("engine", "regressed").omits("steady");
        assert_eq!((outcome.cases().len(), outcome.text.matches("edited: scratch bytes 0 ->").count()), (1, 1), "{}", outcome.text);
        project.write("src/engine.hip", "");
        project.run("compare main").exits(3).says("holds no GPU function for gfx1151");
    }
}

#[test]
fn a_kernel_cannot_leave_the_timing_gate_by_being_only_inspected() {
    let Some(project) =
        project("backend = 'hip'\ninspect_only = true\nsources = ['../../src/engine.hip']")
    else {
        return;
    };
    project.kernel("toy", "");
    project.commit("Add a kernel that runs");
    project.write("kernels/toy/kernel.toml", project.read("kernels/engine/kernel.toml"));
    project.run("compare main").exits(1).says("2 missing");
}

#[test]
fn a_command_that_needs_a_gpu_is_built_with_the_hip_compiler_and_not_run() {
    let config = "backend = 'command'\nneeds_gpu = true\nrun = 'false'
        build = ['{hip_compiler} {hip_flags} -c src/engine.hip -o {build}/{gpu_arch}.o', 'test -s {build}/gfx1151.o']";
    let Some(project) = project(config) else { return };
    project.run("check").exits(2).says("built but not run, since it needs a GPU");
    project.append("src/engine.hip", "oops");
    project.run("check").exits(2).says("engine does not build");
}
