#include "policies/site.hpp"

#include <gtest/gtest.h>

#include "policies/origin.hpp"
#include "shim/stack/symbols.hpp"
#include "tests/unit/stacks.hpp"

namespace guard {
namespace {

TEST(Site, SkipsFrameworksAndTheStandardLibrary) {
  const Stack stack{{installed("torch/_tensor.py", "__format__"),
                     script("/usr/lib/python3.12/logging/__init__.py", "info"),
                     installed("torchmetrics/metric.py", "compute"), script("train.py", "step")},
                    {native("libcudart.so.13", "cudaMemcpy")}};
  EXPECT_EQ(find_site(stack).function, "compute");
}

TEST(Site, SkipsAStaticRuntimeByItsNames) {
  const Stack stack{{},
                    {native("app", "libcudart_static_12ab"), native("app", "cudaMemcpy"),
                     native("app", "cudaify"), native("app", "main")}};
  EXPECT_EQ(find_site(stack).function, "cudaify");
}

TEST(Site, IsAFrameworksFrameWhereThereIsNoOther) {
  const Stack stack{{}, {native("libcudart.so.13", "copy"), native("libtorch_cuda.so", "worker")}};
  EXPECT_EQ(find_site(stack).function, "worker");
  EXPECT_EQ(find_site({}).path, "");
}

TEST(Site, AFrameworksOwnUseOfItsExplicitCallIsImplicit) {
  const Frame fetch = installed("numba_cuda/numba/cuda/devicearray.py", "copy_to_host");
  const Frame convert = installed("numba_cuda/numba/cuda/devicearray.py", "__array__");
  EXPECT_EQ(find_origin({{fetch, script("train.py", "step")}}).intent, Intent::requested);
  EXPECT_EQ(find_origin({{fetch, convert, script("train.py", "step")}}).intent, Intent::implicit);
  EXPECT_EQ(find_origin({{script("train.py", "copy_to_host")}}).intent, Intent::implicit);
}

// Stored logs hold these.
TEST(Site, IdsNeverChange) {
  const uint64_t site = hash_site(installed("model/train.py", "step", 41));
  EXPECT_EQ(finding_id({Kind::init, "cuInit"}, site), 2468648033409346125U);
  EXPECT_EQ(finding_id({Kind::transfer, "", 0, 4, Direction::device_to_host}, site),
            17792652639985920676U);
}

TEST(Site, NativeNamesLoseTheirParametersAndReturnType) {
  EXPECT_EQ(plain_function_name("_ZN2ns4stepIfEEvPT_"), "ns::step<float>");
  EXPECT_EQ(plain_function_name("_ZNK2ns5ModelclEi.cold"), "ns::Model::operator()");
  EXPECT_EQ(plain_function_name("main"), "main");
}

}  // namespace
}  // namespace guard
