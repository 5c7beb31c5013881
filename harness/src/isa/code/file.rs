//! Finds the code in a file, whatever it is wrapped in.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::bundle::{self, MAX_BYTES};
use super::elf::{self, Elf, Symbol};
use super::{CodeObject, amdgpu, names};
use crate::os::read;
use crate::schema::isa::IsaKernel;

const EM_X86_64: u16 = 62;
const EM_CUDA: u16 = 190;
const EM_AIE: u16 = 264;
const WANTED: &str = "give an AMD GPU code object, an offload bundle, a library or program built \
                      with HIP, or an AIE2P ELF";

fn has_magic(bytes: &[u8]) -> bool {
    bytes.starts_with(elf::MAGIC) || bundle::is_bundle(bytes)
}

pub fn is_machine_code(path: &Path) -> bool {
    path.is_file() && has_magic(&read::start(path, 32))
}

/// A file's bytes, up to the limit.
pub fn load(path: &Path) -> Result<Vec<u8>> {
    let too_big = "it is over the limit of 1 GiB; give one code object from it";
    let mut file = File::open(path).context("cannot open it")?;
    ensure!(file.metadata()?.len() <= MAX_BYTES, too_big);
    let mut bytes = Vec::new();
    file.by_ref().take(32).read_to_end(&mut bytes).context("cannot read it")?;
    // Anything else is refused by `read`, without waiting for the rest.
    if !has_magic(&bytes) {
        return Ok(bytes);
    }
    read::bounded(bytes.chain(file), MAX_BYTES).context("cannot read it")?.context(too_big)
}

/// Every GPU or NPU code object in `bytes`, or with `cpu` the file's own code, under that name.
/// Empty for x86-64 code that has no GPU code in it.
pub fn read(bytes: &[u8], cpu: Option<&str>) -> Result<Vec<CodeObject>> {
    ensure!(!bytes.is_empty(), "it is empty; {WANTED}");
    ensure!(has_magic(bytes), "it is neither an ELF file nor an offload bundle; {WANTED}");
    if bundle::is_bundle(bytes) {
        ensure!(cpu.is_none(), "it holds no x86-64 code; leave out --arch");
        return unbundle(bytes);
    }
    let file: Elf = Elf::parse(bytes)?;
    match (file.machine, cpu, file.section(".hip_fatbin")) {
        (EM_X86_64, Some(arch), _) => Ok(vec![of_symbols(arch, &file, bytes)]),
        (_, Some(_), _) => bail!("it holds no x86-64 code; leave out --arch"),
        (amdgpu::MACHINE, ..) => Ok(vec![amdgpu::read(&file, bytes)?]),
        (EM_AIE, ..) => Ok(vec![of_symbols(npu_arch(file.flags), &file, bytes)]),
        (_, _, Some(bundles)) => unbundle(bundles),
        (EM_X86_64, ..) => {
            let is_unlinked =
                |name: &str| name.contains("OFFLOAD_BUNDLE") || name == ".llvm.offloading";
            ensure!(
                !file.sections.iter().any(|section| is_unlinked(&section.name)),
                "its GPU code is not linked yet; give the library or program that it goes into"
            );
            Ok(Vec::new())
        }
        (EM_CUDA, ..) => bail!("it is NVIDIA code, which cuobjdump reads; {WANTED}"),
        (other, ..) => bail!("it is an ELF file for another processor (machine {other}); {WANTED}"),
    }
}

fn unbundle(bytes: &[u8]) -> Result<Vec<CodeObject>> {
    let mut objects = Vec::new();
    for entry in bundle::code_objects(bytes)? {
        let file: Elf = Elf::parse(&entry)?;
        if file.machine == amdgpu::MACHINE {
            objects.push(amdgpu::read(&file, &entry)?);
        }
    }
    ensure!(
        !objects.is_empty(),
        "its offload bundle holds no AMD GPU machine code; build it with --offload-arch=gfx1151 \
         and without -fgpu-rdc or -emit-llvm"
    );
    Ok(objects)
}

fn npu_arch(flags: u32) -> &'static str {
    match flags & 7 {
        1 => "aie",
        2 => "aie2",
        _ => "aie2p",
    }
}

/// For processors whose files say nothing of a function but its size.
fn of_symbols(arch: &str, file: &Elf, bytes: &[u8]) -> CodeObject {
    let function = |symbol: &Symbol| IsaKernel {
        name: names::readable(&symbol.name),
        symbol: symbol.name.clone(),
        arch: arch.to_owned(),
        code_bytes: Some(symbol.size),
        ..IsaKernel::default()
    };
    CodeObject {
        arch: arch.to_owned(),
        target: arch.to_owned(),
        compiler: file.compiler(),
        functions: file.symbols.iter().filter(|symbol| symbol.is_function).map(function).collect(),
        bytes: bytes.to_vec(),
        symbols: file.symbols.clone(),
    }
}
