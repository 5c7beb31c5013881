//! A kernel's buffer, with guard space on both sides.

use std::rc::Rc;

use anyhow::Result;

use super::choice::Device;
use super::memory::{Memory, Span};

/// Not zero, so that a read past the end of an input changes the answer.
const GUARD_BYTE: u8 = 0x5b;

pub struct Buffer {
    memory: Rc<dyn Memory>,
    span: Span,
    guards: [(Span, &'static str); 2],
}

impl Buffer {
    /// On the host, the contents start zeroed.
    pub fn new(device: &Device, length: usize, name: &str) -> Result<Self> {
        let guard = rustix::param::page_size();
        let memory = device.allocate(length + 2 * guard)?;
        let guards = [
            (Span::new(&memory, guard + length, guard), "past the end"),
            (Span::new(&memory, 0, guard), "before the start"),
        ];
        for (span, _) in &guards {
            span.write(&vec![GUARD_BYTE; guard])?;
        }
        memory.mark_guards(guard, length, name);
        Ok(Self { span: Span::new(&memory, guard, length), memory, guards })
    }

    /// Where the device can enforce it, a write then crashes the kernel that makes it.
    pub fn set_read_only(&self, read_only: bool) {
        self.memory.set_read_only(read_only);
    }

    /// Starts on a page.
    pub fn span(&self) -> &Span {
        &self.span
    }

    /// Where the guard space was written to, in words, if it was.
    pub fn overrun(&self) -> Result<Option<&'static str>> {
        for (span, place) in &self.guards {
            if span.read()?.iter().any(|&byte| byte != GUARD_BYTE) {
                return Ok(Some(place));
            }
        }
        Ok(None)
    }
}
