/* The harness's port, on top of an SDK's serial port and timer. */
#include "frame.h"
#include "model.h"
#include "port.h"
#include "sdk.h"

/* The protocol's frames for a board that its owner flashed. */
#define FRAME_MORE ((enum frame_kind)132)
#define FRAME_ABOUT ((enum frame_kind)133)

/* An RTOS keeps a canary, a watchpoint or a guard of the MPU at the bottom of a stack. */
#define STACK_MARGIN_BYTES 128
/* Xtensa spills a caller's registers below the stack pointer, where painting would destroy them. */
#if defined(__arm__) || defined(__aarch64__) || defined(__riscv) || defined(__x86_64__)
#define MAY_PAINT_STACK 1
#else
#define MAY_PAINT_STACK 0
#endif
/* Far more readings than any timer needs to advance. */
#define MOST_READINGS 1000000

static struct sdk sdk;
static uint32_t step_ticks;
static struct {
  uint32_t ticks, milliseconds;
} started, stopped;

static bool measures_stack(void) { return MAY_PAINT_STACK && sdk.stack_bottom; }

uint32_t *port_stack_limit(void) {
  /* No stack pointer lies above the highest address, so then nothing is painted. */
  const uintptr_t limit =
      measures_stack() ? (uintptr_t)sdk.stack_bottom + STACK_MARGIN_BYTES : UINTPTR_MAX;
  return (uint32_t *)(limit & ~(uintptr_t)3);
}

__attribute__((noinline)) uint32_t *port_stack_pointer(void) {
#if MAY_PAINT_STACK
  return (uint32_t *)__builtin_dwarf_cfa();
#else
  return 0;
#endif
}

void port_link_init(void) {}

/* Only a payload is longer than a window, and the host waits to be asked for each further one. */
void port_link_read(void *data, size_t size) {
  for (size_t done = 0; done < size;) {
    const size_t end = size - done > sdk.window_bytes ? done + sdk.window_bytes : size;
    while (done < end) {
      done += sdk.read((uint8_t *)data + done, end - done);
    }
    if (done < size) {
      frame_send(FRAME_MORE, sdk.window_bytes, "", 0);
    }
  }
}

void port_link_write(const void *data, size_t size) {
  if (size) {
    sdk.write(data, size);
  }
}

/* Finds the timer's true resolution, which may be many ticks. It is 0 if the timer stands still. */
void port_timer_init(void) {
  for (int attempt = 0; attempt < 4; attempt++) {
    const uint32_t before = sdk.ticks();
    uint32_t step = 0;
    for (int32_t reading = 0; !step && reading < MOST_READINGS; reading++) {
      step = sdk.ticks() - before;
    }
    if (!step) {
      return;
    }
    if (!step_ticks || step < step_ticks) {
      step_ticks = step;
    }
  }
}

void port_timer_start(void) {
  started.milliseconds = sdk.milliseconds();
  started.ticks = sdk.ticks();
}

void port_timer_stop(void) {
  stopped.ticks = sdk.ticks();
  stopped.milliseconds = sdk.milliseconds();
}

uint64_t port_timer_ticks(void) {
  const uint32_t exact = stopped.ticks - started.ticks;
  const uint64_t rough = (uint64_t)(stopped.milliseconds - started.milliseconds) * sdk.ticks_hz / 1000;
  const uint64_t wraps = rough > exact ? (rough - exact + 0x80000000u) >> 32 : 0;
  return (wraps << 32) + exact;
}

static void send_about(void) {
  static const char name[] = MODEL_TITLE;
  const struct {
    uint32_t cpu_hz, step_ticks, measures_stack;
  } about = {sdk.cpu_hz, step_ticks, measures_stack()};
  frame_begin(FRAME_ABOUT, sdk.window_bytes, sizeof about + sizeof name - 1);
  frame_part(&about, sizeof about);
  frame_part(name, sizeof name - 1);
  frame_end();
}

/* The harness asks for this once for each HELLO, before it begins the reply. */
uint32_t port_timer_hz(void) {
  send_about();
  return sdk.ticks_hz;
}

void measure_serve(const struct sdk *given) {
  sdk = *given;
  /* A host that is waiting for an inference learns of a restart at once. */
  frame_init();
  send_about();
  harness_serve();
}
