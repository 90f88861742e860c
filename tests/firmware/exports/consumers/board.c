/* A board as a process: standard input and output are its serial port. Link with --wrap=main. */
#include "board.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

/* A test's model adds what it is meant to take. */
uint64_t board_now = 0xfffff000;
size_t board_buffer_bytes = 1024;
char __StackBottom[65536] __attribute__((aligned(16)));

static char buffer[65536];
static size_t held;

uint64_t board_microseconds(void) { return ++board_now; }

/* As a UART's ring does, it drops what does not fit. */
size_t board_available(int milliseconds) {
  struct pollfd input = {STDIN_FILENO, POLLIN, 0};
  if (!held && poll(&input, 1, milliseconds) > 0) {
    const ssize_t count = read(STDIN_FILENO, buffer, sizeof buffer);
    if (count <= 0) exit(0);
    held = (size_t)count < board_buffer_bytes ? (size_t)count : board_buffer_bytes;
  }
  return held;
}

size_t board_read(void *data, size_t most, int milliseconds) {
  const size_t count = board_available(milliseconds) < most ? held : most;
  memcpy(data, buffer, count);
  memmove(buffer, buffer + count, held -= count);
  return count;
}

void board_write(const void *data, size_t size) {
  if (write(STDOUT_FILENO, data, size) != (ssize_t)size) exit(0);
}

void __real_main(void);

int __wrap_main(void) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = (stack_t){.ss_sp = __StackBottom, .ss_size = sizeof __StackBottom};
  context.uc_link = NULL;
  makecontext(&context, __real_main, 0);
  return setcontext(&context);
}
