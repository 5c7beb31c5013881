//! All that an instruction can reach besides its wave's registers. Each thread has one.

use super::footprint::Touches;
use super::l2::{LINE_BYTES, STORED};
use super::lds::{Lds, Trouble};
use super::memory::View;
use super::program::Listing;
use super::stop::{Done, Stop};
use super::wave::{Active, LANES, Lanes};

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Load,
    Store,
    Atomic,
}

/// The lower and the upper 32 bits of a value in each lane.
pub type Wide = [Lanes; 2];

#[derive(Default)]
pub struct Results {
    pub value: Wide,
    /// One bit for each lane, from a compare or a carry.
    pub flags: u32,
}

/// The first load of something that was never written.
#[derive(Clone)]
pub struct Unwritten {
    pub what: String,
    pub instruction: usize,
}

pub struct Machine<'a> {
    pub view: &'a View<'a>,
    pub listing: &'a Listing,
    /// Where the code object is loaded.
    pub code_base: u64,
    /// The launch's own arguments are not counted as traffic.
    pub arguments_base: u64,
    /// The running workgroup's.
    pub lds: Lds,
    pub garbage: u8,
    pub unwritten: Option<Unwritten>,
    pub loads: Touches,
    pub stores: Touches,
    /// The lines that go to the L2, where they are counted.
    pub lines: Option<Vec<u64>>,
    /// Room for the operands and results of the vector unit.
    pub operands: [Wide; 4],
    pub results: [Results; 2],
}

impl Machine<'_> {
    /// Checks and notes an access of `bytes` at the address of each lane in `mask`. After it, the
    /// host may make that access.
    #[inline(always)]
    pub fn admit(
        &mut self,
        access: Access,
        addresses: &[u64; LANES],
        mask: u32,
        bytes: u64,
        wave: u32,
    ) -> Done {
        // Lanes that follow one another in memory are taken together.
        let mut lanes = Active(mask);
        let Some(first) = lanes.next() else { return Ok(()) };
        let (mut start, mut end) = (addresses[first], addresses[first].wrapping_add(bytes));
        for lane in lanes {
            let address = addresses[lane];
            if address < start || address > end {
                self.admit_range(access, start, end, wave)?;
                (start, end) = (address, address);
            }
            end = end.max(address.saturating_add(bytes));
        }
        self.admit_range(access, start, end, wave)
    }

    pub fn admit_range(&mut self, access: Access, start: u64, end: u64, wave: u32) -> Done {
        let is_write = access != Access::Load;
        let found = self.view.find(start, end);
        let Some(index) =
            found.filter(|&index| !(is_write && self.view.regions[index].is_read_only))
        else {
            self.view.space.admit(start, end.wrapping_sub(start), is_write)?;
            return Stop::fault(format!("out of bounds: it touches address {start:#x}"));
        };
        let region = self.view.regions[index];
        if is_write {
            self.view.prepare_store(index);
        }
        if access == Access::Store {
            self.stores.add(start, end, wave);
        } else if !region.is_read_only {
            self.loads.add(start, end, wave);
        }
        if let Some(lines) = self.lines.as_mut().filter(|_| region.start != self.arguments_base) {
            let mark = if access == Access::Store { STORED } else { 0 };
            for line in start / LINE_BYTES..end.div_ceil(LINE_BYTES) {
                if lines.last() != Some(&(line | mark)) {
                    lines.push(line | mark);
                }
            }
        }
        Ok(())
    }

    #[cold]
    pub fn explain(&self, trouble: Trouble) -> Box<Stop> {
        Box::new(Stop::Fault(match trouble {
            Trouble::Race { byte, other } => format!(
                "a race in shared memory: two waves touch byte {byte} with no barrier between them, and one writes it; the first is {}, and the second is",
                self.listing.locate(other)
            ),
            Trouble::OutOfBounds { byte } => format!(
                "out of bounds: it writes byte {byte} of shared memory, which has {}",
                self.lds.size
            ),
        }))
    }
}
