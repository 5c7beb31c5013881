//! What each case is held against, and so what must be checked and timed.

use std::collections::BTreeMap;

use anyhow::Result;

use super::base::{self, Remake};
use crate::build::MOST_DATA_LISTED;
use crate::gate::case::Base;
use crate::gate::finding::Finding;
use crate::gate::stored::{RunNoise, StoredLimit};
use crate::history::{Baselines, Candidate};
use crate::schema::{
    Backend, BuildInfo, Case, CaseId, Lead, Limits, Method, Status, StoredFigures,
};
use crate::session::options::CompareOptions;
use crate::session::revision::built::{Revision, UNCHANGED};
use crate::session::revision::variant::Variant;
use crate::session::timing::rounds::{self, Against, Answers, Question};
use crate::suite::OutputReader;

pub struct Plan<'a> {
    /// For each kernel of the base.
    kernels: BTreeMap<String, KernelPlan<'a>>,
    pub noise: RunNoise<'a>,
    options: &'a CompareOptions,
}

pub struct KernelPlan<'a> {
    pub method: Method,
    pub same_code: bool,
    /// Best first.
    pub records: Vec<Candidate<'a>>,
}

impl<'a> KernelPlan<'a> {
    fn new(
        old: &Revision,
        base: &Variant,
        new: &Revision,
        baselines: &'a Baselines,
        stored: bool,
    ) -> Self {
        let (name, root) = (&base.kernel.name, &new.suite.root);
        let records = baselines.of_kernel(name, |build| old.is_origin(base, build));
        let falls_back = base.compile_error().is_some() && !records.is_empty();
        let method = if stored || falls_back { Method::Stored } else { Method::Paired };
        let same_code = match (new.variant(name).and_then(Variant::info), method) {
            // A command's data and scripts can change too, unless `inputs` says which they are.
            _ if base.kernel.command.is_some()
                && !has_same_named_inputs(base, new.variant(name)) =>
            {
                false
            }
            (None, _) => false,
            (Some(new), Method::Paired) => base.info().is_some_and(|old| old.code == new.code),
            (Some(new), Method::Stored) => {
                // A file that the patch removes is in no list of the patch's own.
                let has_all_files =
                    |build: &BuildInfo| build.files.iter().all(|file| root.join(file).exists());
                let best = records.first().map(|best| best.build);
                // A list that was cut short says nothing of the files after its end.
                let is_listed_whole = new.files.len() < MOST_DATA_LISTED;
                (is_listed_whole && old.is_origin(base, new) && best.is_none_or(has_all_files))
                    || best.is_some_and(|best| best.code == new.code)
            }
        };
        Self { method, same_code, records }
    }

    /// The best record that measured this case, and the case there.
    pub fn recorded(&self, id: &CaseId) -> Option<(Candidate<'a>, &'a Case)> {
        self.records.iter().find_map(|&record| Some((record, record.baseline.measured(id)?)))
    }
}

impl<'a> Plan<'a> {
    pub fn new(
        old: &Revision,
        new: &Revision,
        baselines: &'a Baselines,
        options: &'a CompareOptions,
    ) -> Self {
        let plan = |base: &Variant| {
            (base.kernel.name.clone(), KernelPlan::new(old, base, new, baselines, options.stored))
        };
        let noise = RunNoise::of(baselines.candidates.iter().map(|baseline| &baseline.record));
        Self { kernels: old.variants.iter().map(plan).collect(), noise, options }
    }

    pub fn kernel(&self, name: &str) -> Option<&KernelPlan<'a>> {
        self.kernels.get(name)
    }

    /// The base's leads that name a kernel which the patch changes.
    pub fn leads_in_question(&self, old: &Revision) -> Vec<Lead> {
        let is_changed = |name: &str| self.kernel(name).is_some_and(|plan| !plan.same_code);
        let leads = old.suite.leads.iter();
        leads.filter(|lead| is_changed(&lead.kernel) || is_changed(&lead.over)).cloned().collect()
    }

    /// Checks all that the verdicts rest on.
    pub fn check(
        &self,
        old: &mut Revision,
        new: &mut Revision,
        required: &[Backend],
        remake: Remake,
    ) -> Result<()> {
        let leads = self.leads_in_question(old);
        for variant in &mut new.variants {
            let name = &variant.kernel.name;
            let is_unchanged = self.kernel(name).is_some_and(|plan| plan.same_code)
                && !variant.has_more_than(old.variant(name))
                && !variant.verification.has_changed
                && !leads.iter().any(|lead| lead.names(name));
            if self.options.changed_only && is_unchanged && variant.subject().is_some() {
                variant.set_aside(Status::Skipped, UNCHANGED);
            }
        }
        let is_run = |base: &Variant, now: Option<&Variant>| {
            let plan = &self.kernels[&base.kernel.name];
            plan.method == Method::Paired && (!plan.same_code || base.has_more_than(now))
        };
        let goes_first =
            |now: Option<&Variant>| now.is_some_and(|now| now.verification.needs_base_first);
        for index in 0..old.variants.len() {
            let now = new.variant(&old.variants[index].kernel.name);
            if goes_first(now) && is_run(&old.variants[index], now) {
                base::check(old, index, now, remake)?;
            }
        }
        new.check(required)?;
        for index in 0..old.variants.len() {
            let base = &old.variants[index];
            let plan = &self.kernels[&base.kernel.name];
            let now = new.variants.iter_mut().find(|now| now.kernel.name == base.kernel.name);
            if !goes_first(now.as_deref()) && is_run(base, now.as_deref()) {
                base::check(old, index, now.as_deref(), remake)?;
            }
            let base = &mut old.variants[index];
            // A command that did not run, or that failed, takes its results' names from elsewhere.
            if let (Method::Stored, Some(best)) = (plan.method, plan.records.first()) {
                let mut recorded = best.baseline.record.cases.clone();
                recorded.retain(|case| old.suite.selection.picks_result(&case.id));
                base.adopt_names(&recorded);
            }
            if let Some(now) = now {
                now.follow_names(&base.cases);
                base.adopt_names(&now.cases);
                now.adopt_names(&base.cases);
                fail_new_daemons(base, now);
            }
        }
        Ok(())
    }

    /// Times every case that passed its check, until it is settled or the budget ends.
    pub fn time(&self, old: &mut Revision, new: &mut Revision) -> Result<Answers> {
        let mut questions = Vec::new();
        for variant in &new.variants {
            let Some(subject) = variant.subject() else { continue };
            for case in variant.cases.iter().filter(|case| case.is_ok()) {
                let against = match self.base(old, &case.id) {
                    Base::Recorded(base) if base.is_ok() => {
                        Some(Against::Record(base, self.stored_limit(old, base)))
                    }
                    Base::Rebuilt(base) if base.is_ok() && base.backend == case.backend => {
                        let subject = old.variant(&case.id.kernel).and_then(Variant::subject);
                        subject.map(|subject| {
                            Against::Subject(subject, self.limits(old, &case.id).time)
                        })
                    }
                    _ => None,
                };
                questions.push(Question { case, subject, against });
            }
        }
        let shards = new.suite.selection.shard.map_or(1, |shard| shard.count as usize);
        let answers = rounds::answer(&questions, self.options, shards)?;
        old.take_times(&answers.sampler.groups);
        new.take_times(&answers.sampler.groups);
        Ok(answers)
    }

    pub fn base<'b>(&'b self, old: &'b Revision, id: &CaseId) -> Base<'b> {
        let Some((plan, mut case)) = self.kernel(&id.kernel).zip(old.case(id)) else {
            return old.suite.why_unread(&id.kernel).map_or(Base::Absent, Base::Unobtainable);
        };
        if plan.method == Method::Stored {
            let unmeasured = || plan.records.first()?.baseline.record.case(id);
            case =
                plan.recorded(id).map(|(_, recorded)| recorded).or_else(unmeasured).unwrap_or(case);
        }
        match plan.method {
            _ if plan.same_code => Base::SameCode(case),
            Method::Paired => Base::Rebuilt(case),
            Method::Stored => Base::Recorded(case),
        }
    }

    /// From the base revision, so that a patch cannot loosen its own gate.
    pub fn limits(&self, old: &Revision, id: &CaseId) -> Limits {
        let mut limits = old.suite.limits(&id.kernel);
        if let Some(plan) = self.kernel(&id.kernel)
            && let (Method::Stored, Some((_, recorded))) = (plan.method, plan.recorded(id))
        {
            limits.time = self.stored_limit(old, recorded).widened();
        }
        limits
    }

    fn stored_limit(&self, old: &Revision, recorded: &Case) -> StoredLimit {
        StoredLimit {
            own: old.suite.limits(&recorded.id.kernel).time,
            allowance: self.noise.allowance(recorded),
        }
    }

    /// Under `--stored`, another compiler's gain could hide the patch's loss.
    pub fn other_toolchain(&self, new: &Revision, id: &CaseId) -> Option<Finding> {
        let plan = self
            .kernel(&id.kernel)
            .filter(|plan| plan.method == Method::Stored && !plan.same_code)?;
        let (then, now) =
            (&plan.recorded(id)?.0.build.toolchain, &new.variant(&id.kernel)?.info()?.toolchain);
        (then != now && new.case(id)?.is_ok()).then(|| Finding::doubt(format!("its record was built with {then}, and the patch with {now}; record again, or compare without --stored")))
    }

    pub fn stored_figures(&self, old: &Revision, id: &CaseId) -> Option<StoredFigures> {
        let (Candidate { baseline, build, same_inputs }, case) =
            self.kernel(&id.kernel)?.recorded(id)?;
        let rebuilt = old.variant(&id.kernel)?.info();
        Some(StoredFigures {
            file: baseline.file.clone(),
            commit: baseline.record.commit.iter().map(|commit| commit.id.clone()).collect(),
            created: baseline.record.created,
            commits_back: baseline.commits_back,
            same_build: same_inputs
                && rebuilt.is_none_or(|built| built.toolchain == build.toolchain),
            time_ns: case.time_ns,
            bytes_read: case.bytes_read.clone(),
            bytes_per_second: case.bytes_per_second,
        })
    }

    /// The machine code that a changed kernel is held against: a record's where that was made from
    /// the base's own inputs and toolchain, and else the rebuilt base's.
    pub fn isa_reference<'b>(&'b self, old: &'b Revision, kernel: &str) -> Option<&'b BuildInfo> {
        let plan = self.kernel(kernel).filter(|plan| !plan.same_code)?;
        let rebuilt = old.variant(kernel)?.info();
        let fits = |record: &&Candidate| {
            rebuilt
                .is_none_or(|built| record.same_inputs && built.toolchain == record.build.toolchain)
        };
        plan.records.iter().find(fits).map(|record| record.build).or(rebuilt)
    }
}

fn has_same_named_inputs(base: &Variant, now: Option<&Variant>) -> bool {
    let (old, new) = (&base.kernel.config, now.map(|now| &now.kernel.config));
    !old.inputs.is_empty()
        && new.is_some_and(|new| (&old.inputs, &old.env) == (&new.inputs, &new.env))
}

/// A program that starts to hand its work to a process that outlives it has no true wall time.
fn fail_new_daemons(base: &Variant, now: &mut Variant) {
    if !now
        .kernel
        .command
        .as_ref()
        .is_some_and(|command| matches!(command.reader, OutputReader::Wall))
    {
        return;
    }
    for case in now.cases.iter_mut().filter(|case| !case.left_running.processes.is_empty()) {
        if base
            .case(&case.id)
            .is_some_and(|old| old.is_ok() && old.left_running.processes.is_empty())
        {
            case.set_status(Status::Failed, "unlike the base, it leaves work running that its wall time does not cover; make it wait for that");
        }
    }
}
