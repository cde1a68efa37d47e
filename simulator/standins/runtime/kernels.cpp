// Kernels compiled by nvcc. Each library registers its own as it is loaded, and they reach the
// driver when first used.
#include <mutex>
#include <unordered_map>
#include <vector>

#include "common/call.h"
#include "runtime/counts.h"

using namespace standin;

namespace {

struct Binary {
  const void* image;
  CUlibrary library = nullptr;
};

struct Kernel {
  Binary* binary;
  const char* name;
  CUkernel loaded = nullptr;
  std::optional<Count> count = {};
};

struct Configuration {
  dim3 grid;
  dim3 block;
  size_t shared_bytes;
  cudaStream_t stream;
};

constinit std::mutex kernels_lock;
thread_local std::vector<Configuration> configurations;

// By the address of the host function. Libraries use it before and after static lifetimes.
std::unordered_map<const void*, Kernel>& kernels() {
  static auto* const registered = new std::unordered_map<const void*, Kernel>;
  return *registered;
}

Kernel load_kernel(const void* host_function) {
  const std::lock_guard one_load(kernels_lock);
  const auto found = kernels().find(host_function);
  require(found != kernels().end(), cudaErrorInvalidDeviceFunction);
  auto& [binary, name, loaded, count] = found->second;
  if (binary->library == nullptr) {
    const auto load = DRIVER(cuLibraryLoadData);
    load(&binary->library, binary->image, nullptr, nullptr, 0, nullptr, nullptr, 0);
  }
  if (loaded == nullptr) {
    DRIVER(cuLibraryGetKernel)(&loaded, binary->library, name);
    count = find_count(name);
  }
  return found->second;
}

CUfunction function_of(const void* host_function) {
  return reinterpret_cast<CUfunction>(load_kernel(host_function).loaded);
}

}  // namespace

// The calls that nvcc generates. Parameters that are never read are left out.
// NOLINTBEGIN(bugprone-reserved-identifier)
#pragma GCC visibility push(default)
extern "C" {

Binary* __cudaRegisterFatBinary(const void* image) { return new Binary{image}; }

void __cudaRegisterFunction(Binary* binary, const void* host_function, char*, const char* name) {
  const std::lock_guard one_change(kernels_lock);
  kernels().insert_or_assign(host_function, Kernel{binary, name});
}

// These have nothing to do, but must keep our handles from NVIDIA's runtime. Managed variables are
// not kept, and a binary stays for the life of the process.
void __cudaRegisterFatBinaryEnd() {}
void __cudaRegisterManagedVar() {}
void __cudaUnregisterFatBinary() {}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
  configurations.push_back({grid, block, shared_bytes, stream});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                       cudaStream_t* stream) {
  if (configurations.empty()) return cudaErrorMissingConfiguration;
  *grid = configurations.back().grid;
  *block = configurations.back().block;
  *shared_bytes = configurations.back().shared_bytes;
  *stream = configurations.back().stream;
  configurations.pop_back();
  return cudaSuccess;
}

// A kernel's handle is its host function.
cudaError_t __cudaGetKernel(const void** kernel, const void* function) {
  *kernel = function;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier)

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  return with_context([&] {
    const Kernel kernel = load_kernel(function);
    const auto run = DRIVER(cuLaunchKernel);
    run(reinterpret_cast<CUfunction>(kernel.loaded), grid.x, grid.y, grid.z, block.x, block.y,
        block.z, shared_bytes, stream, arguments, nullptr);
    if (kernel.count) note_count(*kernel.count, arguments);
  });
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* function,
                                void** arguments) {
  return cudaLaunchKernel(function, config->gridDim, config->blockDim, arguments,
                          config->dynamicSmemBytes, config->stream);
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t* found, const void* function) {
  IN_CONTEXT(cuKernelGetFunction, found, reinterpret_cast<CUkernel>(function_of(function)));
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* found, const void* function) {
  return with_context([&] {
    require(found != nullptr);
    *found = {};
    const auto read = [&](int& field, CUfunction_attribute name) {
      DRIVER(cuFuncGetAttribute)(&field, name, function_of(function));
    };
    read(found->maxThreadsPerBlock, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    read(found->numRegs, CU_FUNC_ATTRIBUTE_NUM_REGS);
    read(found->ptxVersion, CU_FUNC_ATTRIBUTE_PTX_VERSION);
    read(found->binaryVersion, CU_FUNC_ATTRIBUTE_BINARY_VERSION);
    read(found->maxDynamicSharedSizeBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  });
}

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute name, int value) {
  IN_CONTEXT(cuFuncSetAttribute, function_of(function), static_cast<CUfunction_attribute>(name),
             value);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function,
                                                          int threads, size_t shared_bytes) {
  IN_CONTEXT(cuOccupancyMaxActiveBlocksPerMultiprocessor, blocks, function_of(function), threads,
             shared_bytes);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks,
                                                                   const void* function,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned flags) {
  IN_CONTEXT(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, blocks, function_of(function),
             threads, shared_bytes, flags);
}
