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

Frame in_torch(const std::string& library, const std::string& function) {
  return {Frame::Language::native, "/env/torch/lib/" + library, "torch/lib/" + library, function};
}

Intent intent_of(const std::vector<Frame>& native_frames, Direction direction, bool is_pinned) {
  Operation transfer{.kind = Kind::transfer, .api = "", .direction = direction};
  transfer.is_pinned = is_pinned;
  return find_origin({{script("train.py", "step")}, native_frames}).intent_of(transfer);
}

TEST(Origin, AnUploadThatAKernelsLauncherMakesWithoutWaitingIsInternal) {
  const auto asked_for_in = [](const std::string& library) -> std::vector<Frame> {
    return {native("libcudart.so.13", "cudaMemcpyAsync"),
            in_torch("libtorch_cuda.so", "at::native::copy_kernel_cuda"),
            in_torch("libtorch_cpu.so", "at::_ops::to_dtype_layout::call"),
            in_torch(library, "at::native::of_a_later_release"),
            in_torch("libtorch_cuda.so", "wrapper_CUDA_later"),
            in_torch("libtorch_python.so", "torch::autograd::THPVariable_later")};
  };
  const auto launcher = asked_for_in("libtorch_cuda.so");
  EXPECT_EQ(intent_of(launcher, Direction::host_to_device, true), Intent::internal);
  EXPECT_EQ(intent_of(launcher, Direction::host_to_device, false), Intent::implicit);
  EXPECT_EQ(intent_of(launcher, Direction::device_to_host, true), Intent::implicit);
  EXPECT_EQ(intent_of(asked_for_in("libtorch_cpu.so"), Direction::host_to_device, true),
            Intent::implicit);
}

TEST(Origin, AnExtensionsOwnUploadIsNotTheFrameworks) {
  const Frame runtime = native("libcudart.so.13", "");
  const Frame launcher = in_torch("libtorch_cuda.so", "cudnn_frontend::graph::Graph::execute");
  const Frame dispatcher = in_torch("libtorch_cpu.so", "c10::Dispatcher::callBoxed");
  EXPECT_EQ(intent_of({runtime, launcher, dispatcher}, Direction::host_to_device, false),
            Intent::internal);
  EXPECT_EQ(
      intent_of({runtime, native("_C.so", "pack"), dispatcher}, Direction::host_to_device, false),
      Intent::implicit);
}

TEST(Origin, TheCompilersCopiesAreInternalButNotThoseOfTheCodeThatItGenerates) {
  const Frame compiler = installed("torch/_inductor/of_a_later_release.py", "trace");
  const Frame program = script("train.py", "step");
  Frame generated = installed("torch/fx/proxy.py:12 in trace", "forward");
  generated.path = "<eval_with_key>.3 from " + generated.path;
  EXPECT_EQ(find_origin({{compiler, program}}).intent, Intent::internal);
  for (const Frame& between : {generated, script("/tmp/torchinductor/c3.py", "call")}) {
    const Stack stack{{between, compiler, program}, {in_torch("libtorch_cuda.so", "read")}};
    EXPECT_EQ(find_origin(stack).intent, Intent::implicit);
  }
}

// Stored suppressions and baselines name this frame.
TEST(Site, StaysInOnnxRuntime) {
  const Stack stack{{installed("onnxruntime/capi/session.py", "run"), script("serve.py", "ask")}};
  EXPECT_EQ(find_site(stack).function, "run");
  EXPECT_EQ(find_origin(stack).framework->name, "ONNX Runtime");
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
