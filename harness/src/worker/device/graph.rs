//! Events and graphs on a GPU's stream.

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

impl Graph {
    /// The work that `launch` sends to the stream, or `None` where it cannot be captured, as when
    /// it allocates or waits. It has been run once outside a capture, so failing here is no fault.
    pub fn capture(gpu: &Rc<Gpu>, launch: impl FnOnce() -> Result<()>) -> Option<Self> {
        let unfilled =
            || Self { gpu: Rc::clone(gpu), source: null_mut(), executable: null_mut(), nodes: 0 };
        let mut graph = unfilled();
        if graph.fill(launch).is_ok() {
            return Some(graph);
        }
        // ROCm up to 7.2 leaves the stream invalidated until a capture on it has ended well.
        let _ = unfilled().fill(|| Ok(()));
        // The failure is remembered for each thread, and a kernel's next check would find it.
        // SAFETY: takes nothing.
        let _ = unsafe { hip!(gpu, hipGetLastError()) };
        None
    }

    fn fill(&mut self, launch: impl FnOnce() -> Result<()>) -> Result<()> {
        let (gpu, stream) = (&self.gpu, self.gpu.stream());
        // SAFETY: the stream lives as long as the GPU.
        unsafe { hip!(gpu, hipStreamBeginCapture(stream, hip::CAPTURE_THREAD_LOCAL)) }?;
        let launched = launch();
        // SAFETY: the pointers are to fields of `self`, and each handle is used only once it is made.
        unsafe {
            hip!(gpu, hipStreamEndCapture(stream, &mut self.source)).and(launched)?;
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
