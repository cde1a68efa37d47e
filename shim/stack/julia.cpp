#include "shim/stack/julia.hpp"

#include <cstdlib>

#include "policies/words.hpp"
#include "shim/host/modules.hpp"

namespace guard {
namespace {

struct JuliaFrame {
  char* function;
  char* file;
  int line;
  void* method;
  int is_c;
  int is_inlined;
};

// Julia's own crash reports use this function. It needs no task, and never meets the garbage
// collector.
using Describe = int (*)(JuliaFrame** frames, uintptr_t address, int skips_c, int skips_inlined);

Describe find_describe() {
  constexpr int oldest = 10;
  constexpr int newest = 12;
  const auto julia = module_defining("jl_ver_minor");
  if (!julia) return nullptr;
  const auto ask = [&](const char* name) { return julia->call<int>(name).value_or(0); };
  const bool is_known = ask("jl_is_initialized") != 0 && ask("jl_ver_major") == 1 &&
                        ask("jl_ver_minor") >= oldest && ask("jl_ver_minor") <= newest;
  return is_known ? reinterpret_cast<Describe>(julia->find("jl_getFunctionInfo")) : nullptr;
}

// An installed file lies at packages/NAME/VERSION/rest.
std::string path_in_julia_package(const std::string& path) {
  constexpr std::string_view folder = "/packages/";
  const size_t at = path.rfind(folder);
  const size_t name_end = at != std::string::npos ? path.find('/', at + folder.size()) : at;
  const size_t rest = name_end != std::string::npos ? path.find('/', name_end + 1) : name_end;
  if (rest == std::string::npos) return std::string(base_name(path));
  return path.substr(at + folder.size(), name_end - at - folder.size()) + path.substr(rest);
}

}  // namespace

std::vector<Frame> name_julia_frames(std::span<void* const> return_addresses) {
  std::vector<Frame> named;
  const Describe describe = find_describe();
  if (describe == nullptr) return named;
  for (void* const address : return_addresses) {
    // Julia's code lies in no module, or in a package's compiled image.
    const auto module = module_at(address);
    if (module && module->path().find("/compiled/v1.") == std::string_view::npos) continue;
    JuliaFrame* frames = nullptr;
    const int count = describe(&frames, reinterpret_cast<uintptr_t>(address) - 1, 1, 0);
    for (const JuliaFrame& frame : std::span(frames, frames != nullptr ? count : 0)) {
      if (frame.is_c == 0 && frame.file != nullptr && frame.function != nullptr && frame.line > 0) {
        named.push_back({Frame::Language::python, frame.file, path_in_julia_package(frame.file),
                         frame.function, static_cast<uint64_t>(frame.line)});
      }
      std::free(frame.function);
      std::free(frame.file);
    }
    std::free(frames);
  }
  return named;
}

}  // namespace guard
