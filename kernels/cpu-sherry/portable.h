// Plain C++: one look-up for each group of each row.
#pragma once

#include "formats/sherry_tiles.h"

namespace sherry_tiles {

inline constexpr char kPathName[] = "portable";

struct Table {
  int16_t products[2][kPatterns];  // by sign bit and pattern
};

inline void fill_table(const int8_t *x, Table &table) {
  for (size_t pattern = 0; pattern < kPatterns; ++pattern) {
    int16_t product = 0;
    for (size_t c = 0; c < kGroupCols; ++c) product += pattern_weight(pattern, c) * x[c];
    table.products[0][pattern] = product;
    table.products[1][pattern] = -product;
  }
}

// Adds `count` blocks of a tile to its rows' sums.
inline void add_blocks(const uint8_t *block, const Layout layout, size_t count, const Table *tables,
                       int32_t *sums) {
  for (; count > 0; --count, block += Layout::kBlockStride, tables += kBlockGroups) {
    for (size_t r = 0; r < kTileRows; ++r) {
      int32_t sum = 0;
#pragma GCC unroll 8
      for (size_t g = 0; g < kBlockGroups; ++g) {
        const uint8_t patterns = block[layout.line_offset(pattern_line(g)) + r];
        const bool negative = block[layout.line_offset(sign_line(g)) + r] & sign_bit(g);
        sum += tables[g].products[negative][patterns >> pattern_shift(g) & 0x0f];
      }
      sums[r] += sum;
    }
  }
}

}  // namespace sherry_tiles
