#include "policies/site.hpp"

#include <algorithm>

#include "policies/frameworks/all.hpp"
#include "policies/words.hpp"

namespace guard {
namespace {

// In order of how well such a frame serves as a site.
enum class Owner : uint8_t { program, framework, platform, cuda };

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

const Framework* framework_of(const Frame& frame) {
  for (const Framework* framework : frameworks::all) {
    if (listed(framework->packages, frame.package_path)) return framework;
    if (!frame.is_python() && listed(framework->libraries, base_name(frame.path))) return framework;
  }
  return nullptr;
}

bool is_interpreter(const Frame& frame) {
  return listed("python python3 python3.* libpython3*", base_name(frame.path)) ||
         listed("_PyEval_* PyEval_*", frame.function);
}

bool in_python_library(std::string_view path) {
  if (has(path, "/site-packages/") || has(path, "/dist-packages/")) return false;
  return path.starts_with("<frozen ") || has(path, "/lib/python3.") || has(path, "/lib64/python3.");
}

// The runtime may be linked into the program, where only its functions' names give it away.
bool is_cuda(const Frame& frame) {
  const std::string& name = frame.function;
  return listed("libcuda.so* libcudart*", base_name(frame.path)) ||
         listed("libcudart_static_* __cuda* cudart::* __device_stub__*", name) ||
         (name.starts_with("cuda") && name[4] >= 'A' && name[4] <= 'Z');
}

bool is_platform(const Frame& frame) {
  constexpr std::string_view libraries =
      "libc.so* libc-2* ld-linux* ld-2* libpthread* libdl.so* libdl-2* libstdc++* libc++* "
      "libgcc_s* libffi* libasan* libtsan* libguard.so*";
  return listed(libraries, base_name(frame.path)) || is_interpreter(frame) ||
         listed("std::* __gnu_cxx::* guard::* _start", frame.function) || frame.path.empty();
}

Owner owner_of(const Frame& frame) {
  if (!frame.is_python() && is_cuda(frame)) return Owner::cuda;
  if (framework_of(frame) != nullptr) return Owner::framework;
  if (in_python_library(frame.path) || frame.package_path.starts_with("cudaguard/")) {
    return Owner::platform;
  }
  return !frame.is_python() && is_platform(frame) ? Owner::platform : Owner::program;
}

// The framework nearest to the driver, and the outermost of its functions that the call went
// through. Its own use of its explicit calls, as in `__array__`, therefore stays implicit.
Origin origin_in(const std::vector<Frame>& frames) {
  const Framework* maker = nullptr;
  std::string_view entered_by;
  for (const Frame& frame : frames) {
    // Native frames beyond the interpreter only called Python.
    if (frame.is_python() ? owner_of(frame) == Owner::program : is_interpreter(frame)) break;
    const Framework* framework = framework_of(frame);
    if (framework == nullptr || framework->copies == Copies::none) continue;
    if (maker == nullptr) maker = framework;
    if (framework == maker && !listed(maker->decorators, frame.function)) {
      entered_by = frame.function;
    }
  }
  if (maker == nullptr) return {};
  if (listed(maker->explicit_calls, entered_by)) return {maker, Intent::requested};
  return {maker, maker->copies == Copies::internal ? Intent::internal : Intent::implicit};
}

// FNV-1a, with a separator after each part.
constexpr uint64_t fnv_basis = 0xcbf29ce484222325;
uint64_t hash_part(uint64_t hash, std::string_view part) {
  constexpr uint64_t prime = 0x100000001b3;
  for (const char letter : part) hash = (hash ^ static_cast<unsigned char>(letter)) * prime;
  return hash * prime;
}

}  // namespace

const Frame& find_site(const Stack& stack) {
  static const Frame& unknown = *new Frame;  // never destroyed: exit handlers call CUDA too
  const std::vector<Frame>& frames = stack.python.empty() ? stack.native : stack.python;
  const Frame* best = &unknown;
  Owner best_owner = Owner::cuda;
  for (const Frame& frame : frames) {
    const Owner owner = owner_of(frame);
    if (best != &unknown && owner >= best_owner) continue;
    best = &frame;
    best_owner = owner;
    if (owner == Owner::program) break;
  }
  return *best;
}

const Frame* find_native_caller(const Stack& stack) {
  if (stack.python.empty()) return nullptr;
  for (const Frame& frame : stack.native) {
    if (is_interpreter(frame)) break;
    if (owner_of(frame) == Owner::program) return &frame;
  }
  return nullptr;
}

std::vector<Frame> find_imports(const Stack& stack) {
  std::vector<Frame> imports;
  std::copy_if(stack.python.rbegin(), stack.python.rend(), std::back_inserter(imports),
               [](const Frame& frame) { return frame.function == "<module>"; });
  return imports;
}

bool is_importing(const Stack& stack) {
  return std::any_of(stack.python.begin(), stack.python.end(), [](const Frame& frame) {
    return frame.path.starts_with("<frozen importlib");
  });
}

Origin find_origin(const Stack& stack) {
  for (const Framework* framework : frameworks::all) {
    const auto builds = [&](const Frame& frame) {
      return listed(framework->pool_builders, frame.function);
    };
    if (std::any_of(stack.native.begin(), stack.native.end(), builds)) {
      return {framework, Intent::internal, true};
    }
  }
  const Origin native = origin_in(stack.native);
  if (native.framework != nullptr) return native;
  return stack.python_is_unreadable ? Origin{&frameworks::unknown} : origin_in(stack.python);
}

uint64_t hash_site(const Frame& site) {
  uint64_t hash = hash_part(fnv_basis, site.is_python() ? site.package_path : base_name(site.path));
  if (site.is_python()) hash = hash_part(hash, site.function);
  return hash_part(hash, std::to_string(site.position));
}

uint64_t finding_id(const Operation& operation, uint64_t site_hash) {
  const bool directed = operation.kind == Kind::transfer;
  const std::array<char, 2> what = {static_cast<char>(operation.kind),
                                    directed ? static_cast<char>(operation.direction) : '\0'};
  return hash_part(site_hash, {what.data(), what.size()});
}

}  // namespace guard
