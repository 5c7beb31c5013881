//! This repository's own CPU kernels.

use std::process::Command;

use crate::project::{Outcome, Project, checkout};
use crate::skip::skip;

/// Whole tiles, and every kind of edge in rows and in columns.
const SHAPES: &str = "1x4,3x256,33x100,63x7,64x512,65x1028,130x2560,200x768";

pub fn with_kernels() -> Project {
    let project = Project::empty();
    project.copy(&["kernels", "operations", "harness.toml"]);
    project
}

/// Each `-march` that this CPU can run, with the start of its code path's name.
pub fn paths() -> Vec<(&'static str, &'static str)> {
    #[cfg(target_arch = "x86_64")]
    return [
        ("x86-64", "portable", true),
        ("x86-64-v3", "avx2", is_x86_feature_detected!("avx2")),
        ("x86-64-v4", "avx512", is_x86_feature_detected!("avx512bw")),
        ("native", "avx512-v", is_x86_feature_detected!("avx512vbmi2")),
        ("cascadelake", "avx512", is_x86_feature_detected!("avx512vnni")),
    ]
    .into_iter()
    .filter_map(|(arch, path, runs)| runs.then_some((arch, path)))
    .collect();
    #[cfg(not(target_arch = "x86_64"))]
    vec![("native", "portable")]
}

fn is_exact_on_every_path(kernel: &str, unsupported: &[&str]) {
    let project = with_kernels();
    let file = format!("kernels/{kernel}/kernel.toml");
    let config = project.read(&file);
    for (arch, path) in paths() {
        project.write(&file, config.replace("-march=native", &format!("-march={arch}")));
        let outcome = project.json(&format!("check -k {kernel} --shape {SHAPES} --threads 1,3"));
        let outcome = outcome.exits(0);
        assert!(outcome.json["builds"][kernel]["code_path"].as_str().unwrap().starts_with(path));
        assert_eq!(outcome.cases().len(), 16);
        for case in outcome.cases() {
            let is_declined = unsupported.iter().any(|shape| case["shape"] == *shape);
            assert_eq!(case["status"], if is_declined { "unsupported" } else { "ok" }, "{case}");
        }
    }
}

#[test]
fn cpu_t2_is_exact() {
    is_exact_on_every_path("cpu-t2", &[]);
}

#[test]
fn cpu_sherry_is_exact() {
    is_exact_on_every_path("cpu-sherry", &["63x7"]);
}

#[test]
fn cpu_tq2_is_exact() {
    is_exact_on_every_path("cpu-tq2", &["1x4", "33x100", "63x7", "65x1028"]);
}

#[test]
fn sherry_reads_three_eighths_fewer_bytes() {
    let line = "check -k cpu-t2 -k cpu-sherry --shape 2560x2560 --threads 1";
    let outcome = with_kernels().json(line).exits(0);
    let read = |kernel| outcome.case(kernel)["bytes_read"]["value"].as_f64().unwrap();
    assert!((1.0 - read("cpu-sherry") / read("cpu-t2") - 0.375).abs() < 0.015);
}

#[test]
fn peers_are_exact_and_read_what_they_are_given() {
    let project = with_kernels();
    for (kernel, sdk) in [("ggml-tq2", "ggml"), ("zendnn", "ZenDNN")] {
        let outcome =
            project.json(&format!("run -k {kernel} --shape 131x512 --threads 1,2 --processes 1"));
        if outcome.case(kernel)["status"] == "skipped" {
            skip(sdk);
            continue;
        }
        for case in outcome.exits(0).cases() {
            let read = case["bytes_read"]["value"].as_f64().unwrap();
            assert!(read >= case["bytes_expected"].as_f64().unwrap() * 0.95, "{case}");
            assert!(case["time_ns"].is_f64(), "{case}");
        }
    }
}

#[test]
fn tq2_matches_a_file_that_ggml_wrote() {
    let samples = checkout().join("../shared/samples/gguf");
    if !samples.is_dir() {
        return crate::skip::skip_without_samples();
    }
    let project = Project::empty();
    let program = project.root.join("check");
    for (arch, _) in paths() {
        let mut compiler = Command::new("c++");
        compiler.args(["-std=c++20", "-O2", "-Ikernels", "-Iharness/assets/include"]);
        compiler.args([&format!("-march={arch}"), "harness/tests/e2e/tq2_bytes.cpp", "-o"]);
        Outcome::of(compiler.arg(&program).current_dir(checkout())).exits(0);
        Outcome::of(Command::new(&program).arg(&samples)).exits(0);
    }
    project.kernel("toy", "");
    project.write("harness.toml", "kernels = [\"kernels/*\"]");
    let model = samples.join("ternary_64x512.gguf");
    let outcome = project.json_of(project.command("list --model").arg(model)).exits(0);
    assert_eq!(outcome.case("toy")["shape"], "64x512");
}
