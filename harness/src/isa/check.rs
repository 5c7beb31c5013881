//! Holds a patch's machine code to the base's, and to the tables of kernel.toml.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use super::reader::CodeReader;
use super::rules::{self, Held};
use super::target;
use crate::build::{Build, CompileTarget, Failure, Source, Toolchain};
use crate::cache::Cache;
use crate::schema::BuildInfo;
use crate::schema::isa::{IsaChanges, IsaExpectations, IsaKernel};

/// Empty unless `build` is for an AMD GPU. Code that cannot be read may still run, so that is no
/// error here; `Patch::changes` tells of it.
pub fn inspect(toolchain: &Toolchain, build: &Build) -> Vec<IsaKernel> {
    let CompileTarget::Amd(arch) = &toolchain.target else { return Vec::new() };
    CodeReader::new(Some(toolchain)).library(build, arch).unwrap_or_default().functions
}

/// One revision's kernel, and what was built of it for this machine.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub source: Source<'a>,
    pub build: Option<&'a Build>,
    pub info: Option<&'a BuildInfo>,
}

/// One kernel of the working tree, and what the base has under its name.
pub struct Patch<'a> {
    pub cache: &'a Cache,
    pub base: Option<Side<'a>>,
    pub new: Side<'a>,
    /// As far as can be told without building for other targets.
    pub has_changed: bool,
}

impl Patch<'_> {
    /// `own` is this machine's compiler for the kernel. `reference` is what the base built or
    /// recorded, unless its code is the same as the new side's.
    pub fn changes(
        &self,
        own: Option<&Toolchain>,
        reference: Option<&BuildInfo>,
    ) -> Result<IsaChanges> {
        let kernel = self.new.source.kernel;
        target::check_tables(kernel)?;
        let mut targets: BTreeSet<&str> = (self.base.iter().chain([&self.new]))
            .filter(|side| side.source.kernel.config.backend == kernel.config.backend)
            .flat_map(|side| side.source.kernel.config.isa.keys().map(String::as_str))
            .collect();
        let mut changes = IsaChanges::default();
        if let Some(toolchain) = own
            && let (CompileTarget::Amd(arch), Some(info)) = (&toolchain.target, self.new.info)
        {
            targets.remove(target::plain(arch));
            changes.add(self.compare_own_target(toolchain, arch, info, reference)?);
        }
        // The base may have a table that was never valid.
        for arch in targets.into_iter().filter(|arch| target::suits(kernel, arch)) {
            changes.add(self.compare_other_target(arch)?);
        }
        Ok(changes)
    }

    /// The base's, then the working tree's.
    fn tables(&self, arch: &str) -> [Option<&IsaExpectations>; 2] {
        [self.base, Some(self.new)].map(|side| side?.source.kernel.config.isa.get(arch))
    }

    fn has_same_inputs(&self) -> bool {
        self.base
            .zip(self.new.info)
            .is_some_and(|(base, info)| base.source.is_origin_of(info, base.info))
    }

    /// The target that this machine builds and records for anyway.
    fn compare_own_target(
        &self,
        toolchain: &Toolchain,
        target: &str,
        info: &BuildInfo,
        reference: Option<&BuildInfo>,
    ) -> Result<IsaChanges> {
        let arch = target::plain(target);
        let rebuilt = self.base.and_then(|base| base.info);
        let is_unchanged =
            rebuilt.map_or_else(|| self.has_same_inputs(), |old| old.code == info.code);
        // A record made with no disassembler knows less than the base rebuilt here.
        let is_whole = |build: &&BuildInfo| build.isa.iter().any(|function| function.mix.is_some());
        let reference = reference.filter(is_whole).or(rebuilt).or(reference);
        let mut found = match reference {
            Some(old) if !is_unchanged => rules::compare(old, info),
            _ => IsaChanges::default(),
        };
        let [base_table, table] = self.tables(arch);
        let is_in_question = !is_unchanged || base_table != table;
        if let Some(build) = self.new.build.filter(|_| is_in_question && !is_whole(&info)) {
            // `inspect` kept no account of what went wrong.
            let reader = CodeReader::new(Some(toolchain));
            let fault = match reader.library(build, target) {
                Ok(_) => reader.shortfall(),
                Err(error) => Some(format!("its machine code cannot be read: {error:#}")),
            };
            self.require_instructions(arch, fault.as_deref())?;
            // Such a kernel has no time to stand in for its instructions.
            let is_inspected_only = self.new.source.kernel.config.inspect_only;
            let list = if is_inspected_only { &mut found.unchecked } else { &mut found.changes };
            list.extend(fault.map(|fault| format!("instructions are not compared: {fault}")));
        }
        let of_this_compiler = match is_unchanged {
            true => Some(info),
            false => reference.filter(|old| old.toolchain == info.toolchain),
        };
        found.add(rules::hold_patch(
            arch,
            Held { table: base_table, functions: of_this_compiler.map(|old| old.isa.as_slice()) },
            Held { table, functions: Some(&info.isa) },
        ));
        Ok(found)
    }

    /// A target that only a table names. Its code is read only when it has changed.
    fn compare_other_target(&self, arch: &str) -> Result<IsaChanges> {
        let [base_table, table] = self.tables(arch);
        let seems_unchanged = !self.has_changed && base_table == table;
        // A kernel that was not built at all is listed as skipped, with the same cause.
        let unchecked = |cause: &str| {
            let is_told = self.new.info.is_some() && !seems_unchanged;
            let unchecked =
                Vec::from_iter(is_told.then(|| format!("[isa.{arch}] is not checked: {cause}")));
            Ok(IsaChanges { unchecked, ..IsaChanges::default() })
        };
        let toolchain = match target::toolchain(arch, None) {
            Ok(toolchain) => toolchain,
            Err(missing) => return unchecked(&missing.to_string()),
        };
        // That target may read a file which this machine's does not.
        let code = |side: Side| -> Result<Option<String>> {
            let march = (!target::is_gpu(arch)).then_some(arch);
            Ok(side.source.library(self.cache, &toolchain, march)?.ok().map(|(_, info)| info.code))
        };
        if let Some(base) = self.base.filter(|_| seems_unchanged)
            && code(base)? == code(self.new)?
        {
            return Ok(IsaChanges::default());
        }
        let reader = CodeReader::new(Some(&toolchain));
        let build = |side: Side| reader.kernel(self.cache, &toolchain, arch, side.source);
        let new = match build(self.new)? {
            Ok(inspection) => inspection,
            Err(Failure::Unavailable(missing)) => return unchecked(&missing.to_string()),
            Err(Failure::Refused(error)) => {
                return Err(error).with_context(|| {
                    format!("{} does not build for {arch}", self.new.source.kernel.name)
                });
            }
        };
        self.require_instructions(arch, reader.shortfall().as_deref())?;
        let base = self.base.filter(|base| target::suits(base.source.kernel, arch));
        let old = base.map(build).transpose()?.and_then(Result::ok).map(|old| old.functions);
        let mut found = rules::hold_patch(
            arch,
            Held { table: base_table, functions: old.as_deref() },
            Held { table, functions: Some(&new.functions) },
        );
        if let Some(old) = old.filter(|_| target::is_gpu(arch)) {
            // This machine's timing is of another GPU, so it cannot excuse these.
            let found_there = rules::compare_functions(&old, &new.functions);
            found.add(IsaChanges {
                violations: found_there.regressions,
                changes: found_there.changes,
                ..IsaChanges::default()
            });
        }
        Ok(found)
    }

    /// A rule about instructions must not pass for want of a disassembler.
    fn require_instructions(&self, arch: &str, fault: Option<&str>) -> Result<()> {
        let is_needed = self.tables(arch).iter().flatten().any(|table| table.names_instructions());
        ensure!(
            fault.is_none() || !is_needed,
            "cannot check [isa.{arch}] of {}: {}",
            self.new.source.kernel.name,
            fault.unwrap_or_default()
        );
        Ok(())
    }
}
