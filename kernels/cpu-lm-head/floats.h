// The widest vector of floats on the path in use, and how to load one from fp16.
#pragma once

#include "common/cpu_simd.h"

namespace head {

#if defined(CPU_PATH_AVX512)

inline constexpr char kPathName[] = "avx512";
using Floats = __m512;
inline Floats widen(const uint16_t *halves) { return _mm512_cvtph_ps(cpu::load256(halves)); }

#elif defined(CPU_PATH_AVX2)

inline constexpr char kPathName[] = "avx2";
using Floats = __m256;
inline Floats widen(const uint16_t *halves) { return _mm256_cvtph_ps(cpu::load<__m128i>(halves)); }

#else

inline constexpr char kPathName[] = "portable";
using Floats [[gnu::vector_size(16)]] = float;

// Moves the fields to their places in a float, and multiplies to correct the exponent's bias.
inline Floats widen(const uint16_t *halves) {
  using Halves [[gnu::vector_size(8)]] = uint16_t;
  using Words [[gnu::vector_size(16)]] = uint32_t;
  const Words bits = __builtin_convertvector(cpu::load<Halves>(halves), Words);
  const Words not_finite = reinterpret_cast<Words>((bits & 0x7c00) == 0x7c00) & 0x7f800000;
  const Words moved = (bits & 0x8000) << 16 | (bits & 0x7fff) << 13 | not_finite;
  return reinterpret_cast<Floats>(moved) * 0x1p112f;
}

#endif

inline constexpr size_t kLanes = sizeof(Floats) / sizeof(float);

// For the end of a row: reads only `count` values, and fills the other lanes with zeros.
inline Floats widen_first(const uint16_t *halves, size_t count) {
  uint16_t padded[kLanes] = {};
  std::memcpy(padded, halves, (count < kLanes ? count : kLanes) * sizeof(uint16_t));
  return widen(padded);
}

inline float sum_lanes(Floats values) {
#ifdef CPU_PATH_AVX512
  return _mm512_reduce_add_ps(values);
#else
  float sum = 0;
  for (size_t lane = 0; lane < kLanes; ++lane) sum += values[lane];
  return sum;
#endif
}

}  // namespace head
