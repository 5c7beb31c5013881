//! What every call of a kernel in this process needs.

use std::rc::Rc;

use anyhow::Result;

use super::device::Device;
use super::heartbeat::Heartbeat;
use super::pool::{self, Pool};
use super::protocol::Platform;
use crate::operation::Runtime;

pub struct Context {
    pub platform: Platform,
    pub device: Device,
    pub pool: Pool,
    pub heartbeat: Rc<Heartbeat>,
}

impl Context {
    pub fn new(platform: Platform, heartbeat: Rc<Heartbeat>) -> Result<Self> {
        Ok(Self {
            device: Device::open(platform.gpu.as_ref())?,
            platform,
            pool: Pool::new(),
            heartbeat,
        })
    }

    pub fn runtime(&self) -> Runtime {
        Runtime {
            threads: self.pool.threads(),
            stream: self.device.stream(),
            pool: self.pool.handle(),
            parallel_for: pool::parallel_for,
        }
    }
}
