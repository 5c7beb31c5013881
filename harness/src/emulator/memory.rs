//! The buffers that device code may touch. A device address is the host's address of that byte.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::stop::{Done, Stop};
use super::wave::SERVICES_APERTURE;

/// An address further than this from every buffer is not described by the nearest.
const NEAR: u64 = 1 << 30;

#[derive(Clone, Debug)]
pub struct Region {
    pub start: u64,
    pub end: u64,
    pub name: String,
    pub is_read_only: bool,
}

impl Region {
    pub fn new(start: *const u8, length: usize, name: &str) -> Self {
        let start = start as u64;
        Self { start, end: start + length as u64, name: name.to_owned(), is_read_only: false }
    }

    #[inline(always)]
    pub fn holds(&self, start: u64, end: u64) -> bool {
        self.start <= start && start <= end && end <= self.end
    }
}

#[derive(Clone, Default)]
pub struct AddressSpace(BTreeMap<u64, Region>);

impl AddressSpace {
    /// # Safety
    /// Until it is removed, the region must be readable up to the next multiple of 64 bytes, and
    /// writable unless it says otherwise. Nothing may hold a reference into it during a launch.
    pub unsafe fn insert(&mut self, region: Region) {
        self.0.insert(region.start, region);
    }

    pub fn remove(&mut self, start: u64) -> Option<Region> {
        self.0.remove(&start)
    }

    /// The region that `address` is in, or at the very end of.
    pub fn around(&self, address: u64) -> Option<&Region> {
        let (_, region) = self.0.range(..=address).next_back()?;
        (address <= region.end).then_some(region)
    }

    /// Such as `byte 12 of y`.
    pub fn describe(&self, address: u64) -> String {
        let distance = |region: &&Region| {
            region.start.saturating_sub(address).max(address.saturating_sub(region.end))
        };
        match self.0.values().min_by_key(distance).filter(|region| distance(region) < NEAR) {
            Some(Region { start, name, .. }) if address < *start => {
                format!("{} bytes before the start of {name}", start - address)
            }
            Some(Region { start, end, name, .. }) if address >= *end => {
                format!(
                    "byte {} of {name}, past the end of its {} bytes",
                    address - start,
                    end - start
                )
            }
            Some(Region { start, name, .. }) => format!("byte {} of {name}", address - start),
            None => format!("address {address:#x}, which is in no buffer of the device's"),
        }
    }

    /// Fails unless these bytes are all in one buffer that allows the access.
    pub fn admit(&self, start: u64, length: u64, is_write: bool) -> Done {
        let verb = if is_write { "writes" } else { "reads" };
        match self.around(start) {
            _ if start >> 60 == SERVICES_APERTURE >> 60 => {
                Stop::no_model("the runtime's services to device code, such as printf and assert")
            }
            Some(region) if !region.holds(start, start.wrapping_add(length)) => {
                Stop::fault(format!("out of bounds: it {verb} {}", self.describe(region.end)))
            }
            Some(region) if is_write && region.is_read_only => {
                Stop::fault(format!("it writes {}, which is read-only", self.describe(start)))
            }
            Some(_) => Ok(()),
            None => Stop::fault(format!("out of bounds: it {verb} {}", self.describe(start))),
        }
    }
}

/// The address space during one launch, which can be taken back to how the launch found it.
pub struct View<'a> {
    pub space: &'a AddressSpace,
    pub regions: Vec<&'a Region>,
    /// Each region's bytes from before its first store.
    originals: Vec<OnceLock<Vec<u8>>>,
}

impl<'a> View<'a> {
    pub fn new(space: &'a AddressSpace) -> Self {
        let originals = space.0.values().map(|_| OnceLock::new()).collect();
        Self { space, regions: space.0.values().collect(), originals }
    }

    /// The index of the region that holds all of these bytes.
    pub fn find(&self, start: u64, end: u64) -> Option<usize> {
        let index = self.regions.partition_point(|region| region.start <= start).checked_sub(1)?;
        self.regions[index].holds(start, end).then_some(index)
    }

    pub fn prepare_store(&self, index: usize) {
        self.originals[index].get_or_init(|| self.copy(index));
    }

    fn copy(&self, index: usize) -> Vec<u8> {
        let Region { start, end, .. } = *self.regions[index];
        // SAFETY: a region is readable. Every store to it waits in `prepare_store` for this copy.
        unsafe { std::slice::from_raw_parts(start as *const u8, (end - start) as usize) }.to_vec()
    }

    /// What the regions that were stored to hold now, by their addresses.
    pub fn results(&self) -> BTreeMap<u64, Vec<u8>> {
        let stored = (0..self.regions.len()).filter(|&index| self.originals[index].get().is_some());
        stored.map(|index| (self.regions[index].start, self.copy(index))).collect()
    }

    /// The first address that no longer holds what it did in `earlier` results.
    pub fn difference(&self, earlier: &BTreeMap<u64, Vec<u8>>) -> Option<u64> {
        self.regions.iter().enumerate().find_map(|(index, region)| {
            let then = earlier.get(&region.start).or(self.originals[index].get())?;
            let offset = then.iter().zip(self.copy(index)).position(|(then, now)| *then != now)?;
            Some(region.start + offset as u64)
        })
    }

    /// Undoes every store. No wave may be running.
    pub fn restore(&self) {
        for (region, original) in self.regions.iter().zip(&self.originals) {
            if let Some(bytes) = original.get() {
                // SAFETY: the region was stored to, so it is writable, and this is a copy of it.
                unsafe { (region.start as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) };
            }
        }
    }
}
