//! One kernel of one revision: how far it got, and what is known of its cases.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::host::Host;
use crate::build::{Build, CompileError, CompileTarget, Failure, Source};
use crate::runner::program::{self, Program};
use crate::runner::{Subject, Unnamed};
use crate::schema::{Backend, BuildInfo, Case, CaseId, Missing, Status};
use crate::suite::{CommandConfig, Kernel, Selection};
use crate::{isa, progress};

#[derive(Clone)]
pub struct Variant {
    pub kernel: Kernel,
    pub state: State,
    /// Those of a variant that can run are `ok` until its check or its timing shows otherwise.
    pub cases: Vec<Case>,
    /// The cases that stand for a command's results while their names are not known.
    unnamed: BTreeMap<CaseId, Unnamed>,
}

#[derive(Clone)]
pub enum State {
    /// Known by name alone, as the base is under `--stored`.
    Unbuilt,
    /// This machine lacks a compiler or an SDK.
    Unavailable,
    Unbuildable(CompileError),
    /// Built, but not to be run here.
    Inspected(Built),
    Ready(Built, Subject),
}

#[derive(Clone)]
pub struct Built {
    pub info: BuildInfo,
    /// A command has none.
    pub library: Option<Build>,
}

impl Variant {
    pub fn new(Source { suite, kernel }: Source, state: State) -> Self {
        let ids = suite.cases(kernel);
        let of_command = ids.iter().filter(|_| kernel.command.is_some());
        let unnamed = of_command.map(|id| (id.clone(), Unnamed::AllResults)).collect();
        let case = |id| Case::unmeasured(id, kernel.config.backend, Status::Ok, None);
        Self { kernel: kernel.clone(), state, cases: ids.into_iter().map(case).collect(), unnamed }
    }

    /// Code that does not compile is a state, not an error.
    pub fn build(host: &Host, source: Source) -> Result<Self> {
        progress::show(format!("building {}", source.kernel.name));
        let built = match &source.kernel.command {
            Some(config) => Self::of_command(host, source, config),
            None => Self::of_library(host, source),
        };
        Ok(match built.with_context(|| format!("cannot build {}", source.kernel.name))? {
            Ok(variant) => variant,
            Err(Failure::Unavailable(missing)) => Self::new(source, State::Unavailable)
                .with_status(Status::Skipped, &missing.to_string()),
            Err(Failure::Refused(error)) => Self::new(source, State::Unbuildable(error))
                .with_status(Status::Failed, "it does not build"),
        })
    }

    fn of_command(
        host: &Host,
        source: Source,
        config: &CommandConfig,
    ) -> Result<Result<Self, Failure>> {
        let gpu = config.profile.then(|| host.gpu_profiling()).transpose()?;
        Ok(source.program(&host.cache)?.map(|(workspace, info)| {
            let program =
                Program { workspace, config: config.clone(), timeout: source.kernel.timeout() };
            let subject = host.programs.add(program, gpu);
            Self::new(source, State::Ready(Built { info, library: None }, subject))
        }))
    }

    fn of_library(host: &Host, source: Source) -> Result<Result<Self, Failure>> {
        let backend = source.kernel.config.backend;
        let toolchain = match host.toolchain(backend) {
            Ok(found)
                if source.kernel.config.amd_only
                    && matches!(found.target, CompileTarget::Nvidia(_)) =>
            {
                let missing = Missing::new("it runs only on AMD GPUs", "use a machine with one");
                return Ok(Err(Failure::Unavailable(missing)));
            }
            Ok(found) => found,
            Err(missing) => return Ok(Err(Failure::Unavailable(missing))),
        };
        let (build, mut info) = match source.library(&host.cache, toolchain, None)? {
            Ok(built) => built,
            Err(failure) => return Ok(Err(failure)),
        };
        info.isa = isa::check::inspect(toolchain, &build);
        if let (CompileTarget::Amd(arch), Err(missing)) = (&toolchain.target, &host.gpu) {
            let variant = Self::new(source, State::Inspected(Built { info, library: Some(build) }));
            let why = format!("compiled for {arch} but not run: {missing}");
            return Ok(Ok(variant.with_status(Status::Skipped, &why)));
        }
        let subject = host.native(backend)?.add(source.kernel, &build);
        Ok(Ok(Self::new(source, State::Ready(Built { info, library: Some(build) }, subject))))
    }

    /// This variant with the binary that gives the hash `code`, if the cache still has that.
    pub fn as_once_built(&self, host: &Host, source: Source, code: &str) -> Result<Option<Self>> {
        let (Some(build), Some(info)) = (self.library(), self.info()) else { return Ok(None) };
        let Some(build) = source.once_built(&host.cache, build, code)? else { return Ok(None) };
        let subject = host.native(self.kernel.config.backend)?.add(source.kernel, &build);
        let info = BuildInfo { code: code.to_owned(), ..info.clone() };
        Ok(Some(Self::new(source, State::Ready(Built { info, library: Some(build) }, subject))))
    }

    fn with_status(mut self, status: Status, detail: &str) -> Self {
        self.set_aside(status, detail);
        self
    }

    /// Gives every case this status, and takes the variant out of further work.
    pub fn set_aside(&mut self, status: Status, detail: &str) {
        if let State::Ready(built, _) = &self.state {
            self.state = State::Inspected(built.clone());
        }
        for case in &mut self.cases {
            case.set_status(status, detail);
        }
    }

    fn built(&self) -> Option<&Built> {
        match &self.state {
            State::Inspected(built) | State::Ready(built, _) => Some(built),
            State::Unbuilt | State::Unavailable | State::Unbuildable(_) => None,
        }
    }

    pub fn info(&self) -> Option<&BuildInfo> {
        Some(&self.built()?.info)
    }

    pub fn library(&self) -> Option<&Build> {
        self.built()?.library.as_ref()
    }

    pub fn subject(&self) -> Option<&Subject> {
        match &self.state {
            State::Ready(_, subject) => Some(subject),
            _ => None,
        }
    }

    pub fn compile_error(&self) -> Option<&CompileError> {
        match &self.state {
            State::Unbuildable(error) => Some(error),
            _ => None,
        }
    }

    pub fn case(&self, id: &CaseId) -> Option<&Case> {
        self.cases.iter().find(|case| case.id == *id)
    }

    /// Its cases at the shape and thread count of `id`. Only a command has several.
    pub fn cases_of_run(&self, id: &CaseId) -> impl Iterator<Item = &Case> {
        let run = id.run();
        self.cases.iter().filter(move |case| case.id.run() == run)
    }

    /// Takes over the cases that worked in an earlier check, and did not in this one.
    pub fn keep_working_cases(&mut self, earlier: &Self) {
        for case in earlier.cases.iter().filter(|case| case.is_ok()) {
            if !self.case(&case.id).is_some_and(Case::is_ok) {
                let stand_in = self.unnamed.remove_entry(&case.id.run()).map(|(id, _)| id);
                self.cases.retain(|own| own.id != case.id && Some(&own.id) != stand_in.as_ref());
                self.cases.push(case.clone());
            }
        }
    }

    /// Whether it has a case that `other` lacks.
    pub fn has_more_than(&self, other: Option<&Self>) -> bool {
        self.cases.iter().any(|case| other.and_then(|other| other.case(&case.id)).is_none())
    }

    /// Checks every case, and measures the bytes it reads. Gives the complaint, if any, that a
    /// command's output is not what its kernel.toml describes.
    pub fn check(&mut self, selection: &Selection) -> Result<Option<String>> {
        let State::Ready(built, subject) = &mut self.state else { return Ok(None) };
        let ids: Vec<CaseId> = self.cases.iter().map(|case| case.id.clone()).collect();
        let checked = subject.runner.check(subject.id, &ids)?;
        (built.info.code_path, self.cases, self.unnamed) =
            (checked.code_path, checked.cases, checked.unnamed);
        if self.kernel.command.is_some() {
            self.cases.retain(|case| {
                self.unnamed.contains_key(&case.id) || selection.picks_result(&case.id)
            });
        }
        Ok(checked.config_error)
    }

    /// Gives unnamed results the names that `known` has, so that like is held against like.
    pub fn adopt_names(&mut self, known: &[Case]) {
        for case in std::mem::take(&mut self.cases) {
            let stands_for = |other: &&Case| {
                let is_of_run =
                    other.backend == Backend::Command && other.id.run() == case.id.run();
                match self.unnamed.get(&case.id) {
                    Some(Unnamed::AllResults) => is_of_run,
                    Some(Unnamed::GpuKernels) => {
                        is_of_run && program::is_named_as_kernel(&other.id)
                    }
                    None => false,
                }
            };
            let named: Vec<Case> = (known.iter().filter(stands_for))
                .map(|other| Case { id: other.id.clone(), ..case.clone() })
                .collect();
            self.cases.extend(if named.is_empty() { vec![case] } else { named });
        }
    }
}
