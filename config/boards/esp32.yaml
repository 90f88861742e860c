description: Espressif ESP32 (Xtensa LX6), exported and not run
cpu: xtensa-lx6
instruction_set: xtensa
architecture: xtensa
# From ESP-IDF's esp32/memory.ld.in.
memory:
  # The window through which constants are read. The default partition has only 1 MiB.
  flash: {origin: 0x3f400000, size: 4M}
  # What ESP-IDF can link, without Bluetooth. The rest of the chip's RAM is heap, or for code.
  ram: {origin: 0x3ffb0000, size: 0x2c200}
  stack_bytes: 8K
runner: export
