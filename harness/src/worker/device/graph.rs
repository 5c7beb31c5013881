//! Events and graphs on a GPU's stream.

use std::ffi::c_int;
use std::ptr::null_mut;
use std::rc::Rc;

use anyhow::Result;

use super::gpu::Gpu;
use super::hip::{self, Handle, hip};

pub struct Event {
    gpu: Rc<Gpu>,
    handle: Handle,
}

impl Event {
    pub fn record(gpu: &Rc<Gpu>) -> Result<Self> {
        let mut handle = null_mut();
        // SAFETY: the pointer is to a live local.
        unsafe { hip!(gpu, hipEventCreate(&mut handle)) }?;
        let event = Self { gpu: Rc::clone(gpu), handle };
        // SAFETY: the event was just made, and the stream lives as long as the GPU.
        unsafe { hip!(gpu, hipEventRecord(handle, gpu.stream())) }.map(|()| event)
    }

    /// Waits for this event.
    pub fn nanos_since(&self, earlier: &Self) -> Result<f64> {
        let mut milliseconds = 0.0;
        // SAFETY: both events are alive, and the pointer is to a live local.
        unsafe {
            hip!(self.gpu, hipEventSynchronize(self.handle))?;
            hip!(self.gpu, hipEventElapsedTime(&mut milliseconds, earlier.handle, self.handle))?;
        }
        Ok(f64::from(milliseconds) * 1e6)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event made in `record`, which is not used again.
        let _ = unsafe { hip!(self.gpu, hipEventDestroy(self.handle)) };
    }
}

pub struct Graph {
    gpu: Rc<Gpu>,
    /// Kept while its executable lives, which some HIP versions need.
    source: Handle,
    executable: Handle,
    pub nodes: usize,
}

pub enum Uncaptured {
    /// It allocates or waits, for example. It has been run outside a capture, so that is no fault.
    Refused,
    /// It forks to another stream, and does not wait for that.
    Unjoined,
}

impl Graph {
    /// The work that `launch` sends to the stream.
    pub fn capture(gpu: &Rc<Gpu>, launch: impl FnOnce() -> Result<()>) -> Result<Self, Uncaptured> {
        let unfilled =
            || Self { gpu: Rc::clone(gpu), source: null_mut(), executable: null_mut(), nodes: 0 };
        let (mut graph, mut ended) = (unfilled(), hip::SUCCESS);
        if graph.fill(launch, &mut ended).is_ok() {
            return Ok(graph);
        }
        // ROCm up to 7.2 leaves the stream invalidated until a capture on it has ended well.
        let _ = unfilled().fill(|| Ok(()), &mut 0);
        // The failure is remembered for each thread, and a kernel's next check would find it.
        // SAFETY: takes nothing.
        let _ = unsafe { hip!(gpu, hipGetLastError()) };
        Err(if ended == hip::CAPTURE_UNJOINED { Uncaptured::Unjoined } else { Uncaptured::Refused })
    }

    /// `ended` gets the code that the capture ends with, if all was launched.
    fn fill(&mut self, launch: impl FnOnce() -> Result<()>, ended: &mut c_int) -> Result<()> {
        let (gpu, stream) = (&self.gpu, self.gpu.stream());
        // SAFETY: the stream lives as long as the GPU.
        unsafe { hip!(gpu, hipStreamBeginCapture(stream, hip::CAPTURE_THREAD_LOCAL)) }?;
        let launched = launch();
        // SAFETY: the pointers are to fields of `self`, and each handle is used only once it is made.
        unsafe {
            let code = (gpu.api.hipStreamEndCapture)(stream, &mut self.source);
            launched?;
            *ended = code;
            gpu.api.expect_success("hipStreamEndCapture", code)?;
            hip!(gpu, hipGraphGetNodes(self.source, null_mut(), &mut self.nodes))?;
            hip!(
                gpu,
                hipGraphInstantiate(&mut self.executable, self.source, null_mut(), null_mut(), 0)
            )
        }
    }

    /// # Safety
    /// All memory that the captured launches name must still be allocated.
    pub unsafe fn launch(&self) -> Result<()> {
        // SAFETY: the graph and the stream are alive, and the caller vouches for the memory.
        unsafe { hip!(self.gpu, hipGraphLaunch(self.executable, self.gpu.stream())) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the handles made in `fill`, which are not used again.
        unsafe {
            if !self.executable.is_null() {
                let _ = hip!(self.gpu, hipGraphExecDestroy(self.executable));
            }
            if !self.source.is_null() {
                let _ = hip!(self.gpu, hipGraphDestroy(self.source));
            }
        }
    }
}
