// For each group of half a tile: two look-ups, two vpsignb and two byte adds.
//
// Tried on Zen 3, and no faster: keeping a line in a register for its second nibble, two blocks a
// step, prefetching the tables, prefetching only into L2, and a shorter fill_table.
#pragma once

#include "byte_tables.h"

namespace sherry_tiles {

inline constexpr char kPathName[] = "avx2";
inline constexpr size_t kHalves = kLineBytes / sizeof(__m256i);

// Brings group g's sign to the top bit of each byte, from the previous group's. vpsignb clears
// where its selector is zero, so the pattern below the signs is first filled with ones.
[[gnu::always_inline]] inline __m256i next_signs(size_t g, __m256i previous, const uint8_t *line) {
  __m256i signs = g % kNibbleSigns == 0
                      ? _mm256_or_si256(cpu::load256(line), _mm256_set1_epi8(0x0f))
                      : _mm256_add_epi8(previous, previous);
  cpu::pin(signs);
  return signs;
}

// Sums the two parts of one block, a row in each byte.
[[gnu::always_inline]] inline void sum_block(const uint8_t *block, const Layout layout,
                                             const Table *tables, __m256i (&low)[kHalves],
                                             __m256i (&high)[kHalves], __m256i sixteenth) {
  __m256i signs[kHalves] = {_mm256_setzero_si256(), _mm256_setzero_si256()};
#pragma GCC unroll 8
  for (size_t g = 0; g < kBlockGroups; ++g) {
    // The block's prefetches are spread over its groups, which is faster than one burst.
    const size_t line = g * kBlockLines / kBlockGroups;
    if (PREFETCH_BYTES > 0 && line != (g + 1) * kBlockLines / kBlockGroups) {
      cpu::prefetch(block + layout.line_offset(line), PREFETCH_BYTES);
    }
    const __m256i low_table = _mm256_broadcastsi128_si256(tables[g].low);
    const __m256i high_table = _mm256_broadcastsi128_si256(tables[g].high);
#pragma GCC unroll 2
    for (size_t h = 0; h < kHalves; ++h) {
      const uint8_t *half = block + h * sizeof(__m256i);
      signs[h] = next_signs(g, signs[h], half + layout.line_offset(sign_line(g)));
      __m256i patterns = cpu::load256(half + layout.line_offset(pattern_line(g)));
      if (pattern_shift(g) > 0) patterns = _mm256_mulhi_epu16(patterns, sixteenth);
      patterns = _mm256_and_si256(patterns, _mm256_set1_epi8(0x0f));
      const __m256i low_part = _mm256_sign_epi8(_mm256_shuffle_epi8(low_table, patterns), signs[h]);
      const __m256i high_part =
          _mm256_sign_epi8(_mm256_shuffle_epi8(high_table, patterns), signs[h]);
      low[h] = g == 0 ? low_part : _mm256_add_epi8(low[h], low_part);
      high[h] = g == 0 ? high_part : _mm256_add_epi8(high[h], high_part);
      cpu::pin(low[h]);
      cpu::pin(high[h]);
    }
    // Reading the line again is free as an operand; keeping it would take a register.
    asm volatile("" ::: "memory");
  }
}

// Adds `count` blocks of a tile, few enough for 16 bits, to its rows' sums.
inline void add_blocks(const uint8_t *block, const Layout layout, size_t count, const Table *tables,
                       int32_t *sums) {
  const __m256i join = _mm256_set1_epi16(kJoinParts);
  // Unlike a shift by four, a multiplication by this can take its input from memory.
  __m256i sixteenth = _mm256_set1_epi16(1 << 12);
  cpu::pin(sixteenth);
  __m256i front[kHalves] = {_mm256_setzero_si256(), _mm256_setzero_si256()};
  __m256i back[kHalves] = {_mm256_setzero_si256(), _mm256_setzero_si256()};
  for (; count > 0; --count, block += Layout::kBlockStride, tables += kBlockGroups) {
    __m256i low[kHalves];
    __m256i high[kHalves];
    sum_block(block, layout, tables, low, high, sixteenth);
#pragma GCC unroll 2
    for (size_t h = 0; h < kHalves; ++h) {
      front[h] = _mm256_add_epi16(
          front[h], _mm256_maddubs_epi16(join, _mm256_unpacklo_epi8(low[h], high[h])));
      back[h] = _mm256_add_epi16(back[h],
                                 _mm256_maddubs_epi16(join, _mm256_unpackhi_epi8(low[h], high[h])));
    }
  }
  add_rows(front[0], back[0], sums);
  add_rows(front[1], back[1], sums + kTileRows / 2);
}

}  // namespace sherry_tiles
