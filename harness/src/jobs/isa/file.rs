//! `harness isa` on a file that is built already.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::SurveyOptions;
use crate::isa::code;
use crate::isa::{rules, target};
use crate::schema::isa::{Inspection, IsaReport, Processor};

pub fn survey_file(path: &Path, options: &SurveyOptions) -> Result<IsaReport> {
    ensure!(
        options.compiler.is_empty(),
        "--compiler needs a kernel of the suite; {} is built already",
        path.display()
    );
    let mut report = IsaReport::default();
    let inspections = inspect_file(path, options, &mut report)?;
    if let Some(older) = options.diff.as_deref().map(Path::new) {
        ensure!(
            older.exists(),
            "--diff: there is no file {}; a file is compared with another file",
            older.display()
        );
        let olds = inspect_file(older, options, &mut report)?;
        for new in &inspections {
            let old = (olds.iter().find(|old| old.arch == new.arch)).with_context(|| {
                format!("{} has no code for {}; choose with --arch", older.display(), new.arch)
            })?;
            report.contrasts.push(rules::contrast(old, new));
        }
    }
    Ok(IsaReport { inspections, ..report })
}

fn inspect_file(
    path: &Path,
    options: &SurveyOptions,
    report: &mut IsaReport,
) -> Result<Vec<Inspection>> {
    let inspect = |report: &mut IsaReport| -> Result<Vec<Inspection>> {
        let bytes = code::load(path)?;
        let (cpus, mut arches): (Vec<&str>, Vec<&str>) =
            options.arches().into_iter().partition(|a| Processor::of(a) == Processor::Cpu);
        let mut objects = Vec::new();
        if cpus.is_empty() || !arches.is_empty() {
            objects = code::read(&bytes, None)?;
            ensure!(
                !objects.is_empty(),
                "it holds no AMD GPU code; to see its CPU code, add --arch x86-64"
            );
        }
        // A file's CPU code is what it is, whichever CPU is named.
        if let Some(&cpu) = cpus.first() {
            objects.extend(code::read(&bytes, Some(cpu))?);
            arches.push(cpu);
        }
        let held: BTreeSet<&str> = objects.iter().map(|object| object.target.as_str()).collect();
        let is_named = |held: &str, arch: &str| arch == held || arch == target::plain(held);
        if let Some(arch) = arches.iter().find(|arch| !held.iter().any(|held| is_named(held, arch)))
        {
            bail!("it has no code for {arch}, only for {}", Vec::from_iter(held).join(", "));
        }
        let is_wanted =
            |held: &&&str| arches.is_empty() || arches.iter().any(|arch| is_named(held, arch));
        let mut inspections = Vec::new();
        for &name in held.iter().filter(is_wanted) {
            let (arch, reader) = (target::plain(name), options.reader(None)?);
            let mut inspection =
                reader.objects(objects.iter().filter(|object| object.target == name), arch);
            options.account(&reader, arch, false, report)?;
            ensure!(!inspection.functions.is_empty(), "its code for {name} has no kernel in it");
            // A library may hold one GPU's code twice, as with and without XNACK.
            if held.iter().any(|other| *other != name && target::plain(other) == arch) {
                inspection.arch = name.to_owned();
                inspection
                    .functions
                    .iter_mut()
                    .for_each(|function| function.arch = name.to_owned());
            }
            inspections.push(Inspection { source: path.display().to_string(), ..inspection });
        }
        Ok(inspections)
    };
    inspect(report).with_context(|| path.display().to_string())
}
