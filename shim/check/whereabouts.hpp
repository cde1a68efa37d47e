// Where the call in progress comes from, for calls that are no finding. In Python this is much
// cheaper than a Caller, as it walks few native frames and names none.
#pragma once

#include "shim/report/places.hpp"

namespace guard {

// Null once the process has too many places.
const NamedLine* place_of_call();

// The base name of the library that called CUDA, given the call's return address. It is empty for
// the program itself and for the interpreter. Each name has one address, which stays valid.
std::string_view library_of_call(const void* return_address);

}  // namespace guard
