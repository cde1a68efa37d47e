// Finds where the call in progress comes from, for a call that is not a finding. In Python this is
// much cheaper than a Caller, because it walks few native frames and names none.
#pragma once

#include "shim/report/places.hpp"

namespace guard {

struct Caller;

// Returns the line that makes the call, or null once the table of places is full.
const NamedLine* place_of_call();
const NamedLine* place_of(Caller& caller);

// Returns the base name of the library that called CUDA, given the call's return address. The name
// is empty for the program itself and for the interpreter. Equal names have the same address, which
// stays valid.
std::string_view library_of_call(const void* return_address);

}  // namespace guard
