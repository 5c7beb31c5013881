//! Runs the operation's reference on the host.

use anyhow::Result;

use super::args;
use super::hooks::{HookError, Hooks};
use crate::operation::contract::{Call, Results};
use crate::operation::trial::POISON;
use crate::os::mapping::HostBytes;
use crate::schema::Shape;
use crate::suite::operation::SizedBuffer;

const GUARD: usize = 4096;

/// A buffer that is read, and its values for one call.
pub struct Operand<'a> {
    pub is_in_place: bool,
    pub bytes: &'a HostBytes,
}

/// Gives the outputs, then the inputs that are written, and then the cold buffers that are.
pub fn run(
    hooks: &Hooks,
    shape: Shape,
    [cold, inputs]: [&[Operand]; 2],
    outputs: &[SizedBuffer],
) -> Result<Results> {
    // Each has room after it, to tell of a reference that writes past the end.
    let poisoned = |output: &SizedBuffer| {
        let mut bytes = HostBytes::zeroed(output.bytes + GUARD)?;
        bytes.as_mut().fill(POISON);
        Ok(bytes)
    };
    let written: Vec<HostBytes> = outputs.iter().map(poisoned).collect::<Result<_>>()?;
    let [at_cold, at_inputs] =
        [cold, inputs].map(|list| Vec::from_iter(list.iter().map(|one| one.bytes.start())));
    let at_outputs = Vec::from_iter(written.iter().map(HostBytes::start));
    let call = Call {
        inputs: &at_inputs,
        outputs: &at_outputs,
        ..Call::with_cold(shape, &at_cold, args::on_host())
    };
    // SAFETY: every buffer is on the host at its plain size, and no slice of one is held.
    unsafe { hooks.run_reference(&call) }?;

    let mut results = Vec::new();
    for (output, bytes) in outputs.iter().zip(&written) {
        let (own, after) = bytes.as_ref().split_at(output.bytes);
        if after.iter().any(|&byte| byte != POISON) {
            let name = &output.name;
            return Err(HookError(format!("hk_reference wrote past the end of {name}")).into());
        }
        results.push(own.to_vec());
    }
    let in_place = inputs.iter().chain(cold).filter(|operand| operand.is_in_place);
    results.extend(in_place.map(|operand| operand.bytes.as_ref().to_vec()));
    Ok(results)
}
