// How to get from a frame to its caller's, read from the unwinding data in its module.
#pragma once

#include <cstdint>

namespace guard {

// A frame's "top" is DWARF's canonical frame address: the stack pointer before its call.
struct FrameRule {
  enum class Form : uint16_t {
    no_data,  // as in generated code
    above_stack_pointer,
    above_frame_pointer,
    outermost,
    complex,  // as in a signal's frame
  };
  Form form = Form::no_data;
  uint32_t size = 0;  // from that pointer to the top

  // Where these are saved, in bytes below the top. 0 if the frame pointer is left as it is.
  uint32_t return_address_depth = 0;
  uint32_t frame_pointer_depth = 0;
};

// For the frame to which a call will return at this address.
FrameRule read_frame_rule(uintptr_t return_address);

}  // namespace guard
