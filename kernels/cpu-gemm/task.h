// What gemm.cpp hands to a path's add_products<kTokens>(weights, layout, task).
#pragma once

#include <cstddef>
#include <cstdint>

namespace gemm {

// A run of tiles by a few tokens. The path adds weight * x to the sums, which start as zeros.
struct Task {
  size_t first_tile;
  size_t tiles;
  const int8_t *x;  // [token][x_stride], with at least 63 zeros after each token's values
  size_t x_stride;
  int32_t *sums;  // [token][sums_stride], from the first tile's first row; 64-byte aligned
  size_t sums_stride;
};

}  // namespace gemm
