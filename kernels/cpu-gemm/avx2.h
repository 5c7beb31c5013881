// AVX2: picks a method by the number of tokens. All three read cpu-t2's layout.
#pragma once

#include <algorithm>

// Look-ups take as long for one token as for 16, so they pay only from this many.
#ifndef LOOK_UP_FROM
#define LOOK_UP_FROM 10
#endif

#include "cpu-t2/pairs.h"
#include "one_token.h"
#include "pairs.h"
#include "token_lanes.h"

namespace gemm {

inline constexpr size_t kGroupTokens = token_lanes::kLanes;

inline void add_products(const uint8_t *weights, const Layout layout, const Task task) {
  if (task.tokens >= LOOK_UP_FROM) return token_lanes::add_products(weights, layout, task);
  for (size_t first = 0; first < task.tokens; first += TOKENS) {
    const Task few = task.only_tokens(first, std::min<size_t>(TOKENS, task.tokens - first));
    with_constant<TOKENS>(few.tokens, [&](auto tokens) {
      if constexpr (tokens == 1) {
        add_one_token(weights, layout, few);
      } else {
        pairs::add_products<tokens>(weights, layout, few);
      }
    });
  }
}

}  // namespace gemm
