//! Disassembles a code object with whichever objdump can.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::NamedTempFile;

use super::listing::{self, Function};
use super::{CodeObject, flow, names};
use crate::build::too_old;
use crate::os::child;
use crate::schema::isa::{IsaKernel, Listing, Processor};

const TIME_LIMIT: std::time::Duration = std::time::Duration::from_secs(1800);
/// What disassemblers print for bytes that they cannot decode.
const UNDECODED: [&str; 4] = [".long", ".byte", "<unknown>", "(bad)"];

/// Fills in each function's instruction mix, and gives the listings. `programs` are tried in order.
pub fn disassemble(object: &mut CodeObject, programs: &[PathBuf]) -> Result<Vec<Listing>> {
    let (_, functions) = first_that_can(object, programs, &[])?;
    Ok(describe(object, &functions))
}

/// The disassembler's own text, with source lines where the code has them.
pub fn with_lines(object: &CodeObject, programs: &[PathBuf]) -> Result<String> {
    first_that_can(object, programs, &["-l"]).map(|(text, _)| text)
}

fn first_that_can(
    object: &CodeObject,
    programs: &[PathBuf],
    options: &[&str],
) -> Result<(String, Vec<Function>)> {
    let mut file = NamedTempFile::new().context("cannot make a temporary file")?;
    file.write_all(&object.bytes).context("cannot write a temporary file")?;
    let mut first_failure = None;
    for program in programs {
        match run(program, file.path(), object, options) {
            Ok(found) => return Ok(found),
            Err(error) => first_failure.get_or_insert(format!(" ({}: {error})", program.display())),
        };
    }
    let remedy: &str = match Processor::of(&object.arch) {
        Processor::Gpu => &too_old::disassembler(&object.arch),
        Processor::Cpu => "install llvm or binutils",
        Processor::Npu => {
            "install Peano (llvm-aie) and set PEANO_INSTALL_DIR to the folder that holds its bin/llvm-objdump"
        }
    };
    Err(anyhow!(
        "no disassembler for {}{}; {remedy}",
        object.arch,
        first_failure.unwrap_or_default()
    ))
}

fn run(
    program: &Path,
    file: &Path,
    object: &CodeObject,
    options: &[&str],
) -> Result<(String, Vec<Function>)> {
    let processor = Processor::of(&object.arch);
    let mut command = Command::new(program);
    command.args(["-d", "--no-show-raw-insn"]).args(options);
    match processor {
        Processor::Gpu => command.arg(format!("--mcpu={}", object.arch)),
        Processor::Cpu => command.args(["-M", "intel"]),
        // Its no-ops are zeros, which are otherwise skipped.
        Processor::Npu => {
            command.arg("-z").arg(format!("--triple={}-none-unknown-elf", object.arch))
        }
    };
    // With debuginfod servers named, objdump would ask them about the file.
    command.arg(file).env("LC_ALL", "C").env_remove("DEBUGINFOD_URLS");
    let output = child::output(&mut command, TIME_LIMIT)?;
    let errors = String::from_utf8_lossy(&output.stderr);
    let first = errors.lines().find(|line| !line.trim().is_empty());
    // It starts by naming itself and the temporary file.
    let cause = first.and_then(|line| line.rsplit("': ").next());
    let complaint = cause.map_or_else(|| output.status.to_string(), str::to_owned);
    ensure!(output.status.success() && !errors.contains("not a recognized processor"), complaint);
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    let functions = listing::parse(&text, processor, &object.symbols);
    let all = || functions.iter().flat_map(|function| &function.instructions);
    let undecoded = all().filter(|i| UNDECODED.iter().any(|u| i.text.starts_with(u))).count();
    ensure!(10 * undecoded < all().count(), "it does not decode this code");
    Ok((text, functions))
}

fn describe(object: &mut CodeObject, functions: &[Function]) -> Vec<Listing> {
    let by_symbol: HashMap<&str, &Function> =
        functions.iter().map(|function| (function.symbol.as_str(), function)).collect();
    if Processor::of(&object.arch) == Processor::Gpu {
        for kernel in &mut object.functions {
            if let Some(function) = by_symbol.get(kernel.symbol.as_str()) {
                count(kernel, &with_callees(function, &by_symbol));
            }
        }
    } else {
        // The disassembler lists a function once, whatever other names it has.
        let sizes: HashMap<&str, u64> =
            object.symbols.iter().map(|symbol| (symbol.name.as_str(), symbol.size)).collect();
        let described = |function: &Function| -> IsaKernel {
            let mut kernel = IsaKernel {
                name: names::readable(&function.symbol),
                symbol: function.symbol.clone(),
                arch: object.arch.clone(),
                code_bytes: sizes.get(function.symbol.as_str()).copied(),
                ..IsaKernel::default()
            };
            count(&mut kernel, &[function]);
            kernel
        };
        object.functions = functions.iter().map(described).collect();
    }
    let listing = |function: &Function| Listing {
        name: names::readable(&function.symbol),
        symbol: function.symbol.clone(),
        text: function.text(),
    };
    functions.iter().map(listing).collect()
}

/// So that an instruction which moves into a helper is neither lost nor hidden.
fn with_callees<'a>(kernel: &'a Function, all: &HashMap<&str, &'a Function>) -> Vec<&'a Function> {
    let mut found = vec![kernel];
    let mut next = 0;
    while let Some(&caller) = found.get(next) {
        for &callee in caller.references.iter().filter_map(|symbol| all.get(symbol.as_str())) {
            if !found.iter().any(|known| known.symbol == callee.symbol) {
                found.push(callee);
            }
        }
        next += 1;
    }
    found
}

fn count(kernel: &mut IsaKernel, functions: &[&Function]) {
    let processor = Processor::of(&kernel.arch);
    let mut mix = listing::mix(functions.iter().flat_map(|function| &function.instructions));
    // A called function starts by waiting for every load, so the trips add up.
    mix.load_trips = (processor == Processor::Gpu)
        .then(|| functions.iter().map(|function| flow::load_trips(&function.instructions)).sum());
    kernel.mix = Some(mix);
    kernel.inner_loop =
        functions.iter().find_map(|function| flow::inner_loop(&function.instructions, processor));
}
