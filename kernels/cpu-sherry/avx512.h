// For each group of a tile: two look-ups, two masked negations and two byte adds.
#pragma once

#include "byte_tables.h"

namespace sherry_tiles {

inline constexpr char kPathName[] = "avx512";

inline __m512i look_up(__m128i table, __m512i patterns, __mmask64 negative) {
  const __m512i parts = _mm512_shuffle_epi8(_mm512_broadcast_i32x4(table), patterns);
  return _mm512_mask_sub_epi8(parts, negative, _mm512_setzero_si512(), parts);
}

// Adds `count` blocks of a tile, few enough for 16 bits, to its rows' sums.
inline void add_blocks(const uint8_t *block, const Layout layout, size_t count, const Table *tables,
                       int32_t *sums) {
  const __m512i join = _mm512_set1_epi16(kJoinParts);
  __m512i front = _mm512_setzero_si512();
  __m512i back = _mm512_setzero_si512();
  for (; count > 0; --count, block += Layout::kBlockStride, tables += kBlockGroups) {
#pragma GCC unroll 5
    for (size_t line = 0; line < kBlockLines; ++line) {
      if (PREFETCH_BYTES > 0) cpu::prefetch(block + layout.line_offset(line), PREFETCH_BYTES);
    }
    __m512i low = _mm512_setzero_si512();
    __m512i high = _mm512_setzero_si512();
#pragma GCC unroll 8
    for (size_t g = 0; g < kBlockGroups; ++g) {
      __m512i patterns = _mm512_load_si512(block + layout.line_offset(pattern_line(g)));
      if (pattern_shift(g) > 0) patterns = _mm512_srli_epi16(patterns, 4);
      patterns = _mm512_and_si512(patterns, _mm512_set1_epi8(0x0f));
      const __m512i signs = _mm512_load_si512(block + layout.line_offset(sign_line(g)));
      const __mmask64 negative =
          _mm512_test_epi8_mask(signs, _mm512_set1_epi8(static_cast<char>(sign_bit(g))));
      low = _mm512_add_epi8(low, look_up(tables[g].low, patterns, negative));
      high = _mm512_add_epi8(high, look_up(tables[g].high, patterns, negative));
    }
    front = _mm512_add_epi16(front, _mm512_maddubs_epi16(join, _mm512_unpacklo_epi8(low, high)));
    back = _mm512_add_epi16(back, _mm512_maddubs_epi16(join, _mm512_unpackhi_epi8(low, high)));
  }
  add_rows(_mm512_castsi512_si256(front), _mm512_castsi512_si256(back), sums);
  add_rows(_mm512_extracti64x4_epi64(front, 1), _mm512_extracti64x4_epi64(back, 1),
           sums + kTileRows / 2);
}

}  // namespace sherry_tiles
