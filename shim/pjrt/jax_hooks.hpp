// The guard's side of jax_hooks.py, which sees JAX's downloads and waits before PJRT does.
#pragma once

#include "policies/operation.hpp"
#include "policies/settings.hpp"

namespace guard::jax {

// Installs those hooks, if the program has imported JAX. Where they do not fit its version, JAX's
// own guard is set to refuse downloads instead.
void install_hooks();

// The level that JAX's own guard on downloads must have in this thread's scope.
TransferLevel level_for_own_guard_here();

// Whether this thread is in a download that the hooks have admitted.
bool download_is_judged();

// Makes a transfer explicit while it lives, if the program is inside `jax.transfer_guard("allow")`.
class OwnScope {
 public:
  explicit OwnScope(Direction direction, bool is_explicit = false);
  ~OwnScope();
  OwnScope(const OwnScope&) = delete;
  OwnScope& operator=(const OwnScope&) = delete;

 private:
  bool is_open_;
};

}  // namespace guard::jax
