// Turning deferred contexts into real ones, at the first call that needs them.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "shim/real/cuda_api.hpp"

namespace guard {

// Creates the device's deferred context unless it exists. `api` is the call that needs it.
CUresult realise(int device, std::string_view api);

// Replaces a placeholder by its real context.
CUresult realise(CUcontext& context, std::string_view api);

// Tells the driver of this thread's current context, if it is a deferred one.
CUresult settle(std::string_view api);

// Both of the above for one call. `contexts` has a bit for each argument that is a context.
CUresult provide_contexts(std::string_view api, unsigned contexts, std::span<uint64_t> arguments);

// The handle by which the code at `caller` knows a real context.
CUcontext shown_to(const void* caller, CUcontext context);

// The CUDA runtime learns of contexts through private tables, so it must never meet a placeholder.
// From its first use of one, every context is real, and its module is shown real handles.
void end_deferral_for(const void* caller, std::string_view api);
bool runtime_is_in_use();

// From the runtime's own start, or from the first cudaSetDevice that was put off.
bool deferral_has_ended();

// The device of this thread's cudaSetDevice that was put off.
std::optional<int> owed_device();
void owe_device(std::optional<int> device);

// Makes that device's primary context current, if `api` could tell that it is not. The runtime
// takes up whichever context is current.
CUresult pay_device(std::string_view api);

}  // namespace guard
