// The frame that the CPU's own layouts share. The matrix is cut into tiles of kRows rows, and a
// tile into blocks of kCols columns that take kLines cache lines each. A block's lines are dealt in
// turn to kPlanes planes, and each plane holds its lines of every tile in order. Any run of tiles
// is thereby read as kPlanes long streams, which one core does much faster than a single one.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace tile_planes {

inline constexpr size_t kLineBytes = 64;
inline constexpr size_t kTileRows = 64;

template <size_t kCols, size_t kLines, size_t kPlanes, size_t kRows = kTileRows>
struct Frame {
  static_assert(kLines % kPlanes == 0, "the planes must share a block's lines evenly");
  // From one block to the next.
  static constexpr size_t kBlockStride = kLines / kPlanes * kLineBytes;
  // Planes of real shapes are whole pages long. This keeps the streams from crossing into new pages
  // together and from competing for the same cache sets.
  static constexpr size_t kPlaneGap = (4096 / kLineBytes / kPlanes | 1) * kLineBytes;

  size_t tiles;
  size_t blocks;  // in a tile
  size_t plane_bytes;

  constexpr Frame(size_t rows, size_t cols)
      : tiles((rows + kRows - 1) / kRows),
        blocks((cols + kCols - 1) / kCols),
        plane_bytes(tiles * blocks * kBlockStride + kPlaneGap) {}

  constexpr size_t bytes() const { return kPlanes * plane_bytes - kPlaneGap; }
  constexpr size_t tile_offset(size_t tile) const { return tile * blocks * kBlockStride; }
  // From the start of the line's block.
  constexpr size_t line_offset(size_t line) const {
    return line % kPlanes * plane_bytes + line / kPlanes * kLineBytes;
  }
};

// Block `block` of a row of `cols` values, with `padding` past the row's end.
template <size_t kCols>
inline std::array<int8_t, kCols> padded_block(const int8_t *row, size_t cols, size_t block,
                                              const std::array<int8_t, kCols> &padding = {}) {
  const size_t first = block * kCols;
  std::array<int8_t, kCols> values = padding;
  if (first + kCols <= cols) {
    std::memcpy(values.data(), row + first, kCols);
  } else {
    std::copy(row + first, row + cols, values.begin());
  }
  return values;
}

}  // namespace tile_planes
