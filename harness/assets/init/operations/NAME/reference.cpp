// The right answer. It runs on the host and is not timed, so keep it plain and precise.
#include <harness_op.h>

#include <cmath>

int hk_reference(const hk_args *a) {
  for (size_t token = 0; token < a->tokens; ++token) {
    const float *x = a->x + token * a->n;
    double squares = 0;
    for (size_t i = 0; i < a->n; ++i) squares += double{x[i]} * x[i];
    const double scale = 1 / std::sqrt(squares / a->n + a->eps);
    for (size_t i = 0; i < a->n; ++i) a->y[token * a->n + i] = float(x[i] * scale * a->gain[i]);
  }
  return 0;
}
