// fp16 for the references, which must not share a conversion with the kernels that they judge.
#pragma once

#include <cmath>
#include <cstdint>

// For finite values.
inline float from_half(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  const float size = exponent == 0 ? std::ldexp(static_cast<float>(fraction), -24)
                                   : std::ldexp(static_cast<float>(1024 + fraction), exponent - 25);
  return bits >> 15 ? -size : size;
}
