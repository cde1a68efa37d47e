// Puts the stand-ins in the place of NVIDIA's libraries. This is the one part that is preloaded.
//
// Programs reach those libraries in three ways: by linking, by dlopen and dlsym, and by linking the
// runtime statically. A preload of the same names would catch only the first. So each library loads
// as usual, and before its constructors run, every public function is overwritten with a jump to
// its stand-in, or with a refusal that names it. The names come from the library itself, so a
// function that is newer than the stand-ins is named too.
#include <dlfcn.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <string>

#include "machine/settings.h"
#include "redirect/patches.h"
#include "redirect/symbols.h"
#include "values/interpreter.h"

namespace standin {
namespace {

// One of NVIDIA's libraries that cannot work over the simulator as it is.
struct Library {
  std::string_view file;    // its file's name, up to the version
  std::string_view prefix;  // of its public functions
  const char* standin;      // beside this library; null if there is none
  int unsupported;          // its status for a function that has no stand-in
};

constexpr Library kRuntime{"libcudart", "cuda", "libcudart_standin.so", 801};

constexpr Library kLibraries[] = {
    kRuntime,
    {"libcublas", "cublas", "libcublas_standin.so", 15},
    {"libcublasLt", "cublasLt", "libcublas_standin.so", 15},
    {"libcudnn", "cudnn", "libcudnn_standin.so", 3000},
    {"libcupti", "cupti", "libcupti_standin.so", 27},
    {"libcurand", "curand", "libcurand_standin.so", 204},
    {"libnccl", "nccl", "libnccl_standin.so", 5},
    {"libcufft", "cufft", "libcufft_standin.so", 16},
    {"libcusolver", "cusolver", "libcusolver_standin.so", 9},
    {"libcusparse", "cusparse", "libcusparse_standin.so", 10},
};

// The machine's own driver and NVML, which a program can still open by their paths. Their
// functions answer that there is no device, and that there is no driver.
constexpr Library kRealDrivers[] = {
    {"libcuda", "cu", nullptr, 100},
    {"libnvidia-ml", "nvml", nullptr, 9},
};

// Functions with these words in their names need no GPU. They stay NVIDIA's, unless a stand-in has
// them, so a framework's check of versions sees what is really installed.
constexpr std::string_view kHostOnly[] = {
    "GetVersion",  "GetCudartVersion", "GetProperty",     "GetMaxDeviceVersion",
    "ErrorString", "GetErrorName",     "GetStatusString", "GetStatusName",
};

using Replacements = std::map<std::string, const void*, std::less<>>;

const link_map* module_at(const void* address) {
  Dl_info unused{};
  void* module = nullptr;
  return dladdr1(address, &unused, &module, RTLD_DL_LINKMAP) ? static_cast<link_map*>(module)
                                                             : nullptr;
}

std::string own_folder() {
  const std::string path = module_at(reinterpret_cast<void*>(&own_folder))->l_name;
  return path.substr(0, path.rfind('/') + 1);
}

// A wheel's private copy has a name such as libcudart-1a2b3c4d.so.13 or libcudart.1a2b3c4d.so.13.
bool is_file_of(const Library& library, std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path.starts_with(library.file) &&
         path.find_first_of(".-", library.file.size()) == library.file.size();
}

// The stand-in is opened locally, so that it changes what no name means. It is searched without
// dlsym, which the guard would answer with its own wrappers.
Replacements replacements_for(const Library& library) {
  Replacements found;
  if (library.standin == nullptr) return found;
  link_map* module = nullptr;
  void* handle = dlopen((own_folder() + library.standin).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, &module) != 0) give_up(dlerror());
  const SymbolFile file(*module);
  for (const Symbol& function : file.functions(SymbolFile::kExported, library.prefix)) {
    found.emplace(function.name, function.address);
  }
  return found;
}

// Work is done as it is submitted, so a per-thread default stream differs in nothing.
const void* replacement_of(std::string_view name, const Replacements& replacements) {
  if (cudasim::is_per_thread(name)) name.remove_suffix(5);
  const auto found = replacements.find(name);
  return found != replacements.end() ? found->second : nullptr;
}

bool needs_no_gpu(std::string_view name) {
  return std::ranges::any_of(kHostOnly, [&](auto word) { return name.find(word) != name.npos; });
}

void redirect(const Library& library, const std::vector<Symbol>& functions,
              const Replacements& replacements) {
  Patches patches;
  // Two names can share their code, so the refusals go first, and a stand-in overwrites them.
  for (const Symbol& function : functions) {
    if (replacement_of(function.name, replacements) || needs_no_gpu(function.name)) continue;
    patches.refuse(function, library.unsupported,
                   std::string(function.name) + " is not simulated, so it fails as unsupported");
  }
  for (const Symbol& function : functions) {
    if (const void* to = replacement_of(function.name, replacements)) patches.jump(function, to);
  }
  patches.apply();
}

// CuPy and nvcc link the runtime statically. It can be found as long as the symbols are there.
void redirect_static_runtime(const SymbolFile& file) {
  if (!file.imports("dlopen")) return;  // as a runtime must, to reach the driver
  std::vector<Symbol> functions = file.functions(SymbolFile::kAll, kRuntime.prefix);
  if (!std::ranges::count(functions, "__cudaRegisterFatBinary", &Symbol::name)) return;

  // The runtime is in one piece. Functions with such names outside it are the program's own.
  const Replacements replacements = replacements_for(kRuntime);
  const auto is_known = [&](const Symbol& each) { return replacements.contains(each.name); };
  std::ranges::sort(functions, {}, &Symbol::address);
  functions.erase(functions.begin(), std::ranges::find_if(functions, is_known));
  while (!is_known(functions.back())) functions.pop_back();
  redirect(kRuntime, functions, replacements);
}

bool is_simulators(const Library& driver, const char* path) {
  const std::string own = own_folder() + "../" + std::string(driver.file) + ".so.1";
  struct stat first {};
  struct stat second {};
  return stat(path, &first) == 0 && stat(own.c_str(), &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

void disable_real_driver(const Library& driver, const SymbolFile& file, const char* path) {
  Patches patches;
  for (const Symbol& function : file.functions(SymbolFile::kExported, driver.prefix)) {
    if (function.name == "nvmlErrorString") continue;  // it returns no status
    patches.refuse(function, driver.unsupported,
                   std::string(path) + " was opened by its path, and is disabled because a " +
                       "simulated run must not use a real GPU");
  }
  patches.apply();
}

void on_load(const link_map& module) {
  if (std::string_view(module.l_name).ends_with("_standin.so")) return;
  cudasim::install_hooks_if_framework(module.l_name);
  const SymbolFile file(module);
  for (const Library& driver : kRealDrivers) {
    if (!is_file_of(driver, module.l_name)) continue;
    if (!is_simulators(driver, module.l_name)) disable_real_driver(driver, file, module.l_name);
    return;
  }
  for (const Library& library : kLibraries) {
    if (!is_file_of(library, module.l_name)) continue;
    const auto functions = file.functions(SymbolFile::kExported, library.prefix);
    return redirect(library, functions, replacements_for(library));
  }
  redirect_static_runtime(file);
}

}  // namespace
}  // namespace standin

// Every module calls this profiling hook, where one is defined, before its constructors.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::visibility("default")]] void __gmon_start__() {
  const int saved_errno = errno;
  const link_map* module = standin::module_at(__builtin_return_address(0));
  if (module != nullptr) standin::on_load(*module);
  errno = saved_errno;
}
