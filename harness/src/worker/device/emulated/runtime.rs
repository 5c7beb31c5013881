//! What HIP's runtime keeps: code objects, allocations and streams, and the account of a case.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::Context;

use crate::emulator::{
    AddressSpace, Clock, Footprint, Geometry, L2, Launch, Module, NULL_STREAM, Region, Stop,
    Streams, Tally, Unit,
};
use crate::isa::code;
use crate::os::mapping::HostBytes;
use crate::schema::{Bytes, Executed, HotLine};
use crate::worker::protocol::{EmulatorSetup, SubjectId};

pub type Done<T = ()> = Result<T, Box<Stop>>;

/// Once a case has executed this many instructions, its remaining calls are left out.
const BUDGET: u64 = 50_000_000;
/// The second call is the one that is counted, which leaves out what a kernel does only once.
const COUNTED_CALL: u64 = 1;
const HOTTEST_LINES: usize = 12;
/// A handle is an index plus this, since 0, 1 and 2 name HIP's own streams.
pub const FIRST_HANDLE: u64 = 0x1000;
/// Fresh memory holds this byte, which is a NaN in every float type.
const FRESH_BYTE: u8 = 0xff;

pub fn handle_of(index: usize) -> u64 {
    FIRST_HANDLE + index as u64
}

#[derive(Default)]
pub struct Account {
    calls: u64,
    instructions: u64,
    is_cut_short: bool,
    counted: (Tally, u64),
}

impl Account {
    pub fn admits_call(&mut self) -> bool {
        self.is_cut_short |= self.calls > COUNTED_CALL && self.instructions > BUDGET;
        !self.is_cut_short
    }

    pub fn report(&self, arch: &str) -> (Executed, Bytes) {
        let (tally, bytes) = &self.counted;
        let line = |(place, &instructions): (&String, &u64)| HotLine {
            place: place.clone(),
            instructions,
        };
        let mut hottest: Vec<HotLine> = tally.origins.iter().map(line).collect();
        hottest.sort_by_key(|line| std::cmp::Reverse(line.instructions));
        hottest.truncate(HOTTEST_LINES);
        let executed = Executed {
            source: format!("emulated {arch}"),
            launches: tally.launches,
            instructions: tally.total(),
            vector: tally.of(Unit::Vector),
            matrix: tally.of(Unit::Matrix),
            scalar: tally.of(Unit::Scalar),
            memory: tally.of(Unit::Memory),
            shared: tally.of(Unit::Shared),
            longest_wave: tally.longest_waves,
            hottest,
            calls_checked: self.calls,
            is_cut_short: self.is_cut_short,
            is_timed_code: false,
        };
        (executed, Bytes(*bytes))
    }
}

/// One call of the kernel's entry point.
#[derive(Default)]
struct Call {
    tally: Tally,
    l2: Option<L2>,
    /// The harness also waits for the device in this phase, and that is no call.
    has_work: bool,
}

/// A library's bundle of code objects, which is read only once something in it is used.
pub struct FatBinary {
    pub address: u64,
    pub module: Option<Module>,
}

#[derive(Default)]
pub struct Runtime {
    pub setup: EmulatorSetup,
    pub pulse: Option<Box<dyn Fn() + Send + Sync>>,
    pub subject: Option<SubjectId>,
    pub space: AddressSpace,
    pub streams: Streams,
    pub events: Vec<Clock>,
    pub account: Account,
    pub binaries: Vec<FatBinary>,
    /// From the host's address of a kernel or a variable, to its binary and its symbol.
    pub symbols: HashMap<u64, (usize, String)>,
    /// What `<<<...>>>` has pushed, as the words that it was given in.
    pub configurations: Vec<[u64; 6]>,
    pub last_error: u64,
    allocations: HashMap<u64, HostBytes>,
    call: Option<Call>,
}

// SAFETY: its allocations are plain memory that it owns, and that no thread is tied to.
unsafe impl Send for Runtime {}

impl Runtime {
    pub fn enter(&mut self, subject: SubjectId, is_call: bool) {
        self.subject = Some(subject);
        self.call = is_call.then(Call::default);
    }

    /// `stream` is the one that the kernel was given.
    pub fn leave(&mut self, stream: usize) -> Done {
        let Some(Call { tally, l2, has_work: true }) = self.call.take() else { return Ok(()) };
        if let Some((name, address)) = self.streams.unjoined(stream) {
            let writes =
                address.map(|address| format!(", which writes {},", self.space.describe(address)));
            return Stop::fault(format!(
                "{name}{} may still run when the call has ended: it does not go to a->stream, or to a stream that is joined to that",
                writes.unwrap_or_default()
            ));
        }
        self.account.instructions += tally.total();
        if self.account.calls <= COUNTED_CALL {
            self.account.counted = (tally, l2.map_or(0, |l2| l2.bytes_fetched()));
        }
        self.account.calls += 1;
        Ok(())
    }

    /// The call that is being made, now that it is known to give the device work.
    fn working_call(&mut self) -> Option<&mut Call> {
        let call = self.call.as_mut()?;
        if !call.has_work && self.account.calls <= COUNTED_CALL {
            call.l2 = Some(L2::empty());
        }
        call.has_work = true;
        Some(call)
    }

    pub fn allocate(&mut self, length: usize, name: &str) -> Option<u64> {
        let mut bytes = HostBytes::zeroed(length).ok()?;
        bytes.as_mut().fill(FRESH_BYTE);
        let address = bytes.start() as u64;
        // SAFETY: the mapping is of whole pages, and is kept unborrowed until `free` removes the region.
        unsafe {
            self.space.insert(Region::new(bytes.start(), length, &format!("a buffer from {name}")))
        };
        self.allocations.insert(address, bytes);
        Some(address)
    }

    /// False for an address that was not allocated.
    pub fn free(&mut self, address: u64) -> bool {
        self.allocations.contains_key(&address) && {
            self.space.remove(address);
            self.allocations.remove(&address).is_some()
        }
    }

    /// Checks and orders a copy or a fill, which the caller then makes. An address outside every
    /// buffer is the host's.
    pub fn transfer(
        &mut self,
        name: &str,
        stream: usize,
        to: u64,
        from: Option<u64>,
        bytes: u64,
    ) -> Done {
        let mut footprint = Footprint::default();
        for (address, is_write) in [(Some(to), true), (from, false)] {
            let Some(address) =
                address.filter(|&address| bytes > 0 && self.space.around(address).is_some())
            else {
                continue;
            };
            self.space
                .admit(address, bytes, is_write)
                .map_err(|stop| stop.and(&format!(" in {name}")))?;
            if is_write { &mut footprint.writes } else { &mut footprint.reads }
                .push(address..address + bytes);
        }
        if let Some(l2) = self.working_call().and_then(|call| call.l2.as_mut()) {
            l2.pass(&footprint);
        }
        self.streams.submit(stream, name, footprint, &self.space)
    }

    /// Loads the code object that holds what the host knows at `address`.
    fn resolve(&mut self, address: u64) -> Done<Option<(usize, String)>> {
        let Some((index, symbol)) = self.symbols.get(&address).cloned() else { return Ok(None) };
        if self.binaries[index].module.is_none() {
            let module = load(self.binaries[index].address, &self.setup).map_err(|error| {
                Stop::Unmodelled(format!("its GPU code cannot be read: {error:#}"))
            })?;
            // SAFETY: the image is of whole pages, and no module is ever dropped.
            unsafe { self.space.insert(module.region()) };
            self.binaries[index].module = Some(module);
        }
        Ok(Some((index, symbol)))
    }

    pub fn variable(&mut self, address: u64) -> Done<Option<Range<u64>>> {
        let found = self.resolve(address)?;
        Ok(found
            .and_then(|(index, symbol)| self.binaries[index].module.as_ref()?.variable(&symbol)))
    }

    /// Gives false, and runs nothing, where the function does not exist or cannot be launched so.
    ///
    /// # Safety
    /// `arguments` must point to a pointer to each of the function's arguments.
    pub unsafe fn launch(
        &mut self,
        function: u64,
        geometry: Geometry,
        arguments: *const *const u8,
        stream: usize,
    ) -> Done<bool> {
        let Some((index, symbol)) = self.resolve(function)? else { return Ok(false) };
        self.working_call();
        let module = self.binaries[index].module.as_ref();
        let Some((module, function)) =
            module.and_then(|module| Some((module, module.function(&symbol)?)))
        else {
            return Ok(false);
        };
        if !function.fits(&geometry) {
            return Ok(false);
        }
        // SAFETY: the caller vouches for the pointers, and the code object for the sizes.
        let argument =
            |(index, size)| unsafe { std::slice::from_raw_parts(*arguments.add(index), size) };
        let arguments: Vec<&[u8]> = function.argument_sizes().enumerate().map(argument).collect();
        let calls = self.account.calls;
        let launch = Launch {
            module,
            function,
            geometry,
            arguments: &arguments,
            is_reversed: calls > COUNTED_CALL && calls.is_multiple_of(2),
            pulse: &|| self.pulse.iter().for_each(|pulse| pulse()),
        };
        let mut uncounted = Call::default();
        let call = self.call.as_mut().unwrap_or(&mut uncounted);
        let footprint = launch.run(&self.space, &mut call.tally, call.l2.as_mut())?;
        self.streams.submit(stream, &function.name, footprint, &self.space).map(|()| true)
    }

    /// `None` for a handle that names no stream.
    pub fn stream(&self, handle: u64) -> Option<usize> {
        let index = handle.checked_sub(FIRST_HANDLE).map_or(NULL_STREAM, |index| index as usize);
        self.streams.exists(index).then_some(index)
    }
}

/// The code for the emulated GPU, from the bundle at `address`.
fn load(address: u64, setup: &EmulatorSetup) -> anyhow::Result<Module> {
    // A bundle is registered with no length, but cannot pass the end of its mapping.
    let maps = std::fs::read_to_string("/proc/self/maps")?;
    let ends = maps
        .lines()
        .filter_map(|line| u64::from_str_radix(line.split([' ', '-']).nth(1)?, 16).ok());
    let end = ends.filter(|&end| end > address).min().context("its bundle is not in memory")?;
    // SAFETY: these are read-only bytes of a library, which is never unloaded.
    let bytes =
        unsafe { std::slice::from_raw_parts(address as *const u8, (end - address) as usize) };
    let object = code::runnable(bytes, &setup.arch, &setup.disassemblers)?;
    Module::load(&object.bytes, &object.metadata, &object.listing, code::readable)
}
