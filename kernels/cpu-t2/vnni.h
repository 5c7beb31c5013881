// Three masks and four vpdpbusd a line. Fields are masked where they lie, so field f is summed at
// 4^f times its value, and the top one is not masked at all. The end of the tile undoes both.
#pragma once

#include "common/cpu_simd.h"
#include "formats/t2_tiles.h"
#include "prefetch.h"

namespace t2_tiles {

inline constexpr char kPathName[] = "avx512-vnni";
// Lines take turns between two sets of sums, to hide the latency of vpdpbusd.
inline constexpr size_t kSets = 2;
inline constexpr size_t kTopField = kFields - 1;

// sums[r] = the digits of the tile's row r, times x.
inline void sum_tile(const uint8_t *tile, const Layout layout, const int8_t *x, int32_t *sums) {
  __m512i totals[kFields][kSets];
#pragma GCC unroll 4
  for (size_t f = 0; f < kFields; ++f) totals[f][0] = totals[f][1] = _mm512_setzero_si512();

  for (size_t block = 0; block < layout.blocks; ++block, tile += Layout::kBlockStride) {
#pragma GCC unroll 16
    for (size_t line = 0; line < kBlockLines; ++line, x += kLineCols) {
      if (PREFETCH_BYTES > 0) cpu::prefetch(tile + layout.line_offset(line), PREFETCH_BYTES);
      __m512i codes = _mm512_load_si512(tile + layout.line_offset(line));
      cpu::pin(codes);
      const __m512i four_x = _mm512_set1_epi32(cpu::load<int32_t>(x));
#pragma GCC unroll 4
      for (size_t f = 0; f < kFields; ++f) {
        const __m512i mask = _mm512_set1_epi8(static_cast<char>(3 << 2 * f));
        __m512i &total = totals[f][line % kSets];
        total = _mm512_dpbusd_epi32(total, f == kTopField ? codes : codes & mask, four_x);
      }
    }
  }

#pragma GCC unroll 4
  for (size_t f = 0; f < kFields; ++f) {
#pragma GCC unroll 2
    for (size_t set = 0; set < kSets && f != kTopField; ++set) {
      totals[kTopField][set] = _mm512_sub_epi32(totals[kTopField][set], totals[f][set]);
    }
    _mm512_store_si512(sums + f * kFieldRows,
                       _mm512_add_epi32(_mm512_srai_epi32(totals[f][0], 2 * f),
                                        _mm512_srai_epi32(totals[f][1], 2 * f)));
  }
}

}  // namespace t2_tiles
