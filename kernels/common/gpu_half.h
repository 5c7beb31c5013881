// fp16 values, two to a word, with all arithmetic in fp32.
#pragma once

#include "common/gpu_lane.h"

namespace gpu {

constexpr uint32_t kRunHalves = sizeof(uint4) / sizeof(uint16_t);

#ifdef __HIP_PLATFORM_NVIDIA__

__device__ __forceinline__ float2 to_floats(uint32_t halves) {
  return __half22float2(reinterpret_cast<const __half2 &>(halves));
}

__device__ __forceinline__ uint32_t to_halves(float low, float high) {
  const __half2 halves = __floats2half2_rn(low, high);
  return reinterpret_cast<const uint32_t &>(halves);
}

// sum + the dot product of two pairs.
__device__ __forceinline__ float dot2(uint32_t a, uint32_t b, float sum) {
  const float2 left = to_floats(a), right = to_floats(b);
  return fmaf(left.y, right.y, fmaf(left.x, right.x, sum));
}

#else

using HalfPair = _Float16 __attribute__((ext_vector_type(2)));

__device__ __forceinline__ float2 to_floats(uint32_t halves) {
  const HalfPair pair = __builtin_bit_cast(HalfPair, halves);
  return make_float2(pair.x, pair.y);
}

__device__ __forceinline__ uint32_t to_halves(float low, float high) {
  return __builtin_bit_cast(uint32_t, HalfPair{_Float16(low), _Float16(high)});
}

__device__ __forceinline__ float dot2(uint32_t a, uint32_t b, float sum) {
  return __builtin_amdgcn_fdot2(__builtin_bit_cast(HalfPair, a), __builtin_bit_cast(HalfPair, b),
                                sum, false);
}

#endif

// sum + the dot product of two runs of eight.
__device__ __forceinline__ float dot8(uint4 a, uint4 b, float sum) {
  return dot2(a.w, b.w, dot2(a.z, b.z, dot2(a.y, b.y, dot2(a.x, b.x, sum))));
}

// One of a run's eight values. `index` should be a constant.
__device__ __forceinline__ float half_at(uint4 run, uint32_t index) {
  const uint32_t words[] = {run.x, run.y, run.z, run.w};
  const float2 pair = to_floats(words[index / 2]);
  return index % 2 == 0 ? pair.x : pair.y;
}

}  // namespace gpu
