// One token is a GEMV, so cpu-t2 sums it. Include that kernel's path first.
#pragma once

#include "common/cpu_simd.h"
#include "formats/t2_tiles.h"
#include "task.h"

namespace gemm {

using namespace t2_tiles;

inline void add_one_token(const uint8_t *weights, const Layout layout, const Task task) {
  // A digit is the weight plus one, so the sum of x is taken away.
  const int32_t x_sum = cpu::sum_of(task.x, task.x_stride);
  for (size_t i = 0; i < task.tiles; ++i) {
    int32_t *sums = task.sums + i * kTileRows;
    sum_tile(weights + layout.tile_offset(task.first_tile + i), layout, task.x, sums);
    for (size_t r = 0; r < kTileRows; ++r) sums[r] -= x_sum;
  }
}

}  // namespace gemm
