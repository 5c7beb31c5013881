// The AMD instructions that the kernels use, for one emulated lane. A mode that is not modelled
// fails, and an instruction that is not here does not link.
#include <bit>
#include <cmath>
#include <cstring>

#include "lanes.h"

using emulation::exchange;
using emulation::fail;
using emulation::lane_in_wave;

// Defines what to_host.awk renamed llvm.amdgcn.SYMBOL to.
#define AMDGCN(symbol, signature)  \
  signature asm("amdgcn." symbol); \
  signature

// Only the lowest bit of an i1 argument is defined.
using Bit = uint8_t;
using Words = uint32_t __attribute__((vector_size(16)));
// A pair of halves is passed as the start of a whole vector.
using Halves = _Float16 __attribute__((vector_size(16)));

namespace {

uint32_t dot4(uint32_t a, bool a_signed, uint32_t b, bool b_signed, uint32_t sum, Bit clamp) {
  if (clamp & 1) fail("clamped dot products are not modelled");
  const auto byte = [](uint32_t word, bool is_signed) {
    return is_signed ? int{static_cast<int8_t>(word)} : int{static_cast<uint8_t>(word)};
  };
  for (int shift = 0; shift < 32; shift += 8) {
    sum += byte(a >> shift, a_signed) * byte(b >> shift, b_signed);
  }
  return sum;
}

uint32_t dpp_source(uint32_t control, uint32_t lane) {
  if (control <= 0xff) return (lane & ~3u) | (control >> 2 * (lane & 3) & 3);  // quad_perm
  if (control == 0x140) return lane ^ 15;                                      // row_mirror
  if (control == 0x141) return lane ^ 7;                                       // row_half_mirror
  fail("this DPP control is not modelled");
}

// Null when out of range. Generations differ on an access across the end, so that fails.
char *buffer_address(Words resource, uint32_t offset, uint32_t wave_offset, size_t bytes) {
  if (wave_offset != 0 || resource[1] >> 16 != 0) fail("this buffer mode is not modelled");
  if (offset >= resource[2]) return nullptr;
  if (offset + bytes > resource[2]) fail("an access straddles the end of a buffer");
  return reinterpret_cast<char *>(uint64_t{resource[1]} << 32 | resource[0]) + offset;
}

template <typename Value>
Value buffer_load(Words resource, uint32_t offset, uint32_t wave_offset) {
  Value value = {};
  const char *at = buffer_address(resource, offset, wave_offset, sizeof value);
  if (at != nullptr) std::memcpy(&value, at, sizeof value);
  return value;
}

uint64_t lanes_below() { return (uint64_t{1} << lane_in_wave()) - 1; }

}  // namespace

AMDGCN("workitem.id.x", uint32_t workitem_id()) { return emulation::lane_in_block(); }
AMDGCN("workgroup.id.x", uint32_t workgroup_x()) { return emulation::block_index().x; }
AMDGCN("workgroup.id.y", uint32_t workgroup_y()) { return emulation::block_index().y; }
AMDGCN("workgroup.id.z", uint32_t workgroup_z()) { return emulation::block_index().z; }
AMDGCN("s.barrier", void s_barrier()) { emulation::barrier(); }
AMDGCN("sched.barrier", void sched_barrier(uint32_t)) {}

AMDGCN("mbcnt.lo", uint32_t mbcnt_lo(uint32_t mask, uint32_t sum)) {
  return sum + std::popcount(mask & lanes_below());
}

AMDGCN("mbcnt.hi", uint32_t mbcnt_hi(uint32_t mask, uint32_t sum)) {
  return sum + std::popcount(mask & lanes_below() >> 32);
}

AMDGCN("sdot4", uint32_t sdot4(uint32_t a, uint32_t b, uint32_t sum, Bit clamp)) {
  return dot4(a, true, b, true, sum, clamp);
}

AMDGCN("sudot4", uint32_t sudot4(Bit a_signed, uint32_t a, Bit b_signed, uint32_t b, uint32_t sum,
                                 Bit clamp)) {
  return dot4(a, a_signed & 1, b, b_signed & 1, sum, clamp);
}

AMDGCN("fdot2", float fdot2(Halves a, Halves b, float sum, Bit clamp)) {
  if (clamp & 1) fail("clamped dot products are not modelled");
  return sum + float{a[0]} * float{b[0]} + float{a[1]} * float{b[1]};
}

AMDGCN("rsq.f32", float rsq(float value)) { return 1 / std::sqrt(value); }

AMDGCN("perm", uint32_t perm(uint32_t high, uint32_t low, uint32_t selectors)) {
  if (selectors & 0xf8f8f8f8u) fail("constant and sign selectors are not modelled");
  const uint64_t bytes = uint64_t{high} << 32 | low;
  uint32_t picked = 0;
  for (int shift = 0; shift < 32; shift += 8) {
    picked |= (bytes >> 8 * (selectors >> shift & 7) & 0xff) << shift;
  }
  return picked;
}

AMDGCN("readfirstlane.i32", uint32_t readfirstlane(uint32_t value)) { return exchange(value, 0); }

AMDGCN("ds.bpermute", uint32_t bpermute(uint32_t address, uint32_t value)) {
  return exchange(value, address / 4 % emulation::kWaveLanes);
}

AMDGCN("ds.swizzle", uint32_t swizzle(uint32_t value, uint32_t pattern)) {
  if (pattern >> 15) fail("only the bit-mask swizzle is modelled");
  const uint32_t lane = lane_in_wave();
  const uint32_t in_half = ((lane & pattern) | pattern >> 5) ^ pattern >> 10;
  return exchange(value, (lane & 32) | (in_half & 31));
}

AMDGCN("update.dpp.i32", uint32_t update_dpp(uint32_t, uint32_t value, uint32_t control,
                                             uint32_t row_mask, uint32_t bank_mask, Bit)) {
  if (row_mask != 0xf || bank_mask != 0xf) fail("DPP masks are not modelled");
  return exchange(value, dpp_source(control, lane_in_wave()));
}

AMDGCN("raw.buffer.load.i32",
       uint32_t load_word(Words resource, uint32_t offset, uint32_t wave_offset, uint32_t)) {
  return buffer_load<uint32_t>(resource, offset, wave_offset);
}

AMDGCN("raw.buffer.load.v4i32",
       Words load_words(Words resource, uint32_t offset, uint32_t wave_offset, uint32_t)) {
  return buffer_load<Words>(resource, offset, wave_offset);
}

AMDGCN("raw.buffer.load.f32",
       float load_float(Words resource, uint32_t offset, uint32_t wave_offset, uint32_t)) {
  return buffer_load<float>(resource, offset, wave_offset);
}

AMDGCN("raw.buffer.store.f32", void store_float(float value, Words resource, uint32_t offset,
                                                uint32_t wave_offset, uint32_t)) {
  char *at = buffer_address(resource, offset, wave_offset, sizeof value);
  if (at != nullptr) std::memcpy(at, &value, sizeof value);
}
