// The SIMD paths' tables. vpshufb looks up bytes and a group's product runs to 384, so each entry
// is split as low + 31 * high. Neither part exceeds 15, and a block's eight add up within a byte.
//
// This takes about 0.7 times cpu-t2's AVX2 instructions for 0.625 times its bytes. So the lead is
// 1.6x where memory is the limit, and about 1.35x (1.2x with AVX-512) where instructions are.
#pragma once

#include "common/cpu_simd.h"
#include "formats/sherry_tiles.h"

namespace sherry_tiles {

inline constexpr int16_t kRadix = 31;
// vpmaddubsw by this joins a low part and the high part in the byte after it.
inline constexpr int16_t kJoinParts = 1 | kRadix << 8;

struct alignas(32) Table {
  __m128i low;
  __m128i high;
};

// The weights of every pattern in columns (0, 1), then in (2, 3), and 128 times their sum.
struct PatternWeights {
  int8_t pairs[2][kPatterns][2];
  int16_t bias[kPatterns];
};

alignas(32) inline constexpr PatternWeights kPatternWeights = [] {
  PatternWeights weights = {};
  for (size_t pattern = 0; pattern < kPatterns; ++pattern) {
    for (size_t c = 0; c < kGroupCols; ++c) {
      weights.pairs[c / 2][pattern][c % 2] = pattern_weight(pattern, c);
      weights.bias[pattern] += 128 * pattern_weight(pattern, c);
    }
  }
  return weights;
}();

inline void fill_table(const int8_t *x, Table &table) {
  // vpmaddubsw wants one side unsigned, so it is given x + 128.
  __m256i products = _mm256_sub_epi16(_mm256_setzero_si256(), cpu::load256(kPatternWeights.bias));
  for (size_t pair = 0; pair < 2; ++pair) {
    const __m256i two_x = _mm256_set1_epi16(cpu::load<int16_t>(x + 2 * pair));
    products = _mm256_add_epi16(
        products, _mm256_maddubs_epi16(_mm256_xor_si256(two_x, _mm256_set1_epi8(-128)),
                                       cpu::load256(kPatternWeights.pairs[pair])));
  }
  const __m256i high = _mm256_mulhrs_epi16(products, _mm256_set1_epi16(32768 / kRadix));
  const __m256i low =
      _mm256_sub_epi16(products, _mm256_mullo_epi16(high, _mm256_set1_epi16(kRadix)));
  _mm256_store_si256(reinterpret_cast<__m256i *>(&table),
                     _mm256_permute4x64_epi64(_mm256_packs_epi16(low, high), 0b11'01'10'00));
}

// Joining the parts leaves the first eight of every 16 rows in `front` and the others in `back`.
// This adds 16 of each, which are 32 consecutive rows, to those rows' sums.
inline void add_rows(__m256i front, __m256i back, int32_t *sums) {
  const __m128i eights[] = {_mm256_castsi256_si128(front), _mm256_castsi256_si128(back),
                            _mm256_extracti128_si256(front, 1), _mm256_extracti128_si256(back, 1)};
  __m256i *totals = reinterpret_cast<__m256i *>(sums);
#pragma GCC unroll 4
  for (size_t i = 0; i < 4; ++i) {
    totals[i] = _mm256_add_epi32(totals[i], _mm256_cvtepi16_epi32(eights[i]));
  }
}

}  // namespace sherry_tiles
