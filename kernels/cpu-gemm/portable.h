// Plain C++: cpu-t2's sums, once for each token while the tile is in cache.
#pragma once

#include "common/cpu_simd.h"
#include "cpu-t2/portable.h"
#include "task.h"

namespace gemm {

using namespace t2_tiles;

template <size_t kTokens>
inline void add_products(const uint8_t *weights, const Layout layout, const Task task) {
  for (size_t i = 0; i < task.tiles; ++i) {
    for (size_t t = 0; t < kTokens; ++t) {
      const int8_t *x = task.x + t * task.x_stride;
      int32_t *sums = task.sums + t * task.sums_stride + i * kTileRows;
      sum_tile(weights + layout.tile_offset(task.first_tile + i), layout, x, sums);
      // A digit is the weight plus one, so the sum of x is taken away.
      const int32_t x_sum = cpu::sum_of(x, task.x_stride);
      for (size_t r = 0; r < kTileRows; ++r) sums[r] -= x_sum;
    }
  }
}

}  // namespace gemm
