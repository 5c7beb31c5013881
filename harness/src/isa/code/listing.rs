//! Reads objdump's output into functions, and takes the addresses out of their instructions.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::elf::Symbol;
use super::names;
use crate::schema::isa::{Mix, Processor};

/// Words that x86 disassemblers print before a mnemonic.
const PREFIXES: [&str; 10] =
    ["lock", "rep", "repz", "repnz", "notrack", "bnd", "cs", "data16", "{vex}", "{evex}"];
/// Loops on an AMD GPU are padded with no-ops to start at a multiple of this.
const GPU_LOOP_ALIGNMENT: u64 = 64;

#[derive(Clone, Debug)]
pub struct Instruction {
    pub address: u64,
    pub text: String,
    /// Several for a dual-issue pair or a VLIW bundle.
    pub mnemonics: Vec<String>,
    pub load_bits: Option<u64>,
    /// Where in its own function it branches to, as an index.
    pub target: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub symbol: String,
    pub instructions: Vec<Instruction>,
    /// The symbols whose address a GPU function takes, which include all that it calls.
    pub references: Vec<String>,
}

/// An instruction as objdump printed it.
struct Line<'a> {
    address: u64,
    text: String,
    comment: &'a str,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok()
}

pub fn parse(output: &str, processor: Processor, symbols: &[Symbol]) -> Vec<Function> {
    let sizes: HashMap<(&str, u64), u64> = (symbols.iter().filter(|symbol| symbol.is_function))
        .map(|symbol| ((symbol.name.as_str(), symbol.address), symbol.size))
        .collect();
    let mut bodies = Vec::new();
    for text in output.lines() {
        if let Some((name, start)) = heading(text) {
            // Other headings are labels. With no symbols to go by, each is taken as a function.
            // One with no size runs on to the next.
            let size =
                sizes.get(&(name, start)).map(|&size| if size == 0 { u64::MAX } else { size });
            if let Some(size) = size.or(sizes.is_empty().then_some(u64::MAX)) {
                bodies.push((name, start..start.saturating_add(size), Vec::new()));
            }
        } else if let (Some(line), Some((_, range, lines))) =
            (line(text, processor), bodies.last_mut())
            && range.contains(&line.address)
        {
            lines.push(line);
        }
    }
    let function = |(symbol, range, mut lines): (&str, std::ops::Range<u64>, Vec<Line>)| {
        let references = match processor {
            Processor::Gpu => name_gpu_addresses(&mut lines, symbols),
            Processor::Cpu | Processor::Npu => Vec::new(),
        };
        let instructions = instructions(lines, &range, processor);
        Function { symbol: symbol.to_owned(), instructions, references }
    };
    bodies.into_iter().map(function).collect()
}

/// `0000000000001b00 <name>:`
fn heading(text: &str) -> Option<(&str, u64)> {
    let (address, name) = text.strip_suffix(">:")?.split_once(" <")?;
    Some((name.split('@').next()?, hex(address)?))
}

/// `text // address: encoding <target>` on a GPU, else `address: text # comment`.
fn line(text: &str, processor: Processor) -> Option<Line<'_>> {
    let (address, text, comment) = if processor == Processor::Gpu {
        let (text, rest) = text.split_once("//")?;
        rest.split_once(':').map(|(address, comment)| (address, text, comment))?
    } else {
        let (address, rest) = text.split_once(':')?;
        let (text, comment) = rest.split_once("# ").unwrap_or((rest, ""));
        (address, text, comment)
    };
    let text = text.split_whitespace().collect::<Vec<&str>>().join(" ");
    Some(Line { address: hex(address)?, comment, text }).filter(|line| !line.text.is_empty())
}

/// A GPU finds a function or a table by adding a distance to the program counter, in two halves.
fn name_gpu_addresses(lines: &mut [Line], symbols: &[Symbol]) -> Vec<String> {
    let mut references = Vec::new();
    let mut counter = None;
    for line in lines {
        if line.text.starts_with("s_getpc_b64") {
            counter = Some(line.address.wrapping_add(4));
        }
        let (Some(origin), Some((start, distance))) = (counter, line.text.rsplit_once(' ')) else {
            continue;
        };
        if ["s_add_u32", "s_add_co_u32"].iter().any(|add| start.starts_with(add)) {
            let address = hex(distance).map(|low| origin.wrapping_add_signed((low as i32).into()));
            let symbol = symbols.iter().find(|s| Some(s.address) == address);
            references.extend(symbol.map(|symbol| symbol.name.clone()));
            let name = symbol.map_or("data".to_owned(), |s| names::readable(&s.name));
            line.text = format!("{start} <{name}>");
        } else if ["s_addc_u32", "s_add_co_ci_u32"].iter().any(|add| start.starts_with(add)) {
            line.text = format!("{start} <high half>");
            counter = None;
        }
    }
    references
}

/// Takes addresses out of the text, and gives the one that a branch inside `range` goes to.
fn take_target(line: &mut Line, range: &std::ops::Range<u64>, processor: Processor) -> Option<u64> {
    static JUMP: LazyLock<Regex> = LazyLock::new(|| pattern(r" (?:0x)?([0-9a-f]+) <([^+>]+).*>$"));
    static RELATIVE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[rip ?[-+] ?(0x)?[0-9a-f]+\]"));
    static EXACT: LazyLock<Regex> = LazyLock::new(|| pattern(r"<([^+>@]+)(@[^+>]*)?>"));
    match processor {
        Processor::Gpu
            if line.text.starts_with("s_branch") || line.text.starts_with("s_cbranch") =>
        {
            // The low half of the encoding counts words from the next instruction.
            let words = hex(line.comment.split_whitespace().next()?)? as i16;
            let target = line.address.wrapping_add_signed(4 + 4 * i64::from(words));
            range
                .contains(&target)
                .then(|| line.text.truncate(line.text.find(' ').unwrap_or(0)))?;
            Some(target)
        }
        Processor::Cpu => {
            if RELATIVE.is_match(&line.text) {
                let exact = EXACT.captures(line.comment);
                let name = exact.map_or("data".to_owned(), |found| names::readable(&found[1]));
                let operand = format!("[rip + <{name}>]");
                line.text = RELATIVE.replace(&line.text, regex::NoExpand(&operand)).into_owned();
                return None;
            }
            let found = JUMP.captures(&line.text)?;
            let start = &line.text[..found.get(0)?.start()];
            let inside =
                hex(&found[1]).filter(|target| range.contains(target) && !start.ends_with("call"));
            line.text = match inside {
                Some(_) => start.to_owned(),
                None => format!("{start} <{}>", names::readable(found[2].trim_end_matches("@plt"))),
            };
            inside
        }
        _ => None,
    }
}

fn instructions(
    mut lines: Vec<Line>,
    range: &std::ops::Range<u64>,
    processor: Processor,
) -> Vec<Instruction> {
    let targets: Vec<Option<u64>> =
        lines.iter_mut().map(|line| take_target(line, range, processor)).collect();
    let labelled: HashSet<u64> = targets.iter().flatten().copied().collect();
    let mut kept: Vec<(Instruction, Option<u64>)> = Vec::new();
    for (Line { address, text, .. }, target) in lines.into_iter().zip(targets.iter().copied()) {
        // How much padding there is depends only on addresses.
        if address % GPU_LOOP_ALIGNMENT == 0 && labelled.contains(&address) {
            while kept.pop_if(|(last, _)| last.text == "s_nop 0").is_some() {}
        }
        let mnemonics = mnemonics(&text, processor);
        if processor != Processor::Cpu || !(mnemonics == ["nop"] || text == "xchg ax,ax") {
            let load_bits = load_bits(&text, &mnemonics, processor);
            kept.push((Instruction { address, text, mnemonics, load_bits, target: None }, target));
        }
    }
    let addresses: Vec<u64> = kept.iter().map(|(instruction, _)| instruction.address).collect();
    let index = |target: u64| addresses.partition_point(|&at| at < target).min(addresses.len() - 1);
    kept.into_iter()
        .map(|(kept, target)| Instruction { target: target.map(index), ..kept })
        .collect()
}

fn mnemonics(text: &str, processor: Processor) -> Vec<String> {
    let separator = if processor == Processor::Npu { ";" } else { " :: " };
    let mnemonic = |part: &str| -> Option<String> {
        let word = part.split_whitespace().find(|word| !PREFIXES.contains(word))?;
        Some(word.replace("_e32", "").replace("_e64", ""))
    };
    text.split(separator).filter_map(mnemonic).collect()
}

fn load_bits(text: &str, mnemonics: &[String], processor: Processor) -> Option<u64> {
    let mnemonic = mnemonics.first()?;
    match processor {
        Processor::Gpu => {
            let (space, kind) = mnemonic.split_once("_load_")?;
            let width = |word: &str| match word {
                "ubyte" | "sbyte" => Some(8),
                "ushort" | "sshort" | "short" => Some(16),
                "dword" => Some(32),
                _ => match word.strip_prefix("dwordx") {
                    Some(words) => words.parse::<u8>().ok().map(|words| 32 * u64::from(words)),
                    None => word.strip_prefix(['b', 'u', 'i'])?.parse().ok(),
                },
            };
            kind.split('_')
                .find_map(width)
                .filter(|_| ["global", "buffer", "flat"].contains(&space))
        }
        Processor::Cpu => {
            let (before, _) = text.split_once(" ptr ").or(text.split_once(" PTR "))?;
            let writes = ["mov", "vmov", "kmov", "set", "vextract", "vpextr", "vpmov", "prefetch"];
            if !before.contains(',') && writes.iter().any(|start| mnemonic.starts_with(start)) {
                return None;
            }
            let size = before.rsplit([' ', ',']).next()?.to_ascii_lowercase();
            let sizes = ["byte", "word", "dword", "qword", "xmmword", "ymmword", "zmmword"];
            sizes.iter().position(|name| *name == size).map(|doublings| 8 << doublings)
        }
        Processor::Npu => None,
    }
}

pub fn mix<'a>(instructions: impl Iterator<Item = &'a Instruction>) -> Mix {
    let mut mix = Mix::default();
    for instruction in instructions {
        for mnemonic in &instruction.mnemonics {
            *mix.instructions.entry(mnemonic.clone()).or_default() += 1;
        }
        if let Some(bits) = instruction.load_bits {
            *mix.loads.entry(bits.to_string()).or_default() += 1;
        }
    }
    mix
}

impl Function {
    /// Labels are numbered within the function, so no other function's edit changes them.
    pub fn text(&self) -> String {
        let mut labelled: Vec<usize> = self.instructions.iter().filter_map(|i| i.target).collect();
        labelled.sort_unstable();
        labelled.dedup();
        let label = |index: usize| labelled.binary_search(&index).ok().map(|n| format!("L{n}"));
        let line = |(index, instruction): (usize, &Instruction)| -> String {
            let own: String = label(index).map(|label| label + ":\n").unwrap_or_default();
            let target = instruction.target.and_then(label);
            let target: String = target.map(|label| format!(" {label}")).unwrap_or_default();
            format!("{own}    {}{target}\n", instruction.text)
        };
        self.instructions.iter().enumerate().map(line).collect()
    }
}
