/* The hardware under the stand-ins for the SDKs. Only board.c, on the host, has a serial port. */
#ifndef BOARD_H
#define BOARD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __linux__
uint64_t board_microseconds(void);
#else
/* Each reading is 250 microseconds after the last, and 32 bits of it are about to wrap. */
static inline uint64_t board_microseconds(void) {
  static uint64_t now = 0xfffffef0;
  return now += 250;
}
#endif

/* The number of bytes in the port's receive buffer, after waiting up to `milliseconds` for one. */
size_t board_available(int milliseconds);
size_t board_read(void *data, size_t most, int milliseconds);
void board_write(const void *data, size_t size);
extern size_t board_buffer_bytes;
extern char __StackBottom[];

#ifdef __cplusplus
}
#endif

#endif
