// CUDA's own declarations, with every version of each function under its exported name.
#pragma once

#define __CUDA_API_VERSION_INTERNAL  // NOLINT(bugprone-reserved-identifier)
#include <cuda.h>

#include "shim/real/undeclared_functions.hpp"
