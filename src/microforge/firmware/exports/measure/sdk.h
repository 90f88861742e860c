/* What an SDK's glue supplies to the `measure` application, and the one function that it calls. */
#ifndef MEASURE_SDK_H
#define MEASURE_SDK_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sdk {
  /* Waits for at least one byte, and returns their number. No byte may be translated. */
  size_t (*read)(uint8_t *data, size_t most);
  void (*write)(const uint8_t *data, size_t size);
  /* The most bytes of a payload that may be under way. With 20 more, they must fit in the port's
   * receive buffer, unless `read` is quick enough to need none. */
  uint16_t window_bytes;

  /* Both may wrap at 32 bits. The milliseconds only tell how often the ticks did. */
  uint32_t (*ticks)(void);
  uint32_t (*milliseconds)(void);
  uint32_t ticks_hz;
  /* 0 if it is not known. */
  uint32_t cpu_hz;

  /* The lowest address of the caller's stack, or null if it is not known. */
  void *stack_bottom;
};

/* Answers the host for ever. */
__attribute__((noreturn)) void measure_serve(const struct sdk *given);

#ifdef __cplusplus
}
#endif

#endif
