//! A code object's instructions: where each came from, and what it does.

use std::ops::Range;

/// The part of the processor that an instruction is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Vector,
    Matrix,
    Scalar,
    Memory,
    Shared,
}

/// These only pace the hardware, or keep caches coherent. They are neither run nor counted.
const HINTS: [&str; 17] = [
    "s_nop",
    "s_waitcnt",
    "s_wait_",
    "s_delay_alu",
    "s_clause",
    "s_sleep",
    "s_setprio",
    "s_wakeup",
    "s_set_inst_prefetch_distance",
    "s_inst_prefetch",
    "s_singleuse_vdst",
    "s_icache_inv",
    "s_dcache_inv",
    "s_gl1_inv",
    "buffer_gl",
    "v_nop",
    "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)",
];

pub struct Line {
    pub address: u64,
    pub text: String,
    /// Indices into the listing's functions and sources.
    function: usize,
    source: Option<usize>,
}

impl Line {
    pub fn mnemonic(&self) -> &str {
        self.text.split_whitespace().next().unwrap_or_default()
    }

    pub fn unit(&self) -> Unit {
        match self.text.split('_').next() {
            _ if self.text.starts_with("v_wmma") => Unit::Matrix,
            _ if self.text.starts_with("s_load") || self.text.starts_with("s_buffer") => {
                Unit::Memory
            }
            Some("v") => Unit::Vector,
            Some("s") => Unit::Scalar,
            Some("ds") => Unit::Shared,
            _ => Unit::Memory,
        }
    }
}

#[derive(Default)]
pub struct Listing {
    /// In order of address.
    pub lines: Vec<Line>,
    /// Each function's name and address.
    functions: Vec<(String, u64)>,
    /// Such as `gemv.hip:12`.
    sources: Vec<String>,
}

/// An older disassembler drops the bits by which a newer compiler picks halves of registers, so
/// they are read from the encoding, which follows the address in `comment`.
fn with_halves(text: &str, comment: &str) -> String {
    const VOP3: u32 = 0b110101;
    let word =
        comment.split_whitespace().nth(1).and_then(|word| u32::from_str_radix(word, 16).ok());
    let picks = word.filter(|word| word >> 26 == VOP3).map_or(0, |word| word >> 11 & 0xf);
    let is_of_halves = text.split(' ').next().is_some_and(|name| name.contains("16"));
    if picks == 0 || !is_of_halves || text.contains("op_sel") || text.contains(".h") {
        return text.to_owned();
    }
    format!("{text} op_sel:[{},{},{},{}]", picks & 1, picks >> 1 & 1, picks >> 2 & 1, picks >> 3)
}

impl Listing {
    /// Reads what `llvm-objdump -d -l` prints. `readable` turns a symbol into a name.
    pub fn parse(text: &str, readable: fn(&str) -> String) -> Self {
        let hex = |digits: &str| u64::from_str_radix(digits.trim(), 16).ok();
        let (mut listing, mut source) = (Self::default(), None);
        for line in text.lines() {
            if let Some((address, symbol)) =
                line.strip_suffix(">:").and_then(|l| l.split_once(" <"))
                && let Some(address) = hex(address)
            {
                listing.functions.push((readable(symbol), address));
                source = None;
            } else if let Some(place) = line.strip_prefix("; ") {
                let number = place.rsplit(':').next().and_then(|number| number.parse().ok());
                if number.is_some_and(|number: u32| number > 0) {
                    source = Some(listing.sources.len());
                    listing.sources.push(place.trim_start_matches("./").to_owned());
                }
            } else if let Some((text, comment)) = line.trim().split_once("//")
                && let Some(address) = comment.split(':').next().and_then(hex)
                && let Some(function) = listing.functions.len().checked_sub(1)
                && !HINTS.iter().any(|hint| text.starts_with(hint))
            {
                listing.lines.push(Line {
                    address,
                    text: with_halves(text.trim(), comment),
                    function,
                    source,
                });
            }
        }
        listing
    }

    /// The instruction that runs first after a jump to `address`.
    pub fn index_of(&self, address: u64) -> usize {
        self.lines.partition_point(|line| line.address < address)
    }

    /// The instructions from `first` to the end of its function.
    pub fn rest_of_function(&self, first: usize) -> Range<usize> {
        let rest = &self.lines[first..];
        first..first + rest.partition_point(|line| line.function == rest[0].function)
    }

    /// Its source line where the code has them, and else its function.
    pub fn origin(&self, index: usize) -> &str {
        let line = &self.lines[index];
        line.source.map_or(&self.functions[line.function].0, |source| &self.sources[source])
    }

    /// Such as `in gemv at gemv.hip:12 (ds_load_b32)`.
    pub fn locate(&self, index: usize) -> String {
        let Some(line) = self.lines.get(index) else { return "outside the code".to_owned() };
        let (function, start) = &self.functions[line.function];
        let place = match line.source {
            Some(source) => self.sources[source].clone(),
            None => format!("+{:#x}", line.address - start),
        };
        format!("in {function} at {place} ({})", line.mnemonic())
    }
}
