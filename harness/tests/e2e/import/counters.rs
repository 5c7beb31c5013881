//! Counters that come in several passes, or cover only some dispatches.

use serde_json::{Value, json};

use super::{fixture, import, import_bytes, text};

/// rocprofv3's counter file, from each row's dispatch, pass, counter and value.
fn counted(rows: &[(u64, u64, &str, u64)]) -> String {
    let row = |&(dispatch, pass, counter, value): &(u64, u64, &str, u64)| {
        let start = 1_000_003 * dispatch + 100_003 * pass;
        format!("{dispatch},gemv,{counter},{value},{start},{}\n", start + 21_037)
    };
    let header =
        "Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp\n";
    header.to_owned() + &rows.iter().map(row).collect::<String>()
}

fn kernel(files: &[String]) -> Value {
    import_bytes(files).unwrap()["kernels"][0].clone()
}

#[test]
fn a_counter_of_several_passes_is_not_summed() {
    let replayed = &import(&[&fixture("../counters/replay-summed")]).unwrap()["kernels"][0];
    assert_eq!(
        [&replayed["bytes_read_total"], &replayed["bytes_read_dispatches"]],
        [3 * 4_194_304, 3]
    );
    // Two instances in each of two passes.
    let raw = counted(&[
        (1, 1, "SQ_WAVES", 3),
        (1, 1, "SQ_WAVES", 4),
        (1, 2, "SQ_WAVES", 3),
        (1, 2, "SQ_WAVES", 4),
    ]);
    assert_eq!(kernel(&[raw])["counters"]["SQ_WAVES"], json!({"total": 7.0, "dispatches": 1}));
    let untimed = "Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value\n1,gemv,FETCH_SIZE,4\n1,gemv,FETCH_SIZE,4\n";
    let joined = "Dispatch_Id,Kernel_Name,Grid_Size,FETCH_SIZE,FETCH_SIZE\n1,gemv,64,4,4\n";
    let mut twice: Value = serde_json::from_str(&text("results.json")).unwrap();
    let records = &mut twice["rocprofiler-sdk-tool"][0]["callback_records"]["counter_collection"];
    records[0]["dispatch_data"]["dispatch_info"]["dispatch_id"] = json!(1);
    *records = json!([records[0], records[0]]);
    for file in [untimed.to_owned(), joined.to_owned(), twice.to_string()] {
        let kernel = kernel(std::slice::from_ref(&file));
        assert_eq!([&kernel["bytes_read_total"], &kernel["dispatches"]], [4096, 1], "{file}");
    }
}

#[test]
fn a_hit_rate_uses_only_dispatches_that_both_counters_cover() {
    let hits = [(1, 1, "GL2C_HIT_sum", 30), (2, 1, "GL2C_HIT_sum", 900)];
    let miss = |dispatch, pass| (dispatch, pass, "GL2C_MISS_sum", 10);
    assert_eq!(kernel(&[counted(&[hits[0], miss(1, 1), hits[1]])])["cache_hit_rate"], 0.75);
    assert_eq!(kernel(&[counted(&hits), counted(&[miss(1, 2)])])["cache_hit_rate"], 0.75);
    assert_eq!(kernel(&[counted(&[hits[0], miss(2, 1)])])["cache_hit_rate"], Value::Null);
}

#[test]
fn a_file_with_no_time_hides_no_others() {
    let folder = fixture("../counters/stats-time-lost");
    let found = &import(&[&folder]).unwrap()["kernels"][0];
    let figures = json!(["total_ns", "time_source", "bytes_read_total"].map(|key| &found[key]));
    assert_eq!(figures, json!([21000.0, "statistics", 4_194_304]));
    let other = text("../counters/stats-time-lost/results.stats.csv").replace("gemv", "norm");
    let capture = import_bytes(&[text("../counters/stats-time-lost/counters.csv"), other]).unwrap();
    assert_eq!(capture["kernels"].as_array().unwrap().len(), 2);
    let untimed = "Kernel_Name,Start_Timestamp,End_Timestamp\ngemv,0,0\nnorm,5,9\n".to_owned();
    assert_eq!(kernel(&[untimed, counted(&[(1, 1, "FETCH_SIZE", 4)])])["median_ns"], 21037.0);
}

#[test]
fn raw_counters_that_may_be_half_say_so() {
    let sizes = ["32B", "64B", "96B", "128B"].map(|size| format!("GL2C_EA_RDREQ_{size}_sum"));
    let raw = counted(&sizes.each_ref().map(|name| (1, 1, name.as_str(), 8)));
    let agents = text("v3/run_agent_info.csv");
    let warns = |files: &[String]| {
        import_bytes(files).unwrap()["notes"].to_string().contains("may be half")
    };
    assert!(warns(std::slice::from_ref(&raw)) && warns(&[raw.clone(), agents.clone()]));
    assert!(!warns(&[raw, agents.replace("gfx1151", "gfx1100")]));
}
