// Layout: formats/t2_tiles.h, a row per SIMD lane, so no sum ever crosses lanes.
// Split: each thread takes a contiguous run of 64-row tiles.
// Bound: memory. Each path sums digit * x; taking away the sum of x leaves weight * x.
#include <harness_kernel.h>

#include <vector>

#include "common/cpu_simd.h"
#include "common/cpu_split.h"
#include "formats/t2_tiles.h"

#if defined(CPU_PATH_AVX512) && defined(__AVX512VNNI__)
#include "vnni.h"
#elif defined(CPU_PATH_AVX512) || defined(CPU_PATH_AVX2)
#include "pairs.h"
#else
#include "portable.h"
#endif

using namespace t2_tiles;

// The VNNI path sums half the columns of some rows at 64 times their value, in 32 bits.
constexpr uint32_t kMaxCols = 1 << 18;

const char *hk_describe(void) { return kPathName; }

size_t hk_packed_size(uint32_t rows, uint32_t cols) {
  return cols <= kMaxCols ? Layout(rows, cols).bytes() : 0;
}

int hk_pack(const int8_t *ternary, const float *, uint32_t rows, uint32_t cols, void *out) {
  pack(ternary, rows, cols, static_cast<uint8_t *>(out));
  return 0;
}

int hk_gemv(const hk_gemv_args *a) {
  const uint8_t *weights = static_cast<const uint8_t *>(a->weights);
  const Layout layout(a->rows, a->cols);

  const int8_t *x = a->x;
  std::vector<int8_t> padded_x;
  if (a->cols % kBlockCols != 0) {
    padded_x.assign(x, x + a->cols);
    padded_x.resize(layout.blocks * kBlockCols);
    x = padded_x.data();
  }

  cpu::share_tiles(a, layout.tiles, [=](cpu::Tiles tiles) {
    const int32_t x_sum = cpu::sum_of(x, a->cols);
    for (size_t tile; tiles.take(tile);) {
      alignas(64) int32_t sums[kTileRows];
      cpu::prefetch_scales(a, tile * kTileRows, kTileRows);
      sum_tile(weights + layout.tile_offset(tile), layout, x, sums);
      cpu::store_rows(a, tile * kTileRows, kTileRows, sums, x_sum);
    }
  });
  return 0;
}
