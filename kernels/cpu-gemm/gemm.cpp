// Layout: formats/nine_words.h with AVX-512, else formats/t2_tiles.h; the same for every batch.
// Split: a task is a band of rows by a group of tokens.
// Bound: memory for a token or two, and then arithmetic.
#include <harness_op.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "common/cpu_simd.h"
#include "common/cpu_split.h"

#if defined(CPU_PATH_AVX512)
#include "tables.h"
#elif defined(CPU_PATH_AVX2)
#include "avx2.h"
#else
#include "portable.h"
#endif

using namespace gemm;

namespace {

// A band's sums must stay in the L2 cache.
constexpr size_t kMaxBandTiles = 8192 / kTileRows;
// Sums of digit * x must fit 32 bits, and cpu-t2 takes some at four times their value.
constexpr uint32_t kMaxCols = 1 << 21;

struct alignas(64) TileSums {
  int32_t rows[kTileRows];
};

constexpr size_t divide_up(size_t count, size_t size) { return (count + size - 1) / size; }

// Writes y for a run of tiles and a group of tokens, or for as many as the batch has left.
void multiply(const hk_args *a, size_t first_token, size_t first_tile, size_t tiles) {
  const size_t tokens = std::min(kGroupTokens, a->batch - first_token);
  const size_t x_stride = a->cols + 64;
  std::vector<int8_t> x(tokens * x_stride);
  for (size_t t = 0; t < tokens; ++t) {
    std::copy_n(a->x + (first_token + t) * a->cols, a->cols, &x[t * x_stride]);
  }
  std::vector<TileSums> storage(tokens * tiles);
  int32_t *sums = reinterpret_cast<int32_t *>(storage.data());
  add_products(reinterpret_cast<const uint8_t *>(a->w), Layout(a->rows, a->cols),
               {first_tile, tiles, tokens, x.data(), x_stride, sums, tiles * kTileRows});

  const size_t first_row = first_tile * kTileRows;
  const size_t rows = std::min(tiles * kTileRows, a->rows - first_row);
  const float *scales = a->row_scales + first_row;
  for (size_t t = first_token; t < first_token + tokens; ++t, sums += tiles * kTileRows) {
    const float x_scale = a->x_scales[t];
    float *y = a->y + t * a->rows + first_row;
    for (size_t r = 0; r < rows; ++r) y[r] = static_cast<float>(sums[r]) * (x_scale * scales[r]);
  }
}

}  // namespace

const char *hk_describe(void) { return kPathName; }

size_t hk_packed_size_w(const hk_args *a) {
  return a->cols <= kMaxCols ? Layout(a->rows, a->cols).bytes() : 0;
}

int hk_pack_w(const hk_args *a, void *out) {
  pack(a->w, a->rows, a->cols, static_cast<uint8_t *>(out));
  return 0;
}

int hk_run(const hk_args *a) {
  const size_t tiles = Layout(a->rows, a->cols).tiles;
  const size_t groups = divide_up(a->batch, kGroupTokens);
  // Every band repeats the work on x, so there are only as many as give each thread an equal share.
  // Threads can share a band only if its groups are all of one size.
  const size_t equal_groups = a->batch % kGroupTokens == 0 ? groups : 1;
  const size_t even = a->threads / std::gcd<size_t>(a->threads, equal_groups);
  const size_t bands = std::min(tiles, even * divide_up(tiles, even * kMaxBandTiles));

  cpu::share_tiles(a, bands * groups, [=](cpu::Tiles tasks) {
    for (size_t task; tasks.take(task);) {
      const size_t band = task / groups;
      const size_t first_tile = tiles * band / bands;
      multiply(a, task % groups * kGroupTokens, first_tile,
               tiles * (band + 1) / bands - first_tile);
    }
  });
  return 0;
}
