// Runs one block of a GPU kernel on the host, a coroutine to each lane.
#pragma once

#include <cstdint>

namespace emulation {

constexpr uint32_t kWaveLanes = WAVE_LANES;

struct Dim3 {
  uint32_t x, y, z;
};

using Entry = void (*)(void **arguments);

void run_block(Entry entry, void **arguments, Dim3 block, uint32_t lanes);

[[noreturn]] void fail(const char *why);

// The rest is for the lane that is running.
Dim3 block_index();
uint32_t lane_in_block();
inline uint32_t lane_in_wave() { return lane_in_block() % kWaveLanes; }

// Offers `value` to the wave, and returns what its lane `source` offered at the same step.
uint32_t exchange(uint32_t value, uint32_t source);

void barrier();

}  // namespace emulation
