#include "policies/ownership.hpp"

#include "policies/frameworks/all.hpp"
#include "policies/words.hpp"

namespace guard {
namespace {

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool in_python_library(std::string_view path) {
  if (has(path, "/site-packages/") || has(path, "/dist-packages/")) return false;
  return path.starts_with("<frozen ") || has(path, "/lib/python3.") || has(path, "/lib64/python3.");
}

// Julia's standard library has relative paths, or paths inside Julia's installation.
bool in_julia_library(std::string_view path) {
  return path.ends_with(".jl") && (!path.starts_with('/') || has(path, "/stdlib/v1."));
}

bool is_cuda(const Frame& frame) {
  return matches_any_glob({"libcuda.so*"}, base_name(frame.path)) || is_runtime(frame);
}

bool is_platform(const Frame& frame) {
  const Words libraries = {"libc.so*",  "libc-2*",  "ld-linux*",  "ld-2*",        "libpthread*",
                           "libdl.so*", "libdl-2*", "libstdc++*", "libc++*",      "libgcc_s*",
                           "libffi*",   "libasan*", "libtsan*",   "libguard.so*", "libjulia*"};
  return matches_any_glob(libraries, base_name(frame.path)) || is_interpreter(frame) ||
         matches_any_glob({"std::*", "__gnu_cxx::*", "guard::*", "_start"}, frame.function) ||
         frame.path.empty();
}

}  // namespace

const Framework* framework_of(const Frame& frame) {
  for (const Framework* framework : frameworks::all) {
    if (matches_any_glob(framework->packages, frame.package_path)) return framework;
    if (!frame.is_python() && matches_any_glob(framework->libraries, base_name(frame.path)))
      return framework;
  }
  return nullptr;
}

bool is_generated(const Frame& frame) {
  const Words typed_by_hand = {"<stdin*", "<console>", "<python-input-*", "<ipython-input-*",
                               "<doctest *"};
  if (frame.path.starts_with('<')) {
    return !frame.is_command && !matches_any_glob(typed_by_hand, frame.path);
  }
  // Inductor names a file `c` and a hash, wherever its cache lies.
  constexpr size_t inductors_name_size = 52;
  const std::string_view name = base_name(frame.path);
  const bool is_inductors = name.find('.') == inductors_name_size && name.starts_with('c') &&
                            has(frame.path, "/" + std::string(name.substr(1, 2)) + "/c");
  return is_inductors || has(frame.path, "/torchinductor_") ||
         name.starts_with("__autograph_generated_file");
}

bool is_tritons(const Frame& frame) {
  return frame.package_path.starts_with("triton/") ||
         matches_any_glob({"__triton_launcher*.so", "cuda_utils.*so"}, base_name(frame.path));
}

bool is_installed(const Frame& frame) {
  const Words packages = {"*/site-packages/*", "*/dist-packages/*", "*/packages/*/?\?\?\?\?/*.jl"};
  const Words modules = {"/lib/*",          "/lib64/*",         "/usr/lib*",
                         "/usr/local/lib*", "/usr/bin/*",       "/usr/local/cuda*",
                         "/nix/store/*",    "*conda*/lib/lib*", "*/envs/*/lib/lib*"};
  return frame.is_launcher || frame.is_recorded || matches_any_glob(packages, frame.path) ||
         (!frame.is_python() && matches_any_glob(modules, frame.path));
}

bool is_interpreter(const Frame& frame) {
  return matches_any_glob({"python", "python3", "python3.*", "libpython3*"},
                          base_name(frame.path)) ||
         matches_any_glob({"_PyEval_*", "PyEval_*"}, frame.function);
}

// Python code may run in a nameless frame of a stripped interpreter. One such frame alone is just a
// call from C to C, so it takes a second one to count.
bool runs_python(const Frame& frame, int& nameless) {
  if (frame.is_python()) return false;
  if (!is_interpreter(frame)) nameless = 0;
  return is_interpreter(frame) &&
         ((frame.function.empty() && ++nameless > 1) ||
          matches_any_glob({"_PyEval_*", "PyEval_*", "_TAIL_CALL_*"}, frame.function));
}

// The CUDA runtime may be linked statically, and then only its function names identify it.
bool is_runtime(const Frame& frame) {
  const Words functions = {"libcudart_static_*", "__cuda*", "cudart::*", "__device_stub__*",
                           "cuda[A-Z]*"};
  return matches_glob("libcudart*", base_name(frame.path)) ||
         matches_any_glob(functions, frame.function);
}

Author author_of(const Frame& frame) {
  if (!frame.is_python() && is_cuda(frame)) return Author::cuda;
  const Framework* framework = framework_of(frame);
  if (framework != nullptr && !framework->holds_sites) return Author::framework;
  if (in_python_library(frame.path) || in_julia_library(frame.path) ||
      frame.package_path.starts_with("cudaguard/")) {
    return Author::platform;
  }
  return !frame.is_python() && is_platform(frame) ? Author::platform : Author::program;
}

}  // namespace guard
