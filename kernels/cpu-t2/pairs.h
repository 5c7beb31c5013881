// Without VNNI: one shift, four masks, four vpmaddubsw and four adds for each vector of a line.
// Fields 1 and 3 are summed at four times their value, which 16 bits hold for exactly one block.
//
// That is 26 operations a line with AVX2, which a core that is shared with another hardware thread
// may not issue as fast as memory delivers.
//
// Tried on Zen 3, and no faster: masking straight from memory, prefetching in bursts or only into
// L2, and prefetching each plane's start before the first tile.
#pragma once

#include "common/cpu_vector.h"
#include "formats/t2_tiles.h"
#include "prefetch.h"

namespace t2_tiles {

using cpu::Vector;

inline constexpr size_t kParts = kLineBytes / sizeof(Vector);
inline constexpr const char *kPathName = kParts == 1 ? "avx512" : "avx2";
// A tile's sums fill this many vectors: vector f * kParts + p is field f of part p of the lines.
inline constexpr size_t kVectors = kFields * kParts;

// Sums one block into 16-bit lanes, two for each row.
[[gnu::always_inline]] inline void sum_block(const uint8_t *block, const Layout layout,
                                             const int8_t *x, Vector (&pairs)[kVectors]) {
#pragma GCC unroll 16
  for (size_t line = 0; line < kBlockLines; ++line) {
    const uint8_t *at = block + layout.line_offset(line);
    if (PREFETCH_BYTES > 0) cpu::prefetch(at, PREFETCH_BYTES);
    const Vector four_x = cpu::every_int32(cpu::load<int32_t>(x + line * kLineCols));
#pragma GCC unroll 2
    for (size_t p = 0; p < kParts; ++p) {
      Vector codes = reinterpret_cast<const Vector *>(at)[p];
      cpu::pin(codes);
#pragma GCC unroll 4
      for (size_t f = 0; f < kFields; ++f) {
        if (f == 2) codes = cpu::high_nibbles_down(codes);
        const Vector digits = codes & cpu::every_byte(f % 2 ? 0x0c : 0x03);
        const Vector products = cpu::pair_products(digits, four_x);
        Vector &pair = pairs[f * kParts + p];
        pair = line == 0 ? products : cpu::add_int16(pair, products);
        cpu::pin(pair);
      }
    }
  }
}

// sums[r] = the digits of the tile's row r, times x.
inline void sum_tile(const uint8_t *tile, const Layout layout, const int8_t *x, int32_t *sums) {
  Vector *totals = reinterpret_cast<Vector *>(sums);
  for (size_t v = 0; v < kVectors; ++v) totals[v] = Vector{};
  for (size_t block = 0; block < layout.blocks; ++block, tile += Layout::kBlockStride) {
    Vector pairs[kVectors];
    sum_block(tile, layout, x + block * kBlockCols, pairs);
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) {
      totals[v] = cpu::add_int32(totals[v], cpu::widen_pairs(pairs[v]));
    }
  }
  for (size_t v = 0; v < kVectors; ++v) {
    if (v / kParts % 2 == 1) totals[v] = cpu::quarter_int32(totals[v]);
  }
}

}  // namespace t2_tiles
