// Calls that the loader has bound to our exports.
#pragma once

namespace guard {

// After an unload, every export looks for its function again.
void forget_linked();

}  // namespace guard
