description: Espressif ESP32 (Xtensa LX6), exported and not run
cpu: xtensa-lx6
instruction_set: xtensa
architecture: xtensa
# From ESP-IDF's esp32/memory.ld.in.
memory:
  # The window through which constants are read. The default partition has only 1 MiB.
  flash: {origin: 0x3f400000, size: 4M}
  # The most that ESP-IDF's manual allows for static data. The rest is heap, or for code.
  ram: {origin: 0x3ffb0000, size: 160K}
  stack_bytes: 8K
runner: export
