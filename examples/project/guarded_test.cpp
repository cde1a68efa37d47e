// A test in a project of your own. It fails unless it runs under the guard.
#include <guard/guard.hpp>

int main() {
  const guard::TransferScope no_hidden_copies(GUARD_DISALLOW);
  // Call your CUDA code here.
  return guard::active() ? 0 : 1;
}
