#pragma once

#include "policies/frameworks/framework.hpp"

namespace guard::frameworks {

inline constexpr Framework tensorflow{
    .name = "TensorFlow",
    .copies = Copies::fatal_to_fail,
    .packages = "tensorflow/*",
    .libraries = "libtensorflow* _pywrap_tensorflow* tensorflow_model_server",
};

}  // namespace guard::frameworks
