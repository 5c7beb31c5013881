//! Which HIP kernels are emulated, and from which build.

use anyhow::Result;

use crate::build::{self, Build, CompileTarget, Failure, Source, Toolchain, rocm};
use crate::emulator;
use crate::isa::reader::CodeReader;
use crate::runner::native::{EmulatedBuild, EmulatorRole};
use crate::schema::isa::Processor;
use crate::schema::{Backend, Missing};
use crate::session::machine::host::Host;
use crate::worker::protocol::EmulatorSetup;

/// Whether the user's flags and this machine have HIP kernels emulated.
pub fn is_wanted(host: &Host) -> bool {
    host.options.emulate || (host.gpu.is_err() && !host.options.no_emulate)
}

/// Arranges for the kernel to be emulated whenever `build` is checked. `code` is that build's
/// hash, and `is_alone` says that no GPU here can run it.
pub fn arrange(
    host: &Host,
    source: Source,
    toolchain: &Toolchain,
    (build, code): (&Build, &str),
    is_alone: bool,
) -> Result<Result<(), Failure>> {
    let emulated = match &toolchain.target {
        CompileTarget::Amd(arch) if emulator::models(arch) => {
            let role = if is_alone { EmulatorRole::Alone } else { EmulatorRole::BesideSameCode };
            prepare(host, toolchain, arch, build.clone(), code, role)?
        }
        _ => match Toolchain::amd(rocm::DEFAULT_ARCH, None) {
            Ok(amd) => match source.library(&host.cache, &amd, None)? {
                Ok((other, info)) => prepare(
                    host,
                    &amd,
                    rocm::DEFAULT_ARCH,
                    other,
                    &info.code,
                    EmulatorRole::BesideOtherCode,
                )?,
                Err(failure) => return Ok(Err(failure)),
            },
            Err(missing) => Err(missing),
        },
    };
    Ok(match emulated {
        Ok(emulated) => {
            host.native(Backend::Hip)?.emulate(build, emulated);
            Ok(())
        }
        Err(Missing { cause, remedy }) => Err(Failure::Unavailable(Missing::new(
            format!("it cannot be emulated: {cause}"),
            remedy,
        ))),
    })
}

fn prepare(
    host: &Host,
    toolchain: &Toolchain,
    arch: &str,
    build: Build,
    code: &str,
    role: EmulatorRole,
) -> Result<Result<EmulatedBuild, Missing>> {
    let disassemblers = CodeReader::new(Some(toolchain)).disassemblers(Processor::Gpu);
    if disassemblers.is_empty() {
        return Ok(Err(Missing::new(
            "there is no llvm-objdump",
            build::too_old::disassembler(arch),
        )));
    }
    let hip_calls = match host.toolchain(Backend::Cpu) {
        Ok(compiler) => build::hip_calls(&host.cache, compiler, &build)?,
        Err(missing) => return Ok(Err(missing)),
    };
    let setup = EmulatorSetup {
        arch: crate::isa::target::plain(arch).to_owned(),
        hip_calls,
        disassemblers,
    };
    Ok(Ok(EmulatedBuild { build, code: code.to_owned(), setup, role }))
}
