//! An NVIDIA GPU's clocks, temperature and users, from the driver's management library.

use std::ffi::{CString, c_char, c_int, c_uint, c_void};

use crate::os::library::SharedLibrary;
use crate::schema::{BytesPerSecond, GpuState};

type Device = *mut c_void;

const SUCCESS: c_int = 0;
const INSUFFICIENT_SIZE: c_int = 7;
const CLOCK_SM: c_int = 1;
const CLOCK_MEMORY: c_int = 2;
const SENSOR_GPU: c_int = 0;
const THROTTLES: [(u64, &str); 5] = [
    (0x04, "its power cap"),
    (0x08, "a hardware slowdown"),
    (0x20, "heat"),
    (0x40, "heat (hardware)"),
    (0x80, "the power brake"),
];

pub struct Nvml {
    library: SharedLibrary,
    device: Device,
}

impl Nvml {
    pub fn open(bus_id: &str) -> Option<Self> {
        type Init = unsafe extern "C" fn() -> c_int;
        type Find = unsafe extern "C" fn(*const c_char, *mut Device) -> c_int;
        let library = SharedLibrary::open("libnvidia-ml.so.1".as_ref()).ok()?;
        let (bus_id, mut device) = (CString::new(bus_id).ok()?, std::ptr::null_mut());
        // SAFETY: the signatures are nvml.h's, and the pointers are to live locals.
        let is_open = unsafe {
            library.find::<Init>("nvmlInit_v2")?() == SUCCESS
                && library.find::<Find>("nvmlDeviceGetHandleByPciBusId_v2")?(
                    bus_id.as_ptr(),
                    &mut device,
                ) == SUCCESS
        };
        is_open.then_some(Self { library, device })
    }

    pub fn driver_version(&self) -> Option<String> {
        type Get = unsafe extern "C" fn(*mut c_char, c_uint) -> c_int;
        // SAFETY: the signature is nvml.h's.
        let get: Get = unsafe { self.library.find("nvmlSystemGetDriverVersion") }?;
        let fill = |out: *mut c_char, size: c_int| {
            // SAFETY: `out` has room for `size` bytes.
            anyhow::ensure!(unsafe { get(out, size as c_uint) } == SUCCESS);
            Ok(())
        };
        super::hip::text(fill).ok()
    }

    /// The bus moves data on both edges of the clock.
    pub fn memory_limit(&self) -> Option<BytesPerSecond> {
        type Get = unsafe extern "C" fn(Device, *mut c_uint) -> c_int;
        let mut bits: c_uint = 0;
        // SAFETY: the signature is nvml.h's, and the pointer is to a live local.
        let code = unsafe {
            self.library.find::<Get>("nvmlDeviceGetMemoryBusWidth")?(self.device, &mut bits)
        };
        let mhz =
            self.reading("nvmlDeviceGetMaxClockInfo", CLOCK_MEMORY).filter(|_| code == SUCCESS)?;
        BytesPerSecond::new(2e6 * f64::from(mhz) * f64::from(bits) / 8.0)
    }

    pub fn state(&self) -> GpuState {
        GpuState {
            source: "NVML".to_owned(),
            core_mhz: self.reading("nvmlDeviceGetClockInfo", CLOCK_SM),
            max_core_mhz: self.reading("nvmlDeviceGetMaxClockInfo", CLOCK_SM),
            memory_mhz: self.reading("nvmlDeviceGetClockInfo", CLOCK_MEMORY),
            celsius: self.reading("nvmlDeviceGetTemperature", SENSOR_GPU),
            processes: self.processes(),
            throttled_by: self.throttles().filter(|causes| !causes.is_empty()),
        }
    }

    fn reading(&self, function: &str, which: c_int) -> Option<u32> {
        type Get = unsafe extern "C" fn(Device, c_int, *mut c_uint) -> c_int;
        let mut value: c_uint = 0;
        // SAFETY: the three functions that this file names share this signature.
        (unsafe { self.library.find::<Get>(function)?(self.device, which, &mut value) } == SUCCESS)
            .then_some(value)
    }

    fn processes(&self) -> Option<u32> {
        type List = unsafe extern "C" fn(Device, *mut c_uint, *mut c_void) -> c_int;
        let mut count: c_uint = 0;
        // SAFETY: the signature is nvml.h's; with room for none, it only counts.
        let code = unsafe {
            let list: List = self.library.find("nvmlDeviceGetComputeRunningProcesses_v3")?;
            list(self.device, &mut count, std::ptr::null_mut())
        };
        matches!(code, SUCCESS | INSUFFICIENT_SIZE).then_some(count)
    }

    fn throttles(&self) -> Option<String> {
        type Get = unsafe extern "C" fn(Device, *mut u64) -> c_int;
        let mut reasons: u64 = 0;
        // SAFETY: the signature is nvml.h's, and the pointer is to a live local.
        let code = unsafe {
            self.library.find::<Get>("nvmlDeviceGetCurrentClocksThrottleReasons")?(
                self.device,
                &mut reasons,
            )
        };
        let causes =
            THROTTLES.iter().filter(|(bit, _)| reasons & bit != 0).map(|(_, cause)| *cause);
        (code == SUCCESS).then(|| causes.collect::<Vec<&str>>().join(" and "))
    }
}
