// Both versions of cuGetProcAddress. They take no lock and leave no record.
#include <string_view>

#include "machine/hardware.h"
#include "machine/settings.h"
#include "model/cuda_api.h"

namespace {

struct EntryPoint {
  std::string_view name;
  bool per_thread;
  unsigned since;
  void* (*address)();  // a cast is no constant, and lookups may come before our constructors
};

#define ENTRY(symbol, arity, since, ...)                                \
  {cudasim::base_name(#symbol), cudasim::is_per_thread(#symbol), since, \
   [] { return reinterpret_cast<void*>(&symbol); }},
#define FAILING ENTRY
constexpr EntryPoint kEntryPoints[] = {
#include "entry_points.inc"
    ENTRY(cuGetProcAddress, 4, 11030) ENTRY(cuGetProcAddress_v2, 5, 12000)};
#undef ENTRY
#undef FAILING

struct Answer {
  const EntryPoint* entry = nullptr;
  CUdriverProcAddressQueryResult status = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
};

Answer newest(std::string_view name, unsigned version, bool per_thread) {
  Answer answer;
  for (const EntryPoint& entry : kEntryPoints) {
    if (entry.name != name || entry.per_thread != per_thread) continue;
    if (answer.entry == nullptr) answer.status = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    if (entry.since <= version && (answer.entry == nullptr || entry.since > answer.entry->since)) {
      answer = {&entry, CU_GET_PROC_ADDRESS_SUCCESS};
    }
  }
  return answer;
}

// A function that has per-thread forms never falls back to its legacy ones.
Answer look_up(std::string_view name, int version, cuuint64_t flags) {
  if ((flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0) {
    const Answer answer = newest(name, version, true);
    if (answer.status != CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND) return answer;
  }
  return newest(name, version, false);
}

}  // namespace

extern "C" CUresult cuGetProcAddress_v2(const char* name, void** function, int version,
                                        cuuint64_t flags, CUdriverProcAddressQueryResult* status) {
  constexpr cuuint64_t kFlags =
      CU_GET_PROC_ADDRESS_LEGACY_STREAM | CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
  if (name == nullptr || function == nullptr || version > cudasim::kDriverVersion ||
      (flags & ~kFlags) != 0) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  const Answer answer = look_up(name, version, flags);
  *function = answer.entry != nullptr ? answer.entry->address() : nullptr;
  if (status != nullptr) *status = answer.status;
  return CUDA_SUCCESS;
}

extern "C" CUresult cuGetProcAddress(const char* name, void** function, int version,
                                     cuuint64_t flags) {
  if (function == nullptr) return CUDA_ERROR_INVALID_VALUE;
  void* found = nullptr;
  const CUresult result = cuGetProcAddress_v2(name, &found, version, flags, nullptr);
  if (result != CUDA_SUCCESS) return result;
  if (found == nullptr) return CUDA_ERROR_NOT_FOUND;
  *function = found;
  return CUDA_SUCCESS;
}
