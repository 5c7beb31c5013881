// The kernel. hk_args has a field for each axis, buffer and scalar of operation.toml.
#include <harness_op.h>

#include <cmath>

int hk_run(const hk_args *a) {
  // The tokens are shared out among the case's threads.
  hk_parallel_for(a, a->tokens, [a](uint32_t token) {
    const size_t n = a->n;
    const float *x = a->x + token * n;
    float *y = a->y + token * n;
    float squares = 0;
    for (size_t i = 0; i < n; ++i) squares += x[i] * x[i];
    const float scale = 1 / std::sqrt(squares / float(n) + a->eps);
    for (size_t i = 0; i < n; ++i) y[i] = x[i] * scale * a->gain[i];
  });
  return 0;
}
