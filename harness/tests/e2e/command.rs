//! The command backend.

use std::path::Path;

use serde_json::Value;

use crate::project::{Outcome, Project};

pub const PATTERN: &str = r"pattern = '(?<name>\w+): (?<time>[\d.]+) (?<unit>\S+)'";

/// The command `bench`, which runs `script`. Stated figures are exact, so verdicts are too.
pub fn project(config: &str, script: &str) -> Project {
    let project = Project::empty();
    project.write("harness.toml", "kernels = [\"kernels/*\"]\n");
    let config = format!("backend = \"command\"\nrun = \"sh bench.sh\"\n{config}\n");
    project.write("kernels/bench/kernel.toml", config);
    project.write("bench.sh", script);
    project.commit("Add the benchmark");
    project
}

pub fn result<'a>(outcome: &'a Outcome, name: &str) -> &'a Value {
    let found = outcome.cases().iter().find(|case| case["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in:\n{}", outcome.text))
}

#[test]
fn each_result_is_judged_in_its_own_direction() {
    let project = project(PATTERN, "echo 'a: 2 us  b: 40 tok/s  c: 40 tok/s  d: 900 MB/s  e: 1 s'");
    project
        .write("bench.sh", "echo 'a: 2000 ns  b: 20 tok/s  c: 80 tok/s  d: 0.9 GB/s  f: 1 s' >&2");
    let outcome = project.json("compare").exits(1).says("self-reported").says("20 tok/s");
    let verdicts = ["a", "b", "c", "d", "e", "f"].map(|name| &result(&outcome, name)["verdict"]);
    assert_eq!(verdicts, ["same", "regressed", "faster", "same", "missing", "new"]);
    assert_eq!(result(&outcome, "a")["time_ns"], 2000.0);
    assert!(result(&outcome, "a")["shape"].is_null());
    assert_eq!(result(&outcome, "b")["rate"]["value"], 20.0);
    assert_eq!(project.json("compare -k 'bench/*/*/c'").exits(0).cases().len(), 1);
}

#[test]
fn a_time_is_never_held_against_a_rate() {
    let project = project(PATTERN, "echo 'a: 2 ms'");
    project.write("bench.sh", "echo 'a: 9000 tok/s'");
    project.run("compare --strict --budget 1").exits(4).says("differ in unit or source");
}

#[test]
fn each_side_builds_its_own_files_outside_the_working_tree() {
    let project = Project::empty();
    project
        .write("harness.toml", "kernels = [\"k\"]\nshapes = [\"8x16\", \"4x16\"]\nthreads = [3]");
    let config = format!(
        "backend = 'command'\nbuild = ['c++ bench.cpp -o {{build}}/bench', 'touch litter']\n\
         run = '{{build}}/bench {{rows}} \"two words;\"'\nenv = {{ N = '{{threads}}' }}\n{PATTERN}"
    );
    project.write("k/kernel.toml", config);
    project.write("cost.h", "#define COST 1");
    project.write(
        "bench.cpp",
        "#include <cstdio>\n#include <cstdlib>\n#include \"cost.h\"\nint main(int n, char **v) {\n\
         printf(\"gemv: %d us\", COST * atoi(v[1]) * atoi(getenv(\"N\"))); return n != 3; }",
    );
    project.commit("Add the benchmark");
    project.write("cost.h", "#define COST 2");
    let outcome = project.json("compare -k k/8x16").exits(1).says("k/8x16/t3/gemv");
    assert_eq!(outcome.case("k")["time_ns"], 48e3);
    assert_eq!(outcome.case("k")["base"]["time_ns"], 24e3);
    assert_eq!(project.git("status --porcelain --ignored"), "M cost.h");
    project.write("cost.h", "#error broken header");
    project.run("compare").exits(2).says("k does not build").says("broken header");
}

#[test]
fn no_match_is_an_error_and_explain_shows_what_did() {
    let project = project(PATTERN, "echo 'a: 2.5 us'");
    project
        .run("check --explain")
        .exits(0)
        .says("sh bench.sh")
        .says("\"a: 2.5 us\" -> a = 2.50 us");
    project.write("bench.sh", "echo 'a took 2 us'");
    for line in ["run", "compare"] {
        project.run(line).exits(2).says("no result matched").says("a took 2 us");
    }
    project.write("bench.sh", "echo 'a: 2 apples'");
    project.run("check").exits(2).says("\"apples\" is neither a time");
}

#[test]
fn a_program_that_goes_wrong_is_named_with_its_cause() {
    let config = format!("{PATTERN}\ntimeout = '2s'\nfail_if = '^MISMATCH'");
    let project = project(&config, "echo 'a: 2 us'");
    let pid = project.outside.path().join("pid");
    for (script, status, cause) in [
        ("echo 'a: 1 us'; echo MISMATCH at 3".to_owned(), "wrong", "fail_if: MISMATCH at 3"),
        ("echo 'a: 1 us'; echo oops; exit 7".to_owned(), "failed", "7; its last output: oops"),
        ("kill -SEGV $$".to_owned(), "failed", "SIGSEGV"),
        ("head -c 80000000 /dev/zero".to_owned(), "failed", "limit of 64 MiB"),
        (format!("sleep 600 & echo $! > {}; wait", pid.display()), "failed", "hung for 2s"),
    ] {
        project.write("bench.sh", script);
        let outcome = project.json("compare").exits(3).says(cause);
        assert_eq!((outcome.cases().len(), &result(&outcome, "a")["status"]), (1, &status.into()));
    }
    let pid = std::fs::read_to_string(pid).unwrap();
    let state = std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())).unwrap_or_default();
    assert!(state.is_empty() || state.contains(") Z"), "{state}");
}

#[test]
fn a_skip_is_listed_unless_the_patch_causes_it() {
    let project = project(&format!("{PATTERN}\nskip_exit_code = 77"), "echo no GPU; exit 77");
    project.run("run").exits(2).says("skipped").says("no GPU");
    project.run("run --require command").exits(2).says("--require command");
    project.write("bench.sh", "echo 'a: 2 us'");
    assert_eq!(project.json("compare").exits(0).case("bench")["verdict"], "inconclusive");
    project.write("kernels/other/kernel.toml", "backend = 'command'\nrun = 'echo b: 1 s'\n");
    project.append("kernels/other/kernel.toml", PATTERN);
    project.commit("Run it");
    project.write("bench.sh", "exit 77");
    assert_eq!(result(&project.json("compare").exits(1), "a")["verdict"], "missing");
}

#[test]
fn records_of_a_command_gate_under_stored_and_diff() {
    let project = project(PATTERN, "echo 'a: 2 us  b: 3 us'");
    project.write("stray", "");
    project.run("record --processes 2").exits(0);
    project.commit("Record");
    let recorded = project.git("ls-files baselines");
    project.write("bench.sh", "echo 'a: 4 us'");
    let outcome = project.json("compare --stored").exits(1);
    assert_eq!(["a", "b"].map(|name| &result(&outcome, name)["verdict"]), ["regressed", "missing"]);
    project.run(&format!("diff {recorded} {recorded}")).exits(0).says("2 same\n");
}

#[test]
fn wall_time_is_the_harnesss_own() {
    let project = project("parse = 'wall'", "sleep 0.05");
    let outcome = project.json("run --processes 1").exits(0).says("wall time");
    assert!(outcome.case("bench")["time_ns"].as_f64().unwrap() >= 5e7);
}

#[test]
fn ignored_files_are_reached_only_through_the_checkout() {
    let project =
        project(&format!("{PATTERN}\nenv = {{ DATA = '{{checkout}}/model' }}"), "cat model");
    project.write(".gitignore", "model");
    project.write("model", "a: 1 us");
    project.run("check").exits(3).says("No such file");
    project.write("bench.sh", "cat \"$DATA\"");
    project.run("check").exits(0);
}

#[test]
fn under_the_profiler_each_gpu_kernel_is_a_case() {
    let project = project("profile = true\n[limits]\ntime = '900%'", "echo gemv; echo norm");
    project.write("bench.sh", "echo gemv; echo fused");
    let stand_ins = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/stand-ins");
    let path = format!("{}:{}", stand_ins.display(), std::env::var("PATH").unwrap());
    let mut command = project.command("compare --no-counters");
    let outcome = project.json_of(command.env("PATH", path)).exits(1).says("mean of dispatches");
    let verdicts =
        ["gemv", "norm", "fused"].map(|k| &result(&outcome, &format!("gpu/{k}"))["verdict"]);
    assert_eq!(verdicts, ["same", "missing", "new"]);
    assert_eq!(result(&outcome, "gpu/gemv")["time_ns"], 20000.0);
}

#[test]
fn a_config_that_cannot_work_says_why() {
    let project = project("", "");
    for (config, cause) in [
        ("pattern = '(a'", "kernel.toml:3: regex parse error"),
        ("pattern = '(?<name>a)'", "no group for the number"),
        ("pattern = '(?<time>1)'", "has no unit"),
        ("parse = 'regex'", "add a line such as pattern"),
        ("parse = 'criterium'", "did you mean `criterion`?"),
        ("build = ['make -j{threads}']", "belongs in `run`"),
        ("build = ['make -C {biuld}']", "did you mean {build}?"),
        ("build = ['cd x && make']", "write sh -c"),
        ("sources = ['a.cpp']", "`sources` does not apply"),
        ("env = { R = '{rows}' }", "names no shapes"),
    ] {
        let config = format!("backend = 'command'\nrun = 'true'\n{config}");
        project.write("kernels/bench/kernel.toml", config);
        project.run("check").exits(2).says(cause);
    }
}

#[test]
fn saved_benchmark_output_is_imported_and_gated() {
    let project = Project::empty();
    let google =
        |time| format!(r#"{{"context":{{}},"benchmarks":[{{"name":"f","real_time":{time}}}]}}"#);
    let llama = |rate| format!(r#"{{"n_prompt":0,"n_gen":8,"avg_ts":{rate}}}"#);
    for (old, new, name, median) in
        [(google(10), google(20), "f", 10.0), (llama(50), llama(25), "tg8", 2e7)]
    {
        project.write("old", format!("\u{feff}{old}\r\n"));
        project.write("new", new);
        let kernel = &project.json("import old").exits(0).says("self-reported").json["kernels"][0];
        assert_eq!((&kernel["name"], &kernel["median_ns"]), (&name.into(), &median.into()));
        project.run("diff old new").exits(1);
        project.run("diff new old").exits(0).says("faster");
    }
    for (run, time) in [("new", 30), ("base", 90)] {
        project.write(&format!("criterion/f/{run}/benchmark.json"), r#"{"full_id":"g/f"}"#);
        project.write(
            &format!("criterion/f/{run}/sample.json"),
            format!(r#"{{"iters":[3],"times":[{time}]}}"#),
        );
    }
    assert_eq!(project.json("import criterion").exits(0).json["kernels"][0]["median_ns"], 10.0);
}

#[test]
fn ckprofilers_line_is_read_by_a_pattern_or_by_name() {
    let line = |ms| format!("echo 'Perf: {ms} ms, 3.50 TFlops, 120.5 GB/s, DeviceGemmToy<64, 32>'");
    let pattern = r"pattern = '(?<rate>[\d.]+) (?<unit>TFlops), .*GB/s, (?<name>.*)'";
    let by_pattern = project(pattern, &line("0.05"));
    by_pattern.write("note.txt", "x");
    by_pattern.run("compare").exits(0).says("3.50 TFLOP/s");
    let by_name = project("parse = 'ckprofiler'", &line("0.05"));
    by_name.write("bench.sh", line("0.10"));
    let outcome = by_name.json("compare").exits(1).says("self-reported (ckProfiler)");
    assert_eq!(result(&outcome, "DeviceGemmToy<64, 32>")["time_ns"], 1e5);
}

#[test]
fn each_known_format_is_a_value_of_parse() {
    let nvbench = r#"{"benchmarks": [{"name": "f", "states": [{"name": "N=1", "summaries":
        [{"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "value": "2e-6"}]}]}]}]}"#;
    for (parse, output, name, remedy) in [
        ("nvbench", nvbench, "f/N=1", "--json stdout"),
        (
            "hyperfine",
            r#"{"results": [{"command": "f", "times": [2e-6]}]}"#,
            "f",
            "--export-json -",
        ),
        ("test-backend-ops", "  ADD(n=1):  9 runs -  2.00 us/run - 4 kB/run", "ADD(n=1)", "`perf`"),
    ] {
        let project = project(&format!("parse = '{parse}'"), &format!("echo '{output}'"));
        assert_eq!(result(&project.json("run --processes 1").exits(0), name)["time_ns"], 2000.0);
        project.write("bench.sh", "echo done");
        project.run("check").exits(2).says(remedy);
    }
}

#[test]
fn a_report_sent_to_dev_stdout_loses_no_other_and_is_named_alike_on_both_sides() {
    let script = |time| {
        let export = |name: &str, time| {
            format!(
                "echo '{{\"results\": [{{\"command\": \"{name}\", \"times\": [{time}]}}]}}' >/dev/stdout\n"
            )
        };
        export("'$BUILD'/gemv", time) + &export("'$PWD'/pack", 1)
    };
    let project = project("parse = 'hyperfine'\nenv = { BUILD = '{build}' }", &script(1));
    project.write("bench.sh", script(2));
    let outcome = project.json("compare").exits(1);
    assert_eq!(
        ["{build}/gemv", "./pack"].map(|name| &result(&outcome, name)["verdict"]),
        ["regressed", "same"]
    );
    project.write("bench.sh", "yes");
    project.run("check").exits(3).says("limit of 64 MiB");
}

/// Prints a row of llama-bench for each setting of flash attention and its rate.
fn llama_bench(rows: &[(bool, u32)]) -> String {
    let row = |(is_on, rate): &(bool, u32)| {
        format!(
            "echo '{{\"flash_attn\": {is_on}, \"n_prompt\": 0, \"n_gen\": 8, \"avg_ts\": {rate}}}'\n"
        )
    };
    rows.iter().map(row).collect()
}

#[test]
fn results_are_matched_by_their_settings_and_keep_the_bases_names() {
    let project = project("parse = 'llama-bench'", &llama_bench(&[(true, 40)]));
    project.record(|_| {});
    for line in ["compare", "compare --stored"] {
        project.write("bench.sh", llama_bench(&[(false, 90), (true, 20)]));
        let outcome = project.json(line).exits(1);
        let verdicts =
            ["tg8", "tg8,flash_attn=false"].map(|name| &result(&outcome, name)["verdict"]);
        assert_eq!(verdicts, ["regressed", "new"]);
        project.write("bench.sh", llama_bench(&[(false, 90)]));
        let outcome = project.json(line).exits(1);
        assert_eq!(
            ["tg8", "tg8,flash_attn=0"].map(|name| &result(&outcome, name)["verdict"]),
            ["missing", "new"]
        );
    }
    project.write("bench.sh", llama_bench(&[(false, 90), (true, 20)]));
    let acceptance = "case = 'bench/-/t1/tg8'\nkind = 'time'\nbound = '110%'\nwhy = 'x'\n";
    project.write("baselines/accepted/slower.toml", acceptance);
    assert_eq!(result(&project.json("compare").exits(0), "tg8")["verdict"], "accepted");
}

#[test]
fn a_record_from_before_settings_were_kept_still_gates() {
    let project = project("parse = 'llama-bench'", &llama_bench(&[(false, 40)]));
    project.record(|record| {
        drop(record["cases"][0].as_object_mut().unwrap().remove("identity").unwrap())
    });
    project.run("compare --stored").exits(0);
    project.write("bench.sh", llama_bench(&[(true, 90), (false, 20)]));
    assert_eq!(result(&project.json("compare --stored").exits(1), "tg8")["verdict"], "regressed");
}

/// A program of the real library that prints, and states its time so that the verdict is exact.
fn google_program(name: &str, seconds: f64) -> String {
    format!(
        "#include <benchmark/benchmark.h>\n#include <cstdio>\n\
         static void {name}(benchmark::State &s) {{\n\
           printf(\"ggml_cuda_init: found 1 ROCm devices\\n\"); fflush(stdout);\n\
           for (auto _ : s) s.SetIterationTime({seconds});\n}}\n\
         BENCHMARK({name})->UseManualTime()->Iterations(1);\nBENCHMARK_MAIN();\n"
    )
}

#[test]
fn two_google_benchmark_programs_that_print_are_both_read() {
    if !Path::new("/usr/include/benchmark/benchmark.h").exists() {
        return crate::skip::skip("Google Benchmark");
    }
    let builds =
        ["pack", "gemv"].map(|name| format!("'c++ {name}.cpp -o {{build}}/{name} -lbenchmark'"));
    let config = format!(
        "parse = 'google-benchmark'\nbuild = [{}]\nenv = {{ B = '{{build}}' }}",
        builds.join(", ")
    );
    let project = project(&config, "$B/pack && $B/gemv");
    project.write("pack.cpp", google_program("pack", 0.25));
    project.write("gemv.cpp", google_program("gemv", 0.25));
    project.commit("Add the programs");
    project.write("gemv.cpp", google_program("gemv", 1.25));
    let outcome = project.json("compare").exits(1);
    let verdict = |name| &result(&outcome, &format!("{name}/iterations:1/manual_time"))["verdict"];
    assert_eq!(["pack", "gemv"].map(verdict), ["same", "regressed"]);
}

#[test]
fn a_program_that_ignores_the_report_file_is_read_from_its_output() {
    let report = |name| {
        format!(
            r#"echo '{{"context": {{}}, "benchmarks": [{{"name": "{name}", "real_time": 5}}]}}'"#
        )
    };
    let script = format!("{0} > \"$BENCHMARK_OUT\"\n{0}\n{1}\n", report("new"), report("old"));
    let project = project("parse = 'google-benchmark'", &script);
    assert_eq!(project.json("check").exits(0).cases().len(), 2);
}
