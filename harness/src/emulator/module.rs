//! A code object, loaded: its image in memory, its kernels and its variables.
//!
//! The layouts are those of LLVM's AMDGPU guide, under "Kernel Descriptor" and "Code Object V5".

use std::collections::HashMap;
use std::ops::Range;
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use object::{Object, ObjectSegment, ObjectSymbol, ObjectSymbolTable, RelocationTarget};
use serde::Deserialize;

use super::instructions::{self, Step};
use super::memory::Region;
use super::program::Listing;
use crate::os::mapping::HostBytes;

/// A function that recurses, or calls through a pointer, has this much scratch beyond its own.
const DYNAMIC_STACK_BYTES: u32 = 4096;

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<Signature>,
}

#[derive(Clone, Deserialize)]
pub struct Signature {
    #[serde(rename = ".symbol")]
    descriptor: String,
    #[serde(rename = ".args", default)]
    pub arguments: Vec<Argument>,
    #[serde(rename = ".kernarg_segment_size")]
    pub argument_bytes: usize,
    #[serde(rename = ".max_flat_workgroup_size")]
    pub most_lanes: u32,
}

#[derive(Clone, Deserialize)]
pub struct Argument {
    #[serde(rename = ".offset")]
    pub offset: usize,
    #[serde(rename = ".size")]
    pub size: usize,
    /// Those that the runtime supplies start with `hidden_`.
    #[serde(rename = ".value_kind")]
    pub kind: String,
}

pub struct Function {
    pub name: String,
    pub signature: Signature,
    pub lds_bytes: u32,
    pub(super) entry: usize,
    pub(super) scratch_bytes: u32,
    /// COMPUTE_PGM_RSRC1 and 2, and the bits that say which SGPRs are set up.
    pub(super) resources: [u32; 2],
    pub(super) properties: u32,
    /// Workgroups may talk through atomics.
    pub(super) has_atomics: bool,
    /// It has loads that pass the nearest cache, as one that waits for another workgroup needs.
    pub(super) may_poll: bool,
}

pub struct Module {
    image: HostBytes,
    pub(super) listing: Listing,
    /// Each instruction is decoded when it first runs.
    steps: Vec<OnceLock<Step>>,
    functions: HashMap<String, Function>,
    symbols: HashMap<String, Range<u64>>,
}

impl Module {
    /// `notes` are the file's metadata, and `listing` what `llvm-objdump -d -l` prints of it.
    pub fn load(
        bytes: &[u8],
        notes: &[Vec<u8>],
        listing: &str,
        readable: fn(&str) -> String,
    ) -> Result<Self> {
        let file = object::File::parse(bytes)?;
        let symbols = file.symbols().chain(file.dynamic_symbols()).filter_map(|symbol| {
            Some((
                symbol.name().ok()?.to_owned(),
                symbol.address()..symbol.address() + symbol.size(),
            ))
        });
        let listing = Listing::parse(listing, readable);
        let mut module = Self {
            image: lay_out(&file)?,
            steps: listing.lines.iter().map(|_| OnceLock::new()).collect(),
            listing,
            functions: HashMap::new(),
            symbols: symbols.collect(),
        };
        for note in notes {
            let metadata: Metadata = rmp_serde::from_slice(note)?;
            for signature in metadata.kernels {
                let symbol = signature.descriptor.trim_end_matches(".kd").to_owned();
                let function = module.describe(readable(&symbol), signature);
                module.functions.insert(symbol, function.context("a kernel has no descriptor")?);
            }
        }
        Ok(module)
    }

    fn describe(&self, name: String, signature: Signature) -> Option<Function> {
        let address = self.symbols.get(&signature.descriptor)?.start;
        let descriptor = self.image.as_ref().get(address as usize..)?.get(..64)?;
        let word =
            |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| descriptor[at + byte]));
        let entry = self.listing.index_of(address.wrapping_add_signed((word(16) as i32).into()));
        let mut code = &self.listing.lines[self.listing.rest_of_function(entry)];
        if code.iter().any(|line| line.text.starts_with("s_swappc")) {
            code = &self.listing.lines;
        }
        let has_dynamic_stack = word(56) & 1 << 11 != 0;
        Some(Function {
            name,
            signature,
            lds_bytes: word(0),
            entry,
            scratch_bytes: word(4) + if has_dynamic_stack { DYNAMIC_STACK_BYTES } else { 0 },
            resources: [word(48), word(52)],
            properties: word(56),
            has_atomics: code.iter().any(|line| line.text.contains("_atomic_")),
            may_poll: code
                .iter()
                .any(|line| line.text.contains(" glc") && !line.text.contains("_store_")),
        })
    }

    pub fn function(&self, symbol: &str) -> Option<&Function> {
        self.functions.get(symbol)
    }

    /// The addresses of a `__device__` or `__constant__` variable.
    pub fn variable(&self, symbol: &str) -> Option<Range<u64>> {
        let Range { start, end } = self.symbols.get(symbol)?;
        Some(self.base() + start..self.base() + end)
    }

    /// It is valid for as long as the module lives.
    pub fn region(&self) -> Region {
        Region::new(self.image.start(), self.image.as_ref().len(), "the code object's variables")
    }

    pub(super) fn base(&self) -> u64 {
        self.image.start() as u64
    }

    #[inline(always)]
    pub(super) fn step(&self, index: usize) -> Option<&Step> {
        Some(self.steps.get(index)?.get_or_init(|| instructions::decode(&self.listing, index)))
    }
}

// SAFETY: the image is plain memory that the module owns, and that no thread is tied to.
unsafe impl Send for Module {}
// SAFETY: after loading, only device code changes the image, through raw addresses.
unsafe impl Sync for Module {}

/// Puts each segment at its address, and fills in the pointers.
fn lay_out(file: &object::File) -> Result<HostBytes> {
    let size = file.segments().map(|segment| segment.address() + segment.size()).max();
    let mut image = HostBytes::zeroed(size.context("it has no segment")? as usize)?;
    let base = image.start() as u64;
    let mut put = |address: u64, bytes: &[u8]| {
        let place =
            image.as_mut().get_mut(address as usize..).and_then(|rest| rest.get_mut(..bytes.len()));
        place.map(|place| place.copy_from_slice(bytes)).context("it is damaged")
    };
    for segment in file.segments() {
        put(segment.address(), segment.data()?)?;
    }
    // A linked code object has only 64-bit relocations: R_AMDGPU_ABS64 and R_AMDGPU_RELATIVE64.
    for (address, relocation) in file.dynamic_relocations().into_iter().flatten() {
        let target = match (relocation.target(), file.dynamic_symbol_table()) {
            (RelocationTarget::Symbol(index), Some(table)) => {
                table.symbol_by_index(index)?.address()
            }
            (RelocationTarget::Absolute, _) => 0,
            _ => bail!("it has a relocation of an unknown kind"),
        };
        put(address, &(base + target).wrapping_add_signed(relocation.addend()).to_le_bytes())?;
    }
    Ok(image)
}
