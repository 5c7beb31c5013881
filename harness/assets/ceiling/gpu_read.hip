// The read ceiling of a GPU: one launch that loads every byte once and does nothing else.
// No one launch shape is fastest at every size on every card, so the harness tries each variant.
#include <harness_kernel.h>
#include <hip/hip_runtime.h>

namespace {

#ifdef __HIP_PLATFORM_NVIDIA__
// The 1 stops nvcc from saving registers by issuing one load only after the last has come back.
#define LAUNCH_BOUNDS(lanes) __launch_bounds__(lanes, 1)
#else
#define LAUNCH_BOUNDS(lanes) __launch_bounds__(lanes)
#endif

constexpr uint32_t kRunLanes = 32;
constexpr size_t kMaxBytes = size_t{1} << 35;  // so that vectors are counted in 32 bits

// kStream asks the caches not to keep the line.
template <bool kStream>
__device__ __forceinline__ uint4 load(const uint4 *at) {
  if (!kStream) return *at;
#ifdef __HIP_PLATFORM_NVIDIA__
  uint4 v;
  asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
               : "l"(at));
  return v;
#else
  using Vector = uint32_t __attribute__((ext_vector_type(4)));
  const Vector v = __builtin_nontemporal_load(reinterpret_cast<const Vector *>(at));
  return make_uint4(v.x, v.y, v.z, v.w);
#endif
}

// Each 32 lanes read one run of 32 * kLoads vectors, all in flight at once.
template <uint32_t kLanes, uint32_t kLoads, bool kStream>
__global__ LAUNCH_BOUNDS(kLanes) void plain_read(const uint4 *__restrict__ data, uint32_t vectors,
                                                 uint32_t *sink) {
  const uint32_t lane = threadIdx.x % kRunLanes;
  const uint32_t first = (blockIdx.x * kLanes + threadIdx.x - lane) * kLoads + lane;
  uint4 loaded[kLoads] = {};
#ifdef __HIP_PLATFORM_NVIDIA__
  const uint4 *run = data + first;
  asm("" : "+l"(run));  // or nvcc works the address out anew for each load
#pragma unroll
  for (uint32_t i = 0; i < kLoads; ++i) {
    if (first + i * kRunLanes < vectors) loaded[i] = load<kStream>(run + i * kRunLanes);
  }
#else
  // clang waits for a load that has a branch around it, so past the end the last is read again.
#pragma unroll
  for (uint32_t i = 0; i < kLoads; ++i) {
    loaded[i] = load<kStream>(data + min(first + i * kRunLanes, vectors - 1));
  }
  __builtin_amdgcn_sched_barrier(0);
#endif
  uint32_t folded = 0;
#pragma unroll
  for (const uint4 &v : loaded) folded ^= v.x ^ v.y ^ v.z ^ v.w;
  // Almost never true, but the compiler must load everything to know.
  if (folded == 0x9e3779b9u) *sink = folded;
}

template <uint32_t kLanes, uint32_t kLoads, bool kStream>
void launch(const hk_gemv_args *a, uint32_t vectors) {
  const uint32_t blocks = (vectors - 1) / (kLanes * kLoads) + 1;
  plain_read<kLanes, kLoads, kStream><<<blocks, kLanes, 0, static_cast<hipStream_t>(a->stream)>>>(
      static_cast<const uint4 *>(a->weights), vectors, reinterpret_cast<uint32_t *>(a->y));
}

using Launch = void (*)(const hk_gemv_args *a, uint32_t vectors);
// The last one fills the caches, so the harness also uses it to push other data out of them.
constexpr Launch kVariants[] = {
    launch<256, 1, true>, launch<512, 2, true>, launch<128, 4, true>,
    launch<256, 4, true>, launch<256, 8, true>, launch<256, 4, false>,
};

}  // namespace

extern "C" HK_EXPORT uint32_t hk_read_variants(void) { return sizeof kVariants / sizeof(Launch); }

// Reads `bytes`, a multiple of 16, at a->weights. 0 means success.
extern "C" HK_EXPORT uint64_t hk_read(const hk_gemv_args *a, size_t bytes, uint32_t variant) {
  if (variant >= hk_read_variants() || bytes == 0 || bytes > kMaxBytes ||
      bytes % sizeof(uint4) != 0) {
    return hipErrorInvalidValue;
  }
  kVariants[variant](a, bytes / sizeof(uint4));
  return hipGetLastError();
}
