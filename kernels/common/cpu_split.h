// How the CPU kernels share their rows among threads and hand back each tile's sums.
#pragma once

#include <harness_kernel.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "common/cpu_simd.h"

namespace cpu {

// One thread's contiguous run of tiles. It has a cache line to itself, as two threads may take from
// it.
struct alignas(64) Share {
  std::atomic<size_t> next;
  size_t end;
};

// Gives a thread the tiles of its own share in order, then helps its neighbour with what is left
// there. Streams stay long, and a core that is slowed down does not hold up the call.
class Tiles {
 public:
  Tiles(Share *own, Share *neighbour) : share_(own), neighbour_(neighbour) {}

  bool take(size_t &tile) {
    while ((tile = share_->next.fetch_add(1, std::memory_order_relaxed)) >= share_->end) {
      if (share_ == neighbour_) return false;
      share_ = neighbour_;
    }
    return true;
  }

 private:
  Share *share_;
  Share *neighbour_;
};

// Out of line, so that one thread runs the same machine code as many.
template <typename Body>
[[gnu::noinline, gnu::flatten]] void run_thread(const Body body, Tiles tiles) {
  body(tiles);
}

// Calls body(Tiles) once on each thread. Together they take every tile below `count` once.
template <typename Args, typename Body>
inline void share_tiles(const Args *a, size_t count, Body body) {
  const uint32_t threads = static_cast<uint32_t>(std::min<size_t>(count, a->threads));
  if (threads <= 1) {
    Share all = {0, count};
    return run_thread(body, Tiles(&all, &all));
  }
  std::vector<Share> shares(threads);
  for (uint32_t t = 0; t < threads; ++t) {
    shares[t].next.store(count * t / threads, std::memory_order_relaxed);
    shares[t].end = count * (t + 1) / threads;
  }
  hk_parallel_for(a, threads, [=, all = shares.data()](uint32_t t) {
    run_thread(body, Tiles(all + t, all + (t + 1) % threads));
  });
}

// The row scales are as cold as the weights, so they are asked for before their tile is summed.
[[gnu::always_inline]] inline void prefetch_scales(const hk_gemv_args *a, size_t first_row,
                                                   size_t count) {
  for (size_t r = 0; r < count; r += 64 / sizeof(float)) {
    prefetch(a->row_scales + first_row, r * sizeof(float));
  }
}

// Scales and stores the sums of up to `count` rows from `first_row`, dropping the padding rows.
inline void store_rows(const hk_gemv_args *a, size_t first_row, size_t count, const int32_t *sums,
                       int32_t bias) {
  const size_t rows = std::min(count, a->rows - first_row);
  const float x_scale = a->x_scale;
  const float *__restrict scales = a->row_scales + first_row;
  float *__restrict y = a->y + first_row;
  for (size_t r = 0; r < rows; ++r)
    y[r] = static_cast<float>(sums[r] - bias) * (x_scale * scales[r]);
}

}  // namespace cpu
