extends: esp32
description: Espressif ESP32-S3 (Xtensa LX7) without its vector unit, exported and not run
cpu: xtensa-lx7
# From ESP-IDF's esp32s3/memory.ld.in.
memory:
  # The window has 32 MiB, and the smallest modules have this much behind it.
  flash: {origin: 0x3c000000, size: 4M}
  # What ESP-IDF can link: up to where the boot loader lies. Code in RAM takes from it too.
  ram: {origin: 0x3fc88000, size: 0x53700}
