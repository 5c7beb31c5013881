//! Real captures, where ../shared/samples has them, against the values in their EXPECTED.tsv.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Value, json};

use super::import;

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn named<'a>(items: &'a Value, key: &str, name: &str) -> &'a Value {
    list(items).iter().find(|item| item[key] == name).unwrap_or_else(|| panic!("no {name}"))
}

/// The capture's answer to one line of EXPECTED.tsv.
fn answer(capture: &Value, subject: &str, metric: &str) -> Value {
    let name = subject.trim_end_matches(" [clone .kd]").trim_end_matches(" (.kd)");
    let kernel = || named(&capture["kernels"], "name", name);
    let sum = |key: &str| {
        let kernels = list(&capture["kernels"]).iter().filter(|k| name == "*" || k["name"] == name);
        json!(kernels.filter_map(|kernel| kernel[key].as_f64()).sum::<f64>())
    };
    let gpu =
        |gpu: &Value| json!(format!("{},{}", gpu["arch"].as_str().unwrap(), gpu["compute_units"]));
    let system = |name| named(&capture["system_metrics"], "name", name);
    match metric {
        "dispatch_count" | "Calls" | "iteration_rows" => sum("dispatches"),
        "median_duration_ns" | "median_real_time_ns" => kernel()["median_ns"].clone(),
        "records" => json!(list(&capture["kernels"]).len()),
        "avg_ts" => named(&capture["kernels"], "name", "tg128")["rate"]["value"].clone(),
        "TotalDurationNs" => kernel()["total_ns"].clone(),
        "counters_collection_rows" => {
            json!(list(&capture["kernels"]).iter().filter(|k| k["counters"] != json!({})).count())
        }
        "USED_VGPRs" => named(&capture["kernels"], "arch", name)["vgprs"].clone(),
        "ISA_SIZE" => named(&capture["kernels"], "arch", name)["code_bytes"].clone(),
        "gpu_agents" => json!(list(&capture["devices"]).len()),
        "gpu_arch,cu_per_gpu" => gpu(&capture["devices"][0]),
        "Name,Cu_Count" => {
            let is_it = |gpu: &&Value| format!("Logical_Node_Id={}", gpu["index"]) == subject;
            gpu(list(&capture["devices"]).iter().find(is_it).unwrap())
        }
        "HBMBw" => capture["rooflines"][0]["peaks"][metric].clone(),
        "rocm_version" => capture[metric].clone(),
        "profile_duration_s" => capture["profile_seconds"].clone(),
        "hottest_function_tables" => json!(list(&capture["hot_spots"]).len()),
        "CPU_TIME (seconds)" | "CYCLES_NOT_IN_HALT" => {
            named(&capture["hot_spots"], "function", name)["metrics"][metric].clone()
        }
        "samples" => capture["system_metrics"][0]["samples"].clone(),
        "Retired Instructions" | "mean Total Mem RdBw (GB/s)" => {
            system(metric.trim_start_matches("mean "))["mean"].clone()
        }
        _ if metric.starts_with("sum_bytes_read") => sum("bytes_read_total"),
        _ => kernel()["counters"][metric.strip_prefix("sum ").unwrap()]["total"].clone(),
    }
}

#[test]
fn every_expected_value_is_reproduced() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/samples/profilers");
    let Ok(table) = std::fs::read_to_string(samples.join("EXPECTED.tsv")) else {
        return crate::skip::skip_without_samples();
    };
    let mut imports = HashMap::new();
    let mut checked = 0;
    for line in table.lines().skip(1) {
        let [file, subject, metric, expected] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{line}");
        };
        checked += 1;
        let capture = match imports.entry(file).or_insert_with(|| import(&[&samples.join(file)])) {
            Ok(capture) => capture,
            Err(message) => {
                let rounded = file.contains("rounded").then_some("3 of 3 dispatches are rounded");
                assert!(message.contains(rounded.unwrap_or(expected)), "{line}: {message}");
                assert!(rounded.is_some() || metric == "session_dir", "{line}: {message}");
                continue;
            }
        };
        if metric.contains("half the true value")
            || metric.starts_with("sum_bytes") && expected == "0"
        {
            let kernel = &capture["kernels"][0];
            assert!(
                kernel["bytes_read_total"].is_null() && kernel["bytes_not_measured"].is_object()
            );
            continue;
        }
        let found = answer(capture, subject, metric);
        match expected.parse::<f64>() {
            Ok(number) => {
                assert!((found.as_f64().unwrap() - number).abs() < 1e-6, "{line}: {found}")
            }
            Err(_) => assert_eq!(found, expected, "{line}"),
        }
    }
    println!("{checked} values checked");
    assert!(checked > 0);
}
