#include "policies/site.hpp"

#include <algorithm>

#include "policies/ownership.hpp"
#include "policies/words.hpp"

namespace guard {
namespace {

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
  Author best_author = Author::cuda;
  for (const Frame& frame : frames) {
    const Author author = author_of(frame);
    if (best != &unknown && author >= best_author) continue;
    best = &frame;
    best_author = author;
    if (author == Author::program) break;
  }
  return *best;
}

const Frame* find_native_caller(const Stack& stack) {
  if (stack.python.empty()) return nullptr;
  for (const Frame& frame : stack.native) {
    if (is_interpreter(frame)) break;
    if (author_of(frame) == Author::program) return &frame;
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
