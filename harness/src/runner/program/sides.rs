//! A patch's program beside the base's: whose checks it is under, and how their runs compare.

use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::gpu::GpuProfiling;
use super::known::{FirstRun, Known};
use super::pooling;
use super::referee::{Agreement, Referee, Side};
use super::runner::ProgramRunner;
use crate::gate::finding::Finding;
use crate::profilers::DeviceKind;
use crate::runner::SubjectId;
use crate::schema::CaseId;
use crate::suite::OutputReader;
use crate::suite::checks::{Checks, Taken};

/// A peak of memory that is not gated is told of when it rises by this factor, and by this much.
const MEMORY_FACTOR: f64 = 1.25;
const LEAST_MEMORY_BYTES: u64 = 16_000_000;

impl ProgramRunner {
    /// Puts a program that is not yet checked under `checks`, of which the base has `inherited`.
    pub fn hold_to(
        &self,
        subject: SubjectId,
        checks: Checks,
        inherited: Checks,
        device: DeviceKind,
    ) {
        self.programs.with(subject, |known| {
            if checks.is_traced() {
                known.gpu.get_or_insert(GpuProfiling { device, calibrator: None });
            }
            (known.launcher.checks, known.launcher.inherited) = (checks.into(), inherited.into());
        });
    }

    /// Why a measure or an answer of `patch` cannot be read, where the base does not give it either.
    pub fn unreadable_on_both(&self, base: SubjectId, patch: SubjectId) -> Option<String> {
        let [old, new] = [base, patch].map(|subject| self.programs.get(subject).check);
        let (id, cause) = new.unreadable.iter().find(|(id, _)| old.unreadable.contains_key(id))?;
        Some(format!("{id}: {cause}"))
    }

    /// Compares the first runs of two checked programs. With `judges_answers`, every later run of
    /// either is held to the base's first answer too.
    pub fn compare(&self, base: SubjectId, patch: SubjectId, judges_answers: bool) -> Result<()> {
        let [old, new] = [base, patch].map(|subject| self.programs.get(subject));
        for (run, after) in &new.check.runs {
            let Some(before) = old.check.runs.get(run) else { continue };
            let mut findings = Vec::from_iter(compare_memory(&new, before, after));
            if matches!(new.launcher.program.config.reader, OutputReader::Pattern(_)) {
                let sides = [&old.launcher, &new.launcher];
                let first = [&before.results[..], &after.results[..]];
                findings.extend(pooling::find_hidden_slowdown(run, sides, first)?);
            }
            self.programs.with(patch, |known| known.findings.insert(run.clone(), findings));
            let rule = old.launcher.checks.answer.clone().filter(|_| judges_answers);
            let (Some(rule), Some(reference), Some(answer)) = (rule, &before.answer, &after.answer)
            else {
                continue;
            };
            let referee = Arc::new(Referee {
                run: run.clone(),
                rule,
                reference: Arc::clone(reference),
                base: old.launcher.clone(),
                patch: new.launcher.clone(),
                agreement: Mutex::new(Agreement::Agrees(None)),
            });
            referee.hear(Side::Patch, answer)?;
            for (subject, side) in [(base, Side::Base), (patch, Side::Patch)] {
                let entry = (side, Arc::clone(&referee));
                self.programs.with(subject, |known| known.referees.insert(run.clone(), entry));
            }
        }
        Ok(())
    }

    /// Gives `None` where the answers of this case's run were not compared.
    pub fn agreement(&self, patch: SubjectId, id: &CaseId) -> Option<Agreement> {
        self.programs.with(patch, |known| Some(known.referees.get(&id.run())?.1.agreement()))
    }

    /// Why this case is wrong, if any run so far has shown that. A measure stands apart from the
    /// answer, so that whoever means to change the answer can see what that costs.
    pub fn why_wrong(&self, patch: SubjectId, id: &CaseId) -> Option<String> {
        let (is_measure, seen) = self.programs.with(patch, |known| {
            let is_measure = known.launcher.checks.has(id);
            let key = if is_measure { id.clone() } else { id.run() };
            (is_measure, known.wrong.get(&key).cloned())
        });
        match self.agreement(patch, id) {
            Some(Agreement::Differs(place)) if !is_measure => Some(place),
            _ => seen,
        }
    }

    pub fn findings(&self, patch: SubjectId, id: &CaseId) -> Vec<Finding> {
        self.programs
            .with(patch, |known| known.findings.get(&id.run()).cloned().unwrap_or_default())
    }
}

fn compare_memory(new: &Known, before: &FirstRun, after: &FirstRun) -> Option<Finding> {
    let (before, after) = (before.peak_memory, after.peak_memory);
    let has_risen =
        after.0 as f64 > MEMORY_FACTOR * before.0 as f64 && after.0 > before.0 + LEAST_MEMORY_BYTES;
    (has_risen && !new.launcher.checks.takes(Taken::PeakMemory)).then(|| {
        Finding::remark(format!(
            "its peak memory rose from {before} to {after}; add [measures.peak-memory] to gate that"
        ))
    })
}
