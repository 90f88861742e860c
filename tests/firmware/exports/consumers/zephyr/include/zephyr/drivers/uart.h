#include "../kernel.h"

struct device {
  bool is_ready;
};
static const struct device chosen_console = {true};

#define DT_CHOSEN(name) chosen_console
#define DT_NODE_HAS_COMPAT(node, compatible) 0
#define DEVICE_DT_GET(node) (&node)

static inline bool device_is_ready(const struct device *device) { return device->is_ready; }

static inline int uart_poll_in(const struct device *device, unsigned char *value) {
  return device->is_ready && board_read(value, 1, 1) ? 0 : -1;
}

static inline void uart_poll_out(const struct device *device, unsigned char value) {
  board_write(&value, device->is_ready);
}
