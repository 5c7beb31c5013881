// A kernel that takes PERCENT more time than it would, by waiting after one call in EVERY. With 0
// and another SIDE it is the same work in a different binary.
#include <harness_kernel.h>

#include <chrono>

#ifndef EVERY
#define EVERY 1
#endif

#define hk_gemv unplanted_gemv
#include KERNEL
#undef hk_gemv

extern "C" HK_EXPORT const int side = SIDE;

int hk_gemv(const hk_gemv_args *a) {
  using Clock = std::chrono::steady_clock;
  static const volatile double factor = 1 + EVERY * PERCENT / 100.0;
  static const volatile unsigned every = EVERY;
  static unsigned calls;
  const Clock::time_point start = Clock::now();
  const int status = unplanted_gemv(a);
  const auto end = start + (Clock::now() - start) * (++calls % every == 0 ? factor : 1.0);
  while (Clock::now() < end) continue;
  return status;
}
