//! A kernel's buffer, with guard space on both sides.

use std::rc::Rc;

use anyhow::Result;

use super::choice::Device;
use super::memory::{Memory, Span};

/// These two bytes, over and over, are a NaN in every float type. So a read out of bounds changes
/// the answer even where it is multiplied by zero.
const GUARD_BYTES: [u8; 2] = [0xff, 0x7f];
/// On the host, pages that cannot be reached lie beyond the guards. A GPU has none.
const GPU_GUARD: usize = 64 << 10;

pub struct Buffer {
    memory: Rc<dyn Memory>,
    span: Span,
    guards: Vec<(Span, &'static str)>,
}

impl Buffer {
    /// On the host, the contents start zeroed.
    pub fn new(device: &Device, length: usize, name: &str) -> Result<Self> {
        let guard = match device {
            Device::Gpu(_) => GPU_GUARD,
            _ => rustix::param::page_size(),
        };
        let memory = device.allocate(length + 2 * guard)?;
        let guards = vec![
            (Span::new(&memory, guard + length, guard), "past the end"),
            (Span::new(&memory, 0, guard), "before the start"),
        ];
        for (span, _) in &guards {
            span.write(&GUARD_BYTES.repeat(guard / 2))?;
        }
        memory.mark_guards(guard, length, name);
        Ok(Self { span: Span::new(&memory, guard, length), memory, guards })
    }

    /// An allocation of just its size, with no guards.
    pub fn bare(device: &Device, length: usize) -> Result<Self> {
        let memory = device.allocate(length)?;
        Ok(Self { span: Span::new(&memory, 0, length), memory, guards: Vec::new() })
    }

    /// Where the device can enforce it, a write then crashes the kernel that makes it.
    pub fn set_read_only(&self, read_only: bool) {
        self.memory.set_read_only(read_only);
    }

    pub fn span(&self) -> &Span {
        &self.span
    }

    /// Where the guard space was written to, in words, if it was.
    pub fn overrun(&self) -> Result<Option<&'static str>> {
        for (span, place) in &self.guards {
            if span.read()? != GUARD_BYTES.repeat(span.length() / 2) {
                return Ok(Some(place));
            }
        }
        Ok(None)
    }
}
