//! What each kernel is held against: the base rebuilt, its record, or nothing since it is unchanged.

use std::collections::BTreeMap;

use crate::build::MOST_DATA_LISTED;
use crate::gate::stored::RunNoise;
use crate::history::{Baselines, Candidate};
use crate::schema::{BuildInfo, Case, CaseId, Lead, Method};
use crate::session::options::CompareOptions;
use crate::session::revision::built::Revision;
use crate::session::revision::variant::Variant;

pub struct Plan<'a> {
    /// There is one for each kernel of the base.
    kernels: BTreeMap<String, KernelPlan<'a>>,
    pub noise: RunNoise<'a>,
    pub options: &'a CompareOptions,
}

pub struct KernelPlan<'a> {
    pub method: Method,
    pub same_code: bool,
    /// The best record comes first.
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
