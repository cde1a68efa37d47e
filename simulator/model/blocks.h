// Plain memory and arrays take a card's memory in blocks of 2 MiB.
#pragma once

#include <memory>

#include "model/contexts.h"

namespace cudasim {

// A request above 1 MiB gets whole blocks, and smaller ones of one context share them. The memory
// is held until the result is dropped.
std::shared_ptr<void> claim_blocks(const Context& context, size_t bytes);

}  // namespace cudasim
