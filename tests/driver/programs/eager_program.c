#include <stdio.h>

extern int eager_result;

int main(void) { return printf("%d\n", eager_result) < 0; }
