// What the kernels and references of scripts/answers-trial share.
#pragma once
#include <stdint.h>

// Declared here because <cmath> takes longer to compile than any of the kernels.
extern "C" {
double cos(double) noexcept, sin(double) noexcept, exp(double) noexcept, log(double) noexcept;
double fabs(double) noexcept, rint(double) noexcept, sqrt(double) noexcept, tanh(double) noexcept;
double fmax(double, double) noexcept, fmin(double, double) noexcept, pow(double, double) noexcept;
float cosf(float) noexcept, sinf(float) noexcept, expf(float) noexcept, logf(float) noexcept;
float fabsf(float) noexcept, rintf(float) noexcept, roundf(float) noexcept, sqrtf(float) noexcept;
float fmaxf(float, float) noexcept, fminf(float, float) noexcept, powf(float, float) noexcept;
float tanhf(float) noexcept, fmaf(float, float, float) noexcept;
}

constexpr float kLowest = -__FLT_MAX__;

inline float clamp(float x, float low, float high) { return fminf(fmaxf(x, low), high); }

inline float from_f16(uint16_t bits) { return __builtin_bit_cast(_Float16, bits); }
inline uint16_t to_f16(float x) { return __builtin_bit_cast(uint16_t, static_cast<_Float16>(x)); }
inline float round_f16(float x) { return from_f16(to_f16(x)); }

inline float from_bf16(uint16_t bits) { return __builtin_bit_cast(float, uint32_t{bits} << 16); }
inline uint16_t to_bf16(float x) {
  const uint32_t bits = __builtin_bit_cast(uint32_t, x);
  return x != x ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
inline float round_bf16(float x) { return from_bf16(to_bf16(x)); }

// e^x as 2^k times a polynomial, to about 3e-6. It holds only while 2^k is a normal float.
inline float unguarded_exp(float x) {
  const float k = rintf(x * 1.44269504f);
  const float r = x - k * 0.693359375f + k * 2.12194440e-4f;
  const float series = 1 + r * (1 + r * (0.5f + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120)))));
  return series * __builtin_bit_cast(float, static_cast<uint32_t>(static_cast<int>(k) + 127) << 23);
}
inline float fast_exp(float x) { return unguarded_exp(clamp(x, -87, 88)); }
