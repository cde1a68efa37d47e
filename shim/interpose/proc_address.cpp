#include "shim/interpose/proc_address.hpp"

#include "shim/interpose/hand_out.hpp"
#include "shim/real/libraries.hpp"

namespace guard::hooks {
namespace {

// Which version of `name` an address is. Only the driver knows which one a request stands for.
template <typename Lookup>
std::optional<Function> identify(std::string_view name, const void* address, Lookup address_of) {
  std::optional<Function> found;
  for (auto index = static_cast<size_t>(first_function_from(name)); index < function_count;
       ++index) {
    const auto function = static_cast<Function>(index);
    const std::string_view symbol = name_of(function);
    if (!symbol.starts_with(name)) break;
    const bool is_a_version = symbol.size() == name.size() || symbol[name.size()] == '_';
    // A few have other names too: cuGraphInstantiate may be answered by
    // cuGraphInstantiateWithFlags.
    if (address_of(function) == address && (is_a_version || !found)) found = function;
  }
  return found;
}

std::optional<Function> identify(const char* name, void* address, int version, cuuint64_t flags) {
  if (const auto function = identify(name, address, real::address_of)) return function;
  if (const auto module = module_at(address)) {
    const auto exported = [&](Function function) { return module->find(name_of(function)); };
    if (const auto function = identify(name, address, exported)) return function;
  }
  // Another interposer's answer stands for whatever the driver would have said.
  void* real = nullptr;
  GUARD_REAL(cuGetProcAddress, name, &real, version, flags);
  return real != nullptr ? identify(name, real, real::address_of) : std::nullopt;
}

}  // namespace

CUresult find_function(Call& call, const char* name, void** function, int version,
                       cuuint64_t flags) {
  const CUresult result = call();
  if (result != CUDA_SUCCESS || name == nullptr || function == nullptr || *function == nullptr) {
    return result;
  }
  const auto known = identify(name, *function, version, flags);
  // Otherwise it is a version or a function that is newer than this build.
  *function = known ? hand_out(name_of(*known), *function) : hand_out_unknown(name, *function);
  return result;
}

}  // namespace guard::hooks
