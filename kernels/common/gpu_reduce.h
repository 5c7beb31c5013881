// Sums and maxima of floats over lanes. All the lanes of a team must call these together.
#pragma once

#include "common/gpu_lane.h"

namespace gpu {

// The `value` of the lane whose number differs from this one's in the bit kBit.
template <uint32_t kBit>
__device__ __forceinline__ float swap_lanes(float value) {
#ifdef __HIP_PLATFORM_NVIDIA__
  return __shfl_xor(value, kBit);
#else
  constexpr int kPattern = kBit << 10 | 0x1f;
  return __int_as_float(__builtin_amdgcn_ds_swizzle(__float_as_int(value), kPattern));
#endif
}

// The sum over the team, in every lane of it.
template <uint32_t kBit = kTeamLanes / 2>
__device__ __forceinline__ float team_sum(float value) {
  value += swap_lanes<kBit>(value);
  if constexpr (kBit > 1) value = team_sum<kBit / 2>(value);
  return value;
}

template <uint32_t kBit = kTeamLanes / 2>
__device__ __forceinline__ float team_max(float value) {
  value = fmaxf(value, swap_lanes<kBit>(value));
  if constexpr (kBit > 1) value = team_max<kBit / 2>(value);
  return value;
}

// Of each kCount neighbouring lanes, the i-th gets the sum of their values[i]. At every step a lane
// hands half of its values to a partner, so kCount sums take only kCount - 1 swaps.
template <uint32_t kCount>
__device__ __forceinline__ float scatter_sums(const float (&values)[kCount]) {
  if constexpr (kCount == 1) {
    return values[0];
  } else {
    constexpr uint32_t kHalf = kCount / 2;
    const bool keeps_upper = threadIdx.x & kHalf;
    float kept[kHalf];
#pragma unroll
    for (uint32_t i = 0; i < kHalf; ++i) {
      const float lower = values[i], upper = values[kHalf + i];
      kept[i] = (keeps_upper ? upper : lower) + swap_lanes<kHalf>(keeps_upper ? lower : upper);
    }
    return scatter_sums(kept);
  }
}

}  // namespace gpu
