#pragma once

#include "policies/frameworks/framework.hpp"

namespace guard::frameworks {

inline constexpr Framework tensorflow{
    .name = "TensorFlow",
    .copies = Copies::fatal_to_fail,
    .packages = {"tensorflow/*"},
    .libraries = {"libtensorflow*", "_pywrap_tensorflow*", "tensorflow_model_server"},
    .growth_switches = {"TF_FORCE_GPU_ALLOW_GROWTH=true"},
    .prealloc_fix = "let it grow on demand, with TF_FORCE_GPU_ALLOW_GROWTH=true",
};

}  // namespace guard::frameworks
