#include "lanes.h"

#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace emulation {
namespace {

constexpr uint32_t kMaxLanes = 1024;
constexpr size_t kStackBytes = 64 * 1024;

enum class State { kRunning, kAtBarrier, kDone };

struct Lane {
  ucontext_t context;
  State state;
  uint32_t exchanges;
  // Two, because a lane makes its next offer before the lanes after it have read the last.
  uint32_t offers[2];
  alignas(16) char stack[kStackBytes];
};

Lane lanes[kMaxLanes];
ucontext_t scheduler;
Entry running_entry;
void **running_arguments;
Dim3 running_block;
uint32_t running_lane, block_lanes;

void run_lane() {
  running_entry(running_arguments);
  lanes[running_lane].state = State::kDone;
}

void start(Lane &lane) {
  getcontext(&lane.context);
  lane.context.uc_stack = {.ss_sp = lane.stack, .ss_flags = 0, .ss_size = kStackBytes};
  lane.context.uc_link = &scheduler;
  makecontext(&lane.context, run_lane, 0);
  lane.state = State::kRunning;
  lane.exchanges = 0;
}

// A wave goes all the way to its next barrier before the next wave starts, so that a missing
// barrier gives a wrong answer.
void run_wave(uint32_t first) {
  const uint32_t end = std::min(first + kWaveLanes, block_lanes);
  for (bool moved = true; moved;) {
    moved = false;
    for (running_lane = first; running_lane < end; ++running_lane) {
      if (lanes[running_lane].state != State::kRunning) continue;
      swapcontext(&scheduler, &lanes[running_lane].context);
      moved = true;
    }
  }
}

bool release_barrier() {
  const std::ptrdiff_t waiting = std::count_if(
      lanes, lanes + block_lanes, [](const Lane &lane) { return lane.state == State::kAtBarrier; });
  if (waiting == 0) return false;
  if (waiting != block_lanes) fail("only part of a block reached a barrier");
  for (uint32_t i = 0; i < block_lanes; ++i) lanes[i].state = State::kRunning;
  return true;
}

}  // namespace

void run_block(Entry entry, void **arguments, Dim3 block, uint32_t lane_count) {
  if (lane_count > kMaxLanes) fail("a block has over 1024 lanes");
  running_entry = entry;
  running_arguments = arguments;
  running_block = block;
  block_lanes = lane_count;
  std::for_each(lanes, lanes + block_lanes, start);
  do {
    for (uint32_t first = 0; first < block_lanes; first += kWaveLanes) run_wave(first);
  } while (release_barrier());
}

void fail(const char *why) {
  std::fprintf(stderr, "emulation: %s (block %u,%u,%u, lane %u)\n", why, running_block.x,
               running_block.y, running_block.z, running_lane);
  std::abort();
}

Dim3 block_index() { return running_block; }
uint32_t lane_in_block() { return running_lane; }

uint32_t exchange(uint32_t value, uint32_t source) {
  Lane &self = lanes[running_lane];
  const uint32_t step = self.exchanges++;
  self.offers[step % 2] = value;
  swapcontext(&self.context, &scheduler);
  const uint32_t other = running_lane - lane_in_wave() + source;
  if (other >= block_lanes || lanes[other].exchanges <= step) fail("read from an inactive lane");
  return lanes[other].offers[step % 2];
}

void barrier() {
  lanes[running_lane].state = State::kAtBarrier;
  swapcontext(&lanes[running_lane].context, &scheduler);
}

}  // namespace emulation
