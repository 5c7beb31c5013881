// Sherry 3:4 for byte look-ups: the codes of sherry_groups.h, in the frame of tile_planes.h.
//
// A block is eight groups in five lines, and byte r of each line is the tile's row r. By group, the
// nibbles hold:
//
//   line    0               1           2           3               4
//   high    signs 0 to 3    pattern 2   pattern 5   signs 4 to 7    pattern 7
//   low     pattern 0       pattern 1   pattern 3   pattern 4       pattern 6
//
// Signs go from the top bit down. With both sets in high nibbles, five patterns need no shift.
#pragma once

#include "formats/sherry_groups.h"
#include "formats/tile_planes.h"

namespace sherry_tiles {

using namespace sherry_groups;
using tile_planes::kLineBytes;
using tile_planes::kTileRows;

inline constexpr size_t kBlockGroups = 8;
inline constexpr size_t kBlockCols = kBlockGroups * kGroupCols;
inline constexpr size_t kBlockLines = 5;
inline constexpr size_t kNibbleSigns = 4;

inline constexpr size_t kPatternNibbles[kBlockGroups] = {0, 2, 3, 4, 6, 5, 8, 9};

constexpr size_t pattern_line(size_t group) { return kPatternNibbles[group] / 2; }
constexpr int pattern_shift(size_t group) { return kPatternNibbles[group] % 2 * 4; }
constexpr size_t sign_line(size_t group) { return pattern_line(group - group % kNibbleSigns); }
constexpr uint8_t sign_bit(size_t group) { return 0x80 >> group % kNibbleSigns; }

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
      uint8_t bytes[kBlockLines] = {};
#pragma GCC unroll 8
      for (size_t g = 0; g < kBlockGroups; ++g) {
        const uint8_t code = encode_group(&weights[g * kGroupCols]);
        bytes[pattern_line(g)] |= code % kPatterns << pattern_shift(g);
        bytes[sign_line(g)] |= code & kNegative ? sign_bit(g) : 0;
        flags |= code;
      }
      for (size_t line = 0; line < kBlockLines; ++line) at[layout.line_offset(line)] = bytes[line];
    }
  }
  return (flags & kNotSherry) == 0;
}

}  // namespace sherry_tiles
