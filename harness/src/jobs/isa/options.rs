//! What `harness isa` is asked for, and which missing tools that makes an error.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use crate::build::Toolchain;
use crate::isa::reader::CodeReader;
use crate::isa::rga::{self, Rga};
use crate::isa::target;
use crate::schema::isa::IsaReport;

#[derive(Clone, Debug, clap::Args)]
pub struct SurveyOptions {
    /// A GPU such as gfx1100, gfx1201 or gfx942, or a CPU such as znver5 or x86-64-v3 (repeatable)
    /// [default: gfx1151, or all that a file holds]
    #[arg(long, value_name = "A", value_delimiter = ',', value_parser = arch_name)]
    arch: Vec<String>,
    /// Show the disassembly
    #[arg(long)]
    pub asm: bool,
    /// Set it beside the same kernel at this revision, or a file beside this older file
    #[arg(long, value_name = "REV")]
    pub diff: Option<String>,
    /// Build with this compiler; give two to set them side by side
    #[arg(long, value_name = "PROGRAM")]
    pub(super) compiler: Vec<PathBuf>,
    /// Keep Radeon GPU Analyzer's live-register reports in this folder
    #[arg(long, value_name = "FOLDER")]
    livereg: Option<PathBuf>,
    /// Do not run Radeon GPU Analyzer, even where it is installed
    #[arg(long, conflicts_with = "livereg")]
    no_rga: bool,
}

fn arch_name(text: &str) -> Result<String, String> {
    let is_name = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_:+".contains(c));
    is_name
        .then(|| text.to_ascii_lowercase())
        .ok_or("name a processor, such as gfx1151 or znver5".to_owned())
}

impl SurveyOptions {
    pub(super) fn reader(&self, toolchain: Option<&Toolchain>) -> Result<CodeReader> {
        let mut reader = CodeReader::new(toolchain);
        reader.rga = if self.no_rga { None } else { Rga::find(self.livereg.as_deref()) };
        ensure!(reader.rga.is_some() || self.livereg.is_none(), rga::MISSING);
        Ok(reader)
    }

    /// A missing tool is an error where its work was asked for, and otherwise a note.
    pub(super) fn account(
        &self,
        reader: &CodeReader,
        arch: &str,
        needs_assembly: bool,
        report: &mut IsaReport,
    ) -> Result<()> {
        if let Some(cause) = reader.shortfall() {
            ensure!(!(needs_assembly || self.asm || !target::is_gpu(arch)), cause);
            report.note(format!("no instruction mix or assembly: {cause}"));
        }
        match reader.rga.as_ref().map(Rga::failure) {
            Some(Some(failure)) if self.livereg.is_some() => bail!(failure),
            Some(Some(failure)) => report.note(failure),
            None if target::is_gpu(arch) && !self.no_rga => report.note(rga::MISSING.to_owned()),
            _ => {}
        }
        Ok(())
    }

    pub(super) fn arches(&self) -> Vec<&str> {
        let mut seen: BTreeSet<&str> = BTreeSet::new();
        self.arch.iter().map(String::as_str).filter(|arch: &&str| seen.insert(arch)).collect()
    }
}
