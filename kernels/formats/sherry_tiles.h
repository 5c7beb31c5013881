// Sherry 3:4 for byte look-ups: the codes of sherry_groups.h, in the frame of tile_planes.h.
//
// A block is eight groups in five lines, and byte r of each line is the tile's row r. Line i < 4
// holds the patterns of groups 2i (low nibble) and 2i + 1; line 4 holds the signs, group g's in bit
// 7 - g.
#pragma once

#include "formats/sherry_groups.h"
#include "formats/tile_planes.h"

namespace sherry_tiles {

using namespace sherry_groups;
using tile_planes::kLineBytes;
using tile_planes::kTileRows;

inline constexpr size_t kBlockGroups = 8;
inline constexpr size_t kBlockCols = kBlockGroups * kGroupCols;
inline constexpr size_t kSignLine = kBlockGroups / 2;
inline constexpr size_t kBlockLines = kSignLine + 1;

using Layout = tile_planes::Frame<kBlockCols, kBlockLines, kBlockLines>;

// False if some group does not have exactly one zero. `cols` is a multiple of four.
inline bool pack(const int8_t *ternary, size_t rows, size_t cols, uint8_t *out) {
  const Layout layout(rows, cols);
  uint8_t flags = 0;
  for (size_t row = 0; row < rows; ++row) {
    uint8_t *at = out + layout.tile_offset(row / kTileRows) + row % kTileRows;
    for (size_t block = 0; block < layout.blocks; ++block, at += Layout::kBlockStride) {
      const std::array<int8_t, kBlockCols> weights =
          tile_planes::padded_block(ternary + row * cols, cols, block, kPadding<kBlockCols>);
      uint8_t signs = 0;
      for (size_t g = 0; g < kBlockGroups; g += 2) {
        const uint8_t even = encode_group(&weights[g * kGroupCols]);
        const uint8_t odd = encode_group(&weights[(g + 1) * kGroupCols]);
        at[layout.line_offset(g / 2)] = (even & 0x0f) | odd << 4;
        signs |= ((even & kNegative) | (odd & kNegative) >> 1) >> g;
        flags |= even | odd;
      }
      at[layout.line_offset(kSignLine)] = signs;
    }
  }
  return (flags & kNotSherry) == 0;
}

}  // namespace sherry_tiles
