#include "common/driver.h"

#include <dlfcn.h>

#include <string>

namespace standin {

CUresult look_up(const char* name, void** function, int version, cuuint64_t flags,
                 CUdriverProcAddressQueryResult* status) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  require(driver != nullptr, cudaErrorInsufficientDriver);
  static const auto get =
      reinterpret_cast<decltype(&cuGetProcAddress_v2)>(dlsym(driver, "cuGetProcAddress_v2"));
  require(get != nullptr, cudaErrorInsufficientDriver);
  return get(name, function, version, flags, status);
}

void* driver_function(std::string_view name) {
  void* function = nullptr;
  look_up(std::string(name.substr(0, name.find('_'))).c_str(), &function, 13000,
          CU_GET_PROC_ADDRESS_DEFAULT, nullptr);
  return function;
}

}  // namespace standin
