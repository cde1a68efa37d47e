// PyTorch refuses CUDA in any child that was forked after it first used CUDA, which it assumes to
// have started the driver. While cuInit is deferred that is untrue, so its check is replaced.
#include "shim/host/modules.hpp"
#include "shim/report/text.hpp"
#include "shim/startup/init.hpp"

namespace guard {
namespace {

// This is torch::utils::is_device_in_bad_fork(c10::DeviceType).
constexpr std::string_view check_name = "_ZN5torch5utils21is_device_in_bad_forkEN3c1010DeviceTypeE";
constexpr int8_t cuda_device_type = 1;

std::atomic<bool (*)(int8_t)> pytorchs_check{nullptr};

bool is_in_bad_fork(int8_t device_type) {
  return pytorchs_check.load()(device_type) &&
         (device_type != cuda_device_type || was_started_before_fork());
}

}  // namespace

void let_pytorch_fork() {
  if (pytorchs_check != nullptr) return;
  const auto bindings =
      find_module([](const Module& module) { return module.soname() == "libtorch_python.so"; });
  static std::atomic<bool> has_tried{false};
  if (!bindings || has_tried.exchange(true)) return;
  pytorchs_check = reinterpret_cast<bool (*)(int8_t)>(bindings->find(check_name));
  if (pytorchs_check == nullptr ||
      bindings->rebind(check_name, reinterpret_cast<void*>(is_in_bad_fork)) == nullptr) {
    warn(
        "this version of PyTorch refuses CUDA in a forked child once it has asked about a card, "
        "although the start is deferred; use the spawn start method");
  }
}

}  // namespace guard
