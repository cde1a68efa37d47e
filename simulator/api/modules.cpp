#include "entry/implementations.h"
#include "machine/files.h"
#include "model/code.h"
#include "model/contexts.h"
#include "model/memory.h"

namespace cudasim::api {
namespace {

std::string read_file(const char* path) {
  std::optional<std::string> bytes = read_whole(&given(path));
  if (!bytes) fail(CUDA_ERROR_FILE_NOT_FOUND);
  return std::move(*bytes);
}

CUmodule add_module(CUlibrary library, std::shared_ptr<const Image> image) {
  return the<Modules>().add({current_context().handle, library, std::move(image), {}, {}});
}

void unload(CUmodule handle) {
  const Module& module = the<Modules>().at(handle);
  for (const auto& [name, address] : module.variables) the<Regions>().erase(address);
  for (const auto& [name, function] : module.functions) the<Functions>().remove(function);
  the<Modules>().remove(handle);
}

CUmodule module_in_current_context(CUlibrary library) {
  CUcontext context = current_context().handle;
  const auto& image = the<Libraries>().at(library).image;
  for (const auto& [handle, module] : the<Modules>()) {
    if (module.library == library && module.context == context) return handle;
  }
  return add_module(library, image);
}

}  // namespace

void cuModuleGetLoadingMode(CUmoduleLoadingMode* mode) { given(mode) = CU_MODULE_LAZY_LOADING; }

void cuModuleLoadData(CUmodule* module, const void* image) {
  current_context();
  require(module != nullptr);
  *module = add_module(nullptr, std::make_shared<Image>(image));
}

void cuModuleLoad(CUmodule* module, const char* path) {
  api::cuModuleLoadData(module, read_file(path).c_str());
}

void cuModuleUnload(CUmodule module) {
  require(the<Modules>().at(module).library == nullptr, CUDA_ERROR_NOT_PERMITTED);
  unload(module);
}

void cuModuleGetFunction(CUfunction* function, CUmodule handle, const char* name) {
  Module& module = the<Modules>().at(handle);
  require(module.image->has_kernel(&given(name)), CUDA_ERROR_NOT_FOUND);
  if (!module.functions.contains(name)) {
    module.functions[name] = the<Functions>().add({module.context, handle, nullptr, name, {}});
  }
  given(function) = module.functions[name];
}

void cuModuleGetGlobal_v2(CUdeviceptr* address, size_t* bytes, CUmodule handle, const char* name) {
  Module& module = the<Modules>().at(handle);
  const std::optional<size_t> size = module.image->variable_size(&given(name));
  require(size.has_value(), CUDA_ERROR_NOT_FOUND);
  if (!module.variables.contains(name)) {
    Region region = device_region(Origin::kModule, active_context(module.context).device, *size);
    region.context = module.context;
    module.variables[name] = add_region(std::move(region));
  }
  store_if_wanted(address, module.variables[name]);
  store_if_wanted(bytes, *size);
}

void cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option*, void**, unsigned,
                       CUlibraryOption*, void**, unsigned) {
  require(library != nullptr);
  *library = the<Libraries>().add({std::make_shared<Image>(image), {}});
}

void cuLibraryLoadFromFile(CUlibrary* library, const char* path, CUjit_option*, void**, unsigned,
                           CUlibraryOption*, void**, unsigned) {
  require(library != nullptr);
  *library = the<Libraries>().add({std::make_shared<Image>(read_file(path).c_str()), {}});
}

void cuLibraryUnload(CUlibrary library) {
  for (const auto& [name, kernel] : the<Libraries>().at(library).kernels) {
    the<Functions>().remove(kernel);
  }
  for (auto next = the<Modules>().begin(); next != the<Modules>().end();) {
    const auto& [handle, module] = *next++;
    if (module.library == library) unload(handle);
  }
  the<Libraries>().remove(library);
}

void cuLibraryGetKernel(CUkernel* kernel, CUlibrary handle, const char* name) {
  Library& library = the<Libraries>().at(handle);
  require(library.image->has_kernel(&given(name)), CUDA_ERROR_NOT_FOUND);
  if (!library.kernels.contains(name)) {
    library.kernels[name] = the<Functions>().add({nullptr, nullptr, handle, name, {}});
  }
  given(kernel) = reinterpret_cast<CUkernel>(library.kernels[name]);
}

void cuLibraryGetModule(CUmodule* module, CUlibrary library) {
  given(module) = module_in_current_context(library);
}

void cuLibraryGetGlobal(CUdeviceptr* address, size_t* bytes, CUlibrary library, const char* name) {
  api::cuModuleGetGlobal_v2(address, bytes, module_in_current_context(library), name);
}

void cuKernelGetFunction(CUfunction* function, CUkernel handle) {
  const Function& kernel = the<Functions>().at(reinterpret_cast<CUfunction>(handle));
  api::cuModuleGetFunction(function, module_in_current_context(kernel.library),
                           kernel.name.c_str());
}

}  // namespace cudasim::api
