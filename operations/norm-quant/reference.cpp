#include <harness_op.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "../half.h"

int hk_reference(const hk_args *a) {
  const size_t n = a->n;
  std::vector<double> y(n);
  for (size_t token = 0; token < a->tokens; ++token) {
    const uint16_t *x = a->x + token * n;
    double squares = 0;
    for (size_t i = 0; i < n; ++i) squares += std::pow(from_half(x[i]), 2);
    const double rms = std::sqrt(squares / n + a->eps);

    double top = a->least_top;
    for (size_t i = 0; i < n; ++i) {
      y[i] = from_half(x[i]) / rms * from_half(a->gain[i]);
      top = std::max(top, std::fabs(y[i]));
    }
    const double scale = top / 127;
    a->scales[token] = float(scale);
    for (size_t i = 0; i < n; ++i) a->q[token * n + i] = int8_t(std::lrint(y[i] / scale));
  }
  return 0;
}
