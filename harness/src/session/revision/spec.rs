//! A kernel's operation as its own revision has it, with the reference built.

use std::path::Path;

use anyhow::Result;

use crate::build::{self, Failure};
use crate::cache::hash;
use crate::operation::{Defined, OperationKind, OperationSpec};
use crate::schema::Backend;
use crate::session::machine::host::Host;
use crate::suite::Kernel;

/// `root` is that of the kernel's suite.
pub fn build(host: &Host, root: &Path, kernel: &Kernel) -> Result<Result<OperationSpec, Failure>> {
    let spec = |kind| OperationSpec { kind, cannot_handle: kernel.config.cannot_handle.clone() };
    let Some(definition) = &kernel.operation else {
        return Ok(Ok(spec(OperationKind::TernaryGemv(kernel.interface()))));
    };
    let built = match host.toolchain(Backend::Cpu) {
        Ok(toolchain) => build::hooks(&host.cache, toolchain, root, definition)?,
        Err(missing) => Err(Failure::Unavailable(missing)),
    };
    Ok(built.map(|hooks| {
        let (hooks, hooks_hash) = hooks.map(|library| (library.path, library.hash)).unzip();
        // A reference answers for every kernel. With none, each has answers of its own.
        let owner = (!definition.has_reference).then_some((root, &kernel.name));
        let key =
            hash::text(&format!("{} {hooks_hash:?} {owner:?}", definition.signature.workload()));
        spec(OperationKind::Defined(Defined {
            signature: definition.signature.clone(),
            hooks,
            hooks_hash,
            has_reference: definition.has_reference,
            answers: host.cache.of_this_run(&format!("answers-{key}")),
            held_to: None,
            reads_private_copy: kernel.config.private_weights,
        }))
    }))
}
