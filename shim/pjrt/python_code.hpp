// Running a few lines of Python in the program's interpreter.
#pragma once

#include <string>

namespace guard {

// At once if this thread holds the GIL, else when the main thread next does. The GIL is never
// taken, and an exception is dropped.
void run_python(const std::string& code);

}  // namespace guard
