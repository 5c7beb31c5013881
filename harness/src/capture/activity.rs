//! When the GPU worked and when the host waited, from the CSV traces of one run of rocprofv3.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use csv::StringRecord;

use super::pass::{Names, plain_name};
use crate::schema::profile::{Activity, Gap};

const GAPS_KEPT: usize = 5;

struct Dispatch {
    start: u64,
    end: u64,
    kernel: usize,
}

/// Gives `None` where the folder has no kernel trace.
pub fn read(folder: &Path) -> Result<Option<Activity>> {
    let (mut dispatches, mut kernels, mut waits) = (Vec::new(), Names::default(), None);
    let is_csv = |file: &&std::path::PathBuf| file.extension().is_some_and(|end| end == "csv");
    for file in super::list(folder)?.iter().filter(is_csv) {
        let mut reader = csv::Reader::from_path(file)?;
        let header = reader.headers()?.clone();
        let column = |name: &str| header.iter().position(|heading| heading == name);
        let times = column("Start_Timestamp").zip(column("End_Timestamp"));
        let mut row = StringRecord::new();
        if let Some((name, (start, end))) = column("Kernel_Name").zip(times) {
            while reader.read_record(&mut row)? {
                let stamp = |column: usize| row[column].parse().context("a timestamp is damaged");
                let (start, end) = (stamp(start)?, stamp(end)?);
                if start > 0 && end >= start {
                    dispatches.push(Dispatch { start, end, kernel: kernels.id(&row[name]) });
                }
            }
        } else if let Some(function) = column("Function").filter(|_| times.is_some()) {
            let count = waits.get_or_insert(0);
            while reader.read_record(&mut row)? {
                *count += u64::from(is_wait(&row[function]));
            }
        }
    }
    Ok(sweep(dispatches, &kernels.names).map(|activity| Activity { waits, ..activity }))
}

/// Whether this call of HIP's returns only once the GPU has caught up.
fn is_wait(function: &str) -> bool {
    let is_blocking_copy = function.starts_with("hipMemcpy") && !function.contains("Async");
    is_blocking_copy || (function.starts_with("hip") && function.contains("Synchronize"))
}

/// Dispatches may overlap, so the GPU is idle only while none of them runs.
fn sweep(mut dispatches: Vec<Dispatch>, names: &[String]) -> Option<Activity> {
    dispatches.sort_unstable_by_key(|dispatch| dispatch.start);
    let first = dispatches.first()?;
    let (mut last, mut after) = (first, HashMap::<usize, (u64, u64)>::new());
    for dispatch in &dispatches {
        if dispatch.start > last.end {
            let (count, total) = after.entry(last.kernel).or_default();
            (*count, *total) = (*count + 1, *total + dispatch.start - last.end);
        }
        if dispatch.end > last.end {
            last = dispatch;
        }
    }
    let gap = |(kernel, (count, total_ns)): (usize, (u64, u64))| Gap {
        after: plain_name(&names[kernel]),
        count,
        total_ns,
    };
    let mut gaps = Vec::from_iter(after.into_iter().map(gap));
    let idle_ns = gaps.iter().map(|gap| gap.total_ns).sum();
    gaps.sort_by(|a, b| b.total_ns.cmp(&a.total_ns).then(a.after.cmp(&b.after)));
    gaps.truncate(GAPS_KEPT);
    Some(Activity { busy_ns: last.end - first.start - idle_ns, idle_ns, gaps, waits: None })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_dispatches_leave_no_gap_and_only_blocking_calls_wait() {
        let folder = tempfile::tempdir().unwrap();
        let write =
            |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
        let heading = "Start_Timestamp,End_Timestamp\n";
        let rows = "c,250,300\n\"a(int, int)\",100,200\nb,120,150\nb,310,320\n";
        write("k.csv", &format!("Kernel_Name,{heading}{rows}"));
        let activity = read(folder.path()).unwrap().unwrap();
        assert_eq!((activity.busy_ns, activity.idle_ns, activity.waits), (160, 60, None));
        assert_eq!(
            (activity.gaps[0].after.as_str(), activity.gaps[0].total_ns),
            ("a(int, int)", 50)
        );
        let calls = ["hipMemcpy", "hipMemcpyAsync", "hipStreamSynchronize", "hipLaunchKernel"];
        let rows = String::from_iter(calls.map(|call| format!("{call},1,2\n")));
        write("h.csv", &format!("Function,{heading}{rows}"));
        assert_eq!(read(folder.path()).unwrap().unwrap().waits, Some(2));
    }
}
