// What the program gets in place of a function's address, by whichever route it asked.
#pragma once

#include <string_view>

namespace guard {

// `symbol` is the exact name of the function at `address`.
void* hand_out(std::string_view symbol, void* address);

// For a function of the driver's whose signature this build does not know.
void* hand_out_unknown(std::string_view name, void* address);

// Whether a name that this build does not know sounds like a copy, an allocation or a context.
bool sounds_guarded(std::string_view symbol);

}  // namespace guard
