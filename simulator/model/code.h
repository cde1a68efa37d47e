// Loaded code. A library and its kernels belong to no context; each context that uses them gets a
// module and functions of its own.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "model/handles.h"
#include "model/images.h"

namespace cudasim {

struct Library {
  std::shared_ptr<const Image> image;
  std::map<std::string, CUfunction> kernels;
};

struct Module {
  CUcontext context = nullptr;
  CUlibrary library = nullptr;
  std::shared_ptr<const Image> image;
  std::map<std::string, CUfunction> functions;
  std::map<std::string, CUdeviceptr> variables;
};

// Also a CUkernel, which launches accept in a function's place. A kernel has only a library.
struct Function {
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUlibrary library = nullptr;
  std::string name;
  std::map<CUfunction_attribute, int> attributes;
};

using Libraries = Handles<CUlibrary, Library>;
using Modules = Handles<CUmodule, Module>;
using Functions = Handles<CUfunction, Function>;

inline constexpr int kMostThreadsPerBlock = 1024;
inline constexpr int kMostThreadsPerMultiprocessor = 2048;
inline constexpr int kMostBlocksPerMultiprocessor = 32;
inline constexpr int kDefaultSharedMemory = 48 << 10;
inline constexpr int kMostSharedMemory = 227 << 10;

}  // namespace cudasim
