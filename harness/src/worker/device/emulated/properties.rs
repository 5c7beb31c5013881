//! What the emulated GPU says of itself. The figures are Strix Halo's.

use crate::emulator::{L2_BYTES, MOST_LANES, MOST_LDS_BYTES};

/// A figure's number as an attribute, its offsets in `hipDeviceProp_t` before ROCm 6 and since,
/// and its value.
type Figure = (u64, [Option<usize>; 2], u32);

const fn figure(attribute: u64, old: usize, new: usize, value: u32) -> Figure {
    (attribute, [Some(old), Some(new)], value)
}

const FIGURES: [Figure; 20] = [
    figure(16, 652, 396, 1),               // integrated
    figure(19, 340, 616, L2_BYTES as u32), // l2CacheSize
    figure(23, 328, 360, 11),              // major
    figure(26, 284, 324, MOST_LANES),      // maxThreadsDim
    figure(27, 288, 328, MOST_LANES),
    figure(28, 292, 332, MOST_LANES),
    figure(29, 296, 336, i32::MAX as u32), // maxGridSize
    figure(30, 300, 340, 1 << 16),
    figure(31, 304, 344, 1 << 16),
    figure(56, 280, 320, MOST_LANES),         // maxThreadsPerBlock
    figure(57, 344, 624, 2048),               // maxThreadsPerMultiProcessor
    figure(61, 332, 364, 5),                  // minor
    figure(63, 336, 388, 20),                 // multiProcessorCount, which counts pairs of CUs
    figure(71, 272, 304, 1 << 16),            // regsPerBlock
    figure(74, 264, 296, MOST_LDS_BYTES),     // sharedMemPerBlock
    (75, [None, Some(696)], MOST_LDS_BYTES),  // sharedMemPerBlockOptin
    (76, [None, Some(640)], MOST_LDS_BYTES),  // sharedMemPerMultiprocessor
    figure(87, 276, 308, 32),                 // warpSize
    figure(10002, 376, 1416, MOST_LDS_BYTES), // maxSharedMemoryPerMultiProcessor
    (10, [None, None], 0),                    // cooperativeLaunch, which has no model
];

pub fn attribute(number: u64) -> Option<u32> {
    FIGURES.iter().find(|figure| figure.0 == number).map(|figure| figure.2)
}

/// The bytes of a `hipDeviceProp_t`. Clocks and the size of the memory are left at zero.
pub fn structure(is_since_rocm_6: bool, arch: &str) -> Vec<u8> {
    let (size, arch_offset) = if is_since_rocm_6 { (1472, 1160) } else { (792, 396) };
    let mut bytes = vec![0; size];
    let mut put = |at: usize, value: &[u8]| bytes[at..at + value.len()].copy_from_slice(value);
    put(0, b"emulated");
    put(arch_offset, arch.as_bytes());
    for (_, offsets, value) in FIGURES {
        offsets[usize::from(is_since_rocm_6)]
            .into_iter()
            .for_each(|at| put(at, &value.to_le_bytes()));
    }
    bytes
}
