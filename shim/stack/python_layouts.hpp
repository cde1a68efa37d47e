// Where each CPython version keeps what a stack walk reads, in bytes from the start of its struct.
#pragma once

#include <array>

namespace guard {

inline constexpr int absent = -1;

struct PythonLayout {
  int minor_version;
  int thread_frame;    // PyThreadState: the current frame, or the _PyCFrame that holds it
  int cframe_frame;    // _PyCFrame.current_frame
  int frame_previous;  // the frame is a PyFrameObject in 3.10, then a _PyInterpreterFrame
  int frame_code;
  int frame_position;  // an instruction's index in 3.10, then its address
  int frame_owner;
  int frame_locals;
  int code_file;
  int code_name;
  int code_first_line;
  int code_line_table;
  int code_instructions;
  int ascii_text;  // where the letters of a compact str begin
  int wide_text;
};

// clang-format off
inline constexpr std::array<PythonLayout, 5> python_layouts = {{
    {10, 24, absent, 24, 32, 96, absent, 352, 104, 112, 40, 120, absent, 48, 72},
    {11, 56,      8, 48, 32, 56,     69,  72, 112, 120, 72, 136,    184, 48, 72},
    {12, 56,      0,  8,  0, 56,     70,  72, 112, 120, 68, 136,    192, 40, 56},
    {13, 72, absent,  8,  0, 56,     70,  72, 112, 120, 68, 136,    200, 40, 56},
    {14, 72, absent,  8,  0, 56,     74,  80, 112, 120, 68, 136,    208, 40, 56},
}};
// clang-format on

// The same in all of them.
inline constexpr int python_next_thread = 8;
inline constexpr int python_object_size = 16;
inline constexpr int python_string_state = 32;
inline constexpr int first_interpreter_owner = 3;  // from here on, a frame runs no Python code

}  // namespace guard
