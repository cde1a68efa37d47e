// The functions of interface.h that belong to no one module.
#include "values/interface.h"

#include <cstring>

#include "model/call.h"
#include "model/memory.h"
#include "model/streams.h"
#include "values/limits.h"

using namespace cudasim;

namespace {

Cause lasting(const char* cause) { return cause != nullptr ? cause_named(cause) : nullptr; }

}  // namespace

bool cudasim_computes() { return computes_values(); }

bool cudasim_afford(double work, uint64_t largest, uint64_t added) {
  const auto lock = lock_model();
  return afford(work, largest, added);
}

bool cudasim_is_capturing() {
  const auto lock = lock_model();
  return !capturing_streams().empty();
}

void* cudasim_bytes(uint64_t address, size_t bytes) {
  const auto lock = lock_model();
  if (region_containing(address) == nullptr) return nullptr;
  const Piece piece = piece_at(address, bytes);
  return piece.size == bytes ? piece.data : nullptr;
}

void cudasim_load(void* target, uint64_t address, size_t bytes) {
  const auto lock = lock_model();
  for_each_piece(address, bytes, [&](const Piece& piece, size_t offset) {
    std::memcpy(static_cast<std::byte*>(target) + offset, piece.data, piece.size);
  });
}

void cudasim_store(uint64_t address, size_t bytes, const void* source, const char* cause) {
  // The host reads managed and pinned memory with no call that could be reported.
  if (cause != nullptr && bytes != 0 && !is_device_address(address)) cudasim_report(cause, false);
  const auto lock = lock_model();
  if (source == nullptr) return wipe(address, bytes, lasting(cause));
  for_each_piece(address, bytes, [&](const Piece& piece, size_t offset) {
    const std::byte* from = static_cast<const std::byte*>(source) + offset;
    if (from != piece.data) std::memmove(piece.data, from, piece.size);
  });
  note_filled(address, bytes);
  set_cause(address, bytes, lasting(cause));
}

void cudasim_mark(uint64_t address, size_t bytes, const char* cause) {
  const auto lock = lock_model();
  set_cause(address, bytes, lasting(cause));
}

const char* cudasim_cause(uint64_t address, size_t bytes) {
  const auto lock = lock_model();
  return cause_in(address, bytes);
}

const char* cudasim_claim(uint64_t address, size_t bytes) {
  const auto lock = lock_model();
  const Cause cause = cause_in(address, bytes);
  if (cause != nullptr) claim(address, bytes);
  return cause;
}
