//! rocprofv3's JSON. Only the fields named here are kept as the file streams past.

use std::collections::HashMap;
use std::io::Read;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::devices;
use crate::capture::clock::Clock;
use crate::capture::gathered::{FileKind, Gathered, file_kind};
use crate::capture::json::Json;
use crate::capture::pass::{Pass, Seen};
use crate::capture::text::Text;
use crate::schema::capture::CapturedGpu;

const GPU_AGENT: u32 = 2;

#[derive(Default)]
struct Process {
    agents: Vec<Agent>,
    counters: Vec<Counter>,
    kernel_symbols: Vec<Symbol>,
    traced: Vec<Dispatch>,
    counted: Vec<Counted>,
}

#[derive(Deserialize)]
struct Agent {
    #[serde(rename = "type")]
    kind: u32,
    name: String,
    product_name: Option<String>,
    logical_node_id: Option<u64>,
    cu_count: Option<u64>,
}

#[derive(Deserialize)]
struct Handle {
    handle: u64,
}

#[derive(Deserialize)]
struct Counter {
    id: Handle,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Symbol {
    kernel_id: u64,
    formatted_kernel_name: String,
    kernel_name: String,
}

#[derive(Deserialize)]
struct Dispatch {
    // ROCm 6.2 does not time its counter records.
    #[serde(default)]
    start_timestamp: u64,
    #[serde(default)]
    end_timestamp: u64,
    dispatch_info: DispatchInfo,
}

/// Both ids count up from 1, and are narrow because every dispatch's are held.
#[derive(Deserialize)]
struct DispatchInfo {
    kernel_id: u32,
    #[serde(default)]
    dispatch_id: u32,
    grid_size: Option<Axes>,
}

#[derive(Clone, Copy, Deserialize)]
struct Axes {
    x: u32,
    y: u32,
    z: u32,
}

#[derive(Deserialize)]
struct Counted {
    dispatch_data: Dispatch,
    records: Sums,
}

#[derive(Deserialize)]
struct Reading {
    counter_id: Handle,
    value: f64,
}

/// A dispatch's readings, one for each hardware instance, added up by counter as they are read.
#[derive(Deserialize)]
#[serde(from = "Vec<Reading>")]
struct Sums(Box<[(u64, f64)]>);

impl From<Vec<Reading>> for Sums {
    fn from(mut readings: Vec<Reading>) -> Self {
        readings.sort_by_key(|reading| reading.counter_id.handle);
        let sum =
            |same: &[Reading]| (same[0].counter_id.handle, same.iter().map(|r| r.value).sum());
        Self(
            readings.chunk_by(|a, b| a.counter_id.handle == b.counter_id.handle).map(sum).collect(),
        )
    }
}

pub fn recognises(head: &str) -> bool {
    head.trim_start().starts_with(['{', '`', '/']) && head.contains("\"rocprofiler-sdk-tool\"")
}

pub fn read(text: Text, gathered: &mut Gathered) -> Result<FileKind> {
    let mut json = Json::new(text.input);
    let mut rows = 0;
    member(&mut json, "rocprofiler-sdk-tool", |json| {
        json.array(|json| {
            let process = parse_process(json)?;
            rows += process.traced.len() + process.counted.len();
            read_process(process, gathered)
        })
    })?;
    json.end()?;
    Ok(file_kind("rocprofv3 JSON", rows as u64))
}

/// Reads one member of an object and passes over the rest.
fn member<R: Read>(
    json: &mut Json<R>,
    wanted: &str,
    mut read: impl FnMut(&mut Json<R>) -> Result<()>,
) -> Result<()> {
    json.object(|json, key| if key == wanted { read(json) } else { json.skip() })
}

fn parse_process(json: &mut Json<impl Read>) -> Result<Process> {
    let mut process = Process::default();
    json.object(|json, key| match key {
        "agents" => json.list().map(|list| process.agents = list),
        "counters" => json.list().map(|list| process.counters = list),
        "kernel_symbols" => json.list().map(|list| process.kernel_symbols = list),
        "buffer_records" => {
            member(json, "kernel_dispatch", |json| json.list().map(|list| process.traced = list))
        }
        "callback_records" => member(json, "counter_collection", |json| {
            json.list().map(|list| process.counted = list)
        }),
        _ => json.skip(),
    })?;
    Ok(process)
}

fn read_process(process: Process, gathered: &mut Gathered) -> Result<()> {
    for agent in process.agents.into_iter().filter(|agent| agent.kind == GPU_AGENT) {
        let Agent { name: arch, product_name: product, logical_node_id, cu_count, .. } = agent;
        let gpu = CapturedGpu { index: logical_node_id, arch, product, compute_units: cu_count };
        devices::add(&mut gathered.capture.devices, gpu);
    }
    let kernels: HashMap<u64, &str> = (process.kernel_symbols.iter())
        .map(|symbol| match symbol.formatted_kernel_name.as_str() {
            "" => (symbol.kernel_id, symbol.kernel_name.as_str()),
            formatted => (symbol.kernel_id, formatted),
        })
        .collect();
    let counters: HashMap<u64, &str> =
        process.counters.iter().map(|counter| (counter.id.handle, counter.name.as_str())).collect();
    let mut clock = Clock::default();
    let mut add = |pass: &mut Pass, dispatch: &Dispatch, is_new: bool| -> Result<usize> {
        let id = u64::from(dispatch.dispatch_info.kernel_id);
        let name = kernels.get(&id).with_context(|| format!("kernel {id} has no symbol"))?;
        let kernel = pass.kernel(name);
        if is_new {
            let grid = dispatch.dispatch_info.grid_size.map(|Axes { x, y, z }| [x, y, z]);
            pass.tallies[kernel]
                .dispatch(clock.span(dispatch.start_timestamp, dispatch.end_timestamp)?, grid);
        }
        Ok(kernel)
    };
    let (mut trace, mut counted): (Pass, Pass) = Default::default();
    for dispatch in &process.traced {
        add(&mut trace, dispatch, true)?;
    }
    let mut seen = Seen::default();
    for (index, record) in process.counted.iter().enumerate() {
        // A dispatch that is replayed has a record for each pass.
        let info = &record.dispatch_data.dispatch_info;
        let dispatch = if info.dispatch_id == 0 { index as u64 } else { info.dispatch_id.into() };
        let is_new = seen.insert(info.kernel_id as usize, dispatch);
        let kernel = add(&mut counted, &record.dispatch_data, is_new)?;
        for (id, value) in &record.records.0 {
            let name = counters.get(id).with_context(|| format!("counter {id} has no name"))?;
            let counter = counted.counters.id(name);
            counted.count(kernel, counter, (index, dispatch), *value);
        }
    }
    trace.replayed = !counted.tallies.is_empty();
    gathered.passes.extend([trace, counted]);
    clock.finish(false, &mut gathered.capture.notes)
}
