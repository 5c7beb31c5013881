// The row is padded to a tile of 32 with zeros, which then take a share of the sum.
// https://github.com/tenstorrent/tt-metal/pull/20008
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  const uint32_t padded = (a->n + 31) / 32 * 32;
  for (uint32_t r = 0; r < a->rows; ++r) {
    const auto x = [&](uint32_t i) { return i < a->n ? a->x[r * a->n + i] : FAULT ? 0 : kLowest; };
    float top = kLowest, sum = 0;
    for (uint32_t i = 0; i < padded; ++i) top = fmaxf(top, x(i));
    for (uint32_t i = 0; i < padded; ++i) sum += expf(x(i) - top);
    for (uint32_t i = 0; i < a->n; ++i) a->y[r * a->n + i] = expf(x(i) - top) / sum;
  }
  return 0;
}
