// Layout: row-major fp16, as the model has it.
// Split: the rows are cut into STREAMS bands, which are read in step. A tile is the same few rows
// of every band, and each thread takes a contiguous run of tiles.
// Bound: memory. Products and sums are in single precision.
#include <harness_op.h>

#include <algorithm>
#include <vector>

#include "common/cpu_split.h"
#include "floats.h"

// Zen 4 is fastest with two streams, and Zen 3 needs six to fill its share of the memory.
#ifndef STREAMS
#ifdef __AVX512F__
#define STREAMS 2
#else
#define STREAMS 6
#endif
#endif

// How far ahead in each stream to prefetch; 0 for not at all.
#ifndef PREFETCH_BYTES
#define PREFETCH_BYTES 256
#endif

using namespace head;

namespace {

constexpr size_t kStreams = STREAMS;
constexpr size_t kTileRows = 16;  // of each band
constexpr size_t kLineCols = 64 / sizeof(uint16_t);

// A vector type loses its alignment as a template's argument, unless it is wrapped.
struct Activations {
  Floats values;
};

// Writes y for one row of each band.
void multiply_rows(const hk_args *a, const Activations *x, const size_t (&rows)[kStreams]) {
  const size_t cols = a->cols;
  Floats sums[kStreams][2] = {};  // two a row, to hide the latency of an addition
  size_t c = 0;
  for (; c + kLineCols <= cols; c += kLineCols, x += kLineCols / kLanes) {
#pragma GCC unroll 16
    for (size_t s = 0; s < kStreams; ++s) {
      const uint16_t *line = a->w + rows[s] * cols + c;
      if (PREFETCH_BYTES > 0) cpu::prefetch(line, PREFETCH_BYTES);
#pragma GCC unroll 8
      for (size_t v = 0; v < kLineCols / kLanes; ++v) {
        sums[s][v % 2] += widen(line + v * kLanes) * x[v].values;
      }
    }
  }
#pragma GCC unroll 16
  for (size_t s = 0; s < kStreams; ++s) {
    Floats sum = sums[s][0] + sums[s][1];
    for (size_t rest = c; rest < cols; rest += kLanes) {
      sum += widen_first(a->w + rows[s] * cols + rest, cols - rest) * x[(rest - c) / kLanes].values;
    }
    a->y[rows[s]] = sum_lanes(sum);
  }
}

}  // namespace

const char *hk_describe(void) { return kPathName; }

int hk_run(const hk_args *a) {
  std::vector<Activations> x;
  for (size_t c = 0; c < a->cols; c += kLanes) x.push_back({widen_first(a->x + c, a->cols - c)});

  // An odd length keeps the bands from starting in the same cache sets.
  const size_t band = (a->rows + kStreams - 1) / kStreams | 1;
  const size_t first_band = std::min<size_t>(band, a->rows);
  cpu::share_tiles(a, (first_band + kTileRows - 1) / kTileRows, [&](cpu::Tiles tiles) {
    for (size_t tile; tiles.take(tile);) {
      for (size_t r = tile * kTileRows; r < std::min(first_band, (tile + 1) * kTileRows); ++r) {
        size_t rows[kStreams];
        // A band that has run out repeats the first band's row.
        for (size_t s = 0; s < kStreams; ++s) rows[s] = r + s * band < a->rows ? r + s * band : r;
        multiply_rows(a, x.data(), rows);
      }
    }
  });
  return 0;
}
