// Plain C++: a token at a time.
#pragma once

#include "cpu-t2/portable.h"
#include "one_token.h"

namespace gemm {

inline constexpr size_t kGroupTokens = 1;

inline void add_products(const uint8_t *weights, const Layout layout, const Task task) {
  add_one_token(weights, layout, task);
}

}  // namespace gemm
