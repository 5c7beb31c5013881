// Layout: a byte a weight, in the order that ZenDNN's back end likes best, then each row's sum of
// weights. That is AOCL-DLP's own order with AVX-512 VNNI, and column by column for oneDNN without.
// Split: ZenDNN's own, on OpenMP.
// Bound: memory for small batches, on four times the bytes of a 2-bit kernel, and then arithmetic.
//
// ZenDNN's weight cache would make the same layout, but where the harness could not count its
// bytes. It is fastest with unsigned activations, so x is offset and the sums are corrected.
#include <harness_op.h>

#include <algorithm>
#include <climits>
#include <vector>

#include "common/cpu_simd.h"

#ifdef HK_ZENDNN_HEADERS
#define ZENDNNL_DEPENDS_AOCLDLP 1
#include <aocl_dlp.h>

#include <lowoha_operators/matmul/lowoha_matmul.hpp>
#else
#include "zendnn/zendnn_5_2_2.h"

extern "C" {
size_t aocl_get_reorder_buf_size_u8s8s32os32(char order, char trans, char matrix, int64_t k,
                                             int64_t n, void *metadata);
void aocl_reorder_u8s8s32os32(char order, char trans, char matrix, const int8_t *in, int8_t *out,
                              int64_t k, int64_t n, int64_t ldb, void *metadata);
}
#endif

namespace {

namespace zen = zendnnl::lowoha::matmul;
using zendnnl::common::data_type_t;
using zendnnl::ops::matmul_algo_t;

constexpr int32_t kOffset = 128;

// Without VNNI, AOCL-DLP reports success and computes nothing.
bool uses_aocl() { return __builtin_cpu_supports("avx512vnni"); }

// Sums of up to 255 a column must fit 32 bits, or the float that oneDNN passes them through.
uint32_t max_cols() { return uses_aocl() ? 1 << 23 : 1 << 16; }

size_t reordered_bytes(const hk_args *a) {
  if (!uses_aocl()) return size_t{a->rows} * a->cols;
  return aocl_get_reorder_buf_size_u8s8s32os32('r', 't', 'B', a->cols, a->rows, nullptr);
}

void reorder(const hk_args *a, int8_t *out) {
  if (uses_aocl()) {
    return aocl_reorder_u8s8s32os32('r', 't', 'B', a->w, out, a->cols, a->rows, a->cols, nullptr);
  }
  // A band of rows stays in cache while its columns are copied.
  constexpr size_t kBandRows = 64;
  const int8_t *w = a->w;
  const size_t rows = a->rows, cols = a->cols;
  for (size_t band = 0; band < rows; band += kBandRows) {
    const size_t end = std::min(rows, band + kBandRows);
    for (size_t c = 0; c < cols; ++c) {
      for (size_t r = band; r < end; ++r) out[c * rows + r] = w[r * cols + c];
    }
  }
}

// Leaves the sums of weight * (x + kOffset) in y, as int32.
bool sum_into_y(const hk_args *a) {
  std::vector<uint8_t> x(a->x, a->x + size_t{a->batch} * a->cols);
  for (uint8_t &value : x) value += kOffset;

  zen::matmul_params params;
  params.dtypes = {data_type_t::u8, data_type_t::s8, data_type_t::s32, {}, {}};
  const bool aocl = uses_aocl();
  params.lowoha_algo = aocl ? matmul_algo_t::aocl_dlp : matmul_algo_t::onednn;
  if (aocl) params.mem_format_b = 'r';
  params.num_threads = static_cast<int32_t>(a->threads);
  zen::matmul_batch_params_t one_product;
  const int rows = static_cast<int>(a->rows);
  const int cols = static_cast<int>(a->cols);
  return zen::matmul_direct('r', false, aocl, static_cast<int>(a->batch), rows, cols, 1.0f,
                            x.data(), cols, a->w, aocl ? cols : rows, nullptr, 0.0f, a->y, rows,
                            false, one_product,
                            params) == zendnnl::error_handling::status_t::success;
}

}  // namespace

const char *hk_describe(void) { return uses_aocl() ? "aocl-dlp, reordered" : "onednn"; }

size_t hk_packed_size_w(const hk_args *a) {
  if (a->batch > INT_MAX || a->rows > INT_MAX || a->cols > max_cols()) return 0;
  return reordered_bytes(a) + a->rows * sizeof(int32_t);
}

int hk_pack_w(const hk_args *a, void *out) {
  int8_t *packed = static_cast<int8_t *>(out);
  reorder(a, packed);
  packed += reordered_bytes(a);
  for (size_t r = 0; r < a->rows; ++r) {
    const int32_t excess = kOffset * cpu::sum_of(a->w + r * a->cols, a->cols);
    std::memcpy(packed + r * sizeof excess, &excess, sizeof excess);
  }
  return 0;
}

int hk_run(const hk_args *a) {
  if (!sum_into_y(a)) return 1;
  const int8_t *excess = a->w + reordered_bytes(a);
  const float *scales = a->row_scales;
  const size_t rows = a->rows;
  for (size_t t = 0; t < a->batch; ++t) {
    const float x_scale = a->x_scales[t];
    float *y = a->y + t * rows;
    for (size_t r = 0; r < rows; ++r) {
      const int32_t sum = cpu::load<int32_t>(y + r) - cpu::load<int32_t>(excess + r * sizeof sum);
      y[r] = static_cast<float>(sum) * (x_scale * scales[r]);
    }
  }
  return 0;
}
