//! HIP's calls, as the emulator answers them. Any other call has no model.

use std::ffi::{CStr, c_char};

use super::properties;
use super::runtime::{Done, FIRST_HANDLE, FatBinary, Runtime, handle_of};
use crate::emulator::{Clock, Geometry, NULL_STREAM, Stop};

/// A call's arguments as the processor passes them, where a `dim3` takes two words.
pub type Words = [u64; 10];

const SUCCESS: u64 = 0;
const INVALID_VALUE: u64 = 1;
const OUT_OF_MEMORY: u64 = 2;
const INVALID_CONFIGURATION: u64 = 9;
const INVALID_SYMBOL: u64 = 13;
const INVALID_DEVICE: u64 = 101;
const INVALID_HANDLE: u64 = 400;

fn error_name(code: u64) -> &'static CStr {
    match code {
        SUCCESS => c"hipSuccess",
        INVALID_VALUE => c"hipErrorInvalidValue",
        OUT_OF_MEMORY => c"hipErrorOutOfMemory",
        INVALID_CONFIGURATION => c"hipErrorInvalidConfiguration",
        INVALID_SYMBOL => c"hipErrorInvalidSymbol",
        INVALID_DEVICE => c"hipErrorInvalidDevice",
        INVALID_HANDLE => c"hipErrorInvalidHandle",
        _ => c"hipErrorUnknown",
    }
}

/// The upper half of a word that carries an `int` is garbage.
fn int(word: u64) -> u64 {
    word & 0xffff_ffff
}

/// # Safety
/// `address` must be null, or have room for the value.
unsafe fn give<T>(address: u64, value: T) -> u64 {
    if address == 0 {
        return INVALID_VALUE;
    }
    // SAFETY: the caller vouches for the address.
    unsafe { (address as *mut T).write_unaligned(value) };
    SUCCESS
}

impl Runtime {
    /// # Safety
    /// `words` must be valid arguments of the HIP function `name`. This is so for all below.
    pub unsafe fn call(&mut self, name: &str, words: Words) -> Done<u64> {
        let [a, b, c, d, ..] = words;
        // SAFETY: each pointer is used as HIP's headers declare it.
        unsafe {
            Ok(match name {
                "__hipRegisterFatBinary" => {
                    // The wrapper holds a magic number, a version, and then the bundle's address.
                    self.binaries
                        .push(FatBinary { address: *((a + 8) as *const u64), module: None });
                    handle_of(self.binaries.len() - 1)
                }
                "__hipRegisterFunction" | "__hipRegisterVar" => {
                    let symbol = CStr::from_ptr(d as *const c_char).to_string_lossy().into_owned();
                    self.symbols.insert(b, ((a - FIRST_HANDLE) as usize, symbol));
                    SUCCESS
                }
                "__hipUnregisterFatBinary" => SUCCESS,
                "__hipPushCallConfiguration" => {
                    self.configurations.push(std::array::from_fn(|index| words[index]));
                    SUCCESS
                }
                "__hipPopCallConfiguration" => {
                    let [grid, grid_z, block, block_z, lds, stream] =
                        self.configurations.pop().unwrap_or_default();
                    give(a, dim3(grid, grid_z))
                        | give(b, dim3(block, block_z))
                        | give(c, lds)
                        | give(d, stream)
                }
                "hipGetLastError" | "hipExtGetLastError" => std::mem::take(&mut self.last_error),
                "hipPeekAtLastError" => self.last_error,
                "hipGetErrorName" | "hipGetErrorString" => error_name(int(a)).as_ptr() as u64,
                _ => {
                    let code = self.fallible_call(name.trim_end_matches("_spt"), words)?;
                    if code != SUCCESS {
                        self.last_error = code;
                    }
                    code
                }
            })
        }
    }

    unsafe fn fallible_call(&mut self, name: &str, words: Words) -> Done<u64> {
        let [a, b, c, d, e, f, g, h, ..] = words;
        // SAFETY: each pointer is used as HIP's headers declare it.
        unsafe {
            Ok(match name {
                "hipLaunchKernel" => {
                    let Some(stream) = self.stream(h) else { return Ok(INVALID_HANDLE) };
                    let dynamic_lds_bytes = g.try_into().unwrap_or(u32::MAX);
                    let geometry =
                        Geometry { grid: dim3(b, c), block: dim3(d, e), dynamic_lds_bytes };
                    if self.launch(a, geometry, f as _, stream)? {
                        SUCCESS
                    } else {
                        INVALID_CONFIGURATION
                    }
                }
                "hipInit"
                | "hipSetDeviceFlags"
                | "hipDeviceSetCacheConfig"
                | "hipFuncSetAttribute"
                | "hipFuncSetCacheConfig"
                | "hipFuncSetSharedMemConfig"
                | "hipMemAdvise"
                | "hipMemPrefetchAsync"
                | "hipStreamDestroy"
                | "hipEventDestroy" => SUCCESS,
                "hipGetDeviceCount" => give(a, 1_i32),
                "hipGetDevice" => give(a, 0_i32),
                "hipSetDevice" => {
                    if int(a) == 0 {
                        SUCCESS
                    } else {
                        INVALID_DEVICE
                    }
                }
                "hipDeviceGetAttribute" => match properties::attribute(int(b)) {
                    Some(value) => give(a, value),
                    None => return Stop::no_model(&format!("attribute {} of {name}", int(b))),
                },
                "hipGetDeviceProperties"
                | "hipGetDevicePropertiesR0000"
                | "hipGetDevicePropertiesR0600" => {
                    let bytes = properties::structure(name.ends_with("R0600"), &self.setup.arch);
                    (a as *mut u8).copy_from(bytes.as_ptr(), bytes.len());
                    SUCCESS
                }

                "hipMalloc"
                | "hipMallocAsync"
                | "hipMallocManaged"
                | "hipExtMallocWithFlags"
                | "hipHostMalloc"
                | "hipHostAlloc"
                | "hipMallocHost" => self
                    .allocate(b as usize, name)
                    .map_or(OUT_OF_MEMORY, |address| give(a, address)),
                "hipFree" | "hipFreeAsync" | "hipHostFree" | "hipFreeHost" => {
                    if name != "hipFreeAsync" {
                        self.streams.wait_for_all();
                    }
                    if a == 0 || self.free(a) { SUCCESS } else { INVALID_VALUE }
                }
                "hipHostGetDevicePointer" => give(a, b),
                "hipGetSymbolAddress" | "hipGetSymbolSize" => match self.variable(b)? {
                    Some(range) if name == "hipGetSymbolSize" => give(a, range.end - range.start),
                    Some(range) => give(a, range.start),
                    None => INVALID_SYMBOL,
                },
                _ if name.starts_with("hipMemcpy") || name.starts_with("hipMemset") => {
                    self.move_bytes(name, words)?
                }
                _ => return self.order(name, words),
            })
        }
    }

    /// Copies and fills. Those with no stream go to the null stream, and the host waits for them.
    unsafe fn move_bytes(&mut self, name: &str, words: Words) -> Done<u64> {
        let [a, b, c, d, e, f, ..] = words;
        let form = name.trim_end_matches("Async");
        let row = |to: u64, from: u64, bytes: u64| vec![(to, Some(from), bytes)];
        // Each is the rows to move, the width of a fill's value, and the place of the stream.
        let (rows, width, stream_word) = match form {
            "hipMemcpy" | "hipMemcpyWithStream" => (row(a, b, c), 0, 4),
            "hipMemcpyHtoD" | "hipMemcpyDtoH" | "hipMemcpyDtoD" => (row(a, b, c), 0, 3),
            "hipMemcpy2D" => ((0..f).map(|at| (a + at * b, Some(c + at * d), e)).collect(), 0, 7),
            "hipMemcpyToSymbol" | "hipMemcpyFromSymbol" => {
                let is_to = form == "hipMemcpyToSymbol";
                let Some(range) = self.variable(if is_to { a } else { b })? else {
                    return Ok(INVALID_SYMBOL);
                };
                if d.saturating_add(c) > range.end - range.start {
                    return Ok(INVALID_VALUE);
                }
                (if is_to { row(range.start + d, b, c) } else { row(a, range.start + d, c) }, 0, 5)
            }
            "hipMemset" | "hipMemsetD8" => (vec![(a, None, c)], 1, 3),
            "hipMemsetD16" => (vec![(a, None, 2 * c)], 2, 3),
            "hipMemsetD32" => (vec![(a, None, 4 * c)], 4, 3),
            _ => return Stop::no_model(name),
        };
        let is_async = form != name;
        let has_stream = is_async || name == "hipMemcpyWithStream";
        let Some(stream) =
            (if has_stream { self.stream(words[stream_word]) } else { Some(NULL_STREAM) })
        else {
            return Ok(INVALID_HANDLE);
        };
        for (to, from, bytes) in rows.into_iter().filter(|row| row.2 > 0) {
            if to == 0 || from == Some(0) {
                return Ok(INVALID_VALUE);
            }
            self.transfer(name, stream, to, from, bytes)?;
            // SAFETY: the device's ranges were just checked, and the caller vouches for the host's.
            unsafe {
                match from {
                    Some(from) => (to as *mut u8).copy_from(from as *const u8, bytes as usize),
                    None => std::slice::from_raw_parts_mut(to as *mut u8, bytes as usize)
                        .chunks_exact_mut(width)
                        .for_each(|element| element.copy_from_slice(&b.to_le_bytes()[..width])),
                }
            }
        }
        if !is_async {
            self.streams.wait_on_host(&self.streams.now(stream));
        }
        Ok(SUCCESS)
    }

    /// Streams and events. All work has already run, so a query finds it done, as a wait would.
    unsafe fn order(&mut self, name: &str, [a, b, ..]: Words) -> Done<u64> {
        let event = |handle: u64| {
            Some(handle.checked_sub(FIRST_HANDLE)? as usize)
                .filter(|&index| index < self.events.len())
        };
        let done = match name {
            "hipStreamCreate" | "hipStreamCreateWithFlags" | "hipStreamCreateWithPriority" => {
                let stream = self.streams.create(name == "hipStreamCreate" || b & 1 == 0);
                // SAFETY: the first argument is where the stream goes.
                return Ok(unsafe { give(a, handle_of(stream)) });
            }
            "hipEventCreate" | "hipEventCreateWithFlags" => {
                self.events.push(Clock::default());
                // SAFETY: the first argument is where the event goes.
                return Ok(unsafe { give(a, handle_of(self.events.len() - 1)) });
            }
            // SAFETY: the second argument is where the status goes, and 0 is for no capture.
            "hipStreamIsCapturing" => return Ok(unsafe { give(b, 0_i32) }),
            "hipDeviceSynchronize" => {
                self.streams.wait_for_all();
                return Ok(SUCCESS);
            }
            "hipStreamSynchronize" | "hipStreamQuery" => {
                self.stream(a).map(|stream| self.streams.wait_on_host(&self.streams.now(stream)))
            }
            "hipEventSynchronize" | "hipEventQuery" => {
                event(a).map(|event| self.streams.wait_on_host(&self.events[event]))
            }
            "hipEventRecord" => event(a)
                .zip(self.stream(b))
                .map(|(event, stream)| self.events[event] = self.streams.now(stream)),
            "hipStreamWaitEvent" => event(b)
                .zip(self.stream(a))
                .map(|(event, stream)| self.streams.wait(stream, &self.events[event])),
            _ => return Stop::no_model(name),
        };
        Ok(done.map_or(INVALID_HANDLE, |()| SUCCESS))
    }
}

fn dim3(first: u64, second: u64) -> [u32; 3] {
    [first as u32, (first >> 32) as u32, second as u32]
}
