//! Linux perf_event: cache lines that a whole process brought from memory.

use std::io;

use perf_event::events::{Hardware, Raw};
use perf_event::{Builder, Counter, ReadFormat};

use crate::os::child::ProcessGroup;
use crate::os::cpuinfo;
use crate::profilers::Work;
use crate::profilers::session::{RERUN, Session};
use crate::profilers::target::BytesPerCall;
use crate::schema::{Measured, Missing};

const LINE_BYTES: f64 = 64.0;
/// What the longer launch reads, so that set-up's variation is a small share.
const TRAFFIC_BYTES: u64 = 512 << 20;
/// Allowed for prefetching, which varies between runs.
const LEAST_NOISE: f64 = 0.03;
const MOST_NOISE: f64 = 0.25;

#[derive(Clone, Debug)]
pub struct Event {
    pub name: &'static str,
    pub builder: fn() -> Builder<'static>,
}

pub fn find() -> Measured<Event> {
    let event = event_for(cpuinfo::first());
    open(&event).map(|_| event)
}

fn event_for(cpuinfo: &str) -> Event {
    let field = |name| cpuinfo::field(cpuinfo, name);
    let family = field("cpu family").and_then(|family| family.parse().ok());
    match (field("vendor_id"), family) {
        // Zen 5, event 0x165, near and far memory. L1 fills would miss what L2 prefetched.
        (Some("AuthenticAMD"), Some(0x1a..)) => Event {
            name: "l2_fill_rsp_src.dram_io",
            builder: || Builder::new(Raw::new(0x1_0000_4865)),
        },
        (Some("AuthenticAMD"), Some(0x19)) => Event {
            name: "ls_any_fills_from_sys.dram_io_all",
            builder: || Builder::new(Raw::new(0x4844)),
        },
        _ => Event { name: "cache-misses", builder: || Builder::new(Hardware::CACHE_MISSES) },
    }
}

/// The counter stays off in this thread, and runs in the next program it starts and in that
/// program's threads.
fn open(event: &Event) -> Measured<Counter> {
    let times = ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING;
    let mut builder = (event.builder)();
    builder.enabled(false).inherit(true).enable_on_exec(true).read_format(times);
    builder.build().map_err(|error| match error.kind() {
        io::ErrorKind::PermissionDenied => Missing::new(
            "perf_event is not permitted",
            "as root, run `sysctl kernel.perf_event_paranoid=2`",
        ),
        _ => Missing::new(
            format!("perf_event has no {} here: {error}", event.name),
            "most virtual machines hide the CPU's counters, so run on bare metal",
        ),
    })
}

pub fn read_bytes(event: &Event, session: &mut Session<'_>, work: Work) -> Measured<BytesPerCall> {
    let many = session.target.reading(work, TRAFFIC_BYTES);
    let before = count(event, session, work.with_calls(1))?;
    let long = count(event, session, many)?;
    let after = count(event, session, work.with_calls(1))?;
    difference([before, after], long, many.calls() - 1)
}

/// The two short launches show how much set-up alone varies.
fn difference(short: [f64; 2], long: f64, calls: u64) -> Measured<BytesPerCall> {
    let lines = long - f64::midpoint(short[0], short[1]);
    let noise = LEAST_NOISE + 2.0 * (short[0] - short[1]).abs() / lines.max(1.0);
    if noise > MOST_NOISE {
        let cause = "perf_event's count of set-up varied too much to subtract";
        return Err(Missing::new(cause, "try again on an idle machine"));
    }
    Ok(BytesPerCall { bytes_per_call: lines * LINE_BYTES / calls as f64, noise })
}

pub(in crate::profilers) fn count(
    event: &Event,
    session: &mut Session<'_>,
    work: Work,
) -> Measured<f64> {
    let command = (session.target.command)(work);
    // First, so that the command is the only process to inherit the counter. A second one can
    // take it away from the first.
    let group = ProcessGroup::new();
    let mut counter = open(event)?;
    session.run_in(group, command)?.succeeded(RERUN)?;
    let data = counter.read_full().map_err(|error| {
        Missing::new(format!("perf_event could not be read: {error}"), "try again")
    })?;
    // A count scaled up from part of the run would blur set-up into the calls.
    if data.time_running() < data.time_enabled().map(|enabled| enabled.mul_f64(0.99)) {
        let cause = "perf_event counted only part of the run";
        return Err(Missing::new(cause, "stop other profilers, which share the counters"));
    }
    Ok(data.count() as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_event_follows_the_processor() {
        let cpu = |vendor, family| format!("vendor_id\t: {vendor}\ncpu family\t: {family}\n");
        let zen5 = event_for(&cpu("AuthenticAMD", 26));
        assert_eq!((zen5.builder)().attrs().config, 0x1_0000_4865);
        assert_eq!(event_for(&cpu("GenuineIntel", 6)).name, "cache-misses");
    }

    #[test]
    fn set_up_is_subtracted_and_its_spread_is_the_noise() {
        let reading = difference([990.0, 1010.0], 11_000.0, 10).unwrap();
        assert_eq!(reading.bytes_per_call, 64_000.0);
        assert!((reading.noise - 0.034).abs() < 1e-9);
        assert!(difference([1000.0, 9000.0], 11_000.0, 10).is_err());
    }
}
