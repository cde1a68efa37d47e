// Reads the calling thread's Python frames. They cannot change while the thread is in a hook, so
// the GIL is not needed. A worker may also borrow the frames of a thread that waits for it. Those
// can be freed at any time, so they are copied before they are read.
#pragma once

#include <vector>

#include "policies/frames.hpp"
#include "policies/words.hpp"
#include "shim/stack/interpreter.hpp"

namespace guard {

// Returns the innermost frame for another thread to borrow, or null if there is none.
PythonObject this_python_frame();

// These return the innermost frame's text as Python stores it, which is UTF-8 only if it is ASCII.
std::string_view innermost_python_file();
std::string_view innermost_python_function();

// Tells stacks apart without working out their lines.
uint64_t hash_python_frames(PythonObject borrowed);

struct PythonPosition {
  uint64_t stack = 0;
  uint64_t modules = 0;  // This tells apart the objects of PyTorch's nn.Module that are running.
};

// This is faster than the functions around it, because it hardly reads the frames'
// code. Call `study_python_frames` before you remember anything by its result.
PythonPosition hash_python_position();

// Notes which of the running functions `hash_python_position` must look into from now on.
void study_python_frames();

// Tells apart the objects that are being called, such as a model's layers, which share their code.
// Each is the first argument of one of `functions`.
uint64_t hash_python_callables(Words functions);

std::vector<Frame> name_python_frames(PythonObject borrowed);

// Works out from each frame's path and function which package it is in, and who put it there.
void place_python_frames(std::vector<Frame>& frames);

}  // namespace guard
