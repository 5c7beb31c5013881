//! What the emulator sees that a GPU does not, beside right kernels that look much the same.

use super::{OPERATION, REFERENCE, built, row_sum, suite};

const FORK: &str = "#define FORK hipStream_t side; hipEvent_t event; \
    hipStreamCreateWithFlags(&side, hipStreamNonBlocking); hipEventCreate(&event); \
    hipEventRecord(event, stream); hipStreamWaitEvent(side, event, 0); \
    row_sum<<<8, 128, 0, stream>>>(*a, 0); row_sum<<<8, 128, 0, side>>>(*a, 8)\n";

/// Each is a kernel's macros, its status, and words of its detail.
fn check(kernels: &[(&str, &str, &[&str])]) {
    let Some(project) = suite(OPERATION, REFERENCE) else { return };
    for (index, (prelude, ..)) in kernels.iter().enumerate() {
        row_sum(&project, &format!("k{index}"), &format!("{FORK}{prelude}"));
    }
    let Some(outcome) = built(project.json("check")) else { return };
    for (index, (prelude, status, words)) in kernels.iter().enumerate() {
        let case = outcome.case(&format!("k{index}"));
        let detail = case["detail"].as_str().unwrap_or_default();
        assert_eq!(case["status"], *status, "{prelude}: {detail}");
        assert!(words.iter().all(|word| detail.contains(word)), "{prelude}: {detail}");
    }
}

#[test]
fn shared_memory_needs_its_barrier_and_its_values() {
    check(&[
        (
            "#define BARRIER",
            "wrong",
            &["race in shared memory", "row_sum", "run.hip:28", "run.hip:32"],
        ),
        ("#define PARTS 8", "wrong", &["never written", "of y", "byte 16 of shared memory"]),
        // Garbage is loaded and dropped, and every wave stores the same flag.
        (
            "#define BARRIER __shared__ volatile float spare[2]; spare[0] = 1; __syncthreads(); \
             if (spare[1] > 0 && a.rows == 0) return",
            "emulated",
            &[],
        ),
    ]);
}

#[test]
fn each_access_is_held_to_its_own_buffer() {
    check(&[
        (
            "#define FINISH a.y[row] = a.y[a.rows + 2048] = sum",
            "wrong",
            &["writes byte 8256 of y, past the end"],
        ),
        (
            "#define TERM w[c] + 0 * w[c + 1]",
            "wrong",
            &["reads byte 32000 of w, past the end", "run.hip:26"],
        ),
    ]);
}

#[test]
fn an_answer_may_not_depend_on_the_order_of_workgroups_or_streams() {
    check(&[
        (
            "#define FINISH a.y[row] = sum; if (row == 0) a.y[1] = 0",
            "wrong",
            &["byte 4 of y depends on the order"],
        ),
        ("#define LAUNCH FORK", "wrong", &["writes byte 32 of y", "does not go to a->stream"]),
        (
            "#define LAUNCH FORK; hipEventRecord(event, side); hipStreamWaitEvent(stream, event, 0)",
            "emulated",
            &[],
        ),
        (
            "#define LAUNCH FORK; hipMemsetAsync(a->y + 8, 0, 4, stream)",
            "wrong",
            &["race between streams"],
        ),
    ]);
}

#[test]
fn a_loop_that_never_ends_fails_and_a_wait_for_a_later_workgroup_does_not() {
    check(&[
        (
            "#define FINISH while (a.rows > 0) asm volatile(\"\"); a.y[row] = sum",
            "failed",
            &["hung", "row_sum"],
        ),
        (
            "#include <hip/hip_runtime.h>\n__device__ unsigned arrived;\n\
             #define FINISH const unsigned round = atomicAdd(&arrived, 1) / a.rows; \
             while (atomicAdd(&arrived, 0) / a.rows == round) {} a.y[row] = sum",
            "emulated",
            &[],
        ),
    ]);
}

#[test]
fn what_has_no_model_is_named_and_not_blamed() {
    check(&[
        (
            "#define FINISH asm volatile(\"s_ttracedata\"); a.y[row] = sum",
            "skipped",
            &["s_ttracedata"],
        ),
        (
            "#define LAUNCH hipGraph_t graph; if (hipGraphCreate(&graph, 0)) abort()",
            "skipped",
            &["hipGraphCreate"],
        ),
    ]);
}

#[test]
fn hard_inputs_are_tried_too() {
    check(&[("#define FINISH a.y[row] = sum / sum * sum", "wrong", &["zero"])]);
}
