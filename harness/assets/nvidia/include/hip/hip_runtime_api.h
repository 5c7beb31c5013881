// Host code gets the same names as kernels do.
#pragma once

#include <hip/hip_runtime.h>
