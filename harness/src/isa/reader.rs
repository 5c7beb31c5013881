//! Turns code objects into figures and listings, with the disassemblers that this machine has.

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Context, Result};

use super::code::{self, CodeObject};
use super::rga::Rga;
use super::target::{is_gpu, plain};
use crate::build::{Build, Failure, Source, Toolchain, rocm};
use crate::cache::Cache;
use crate::os::env::{self, find_program};
use crate::progress;
use crate::schema::isa::{Inspection, Processor};

pub struct CodeReader {
    /// The one that came with the compiler.
    spare_objdump: Option<PathBuf>,
    pub rga: Option<Rga>,
    shortfall: OnceLock<String>,
}

impl CodeReader {
    pub fn new(toolchain: Option<&Toolchain>) -> Self {
        let spare_objdump = toolchain.and_then(|found| found.neighbour("llvm-objdump"));
        Self { spare_objdump, rga: None, shortfall: OnceLock::new() }
    }

    /// Why some code was not disassembled, and the remedy.
    pub fn shortfall(&self) -> Option<String> {
        self.shortfall.get().cloned()
    }

    /// Builds a kernel for a processor that this machine need not have, and reads its code.
    pub fn kernel(
        &self,
        cache: &Cache,
        toolchain: &Toolchain,
        arch: &str,
        source: Source,
    ) -> Result<Result<Inspection, Failure>> {
        let name = &source.kernel.name;
        progress::show(format!("building {name} for {arch}"));
        let build = match source.library(cache, toolchain, (!is_gpu(arch)).then_some(arch))? {
            Ok((build, _)) => build,
            Err(failure) => return Ok(Err(failure)),
        };
        let inspection = self
            .library(&build, arch)
            .with_context(|| format!("cannot read the machine code of {name}"))?;
        let compiler = toolchain.description().trim_end_matches(&format!(" for {arch}")).to_owned();
        Ok(Ok(Inspection { source: name.clone(), compiler: Some(compiler), ..inspection }))
    }

    /// The code for `arch` in a kernel's library.
    pub fn library(&self, build: &Build, arch: &str) -> Result<Inspection> {
        let cpu = Some(arch).filter(|arch| !is_gpu(arch));
        let objects = code::read(&code::load(&build.library.path)?, cpu)?;
        Ok(self.objects(objects.iter(), plain(arch)))
    }

    /// Those of `objects` that are for `arch`, as one.
    pub fn objects<'a>(
        &self,
        objects: impl Iterator<Item = &'a CodeObject>,
        arch: &str,
    ) -> Inspection {
        let mut inspection = Inspection { arch: arch.to_owned(), ..Inspection::default() };
        let programs = self.disassemblers(Processor::of(arch));
        // A source file with only host code still leaves a code object, with nothing in it.
        let is_wanted = |object: &&CodeObject| {
            object.arch == arch && !(is_gpu(arch) && object.functions.is_empty())
        };
        for mut object in objects.filter(is_wanted).cloned() {
            match code::objdump::disassemble(&mut object, &programs) {
                Ok(listings) => inspection.listings.extend(listings),
                Err(error) => drop(self.shortfall.set(format!("{error:#}"))),
            }
            if let Some(rga) = self.rga.as_ref().filter(|_| is_gpu(arch)) {
                rga.analyse(&mut object);
            }
            inspection.compiler = inspection.compiler.or(object.compiler);
            inspection.functions.extend(object.functions);
        }
        inspection
    }

    /// The order does not depend on the compiler, so two compilers' code is spelled alike.
    pub fn disassemblers(&self, processor: Processor) -> Vec<PathBuf> {
        let mut names = Vec::new();
        if processor == Processor::Npu {
            names.extend(
                env::path("PEANO_INSTALL_DIR").map(|folder| folder.join("bin/llvm-objdump")),
            );
        } else {
            names.extend(rocm::llvm_programs("llvm-objdump"));
        }
        names.push("llvm-objdump".into());
        names.extend(self.spare_objdump.clone());
        if processor == Processor::Cpu {
            names.push("objdump".into());
        }
        names.into_iter().filter_map(find_program).collect()
    }
}
