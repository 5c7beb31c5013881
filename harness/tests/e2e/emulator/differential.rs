//! Seeded programs, compiled from one source for the host and for gfx1151, must agree to the bit.

use std::fmt::Write;

use super::{add_kernel, built, suite};
use crate::project::Project;

const SUPPORT: &str = include_str!("../../fixtures/emulator/program.h");
const STATEMENTS: usize = 160;
const VARIABLES: usize = 3;
const INTEGERS: [&str; 8] = ["u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64"];
const FLOATS: [&str; 3] = ["f16", "f32", "f64"];
/// Functions of fixtures/emulator/program.h that take three values of one type.
const OF_ANY: [&str; 8] = ["plus", "minus", "times", "quotient", "least", "most", "median", "pick"];
const OF_INTEGERS: [&str; 14] = [
    "modulo",
    "mix",
    "shift_left",
    "shift_right",
    "rotate",
    "field",
    "count_bits",
    "high_product",
    "multiply_add",
    "saturate",
    "shuffle",
    "by_constant",
    "look_up",
    "repeat",
];
const OF_FLOATS: [&str; 8] =
    ["fused", "root", "rounded", "magnitude", "scaled", "classified", "unit_clamp", "pairwise"];

/// It writes one word for each statement, so that a difference names the statement.
fn program(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let types = [&INTEGERS[..], &FLOATS, &["u32", "i32", "f32", "f32"]].concat();
    let mut text = format!("{SUPPORT}\nBOTH void program(u64 seed, i32 *out) {{\n");
    for kind in INTEGERS.iter().chain(&FLOATS) {
        writeln!(
            text,
            "{kind} {kind}s[{VARIABLES}]; for (auto &v : {kind}s) v = draw<{kind}>(seed);"
        )
        .unwrap();
    }
    for index in 0..STATEMENTS {
        let [kind, other] = [(); 2].map(|()| types[random.usize(..types.len())]);
        let [target, a, b, c] =
            [kind; 4].map(|kind| format!("{kind}s[{}]", random.usize(..VARIABLES)));
        let functions =
            [&OF_ANY[..], if FLOATS.contains(&kind) { &OF_FLOATS } else { &OF_INTEGERS }].concat();
        let value = match random.usize(..8) {
            0 => format!("convert<{kind}>({other}s[0])"),
            1 => format!("draw<{kind}>(seed)"),
            _ => format!("{}({a}, {b}, {c})", functions[random.usize(..functions.len())]),
        };
        let guard = if random.usize(..6) == 0 {
            format!("if ({other}s[1] < {other}s[2]) ")
        } else {
            String::new()
        };
        writeln!(text, "{guard}{target} = {value}; out[{index}] = digest({target});").unwrap();
    }
    text + "}\n"
}

/// Each program runs with a seed for each lane, and with one for each wave, which gives scalar code.
const KERNEL: &str = "#include <harness_op.h>\n#include <hip/hip_runtime.h>\n#include \"../../operations/op/program.h\"
    __global__ __launch_bounds__(32) void by_lane(u32 first, i32 *out) {
      const u32 at = first + blockIdx.x * 32 + threadIdx.x;
      program(at, out + at * STATEMENTS);
    }
    __global__ __launch_bounds__(32) void by_wave(i32 *out) { program(blockIdx.x, out + blockIdx.x * STATEMENTS); }
    int hk_run(const hk_args *a) {
      by_wave<<<a->n / 2, 1, 0, hipStream_t(a->stream)>>>(a->y);
      by_lane<<<a->n / 64, 32, 0, hipStream_t(a->stream)>>>(a->n / 2, a->y);
      return hipGetLastError();
    }";
const REFERENCE: &str = "#include <harness_op.h>\n#include \"program.h\"
    int hk_reference(const hk_args *a) {
      for (u32 at = 0; at < a->n; ++at) program(at, a->y + at * STATEMENTS);
      return 0;
    }";

fn operation(words: usize) -> String {
    format!(
        "axes = ['n']\nsizes = ['256']\nreference = 'reference.cpp'\nflags = ['-ffp-contract=off']
         buffers.x = {{ type = 'i32', count = 'n' }}
         buffers.y = {{ type = 'i32', count = 'n * {words}', role = 'output' }}"
    )
}

/// Checks every kernel with the usual compiler, and with clang 22 where that is installed.
fn agree(project: &Project, what: &str) {
    for compiler in [None].into_iter().chain(which::which("clang++-22").ok().map(Some)) {
        let mut command = project.command("check");
        command.envs(compiler.iter().map(|compiler| ("HIPCXX", compiler)));
        let Some(outcome) = built(project.json_of(&mut command)) else { return };
        let are_right =
            outcome.code == 0 && outcome.cases().iter().all(|case| case["status"] == "emulated");
        assert!(are_right, "{what}, {compiler:?}:\n{}", outcome.text);
    }
}

/// HARNESS_TEST_PROGRAMS asks for more seeds than the first.
#[test]
fn seeded_programs_give_what_the_host_gives() {
    let count = std::env::var("HARNESS_TEST_PROGRAMS").map_or(1, |count| count.parse().unwrap());
    for seed in 0..count {
        let Some(project) = suite(&operation(STATEMENTS), REFERENCE) else { return };
        project.write(
            "operations/op/program.h",
            format!("#define STATEMENTS {STATEMENTS}\n{}", program(seed)),
        );
        for level in ["O3", ["O1", "Os", "O0"][seed as usize % 3]] {
            add_kernel(&project, level, &format!("'-{level}', '-ffp-contract=off'"), KERNEL);
        }
        agree(&project, &format!("seed {seed}"));
    }
}

#[test]
fn wave_functions_give_what_plain_loops_give() {
    let source = include_str!("../../fixtures/emulator/waves.hip");
    let Some(project) = suite(&operation(48), source) else { return };
    add_kernel(&project, "waves", "'-O3'", source);
    agree(&project, "waves.hip");
}
