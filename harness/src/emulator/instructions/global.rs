//! Loads, stores and atomics in device memory and scratch: global, flat, buffer and scalar.

use super::atomic::Atomic;
use super::scalar::Scalar;
use super::transfer::Transfer;
use super::{Step, shared, step};
use crate::emulator::machine::{Access, Machine, Unwritten};
use crate::emulator::stop::{Done, Stop};
use crate::emulator::syntax::{Operand, Statement};
use crate::emulator::wave::{Active, LANES, PRIVATE_APERTURE, SHARED_APERTURE, Wave, join};

type Addresses = [u64; LANES];

/// # Safety
/// The machine must have admitted these bytes, of which there are 1, 2 or 4.
#[inline(always)]
unsafe fn peek(address: u64, bytes: u32) -> u32 {
    // SAFETY: an admitted range is readable. Another thread writes it only in a racy kernel, whose
    // results from this pass are then thrown away.
    unsafe {
        match bytes {
            4 => u32::from_le_bytes(*(address as *const [u8; 4])),
            2 => u16::from_le_bytes(*(address as *const [u8; 2])).into(),
            _ => (*(address as *const u8)).into(),
        }
    }
}

/// # Safety
/// The machine must have admitted a write of these bytes, of which there are at most 8.
#[inline(always)]
unsafe fn poke(address: u64, bytes: u32, value: u64) {
    // SAFETY: a range that is admitted for a write is writable.
    unsafe {
        (address as *mut u8).copy_from_nonoverlapping(value.to_le_bytes().as_ptr(), bytes as usize)
    }
}

/// What is done at each lane's address. `register` is the first VGPR of the data.
#[derive(Clone, Copy)]
enum Action {
    Load { transfer: Transfer, register: usize },
    Store { transfer: Transfer, register: usize },
    Update { atomic: Atomic, register: usize, returned: Option<usize> },
}

impl Action {
    fn bytes(self) -> u32 {
        match self {
            Self::Load { transfer, .. } | Self::Store { transfer, .. } => transfer.bytes,
            Self::Update { atomic, .. } => 4 * atomic.registers as u32,
        }
    }

    /// The same for just the 32 bits at `index`.
    fn word(self, index: usize) -> Self {
        let narrowed = |mut transfer: Transfer| {
            transfer.bytes = transfer.piece();
            transfer
        };
        match self {
            Self::Load { transfer, register } => {
                Self::Load { transfer: narrowed(transfer), register: register + index }
            }
            Self::Store { transfer, register } => {
                Self::Store { transfer: narrowed(transfer), register: register + index }
            }
            Self::Update { .. } => self,
        }
    }

    fn in_memory(
        self,
        wave: &mut Wave,
        machine: &mut Machine,
        addresses: &Addresses,
        mask: u32,
    ) -> Done {
        let access = match self {
            Self::Load { .. } => Access::Load,
            Self::Store { .. } => Access::Store,
            Self::Update { .. } => Access::Atomic,
        };
        machine.admit(access, addresses, mask, self.bytes().into(), wave.id)?;
        match self {
            Self::Load { transfer, register } if transfer.bytes >= 4 => {
                for (words, offset) in
                    wave.v[register..][..transfer.registers()].iter_mut().zip([0, 4, 8, 12])
                {
                    for lane in Active(mask) {
                        // SAFETY: it was admitted above.
                        words[lane] = unsafe { peek(addresses[lane].wrapping_add(offset), 4) };
                    }
                }
            }
            Self::Load { transfer, register } => {
                for lane in Active(mask) {
                    let word = &mut wave.v[register][lane];
                    // SAFETY: it was admitted above.
                    *word = transfer.merge(*word, unsafe { peek(addresses[lane], transfer.bytes) });
                }
            }
            Self::Store { transfer, register } => {
                for (words, offset) in
                    wave.v[register..][..transfer.registers()].iter().zip([0, 4, 8, 12])
                {
                    for lane in Active(mask) {
                        // SAFETY: it was admitted above.
                        unsafe {
                            poke(
                                addresses[lane] + offset,
                                transfer.piece(),
                                transfer.stored(words[lane]).into(),
                            )
                        };
                    }
                }
            }
            Self::Update { atomic, register, returned } => {
                for lane in Active(mask) {
                    let [data, expected] = [0, atomic.registers]
                        .map(|skip| atomic.operand(wave, register + skip, lane));
                    let address = addresses[lane];
                    // SAFETY: it was admitted above, and a kernel with atomics runs on one thread.
                    let old = unsafe {
                        let old = join(
                            peek(address, 4),
                            if atomic.registers == 2 { peek(address + 4, 4) } else { 0 },
                        );
                        poke(address, self.bytes(), (atomic.change)(old, data, expected));
                        old
                    };
                    returned.into_iter().for_each(|first| atomic.give_back(wave, first, lane, old));
                }
            }
        }
        Ok(())
    }

    fn in_lds(self, wave: &mut Wave, machine: &mut Machine, lane: usize, address: u32) -> Done {
        let (lds, by) = (&mut machine.lds, shared::visitor(wave));
        let at = |index: usize| address.wrapping_add(4 * index as u32);
        let done = match self {
            Self::Load { transfer, register } => (0..transfer.registers()).try_for_each(|index| {
                let word = &mut wave.v[register + index][lane];
                lds.load(at(index), transfer.piece(), by)
                    .map(|loaded| *word = transfer.merge(*word, loaded))
            }),
            Self::Store { transfer, register } => (0..transfer.registers()).try_for_each(|index| {
                lds.store(
                    at(index),
                    transfer.piece(),
                    transfer.stored(wave.v[register + index][lane]),
                    by,
                )
            }),
            Self::Update { atomic, register, returned } => {
                let operands =
                    [0, atomic.registers].map(|skip| atomic.operand(wave, register + skip, lane));
                shared::update(lds, by, address, atomic, operands).map(|old| {
                    returned.into_iter().for_each(|first| atomic.give_back(wave, first, lane, old))
                })
            }
        };
        done.map_err(|trouble| machine.explain(trouble))
    }

    fn in_scratch(self, wave: &mut Wave, machine: &mut Machine, lane: usize, address: u32) -> Done {
        let (size, instruction) = (wave.scratch.len() / LANES, wave.current());
        let own = &mut wave.scratch[lane * size..][..size];
        let address = address as usize;
        match self {
            Self::Load { transfer, register } => {
                for index in 0..transfer.registers() {
                    let mut bytes = [0; 4];
                    for (byte, at) in
                        bytes[..transfer.piece() as usize].iter_mut().zip(address + 4 * index..)
                    {
                        *byte = own.get(at).copied().flatten().unwrap_or_else(|| {
                            let what = || format!("byte {at} of a lane's private memory");
                            machine
                                .unwritten
                                .get_or_insert_with(|| Unwritten { what: what(), instruction });
                            machine.garbage
                        });
                    }
                    let word = &mut wave.v[register + index][lane];
                    *word = transfer.merge(*word, u32::from_le_bytes(bytes));
                }
            }
            Self::Store { transfer, register } => {
                let Some(place) = own.get_mut(address..address + transfer.bytes as usize) else {
                    return Stop::fault(format!(
                        "out of bounds: it writes byte {address} of a lane's private memory, which has {size}"
                    ));
                };
                for (index, byte) in place.iter_mut().enumerate() {
                    *byte = Some(
                        transfer.stored(wave.v[register + index / 4][lane]).to_le_bytes()
                            [index % 4],
                    );
                }
            }
            Self::Update { .. } => return Stop::no_model("atomics in private memory"),
        }
        Ok(())
    }
}

pub fn decode(statement: &Statement) -> Option<Step> {
    let (space, rest) = statement.name.split_once('_')?;
    let (verb, size) = rest.split_once('_')?;
    // The cache policy changes no value. On an atomic, `glc` asks for the old one.
    let [returns, ..] = ["glc", "slc", "dlc"].map(|name| statement.flag(name));
    let mut operands = statement.operands.clone();
    let mut take =
        |index: usize| (index < operands.len()).then(|| operands.remove(index))?.vector();
    // A buffer instruction names its data first, and the others their address.
    let data = usize::from(space != "buffer");
    let action = match verb {
        "load" => Action::Load { transfer: Transfer::parse(size)?, register: take(0)? },
        "store" => Action::Store { transfer: Transfer::parse(size)?, register: take(data)? },
        "atomic" => {
            let target = if returns && space != "buffer" { take(0) } else { None };
            let register = take(data)?;
            Action::Update {
                atomic: Atomic::parse(size)?,
                register,
                returned: returns.then(|| target.unwrap_or(register)),
            }
        }
        _ => return None,
    };
    let offset = statement.number("offset").unwrap_or(0);
    match (space, &operands[..]) {
        ("global", &[lanes, base]) => {
            let (first, is_wide) = (lanes.vector()?, lanes.count > 1);
            let base = Scalar::word(base)?;
            step(move |wave, machine| {
                let addresses =
                    addresses(wave, first, is_wide, base.read(wave).wrapping_add_signed(offset));
                action.in_memory(wave, machine, &addresses, wave.exec())
            })
        }
        ("flat", &[lanes]) => {
            let first = lanes.vector()?;
            step(move |wave, machine| {
                let (addresses, mut in_memory) = (addresses(wave, first, true, offset as u64), 0);
                for lane in Active(wave.exec()) {
                    match addresses[lane] >> 32 << 32 {
                        SHARED_APERTURE => {
                            action.in_lds(wave, machine, lane, addresses[lane] as u32)?
                        }
                        PRIVATE_APERTURE => {
                            action.in_scratch(wave, machine, lane, addresses[lane] as u32)?
                        }
                        _ => in_memory |= 1 << lane,
                    }
                }
                action.in_memory(wave, machine, &addresses, in_memory)
            })
        }
        ("scratch", &[lanes, base]) => {
            let base = Scalar::word(base)?;
            step(move |wave, machine| {
                let base = base.read(wave).wrapping_add_signed(offset) as u32;
                Active(wave.exec()).try_for_each(|lane| {
                    let own = lanes.vector().map_or(0, |register| wave.v[register][lane]);
                    action.in_scratch(wave, machine, lane, base.wrapping_add(own))
                })
            })
        }
        ("buffer", &[lanes, descriptor, shift]) => {
            buffer(statement, action, [lanes, descriptor, shift], offset as u32)
        }
        _ => None,
    }
}

#[inline(always)]
fn addresses(wave: &Wave, first: usize, is_wide: bool, base: u64) -> Addresses {
    let (low, high) = (&wave.v[first], if is_wide { &wave.v[first + 1] } else { &[0; LANES] });
    let mut addresses = [base; LANES];
    for ((address, &low), &high) in addresses.iter_mut().zip(low).zip(high) {
        *address = address.wrapping_add(join(low, high));
    }
    addresses
}

/// A buffer's descriptor bounds it: beyond that, each word loads as zero and is not stored.
fn buffer(
    statement: &Statement,
    action: Action,
    [lanes, descriptor, shift]: [Operand; 3],
    offset: u32,
) -> Option<Step> {
    let (descriptor, shift) = (descriptor.scalar()?, Scalar::word(shift)?);
    let (has_index, has_offset) = (statement.flag("idxen"), statement.flag("offen"));
    let indices = lanes.vector().filter(|_| has_index);
    let offsets = lanes.vector().filter(|_| has_offset).map(|first| first + usize::from(has_index));
    step(move |wave, machine| {
        let [low, high, records, format] = std::array::from_fn(|word| wave.s[descriptor + word]);
        if high >> 30 != 0 || format >> 23 & 1 == 1 {
            return Stop::no_model("swizzled buffers");
        }
        let (stride, records, shift) =
            (u64::from(high >> 16 & 0x3fff), u64::from(records), shift.read(wave));
        let of_lanes =
            |register: Option<usize>| register.map_or([0; LANES], |register| wave.v[register]);
        let (indices, offsets) = (of_lanes(indices), of_lanes(offsets));
        let words =
            if matches!(action, Action::Update { .. }) { 1 } else { action.bytes().div_ceil(4) };
        let (mut addresses, mut inside) = ([0; LANES], [0_u32; 4]);
        for lane in Active(wave.exec()) {
            let (index, offset) =
                (u64::from(indices[lane]), u64::from(offsets[lane].wrapping_add(offset)));
            addresses[lane] = join(low, high & 0xffff) + shift + index * stride + offset;
            for (word, inside) in (0..words).zip(&mut inside) {
                let end = offset + u64::from(4 * word + action.word(0).bytes());
                // These are the four rules that the descriptor's OOB_SELECT picks from.
                let is_inside = match format >> 28 & 3 {
                    0 => index < records && end <= stride,
                    1 => index < records,
                    2 => records != 0,
                    _ => end + shift <= records,
                };
                // A descriptor with no format is unbound.
                *inside |= u32::from(is_inside && format >> 12 & 0x3f != 0) << lane;
            }
        }
        if inside[..words as usize].iter().all(|&mask| mask == wave.exec()) {
            return action.in_memory(wave, machine, &addresses, wave.exec());
        }
        for (word, &inside) in inside[..words as usize].iter().enumerate() {
            action.word(word).in_memory(
                wave,
                machine,
                &addresses.map(|address| address + 4 * word as u64),
                inside,
            )?;
            for lane in Active(wave.exec() & !inside) {
                match action.word(word) {
                    Action::Load { transfer, register } => {
                        wave.v[register][lane] = transfer.merge(wave.v[register][lane], 0)
                    }
                    Action::Update { atomic, returned: Some(first), .. } => {
                        atomic.give_back(wave, first, lane, 0)
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    })
}

pub fn scalar_load(statement: &Statement) -> Option<Step> {
    let is_buffer = statement.name.starts_with("s_buffer_load_b");
    if !is_buffer && !statement.name.starts_with("s_load_b") {
        return None;
    }
    let [target, base, offset] = statement.operands[..] else { return None };
    let (words, target, base) = (target.count, target.scalar()?, base.scalar()?);
    let constant = offset.integer().unwrap_or(0) + statement.number("offset").unwrap_or(0);
    let variable =
        if offset.integer().is_some() { Scalar::Constant(0) } else { Scalar::word(offset)? };
    // The cache policy changes no value.
    let _ = ["glc", "dlc"].map(|name| statement.flag(name));
    step(move |wave, machine| {
        let offset = variable.read(wave).wrapping_add_signed(constant) & !3;
        let (mut start, mut bytes) = (wave.pair(base), 4 * words as u64);
        if is_buffer {
            start &= (1 << 48) - 1;
            bytes = bytes.min(u64::from(wave.s[base + 2]).saturating_sub(offset) & !3);
        }
        let start = (start & !3).wrapping_add(offset);
        let end = start.wrapping_add(bytes);
        // Compilers widen a scalar load to the end of its aligned block, which cannot fault.
        let is_widened =
            |last: &u64| start < *last && end <= last.next_multiple_of(bytes.clamp(4, 16));
        let region = machine.view.find(start, start).map(|index| machine.view.regions[index].end);
        if bytes > 0 {
            machine.admit_range(
                Access::Load,
                start,
                region.filter(is_widened).map_or(end, |last| last.min(end)),
                wave.id,
            )?;
        }
        for (register, at) in wave.s[target..target + words].iter_mut().zip((0..).step_by(4)) {
            // SAFETY: it was admitted above, but for under 16 bytes that a region keeps readable.
            *register = if at < bytes { unsafe { peek(start + at, 4) } } else { 0 };
        }
        Ok(())
    })
}
