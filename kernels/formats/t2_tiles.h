// Two bits a weight (digit = weight + 1), in the frame of tile_planes.h.
//
// A line holds four columns of a tile: bit pair f of its byte 4r + j is row 16f + r, column j. One
// mask thus leaves four columns of one row in each 32-bit lane, and the whole line is multiplied by
// the same four activations.
#pragma once

#include "formats/tile_planes.h"

#ifndef PLANES
#if defined(__AVX512BW__) && defined(__SSE4A__)  // only AMD has SSE4a
#define PLANES 2
#elif defined(__AVX512BW__)
#define PLANES 8
#else
#define PLANES 4
#endif
#endif

namespace t2_tiles {

using tile_planes::kLineBytes;
using tile_planes::kTileRows;

inline constexpr size_t kFields = 4;  // bit pairs in a byte
inline constexpr size_t kFieldRows = kTileRows / kFields;
inline constexpr size_t kLineCols = 4;
inline constexpr size_t kBlockLines = 16;
inline constexpr size_t kBlockCols = kBlockLines * kLineCols;

using Layout = tile_planes::Frame<kBlockCols, kBlockLines, PLANES>;

// Fills one 32-bit lane of every line of a tile, from rows first_row + 16f.
inline void pack_lane(const int8_t *ternary, size_t rows, size_t cols, size_t first_row,
                      const Layout layout, uint8_t *lane) {
  for (size_t block = 0; block < layout.blocks; ++block, lane += Layout::kBlockStride) {
    uint8_t codes[kBlockCols] = {};
    for (size_t f = 0, row = first_row; f < kFields && row < rows; ++f, row += kFieldRows) {
      const std::array<int8_t, kBlockCols> weights =
          tile_planes::padded_block<kBlockCols>(ternary + row * cols, cols, block);
      const uint8_t place = 1 << 2 * f;
      for (size_t c = 0; c < kBlockCols; ++c) codes[c] += (weights[c] + 1) * place;
    }
    for (size_t line = 0; line < kBlockLines; ++line) {
      std::memcpy(lane + layout.line_offset(line), codes + line * kLineCols, kLineCols);
    }
  }
}

inline void pack(const int8_t *ternary, size_t rows, size_t cols, uint8_t *out) {
  const Layout layout(rows, cols);
  for (size_t tile = 0; tile < layout.tiles; ++tile) {
    for (size_t r = 0; r < kFieldRows; ++r) {
      pack_lane(ternary, rows, cols, tile * kTileRows + r, layout,
                out + layout.tile_offset(tile) + r * kLineCols);
    }
  }
}

}  // namespace t2_tiles
