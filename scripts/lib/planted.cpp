// A kernel that takes PERCENT more time than it would, by waiting after one call in EVERY: at
// random if SCATTERED is set, and else in turn. With 0 and another SIDE it is the same work in a
// different binary. Each call does its work REPEATS times.
#include <harness_kernel.h>

#include <chrono>
#include <random>

#ifndef EVERY
#define EVERY 1
#endif
#ifndef SCATTERED
#define SCATTERED 0
#endif
#ifndef REPEATS
#define REPEATS 1
#endif

#define hk_gemv unplanted_gemv
#include KERNEL
#undef hk_gemv

extern "C" HK_EXPORT const int side = SIDE;

int hk_gemv(const hk_gemv_args *a) {
  using Clock = std::chrono::steady_clock;
  static const volatile double factor = 1 + EVERY * PERCENT / 100.0;
  static const volatile unsigned every = EVERY;
  static std::minstd_rand random{std::random_device{}()};
  static unsigned calls;
  const bool is_due = (SCATTERED ? random() : ++calls) % every == 0;
  const Clock::time_point start = Clock::now();
  int status = 0;
  for (int repeat = 0; repeat < REPEATS; ++repeat) status |= unplanted_gemv(a);
  const auto end = start + (Clock::now() - start) * (is_due ? factor : 1.0);
  while (Clock::now() < end) continue;
  return status;
}
