//! Loads, stores and atomics in the LDS.

use super::atomic::Atomic;
use super::transfer::Transfer;
use super::{Step, step};
use crate::emulator::lds::{Lds, Trouble, Visitor};
use crate::emulator::syntax::Statement;
use crate::emulator::wave::{Active, Wave, join};

pub fn visitor(wave: &Wave) -> Visitor {
    Visitor::new(wave.index, wave.current())
}

/// Applies `atomic` at `address`, and gives the old value.
pub fn update(
    lds: &mut Lds,
    by: Visitor,
    address: u32,
    atomic: Atomic,
    [data, expected]: [u64; 2],
) -> Result<u64, Trouble> {
    let mut old = [0; 2];
    for (word, offset) in old.iter_mut().zip([0, 4]).take(atomic.registers) {
        *word = lds.update(address.wrapping_add(offset), by, |held| held)?;
    }
    let old = join(old[0], old[1]);
    let new = (atomic.change)(old, data, expected);
    for offset in [0, 4].into_iter().take(atomic.registers) {
        lds.update(address.wrapping_add(offset), by, |_| (new >> (8 * offset)) as u32)?;
    }
    Ok(old)
}

pub fn decode(statement: &Statement) -> Option<Step> {
    let name = statement.name.strip_prefix("ds_")?;
    let vector = |index: usize| statement.operand(index)?.vector();
    let offset = |name: &str| statement.number(name).unwrap_or(0) as u32;
    let Some((verb @ ("load" | "store"), size)) = name.split_once('_') else {
        let (atomic, returns) = (Atomic::parse(&name.replace("_rtn", ""))?, name.contains("_rtn"));
        let first = usize::from(returns);
        let (target, address, data, offset) =
            (vector(0)?, vector(first)?, vector(first + 1)?, offset("offset"));
        let expected = vector(first + 2).unwrap_or(data);
        return step(move |wave, machine| {
            for lane in Active(wave.exec()) {
                let operands = [data, expected].map(|first| atomic.operand(wave, first, lane));
                let address = wave.v[address][lane].wrapping_add(offset);
                let old = update(&mut machine.lds, visitor(wave), address, atomic, operands)
                    .map_err(|trouble| machine.explain(trouble))?;
                if returns {
                    atomic.give_back(wave, target, lane, old);
                }
            }
            Ok(())
        });
    };
    let two = size
        .strip_prefix("2addr_")
        .map(|size| size.strip_prefix("stride64_").map_or((size, 1), |size| (size, 64)));
    let transfer = Transfer::parse(two.map_or(size, |(size, _)| size))?;
    let offsets = match two {
        Some((_, stride)) => {
            ["offset0", "offset1"].map(|name| offset(name) * stride * transfer.bytes).to_vec()
        }
        None => vec![offset("offset")],
    };
    // Each register that is moved, with its distance from the lane's address.
    let mut pieces = Vec::new();
    for (index, offset) in offsets.into_iter().enumerate() {
        let first = if verb == "load" {
            vector(0)? + index * transfer.registers()
        } else {
            vector(1 + index)?
        };
        pieces
            .extend((0..transfer.registers()).map(|word| (first + word, offset + 4 * word as u32)));
    }
    let (address, is_load) = (vector(usize::from(verb == "load"))?, verb == "load");
    step(move |wave, machine| {
        let (addresses, by) = (wave.v[address], visitor(wave));
        for &(register, offset) in &pieces {
            for lane in Active(wave.exec()) {
                let (word, address) =
                    (&mut wave.v[register][lane], addresses[lane].wrapping_add(offset));
                let done = match is_load {
                    true => machine
                        .lds
                        .load(address, transfer.piece(), by)
                        .map(|loaded| *word = transfer.merge(*word, loaded)),
                    false => {
                        machine.lds.store(address, transfer.piece(), transfer.stored(*word), by)
                    }
                };
                done.map_err(|trouble| machine.explain(trouble))?;
            }
        }
        Ok(())
    })
}
