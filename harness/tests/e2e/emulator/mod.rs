//! HIP kernels with no GPU: the real compiler's gfx1151 code, run by the emulator.

mod differential;
mod faults;
mod gate;

use std::path::Path;

use crate::project::{Outcome, Project};
use crate::skip::skip;

/// Each row's sum, by a workgroup of four waves. The macros plant faults.
const ROW_SUM: &str = include_str!("../../fixtures/emulator/row_sum.hip");
const OPERATION: &str = "axes = ['rows', 'cols']\nsizes = ['16x500']\nreference = 'reference.cpp'
    buffers.w = { type = 'f32', count = 'rows * cols', role = 'cold' }
    buffers.y = { type = 'f32', count = 'rows', role = 'output' }";
const REFERENCE: &str = "#include <harness_op.h>
    int hk_reference(const hk_args *a) {
      for (size_t row = 0; row < a->rows; ++row) {
        double sum = 0;
        for (size_t c = 0; c < a->cols; ++c) sum += a->w[row * a->cols + c];
        a->y[row] = float(sum);
      }
      return 0;
    }";

/// A suite with one operation, named `op`. `None`, and the test is skipped, where it cannot be emulated.
fn suite(operation: &str, reference: &str) -> Option<Project> {
    if Path::new("/dev/kfd").exists() || Path::new("/dev/nvidiactl").exists() {
        skip("a machine with no GPU");
        return None;
    }
    let project = Project::empty();
    project.write("harness.toml", "kernels = ['kernels/*']");
    project.write("operations/op/operation.toml", operation);
    project.write("operations/op/reference.cpp", reference);
    Some(project)
}

fn add_kernel(project: &Project, name: &str, flags: &str, source: &str) {
    let config =
        format!("backend = 'hip'\noperation = 'op'\nsources = ['run.hip']\nflags = [{flags}]\n");
    project.write(&format!("kernels/{name}/kernel.toml"), config);
    project.write(&format!("kernels/{name}/run.hip"), source);
}

fn row_sum(project: &Project, name: &str, prelude: &str) {
    add_kernel(project, name, "'-O3'", &format!("{prelude}\n#line 1\n{ROW_SUM}"));
}

/// `None`, and the test is skipped, where nothing could be built.
fn built(outcome: Outcome) -> Option<Outcome> {
    let is_built = outcome.json["builds"].as_object().is_none_or(|builds| !builds.is_empty());
    if !is_built {
        skip("a HIP compiler");
    }
    is_built.then_some(outcome)
}

/// One commit, with the right kernel `sum`.
fn committed() -> Option<Project> {
    let project = suite(OPERATION, REFERENCE)?;
    row_sum(&project, "sum", "");
    project.commit("Add the suite");
    built(project.json("check"))?.exits(0);
    Some(project)
}
