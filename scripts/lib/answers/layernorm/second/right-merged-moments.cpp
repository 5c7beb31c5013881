// Halves of the row have their own mean and squares, which are merged in a tree by Chan's rule.
#include <harness_op.h>

#include "common.h"

struct Moments {
  float mean, squares;
};

static Moments moments(const float *x, uint32_t n) {
  if (n == 1) return {*x, 0};
  const uint32_t left = n / 2, right = n - left;
  const Moments low = moments(x, left), high = moments(x + left, right);
  const float step = high.mean - low.mean, share = static_cast<float>(right) / n;
  return {low.mean + step * share, low.squares + high.squares + step * step * left * share};
}

int hk_run(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const float *x = a->x + t * a->n;
    const auto [mean, squares] = moments(x, a->n);
    const float scale = 1 / sqrtf(squares / a->n + a->eps);
    // The mean is folded into an offset, so that each element takes two multiply-adds.
    for (uint32_t i = 0; i < a->n; ++i)
      a->y[t * a->n + i] = fmaf(fmaf(x[i], scale, -mean * scale), a->gain[i], a->bias[i]);
  }
  return 0;
}
