/* Uses guard.h and no CUDA. */
#include <guard/guard.h>
#include <stdio.h>

int main(void) {
  guard_push_transfer(GUARD_ALL_DIRECTIONS, GUARD_DISALLOW);
  guard_push_explicit();
  guard_pop();
  guard_pop();
  printf("%d\n", guard_active());
  return 0;
}
