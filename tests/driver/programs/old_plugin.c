/* A PJRT plugin from before events could be made, and a client of it. Every upload succeeds. */
#include <stdint.h>
#include <stdio.h>

struct question {
  size_t size;
  void* extension;
  void* subject;
  const char* answer;
  size_t answer_size;
};

static void* succeed(void* arguments) { return NULL; }

void** GetPjrtApi(void) {
  static void* table[100];
  table[0] = (void*)sizeof table;
  for (int slot = 5; slot < 100; ++slot) table[slot] = (void*)succeed;
  return table;
}

/* Uploads six floats, and prints the error's code and message. */
void upload(void* (**table)(void*)) {
  const int64_t shape[] = {2, 3};
  uintptr_t arguments[15] = {sizeof arguments, 0, 1, 1, 11, (uintptr_t)shape, 2, 0, 0, 0, 1};
  struct question code = {sizeof code, NULL, table[27](arguments), NULL, 0};
  struct question message = code;
  if (code.subject != NULL) {
    table[7](&code);
    table[6](&message);
  }
  printf("[%d, \"%.50s\"]\n", (int)(intptr_t)code.answer, message.answer ? message.answer : "");
  if (code.subject != NULL) table[5](&message);
}
