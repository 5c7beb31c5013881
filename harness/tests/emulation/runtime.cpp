// What clang's host code for <<<>>> calls, so that a kernel's own host code picks and sizes the
// launch.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>

#include "lanes.h"

using emulation::Dim3;

struct Kernel {
  const char *name;
  emulation::Entry entry;
};

// Written by to_host.awk. A null name ends it.
extern "C" const Kernel emulated_kernels[];

namespace {

Dim3 pushed_grid, pushed_block;

std::map<const void *, const Kernel *> &kernels_by_handle() {
  static std::map<const void *, const Kernel *> kernels;
  return kernels;
}

// Lets check-emulated prove that its shapes reach every kernel.
void log_launch(const Kernel &kernel) {
  const char *path = std::getenv("EMULATION_LOG");
  std::FILE *log = path != nullptr ? std::fopen(path, "a") : nullptr;
  if (log == nullptr) return;
  std::fprintf(log, "%s\n", kernel.name);
  std::fclose(log);
}

}  // namespace

extern "C" {

void *__hipRegisterFatBinary(void *binary) { return binary; }
void __hipUnregisterFatBinary(void *) {}
int hipGetLastError() { return 0; }

void __hipRegisterFunction(void *, const void *handle, const char *, const char *name) {
  for (const Kernel *kernel = emulated_kernels; kernel->name != nullptr; ++kernel) {
    if (std::strcmp(kernel->name, name) == 0) kernels_by_handle()[handle] = kernel;
  }
}

int __hipPushCallConfiguration(Dim3 grid, Dim3 block, size_t shared_bytes, void *) {
  if (block.y * block.z != 1 || shared_bytes != 0) {
    emulation::fail("only one-dimensional blocks without dynamic LDS are modelled");
  }
  pushed_grid = grid;
  pushed_block = block;
  return 0;
}

int __hipPopCallConfiguration(Dim3 *grid, Dim3 *block, size_t *shared_bytes, void **stream) {
  *grid = pushed_grid;
  *block = pushed_block;
  *shared_bytes = 0;
  *stream = nullptr;
  return 0;
}

int hipLaunchKernel(const void *handle, Dim3 grid, Dim3 block, void **arguments, size_t, void *) {
  const Kernel *kernel = kernels_by_handle()[handle];
  if (kernel == nullptr) emulation::fail("the launched kernel is not in the device code");
  log_launch(*kernel);
  for (uint32_t i = 0; i < grid.x * grid.y * grid.z; ++i) {
    const Dim3 index = {i % grid.x, i / grid.x % grid.y, i / grid.x / grid.y};
    emulation::run_block(kernel->entry, arguments, index, block.x);
  }
  return 0;
}

}  // extern "C"
