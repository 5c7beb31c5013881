//! A kernel's library, loaded, and the blame for what goes wrong in it.

use std::ffi::c_int;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context as _, Result};

use super::context::Context;
use super::heartbeat::Phase;
use super::pool::OpenMp;
use super::protocol::{Fault, KernelSpec, SubjectId};
use crate::operation::{EntryPoints, HookError, Operation, OperationKind, OperationSpec};
use crate::os::library::SharedLibrary;
use crate::schema::Status;
use crate::suite::operation::HEADER_FILE;

pub struct Kernel {
    pub subject: SubjectId,
    pub spec: OperationSpec,
    pub operation: Box<dyn Operation>,
    pub functions: Box<dyn EntryPoints>,
    pub context: Rc<Context>,
    /// The OpenMP runtime that it links, if any.
    pub openmp: Option<PathBuf>,
    folder: Rc<File>,
    hooks_folder: Option<Rc<File>>,
}

impl Kernel {
    pub fn load(context: &Rc<Context>, subject: SubjectId, spec: &KernelSpec) -> Result<Self> {
        let failed = |detail| Fault { subject, status: Status::Failed, detail };
        let open = |path: &Path| {
            File::open(path).map(Rc::new).with_context(|| format!("cannot open {}", path.display()))
        };
        let folder = open(&spec.folder)?;
        context.enter(&folder);
        let library = (context.during(subject, Phase::Load, || SharedLibrary::open(&spec.library)))
            .map_err(|error| failed(format!("its library does not load: {error:#}")))?;
        let operation = spec.operation.operation();
        let hooks_folder = operation.hooks_folder().map(open).transpose()?;
        let header = match spec.operation.kind {
            OperationKind::TernaryGemv(_) => "harness_kernel.h",
            OperationKind::Defined(_) => HEADER_FILE,
        };
        let functions = operation.bind(&library).map_err(|name| {
            failed(format!("it defines no {name}; include <{header}> and match its signature"))
        })?;
        let mut openmp = None;
        if let Some((runtime, path)) = OpenMp::linked_by(&library) {
            context.pool.run_on(runtime);
            openmp = Some(path);
        }
        let (spec, context) = (spec.operation.clone(), Rc::clone(context));
        Ok(Self { subject, spec, operation, functions, context, openmp, folder, hooks_folder })
    }

    pub fn fault(&self, status: Status, detail: impl Into<String>) -> anyhow::Error {
        Fault { subject: self.subject, status, detail: detail.into() }.into()
    }

    /// Runs `kernel_code` so that a crash or a hang in it is blamed on this kernel.
    pub fn during<T>(&self, phase: Phase, kernel_code: impl FnOnce() -> T) -> T {
        self.context.enter(&self.folder);
        self.context.during(self.subject, phase, kernel_code)
    }

    /// Runs `job`, which may call the operation's own code, so that a fault there is told as such.
    pub fn in_hooks<T>(&self, job: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some(folder) = &self.hooks_folder else { return job() };
        let in_folder = || {
            self.context.enter(folder);
            job()
        };
        self.during(Phase::Hooks, in_folder).map_err(|error| match error.downcast() {
            Ok(HookError(detail)) => self.fault(Status::Failed, detail),
            Err(error) => error,
        })
    }

    /// The fault for a function that returned `code`, which is not 0.
    pub fn refusal(&self, phase: Phase, code: c_int) -> anyhow::Error {
        self.fault(Status::Failed, format!("{} returned {code}", phase.name(&*self.operation)))
    }

    /// Runs `wait`, and blames this kernel for any fault on the device.
    pub fn on_device<T>(&self, wait: impl FnOnce() -> Result<T>) -> Result<T> {
        (self.during(Phase::Run, wait))
            .map_err(|error| self.fault(Status::Failed, format!("faulted on the GPU: {error}")))
    }

    /// Waits for all work on the device.
    pub fn finish(&self) -> Result<()> {
        self.on_device(|| self.context.device.finish())
    }
}
