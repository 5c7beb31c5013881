//! Under a regression, the first line names its cause.

use crate::project::{HUNGRY, Project, SLOW};
use crate::skip::skip;

/// A sum that the compiler vectorises unless STEP stops it.
const SUM: &str = "#include <harness_kernel.h>
#ifndef STEP
#define STEP
#endif
int hk_gemv(const hk_gemv_args *a) {
  const size_t cols = a->cols / 64 * 64;
  for (size_t r = 0; r < a->rows; ++r) {
    const int8_t *w = static_cast<const int8_t *>(a->weights) + r * cols;
    int sum = 0;
    for (size_t c = 0; c < cols; ++c) { sum += w[c] * a->x[c]; STEP; }
    a->y[r] = a->x_scale * a->row_scales[r] * sum;
  }
  return 0;
}";

#[track_caller]
fn blames(project: &Project, kind: &str, words: &str) {
    let outcome = project.json("compare main --markdown ../page.md --html ../page.html").exits(1);
    let first = &outcome.cases()[0]["why"][0];
    assert!(
        first["kind"] == kind && first["text"].as_str().unwrap().contains(words),
        "{}",
        outcome.text
    );
    let under = outcome.text.split_once("what changed:\n").unwrap().1;
    assert!(under.lines().next().unwrap().contains(words), "{}", outcome.text);
    for page in [outcome.text.clone(), project.read("../page.md"), project.read("../page.html")] {
        assert!(
            [words, "harness compare main -k", "--diff", "harness accept"]
                .iter()
                .all(|text| page.contains(text)),
            "{page}"
        );
    }
}

fn with_sum() -> Project {
    let project = Project::new();
    project.write("kernels/toy/gemv.cpp", SUM);
    project.append("kernels/toy/kernel.toml", "flags = ['-O3']\n");
    project.commit("Vectorise");
    project
}

#[test]
fn a_flag() {
    let project = with_sum();
    project.write(
        "kernels/toy/kernel.toml",
        project.read("kernels/toy/kernel.toml").replace("O3", "O0"),
    );
    blames(&project, "flags", "-O0");
}

#[test]
fn lost_vectorisation() {
    if !cfg!(target_arch = "x86_64") {
        return skip("an x86-64 processor");
    }
    let project = with_sum();
    project.write(
        "kernels/toy/gemv.cpp",
        format!("#define STEP asm volatile(\"\" : \"+r\"(sum))\n{SUM}"),
    );
    blames(&project, "vectorisation", "no longer vectorised");
}

#[test]
fn a_spill() {
    let project = Project::empty();
    project.run("init --hip").exits(0);
    project.git("clean -fdq kernels/example");
    if project.run("isa").code != 0 {
        return skip("a HIP compiler");
    }
    project.commit("Add the example");
    let (file, plant) =
        ("kernels/example-hip/gemv.hip", "volatile int big[99]; big[threadIdx.x % 99] = 1;");
    let source = project.read(file);
    let body =
        source.find("__global__").and_then(|at| Some(at + source[at..].find('{')? + 1)).unwrap();
    project.write(file, [&source[..body], plant, &source[body..]].concat());
    blames(&project, "registers", "spills, scratch bytes 0");
}

#[test]
fn more_bytes() {
    let project = Project::new();
    project.kernel("toy", HUNGRY);
    blames(&project, "bytes", "a call reads more");
}

#[test]
fn another_code_path() {
    let project = Project::new();
    let describes =
        |path| format!("extern \"C\" const char *hk_describe() {{ return \"{path}\"; }}");
    project.kernel("toy", &describes("wide"));
    project.commit("Name the path");
    project.kernel("toy", &format!("{SLOW}\n{}", describes("narrow")));
    blames(&project, "code-path", "narrow");
    project.run("compare main").says("edited: kernels/toy/gemv.cpp");
}
