//! Bytes per call as hardware counted them, and the calibration that says whether to believe it.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use super::drivers::{ncu, perf, rocprofv3};
use super::session::Session;
use super::target::BytesPerCall;
use super::{DeviceKind, Target, Toolbox, Work};
use crate::schema::{Bytes, BytesRead, Calibration, Measured, Missing};

/// A calibration ratio outside this range disqualifies the counter.
const TRUSTED: RangeInclusive<f64> = 0.85..=1.15;
/// Counted over expected bytes. The top is far off, as a wasteful kernel must fail, not vanish.
const PLAUSIBLE: RangeInclusive<f64> = 0.25..=10_000.0;

/// A source of bytes read that counts one process or one dispatch, and so may gate.
#[derive(Clone, Debug)]
pub struct Counter {
    toolbox: Toolbox,
    driver: Driver,
}

#[derive(Clone, Debug)]
enum Driver {
    Rocprofv3(PathBuf),
    Ncu(PathBuf),
    Perf(perf::Event),
}

/// Starts no process. The reason is for `doctor`; elsewhere an absent counter needs no remark.
pub fn find_counter(toolbox: &Toolbox, device: DeviceKind) -> Measured<Counter> {
    let driver = match device {
        DeviceKind::AmdGpu => Driver::Rocprofv3(rocprofv3::find(toolbox)?),
        DeviceKind::NvidiaGpu => Driver::Ncu(ncu::find(toolbox)?),
        DeviceKind::Cpu => Driver::Perf(perf::find()?),
    };
    Ok(Counter { toolbox: toolbox.clone(), driver })
}

/// Counts the known read. A bad ratio is still a calibration: [`count_bytes`] acts on it.
pub fn calibrate(counter: &Counter, target: &Target<'_>) -> Measured<Calibration> {
    counter.calibrate(&mut Session::temporary(&counter.toolbox, target)?)
}

pub fn count_bytes(
    counter: &Counter,
    calibration: &Calibration,
    target: &Target<'_>,
) -> Measured<BytesRead> {
    counter.count(calibration, &mut Session::temporary(&counter.toolbox, target)?)
}

impl Counter {
    /// The tool and its counter. Figures under different names are never compared.
    pub fn source(&self) -> String {
        match &self.driver {
            Driver::Rocprofv3(_) => format!("rocprofv3 {}", rocprofv3::BYTES),
            Driver::Ncu(_) => format!("ncu {}", ncu::BYTES),
            Driver::Perf(event) => format!("perf_event {}", event.name),
        }
    }

    fn read(&self, session: &mut Session<'_>, work: Work) -> Measured<BytesPerCall> {
        let reading = match &self.driver {
            Driver::Rocprofv3(program) => rocprofv3::read_bytes(program, session, work)?,
            Driver::Ncu(program) => ncu::read_bytes(program, session, work)?,
            Driver::Perf(event) => perf::read_bytes(event, session, work)?,
        };
        if reading.bytes_per_call >= 1.0 {
            return Ok(reading);
        }
        let remedy = match self.driver {
            Driver::Rocprofv3(_) => crate::capture::traffic::POWER_REMEDY,
            Driver::Ncu(_) => "check that no other profiler or monitor holds the GPU's counters",
            Driver::Perf(_) => "a virtual machine may hide the counter, so run on bare metal",
        };
        Err(Missing::new(format!("{} counted zero bytes", self.source()), remedy))
    }

    pub(super) fn calibrate(&self, session: &mut Session<'_>) -> Measured<Calibration> {
        let counted = self.read(session, Work::KnownRead { calls: 1 })?.bytes_per_call;
        let known_bytes = session.target.known_bytes;
        Ok(Calibration {
            source: self.source(),
            known_bytes,
            counted_bytes: Bytes(counted.round() as u64),
            ratio: counted / known_bytes.0.max(1) as f64,
        })
    }

    /// Its name, provided that the calibration bears it out.
    pub fn trusted_source(&self, calibration: &Calibration) -> Measured<String> {
        let (source, ratio) = (self.source(), calibration.ratio);
        if calibration.source != source || !TRUSTED.contains(&ratio) {
            let remedy = match self.driver {
                Driver::Rocprofv3(_) => {
                    "some ROCm builds report half on gfx1151, gfx942 and gfx950, and too little \
                     on gfx12: update ROCm (7.12 is right on gfx1151)"
                }
                Driver::Ncu(_) => "stop other work on the GPU and try again",
                Driver::Perf(_) => "on this CPU the event does not follow memory traffic",
            };
            let cause =
                format!("{} counted {ratio:.2} of a known read in calibration", calibration.source);
            return Err(Missing::new(cause, remedy));
        }
        Ok(source)
    }

    pub(super) fn count(
        &self,
        calibration: &Calibration,
        session: &mut Session<'_>,
    ) -> Measured<BytesRead> {
        let source = self.trusted_source(calibration)?;
        let BytesPerCall { bytes_per_call, noise } =
            self.read(session, Work::Kernel { calls: 1 })?;
        let (value, expected) =
            (Bytes(bytes_per_call.round() as u64), session.target.expected_bytes);
        if !PLAUSIBLE.contains(&(bytes_per_call / expected.0.max(1) as f64)) {
            return Err(Missing::new(
                format!(
                    "{source} counted an implausible {value} a call, where {expected} is expected"
                ),
                "a cache may hold the weights or the counter may have stopped: try a larger shape",
            ));
        }
        Ok(BytesRead { value, source, noise })
    }
}
