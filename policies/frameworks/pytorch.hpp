#pragma once

#include "policies/frameworks/framework.hpp"

namespace guard::frameworks {

inline constexpr Framework pytorch{
    .name = "PyTorch",
    .copies = Copies::classified,
    .packages = "torch/*",
    .libraries = "libtorch* libc10*",
    .explicit_calls =
        "to cuda cpu copy_ save load load_state_dict scatter gather THPStorage_copy_ "
        "*::THPVariable_to "
        "*::THPVariable_cuda *::THPVariable_cpu *::THPVariable_copy_ *::THPVariable_numpy "
        "*::THPVariable__foreach_copy_",
    .decorators =
        "decorate_context __torch_function__ handle_torch_function _fn inner inner_func wrapper",
    .relays = "torch/utils/_pytree.py torch/utils/_cxx_pytree.py",
    .unclassified_within = "torch::jit::*",
    .bindings = "torch/lib/libtorch_python* libtorch_python*",
    .landmark_module = "libtorch_python*",
    .landmark = "THPVariable_cpu",
    .worker = "torch::autograd::*Engine::thread_init",
    .worker_awaited_in = "_engine_run_backward backward grad",
    .upload_fix = "upload it explicitly (.to(device)), once if it does not change",
    .download_fix = "fetch it explicitly (.cpu()), or keep the value on the device",
    .peer_fix = "move it explicitly (.to(device)), or keep both tensors on one device",
    .deferral_hint = "PYTORCH_NVML_BASED_CUDA_CHECK=1",
};

}  // namespace guard::frameworks
