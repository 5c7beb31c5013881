// Layout: a byte a weight (digit = weight + 1), row-major, then each row's sum of digits as int32.
// Split: ZenDNN's own, on OpenMP.
// Bound: memory at best, on four times the bytes of a 2-bit kernel.
//
// ZenDNN is fastest with an unsigned left matrix, so that side is offset and the sums are
// corrected.
//
// On Zen 3, ZENDNN_ALGO 5 beat 2 in five of the six larger BitNet cases. With AVX-512 VNNI only 4
// has been timed, so that default comes from ZenDNN's source, not from a comparison.
#include <harness_kernel.h>

#include <climits>
#include <cstring>
#include <vector>

#include "common/cpu_simd.h"
#include "common/cpu_split.h"

#ifdef HK_ZENDNN_HEADERS
// ZenDNN's CMake package would define this; without it the headers ask for BLIS.
#if __has_include(<aocl_dlp.h>) && !defined(ZENDNNL_DEPENDS_AOCLDLP)
#define ZENDNNL_DEPENDS_AOCLDLP 1
#endif
#include <lowoha_operators/matmul/lowoha_matmul.hpp>
#else
#include "zendnn_5_2_2.h"
#endif

// 4 is AOCL-DLP, which without AVX-512 VNNI reports success and computes nothing; 5 is oneDNN. Both
// read our buffer. 1 and 2 are the same libraries on a reordered copy: see kernel.toml.
#ifndef ZENDNN_ALGO
#ifdef __AVX512VNNI__
#define ZENDNN_ALGO 4
#else
#define ZENDNN_ALGO 5
#endif
#endif

namespace zendnnl::lowoha::matmul {
// Exported since 5.2.2, but not in the public headers.
void clear_aocl_matmul_weight_caches();
void clear_onednn_matmul_weight_cache();
}  // namespace zendnnl::lowoha::matmul

namespace {

namespace zen = zendnnl::lowoha::matmul;
using zendnnl::common::data_type_t;
using zendnnl::error_handling::status_t;
using zendnnl::ops::matmul_algo_t;

constexpr matmul_algo_t kAlgo = static_cast<matmul_algo_t>(ZENDNN_ALGO);
constexpr bool kAocl = kAlgo == matmul_algo_t::aocl_dlp || kAlgo == matmul_algo_t::aocl_dlp_blocked;
constexpr bool kCached =
    kAlgo == matmul_algo_t::aocl_dlp_blocked || kAlgo == matmul_algo_t::onednn_blocked;
static_assert(kAocl || kCached || kAlgo == matmul_algo_t::onednn,
              "ZENDNN_ALGO must be 1, 2, 4 or 5");

// AOCL-DLP streams a row-major matrix only from the left; on the right it would repack it each
// call.
#ifndef WEIGHTS_ON_LEFT
#define WEIGHTS_ON_LEFT (ZENDNN_ALGO == 4)
#endif
static_assert(!(kCached && WEIGHTS_ON_LEFT), "only the right matrix is cached");

// out (m x n) = unsigned left (m x k) times signed right (n x k, transposed).
bool multiply(const void *left, int m, const void *right, int n, int k, uint32_t threads,
              int32_t *out) {
  zen::matmul_batch_params_t batch;
  zen::matmul_params params;
  params.dtypes.src = data_type_t::u8;
  params.dtypes.wei = data_type_t::s8;
  params.dtypes.dst = data_type_t::s32;
  params.lowoha_algo = kAlgo;
  params.num_threads = static_cast<int32_t>(threads);
  const bool transposed = n > 1;  // a vector is the same either way
  return zen::matmul_direct('r', false, transposed, m, n, k, 1.0f, left, k, right,
                            transposed ? k : 1, nullptr, 0.0f, out, n, kCached, batch,
                            params) == status_t::success;
}

// sums[r] = the digits of row r, times x.
bool sum_rows(const hk_gemv_args *a, const int8_t *x, int32_t *sums) {
  const int rows = static_cast<int>(a->rows);
  const int cols = static_cast<int>(a->cols);
  if (WEIGHTS_ON_LEFT) return multiply(a->weights, rows, x, 1, cols, a->threads, sums);

  std::vector<uint8_t> offset_x(x, x + cols);
  for (uint8_t &value : offset_x) value += 128;
  if (!multiply(offset_x.data(), 1, a->weights, rows, cols, a->threads, sums)) return false;
  const uint8_t *digit_sums = static_cast<const uint8_t *>(a->weights) + size_t{a->rows} * cols;
  for (int r = 0; r < rows; ++r)
    sums[r] -= 128 * cpu::load<int32_t>(digit_sums + r * sizeof(int32_t));
  return true;
}

}  // namespace

const char *hk_describe(void) {
  if (kAocl) return kCached ? "aocl-dlp, cached copy" : "aocl-dlp";
  return kCached ? "onednn, cached copy" : "onednn";
}

size_t hk_packed_size(uint32_t rows, uint32_t cols) {
  constexpr uint32_t kMaxCols =
      1 << 15;  // oneDNN passes sums of up to 510 a column through a float
  if (rows > INT_MAX || cols > kMaxCols) return 0;
  return size_t{rows} * (cols + (WEIGHTS_ON_LEFT ? 0 : sizeof(int32_t)));
}

int hk_pack(const int8_t *ternary, const float *, uint32_t rows, uint32_t cols, void *out) {
  int8_t *digits = static_cast<int8_t *>(out);
  const size_t count = size_t{rows} * cols;
  for (size_t i = 0; i < count; ++i) digits[i] = ternary[i] + 1;
  for (size_t r = 0; !WEIGHTS_ON_LEFT && r < rows; ++r) {
    const int32_t sum = cpu::sum_of(digits + r * cols, cols);
    std::memcpy(digits + count + r * sizeof sum, &sum, sizeof sum);
  }
  return 0;
}

// ZenDNN fills its cache on the first call, which must not be a timed one.
int hk_setup(const hk_gemv_args *a, void **state) {
  *state = nullptr;
  if (!kCached) return 0;
  const std::vector<int8_t> x(a->cols);
  std::vector<int32_t> sums(a->rows);
  return sum_rows(a, x.data(), sums.data()) ? 0 : 1;
}

// The cache is keyed by address, so the next weights to live here would get the old answer.
void hk_teardown(void *) {
  if constexpr (kCached && kAocl) zen::clear_aocl_matmul_weight_caches();
  if constexpr (kCached && !kAocl) zen::clear_onednn_matmul_weight_cache();
}

int hk_gemv(const hk_gemv_args *a) {
  std::vector<int32_t> sums(a->rows);
  if (!sum_rows(a, a->x, sums.data())) return 1;
  cpu::store_rows(a, 0, a->rows, sums.data(), cpu::sum_of(a->x, a->cols));
  return 0;
}
