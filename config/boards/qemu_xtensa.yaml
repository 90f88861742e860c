description: QEMU's sim machine with a base Xtensa core, the LX106; not an ESP32
cpu: xtensa-lx106
instruction_set: xtensa
# Nominal: the machine models no chip, and so has no clock of its own.
clock_hz: 100000000
memory:
  flash: {origin: 0x50000000, size: 0x1000000}
  ram: {origin: 0x60000000, size: 0x8000000}
  stack_bytes: 0x8000
architecture: xtensa
drivers: [lx106_rom]
target: xtensa-lx106-elf
toolchain: xtensa-lx106-elf-gcc
# Without the first two, a call reaches 512 KiB and the load of a literal 256 KiB.
cflags: [-mlongcalls, -mtext-section-literals, -O2]
# Scheduling before register allocation makes GCC spill in the unrolled kernels.
gcc_flags: [-fno-schedule-insns]
runner:
  kind: qemu
  program: qemu-system-xtensa
  machine: sim
  arguments: [-cpu, lx106, -m, 128M]
  # The core's counter runs at 40 MHz, so an instruction lasts 2.56 ticks.
  icount_shift: 6
programs:
  make: [make]
  xtensa-lx106-elf-gcc: [gcc-xtensa-lx106, picolibc-xtensa-lx106-elf]
  qemu-system-xtensa: [qemu-system-misc]
