// The five bits that the CPU's Sherry 3:4 layouts store for four consecutive weights.
//
// A group has one zero. Its sign bit says that its first nonzero weight is -1, and its four-bit
// pattern is 4 * (place of the zero), + 1 if the second nonzero differs from the first, + 2 if the
// third does.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace sherry_groups {

inline constexpr size_t kGroupCols = 4;
inline constexpr size_t kPatterns = 16;

// The weight in column `col` of a group whose sign bit is clear.
constexpr int8_t pattern_weight(size_t pattern, size_t col) {
  const size_t zero = pattern / 4;
  if (col == zero) return 0;
  const size_t rank = col - (col > zero);
  return rank > 0 && (pattern >> (rank - 1) & 1) ? -1 : 1;
}

inline constexpr uint8_t kNegative = 0x80;
inline constexpr uint8_t kNotSherry = 0x40;

// From the low two bits of each of a group's weights to its pattern and the flags above.
inline constexpr std::array<uint8_t, 256> kCodes = [] {
  std::array<uint8_t, 256> codes;
  codes.fill(kNotSherry);
  for (uint8_t pattern = 0; pattern < kPatterns; ++pattern) {
    for (const int sign : {1, -1}) {
      size_t key = 0;
      for (size_t c = 0; c < kGroupCols; ++c)
        key |= (sign * pattern_weight(pattern, c) & 3) << 2 * c;
      codes[key] = pattern | (sign < 0 ? kNegative : 0);
    }
  }
  return codes;
}();

inline uint8_t encode_group(const int8_t *weights) {
  uint32_t four;
  std::memcpy(&four, weights, sizeof four);
  return kCodes[(four & 0x03030303) * 0x01041040 >> 24];  // gathers the bit pairs in the top byte
}

// Valid groups, for the columns past a row's end.
template <size_t kCols>
inline constexpr std::array<int8_t, kCols> kPadding = [] {
  std::array<int8_t, kCols> weights;
  for (size_t c = 0; c < kCols; ++c) weights[c] = pattern_weight(0, c % kGroupCols);
  return weights;
}();

}  // namespace sherry_groups
