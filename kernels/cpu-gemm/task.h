// What gemm.cpp hands to a path's add_products(weights, layout, task).
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

// How many tokens share a load of weights, where their sums stay in registers.
#ifndef TOKENS
#define TOKENS 4
#endif

namespace gemm {

// A run of tiles by up to the path's kGroupTokens. The path adds weight * x to the sums, which
// start as zeros.
struct Task {
  size_t first_tile;
  size_t tiles;
  size_t tokens;
  const int8_t *x;  // [token][x_stride], with at least 63 zeros after each token's values
  size_t x_stride;
  int32_t *sums;  // [token][sums_stride], from the first tile's first row; 64-byte aligned
  size_t sums_stride;

  Task only_tokens(size_t first, size_t count) const {
    return {first_tile, tiles, count, x + first * x_stride, x_stride, sums + first * sums_stride,
            sums_stride};
  }
};

// Calls `body` with `count`, from 1 to kMost, as a compile-time constant.
template <size_t kMost, typename Body>
inline void with_constant(size_t count, Body body) {
  if constexpr (kMost > 1) {
    if (count < kMost) return with_constant<kMost - 1>(count, body);
  }
  body(std::integral_constant<size_t, kMost>{});
}

}  // namespace gemm
