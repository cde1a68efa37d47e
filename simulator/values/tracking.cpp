#include "values/tracking.h"

#include <cxxabi.h>

#include <cstdlib>
#include <cstring>
#include <span>

#include "model/call.h"
#include "model/memory.h"
#include "values/limits.h"
#include "values/operations.h"

// Each of these is in a preloaded library that a program may run without.
extern "C" [[gnu::weak]] void cudasim_make_run_dry();
extern "C" [[gnu::weak]] void guard_report_uncomputed(const char* operation, int sizes);

namespace cudasim {
namespace {

// The live tensors inside the segments of PyTorch's cache: their sizes, by their addresses.
struct Blocks : std::map<CUdeviceptr, size_t> {};

// Makes the run dry, so that no uncomputed value reaches the user's files.
void make_run_dry() {
  if (cudasim_make_run_dry != nullptr) cudasim_make_run_dry();
}

// Reports a read once the driver call in progress has released its lock.
void report_after_call(Cause cause, bool decides_size) {
  make_run_dry();
  if (call().has_read_uncomputed) return;
  call().has_read_uncomputed = true;
  call().callbacks.emplace_back([=] { cudasim_report(cause, decides_size); });
}

bool track_download(CUdeviceptr target, CUdeviceptr source, size_t bytes) {
  if (Operation* sealed = sealed_operation()) {
    sealed->flags |= kHasRead;
    void* host = reinterpret_cast<void*>(target);
    std::memset(host, 0, bytes);
    if (bytes == 4 || bytes == 8) std::memcpy(host, &sealed->count, bytes);
    return false;
  }
  if (const Cause cause = cause_in(source, bytes); cause != nullptr && !is_claimed(source)) {
    const Operation* operation = current_operation();
    report_after_call(cause, operation != nullptr && (operation->flags & kReadsSize) != 0);
  }
  return true;
}

bool track_upload(CUdeviceptr target, size_t bytes) {
  if (computes_values() && !afford(0, bytes, bytes)) {
    wipe(target, bytes, "a large upload");
    return false;
  }
  note_filled(target, bytes);
  set_cause(target, bytes, nullptr);
  return true;
}

// The kernel's name without its return type, template arguments and parameters.
Cause cause_of(const Function& kernel) {
  if (kernel.name == "library_kernel") return "a kernel of one of NVIDIA's libraries";
  std::string name = kernel.name;
  if (name.starts_with("_Z")) {
    char* demangled = abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr);
    if (demangled != nullptr) name = demangled;
    std::free(demangled);
    constexpr std::string_view kAnonymous = "(anonymous namespace)::";
    for (size_t at = 0; (at = name.find(kAnonymous)) != name.npos;)
      name.erase(at, kAnonymous.size());
    name.erase(std::min(name.find_first_of("<(["), name.size()));
    name.erase(0, name.rfind(' ') + 1);
  }
  return cause_named("the kernel " + name);
}

// The host can read managed and pinned memory with no call, so it is taken to do so at once.
void mark_region(const Region& region, Cause cause) {
  if (is_device_address(region.start)) return set_cause(region.start, region.size, cause);
  report_after_call(cause, false);
}

void mark_everything(Cause cause) {
  for (const auto& [start, region] : the<Regions>()) {
    if (is_device_address(start) || region.origin == Origin::kManaged) mark_region(region, cause);
  }
}

// Marks the tensor or allocation that `address` points into. False if it is not such a pointer.
bool mark_target(CUdeviceptr address, Cause cause) {
  const Region* region = region_containing(address);
  if (region == nullptr) return false;
  const auto after = the<Blocks>().upper_bound(address);
  const auto* block = after != the<Blocks>().begin() ? &*std::prev(after) : nullptr;
  if (block != nullptr && address - block->first < block->second) {
    set_cause(block->first, block->second, cause);
  } else {
    mark_region(*region, cause);
  }
  return true;
}

// Any aligned word of a parameter may be a pointer, and it may point to a table of more pointers.
void mark_targets(const void* parameter, size_t bytes, Cause cause) {
  const auto word_at = [](const void* start, size_t offset) {
    CUdeviceptr word = 0;
    std::memcpy(&word, static_cast<const std::byte*>(start) + offset, sizeof word);
    return word;
  };
  for (size_t at = 0; at + sizeof(CUdeviceptr) <= bytes; at += sizeof(CUdeviceptr)) {
    const CUdeviceptr pointer = word_at(parameter, at);
    if (!mark_target(pointer, cause) || !is_device_address(pointer)) continue;
    const Piece table = piece_at(pointer, SIZE_MAX);
    for (size_t entry = 0; entry + sizeof pointer <= table.size; entry += sizeof pointer) {
      if (!mark_target(word_at(table.data, entry), cause)) break;
    }
  }
}

const Image& image_of(const Function& kernel) {
  return kernel.module != nullptr ? *the<Modules>().at(kernel.module).image
                                  : *the<Libraries>().at(kernel.library).image;
}

}  // namespace

bool track_copy(CUdeviceptr target, CUdeviceptr source, size_t bytes) {
  if (!tracks_values()) return true;
  if (!is_device_address(source)) return !is_device_address(target) || track_upload(target, bytes);
  if (!is_device_address(target)) return track_download(target, source, bytes);
  if (sealed_operation() != nullptr) return false;
  copy_contents(target, source, bytes);
  return true;
}

bool track_fill(CUdeviceptr start, size_t bytes, bool is_zero) {
  if (!tracks_values() || !is_device_address(start)) return true;
  if (sealed_operation() != nullptr) return false;
  note_filled(start, bytes, !is_zero);
  set_cause(start, bytes, nullptr);
  return true;
}

void track_launch(const Function& kernel, void** arguments, void** extra) {
  if (!tracks_values() || seal_operation()) return;
  const Cause cause = cause_of(kernel);
  const std::span<const size_t> sizes = image_of(kernel).parameter_sizes(kernel.name);
  if (sizes.empty() || arguments == nullptr || extra != nullptr) return mark_everything(cause);
  for (size_t at = 0; at < sizes.size(); ++at) mark_targets(arguments[at], sizes[at], cause);
  for (const auto& [handle, module] : the<Modules>()) {
    if (module.image.get() != &image_of(kernel)) continue;
    for (const auto& [name, variable] : module.variables) mark_target(variable, cause);
  }
}

void track_kernel_in_graph() {
  if (tracks_values() && !seal_operation()) mark_everything("the replay of a CUDA graph");
}

}  // namespace cudasim

using namespace cudasim;

void cudasim_note_block(uint64_t start, int64_t bytes) {
  if (!tracks_values() || !is_device_address(start)) return;
  const auto lock = lock_model();
  if (bytes > 0) {
    the<Blocks>()[start] = bytes;
  } else {
    the<Blocks>().erase(start);
  }
  // A compiled graph is a sealed operation, in which PyTorch may free and allocate live tensors
  // again to restore the state of a CUDA graph's pool.
  if (sealed_operation() != nullptr) return;
  if (!computes_everything()) return wipe(start, std::abs(bytes), nullptr);

  // The block is about to be filled again, and faulting its pages back in would take longer.
  if (bytes > 0) zero_in_place(start, bytes);
}

// The guard finds the user's line. The caller must not hold the driver's lock.
void cudasim_report(const char* cause, bool decides_size) {
  if (!tracks_values()) return;
  make_run_dry();
  if (guard_report_uncomputed != nullptr) guard_report_uncomputed(cause, decides_size ? 1 : 0);
}
