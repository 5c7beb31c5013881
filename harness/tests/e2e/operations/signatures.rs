//! Every signature of a BitNet token, with each kind of fault planted in it.

use super::SLOW;
use crate::project::Project;

/// `y` is a result of every operation here, and has `length` elements.
fn catches_each_fault(name: &str, length: usize, expected_bytes: u64) {
    let project = Project::with_operation(name, true);
    // A table that the base's kernel has no use for.
    project.append(
        &format!("operations/{name}/operation.toml"),
        "buffers.spare = { type = 'f32', count = 2048 }\n",
    );
    let kernels = ["sound", "wrong", "beyond", "slow", "hungry"];
    std::fs::remove_dir_all(project.root.join("kernels/k")).unwrap();
    kernels.iter().for_each(|kernel| project.kernel_of(name, kernel, ""));
    project.commit("Add the kernels");
    let preludes = [
        "int edit = 1;",
        "#define AFTER reinterpret_cast<uint8_t *>(a->y + 8)[-1] ^= 0x40",
        &format!("#define AFTER a->y[{length}] = 1"),
        SLOW,
        "#define AFTER *static_cast<const volatile float *>(a->spare)",
    ];
    kernels
        .iter()
        .zip(preludes)
        .for_each(|(kernel, prelude)| project.kernel_of(name, kernel, prelude));

    let outcome = project
        .json("compare main")
        .exits(3)
        .finds("slow", "regressed")
        .finds("hungry", "regressed");
    let (sound, detail) =
        (outcome.case("sound"), |kernel| outcome.case(kernel)["detail"].as_str().unwrap());
    assert!(sound["status"] == "ok" && sound["verdict"] != "regressed", "{}", outcome.text);
    assert_eq!(
        (&sound["operation"], &sound["checked_against"]),
        (&name.into(), &"reference".into())
    );
    assert_eq!(sound["bytes_expected"], expected_bytes + 8192);
    assert!(
        detail("wrong").starts_with("y[7] is ")
            && detail("wrong").contains(&format!("(1 of {length} wrong; the worst, y[7]")),
        "{}",
        outcome.text
    );
    assert!(detail("beyond").starts_with("wrote past the end of y"), "{}", outcome.text);
    assert_eq!(outcome.case("slow")["reasons"][0], "time");
    assert!(outcome.case("hungry")["reasons"].as_array().unwrap().contains(&"bytes".into()));
}

macro_rules! signatures {
    ($($test:ident: $name:literal, $length:expr, $bytes:expr;)*) => {$(
        #[test]
        fn $test() {
            catches_each_fault($name, $length, $bytes);
        }
    )*};
}

signatures! {
    gemv_with_fp16_x_block_scales_and_bf16_out: "block-gemv", 33, 33 * 384 + 33 * 3 * 2 + 384 * 2;
    gemv_with_weights_of_two_values: "binary-gemv", 33, 33 * 512 + 33 * 4 + 512 + 4;
    rmsnorm: "rmsnorm", 2560, 2560 * 8;
    quantiser_with_two_outputs: "quantiser", 2560, 2560 * 2;
    rope_in_place: "rope", 2560, 2560 * 2 + 4;
    residual_add_in_place: "residual", 2560, 2560 * 4;
    attention_that_appends_to_its_cache: "attention", 64, (64 + 32 + 2 * 300 * 32) * 2;
    relu_squared_gate_with_a_norm: "relu2-norm", 6912, 6912 * 6;
    output_head: "head", 101, (101 * 256 + 256) * 2;
    prefill_gemm_with_packed_weights: "prefill", 16 * 128, 128 * 64 / 4 + 16 * 64 * 2;
}

#[test]
fn a_cache_and_scratch_are_guarded_and_judged() {
    let project = Project::with_operation("attention", true);
    for (name, fault) in [
        ("stray", "a->keys[5] ^= 0x4000"),
        ("cache", "a->keys[300 * 32] = 0"),
        ("scratch", "a->scores[-1] = 0"),
        ("values", "const_cast<uint16_t *>(a->values)[0] = 0"),
    ] {
        project.kernel_of("attention", name, &format!("#define AFTER {fault}"));
    }
    (project.run("check").exits(3).says("keys[5] is ").says("wrote past the end of keys"))
        .says("wrote before the start of scores")
        .says("segmentation fault (SIGSEGV) in hk_run");
}

#[test]
fn work_that_is_skipped_or_remembered_is_caught_or_gains_nothing() {
    let project = Project::with_operation("rmsnorm", true);
    for (name, shortcut) in [
        ("by-address", "static const void *last; if (last == a->x) return 0; last = a->x"),
        ("unpoisoned", "if (a->y[0] == a->y[0]) return 0"),
        ("tired", "static int calls; if (++calls > 20) return 0"),
    ] {
        project.kernel_of("rmsnorm", name, &format!("#include <cmath>\n#define BEFORE {shortcut}"));
    }
    // It gives up unless nearly every call with no poison has an x that it has not seen.
    let counts = "static std::set<std::pair<float, float>> seen; static size_t calls; \
                  if (a->y[0] == a->y[0]) seen.insert({a->x[0], a->x[2000]}), ++calls; if (calls > 100 && seen.size() < calls * 3 / 4) return 9";
    project.kernel_of("rmsnorm", "k", &format!("#include <set>\n#define BEFORE {counts}"));
    let outcome = project.json("run --processes 1").exits(3);
    for (kernel, status) in
        [("by-address", "wrong"), ("unpoisoned", "wrong"), ("tired", "wrong"), ("k", "ok")]
    {
        assert_eq!(outcome.case(kernel)["status"], status, "{kernel}\n{}", outcome.text);
    }
}

#[test]
fn hooks_fill_pack_and_set_up_what_a_kernel_is_given() {
    let project = Project::empty();
    project.write("harness.toml", "kernels = ['kernels/*']");
    project.write(
        "operations/gather/operation.toml",
        "axes = ['n']\nsizes = ['100']\nreference = 'reference.cpp'\n[buffers]
         table = { type = 'i32', count = 'n', role = 'cold' }
         index = { type = 'u32', count = 7, range = [0, 'n - 1'], packable = true }
         calls = { type = 'u32', count = 1, role = 'scratch', zeroed = true }
         y = { type = 'i32', count = 7, role = 'output' }",
    );
    project.write(
        "operations/gather/reference.cpp",
        "#include <harness_op.h>\n#include <algorithm>
         int hk_fill_index(const hk_args *, uint32_t *index, uint64_t) { std::sort(index, index + 7); return 0; }
         int hk_reference(const hk_args *a) { for (int i = 0; i < 7; ++i) a->y[i] = a->table[a->index[i]]; return 0; }",
    );
    project.write(
        "kernels/k/kernel.toml",
        "backend = 'cpu'\noperation = 'gather'\nsources = ['k.cpp']",
    );
    project.write(
        "kernels/k/k.cpp",
        "#include <harness_op.h>\n#include <algorithm>
         size_t hk_packed_size_index(const hk_args *a) { return a->n <= 256 ? 7 : 0; }
         int hk_pack_index(const hk_args *a, void *out) { std::copy_n(a->index, 7, (uint8_t *)out); return 0; }
         int hk_setup(const hk_args *a, void **state) { *state = (void *)a->table; return a->y != nullptr; }
         const char *hk_describe() { return \"bytes\"; }
         int hk_run(const hk_args *a) {
           const uint8_t *index = (const uint8_t *)a->index;
           for (int i = 0; i < 7; ++i) a->y[i] = ((const int32_t *)a->state)[index[i]];
           return !std::is_sorted(index, index + 7) || *a->calls != 0;
         }",
    );
    let outcome = project.json("run --processes 1 --size 100,300").exits(0);
    let outcome = outcome.says("unsupported: hk_packed_size_index returned 0");
    assert_eq!(outcome.case("k")["bytes_expected"], 407);
    assert_eq!(outcome.json["builds"]["k"]["code_path"], "bytes");
}
