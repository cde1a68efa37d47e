#pragma once

#include "policies/frameworks/framework.hpp"

namespace guard::frameworks {

inline constexpr Framework onnx_runtime{
    .name = "ONNX Runtime",
    .copies = Copies::classified,
    .packages = {"onnxruntime/*"},
    .holds_sites = true,
    .explicit_calls = {"ortvalue_from_numpy*", "update_inplace", "numpy", "bind_cpu_input",
                       "copy_outputs_to_cpu"},
    .explicit_within = {"_create_inference_session"},  // loads the weights
    .upload_fix =
        "pass inputs from OrtValue.ortvalue_from_numpy(array, \"cuda\") through io_binding(), or "
        "run the session in cudaguard.explicit()",
    .download_fix =
        "bind the outputs to the device with io_binding(), or run the session in "
        "cudaguard.explicit()",
    .peer_fix = "bind values that are on the session's device",
};

}  // namespace guard::frameworks
