// What the environment held when the library loaded. Most processes never call CUDA, so it is only
// copied then, without the heap, and read when a call comes.
#pragma once

namespace guard {

struct Arrival {
  char** environment;  // the guard's own variables at least
  bool is_urgent;      // they must be acted on before the program runs
};

// The first call decides, which is the constructor's or an earlier hook's.
const Arrival& arrival();

}  // namespace guard
