// Sherry 3:4 GEMV, 1.25 bits a weight. Layout: formats/sherry_rows.h. Work split:
// common/gpu_gemv.h. Bound by memory: about 105 arithmetic instructions for each 20 bytes of
// weights.
#include "common/gpu_gemv.h"
#include "common/gpu_sherry.h"

namespace {

struct Sherry {
  static constexpr uint32_t kTileRows = sherry_rows::kTileRows;
  static constexpr uint32_t kUnitRuns = sherry_rows::kUnitRuns;
  using Unit = sherry_rows::Unit;
  using Sums = gpu::SherrySums;

  static size_t tile_bytes(uint32_t cols) { return sherry_rows::tile_bytes(cols); }

  static __device__ __forceinline__ Unit load(const uint8_t *tile, uint32_t units, size_t unit) {
    const uint4 *heads = reinterpret_cast<const uint4 *>(tile);
    const uint32_t *fifth_words = reinterpret_cast<const uint32_t *>(heads + units);
    const uint4 head = gpu::load_once(heads + unit);
    return {{{head.x, head.y}, {head.z, head.w}}, gpu::load_once(fifth_words + unit)};
  }
};

}  // namespace

size_t hk_packed_size(uint32_t rows, uint32_t cols) {
  return cols <= gpu::kMaxCols ? sherry_rows::packed_size(rows, cols) : 0;
}

int hk_pack(const int8_t *ternary, const float *, uint32_t rows, uint32_t cols, void *out) {
  return sherry_rows::pack(ternary, rows, cols, static_cast<uint8_t *>(out)) ? 0 : 1;
}

int hk_gemv(const hk_gemv_args *a) {
  using gpu::OnePass;
  return gpu::launch_gemv<Sherry, OnePass<1, 3, 1>,  // 2560 columns
                          OnePass<1, 4, 1>,          // 3200, 4096
                          OnePass<1, 7, 1>,          // 6912
                          OnePass<2, 4, 1>,          // 8192
                          OnePass<1, 9, 1>,          // 8640
                          OnePass<7, 2, 1>           // 14336
                          >(a);
}
