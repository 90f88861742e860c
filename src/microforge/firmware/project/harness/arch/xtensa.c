/* The whole port for QEMU's LX106, an Xtensa core with the call0 ABI: start-up, exceptions, the
 * link through the simulator's system calls, and the timer. */
#include "frame.h"
#include "port.h"

#define READ(name)                                        \
  __extension__({                                         \
    uint32_t value_;                                      \
    __asm__ volatile("rsr %0, " #name : "=r"(value_));    \
    value_;                                               \
  })
#define WRITE(name, value) __asm__ volatile("wsr %0, " #name "\n rsync" : : "r"(value))

enum { SYS_EXIT = 1, SYS_READ = 3, SYS_WRITE = 4 };
enum { STANDARD_INPUT, STANDARD_OUTPUT };
#define TIMER_INTERRUPT (1u << 6)
#define CCOUNT_HZ 40000000
#define HALF_LAP 0x80000000u

extern uint32_t link_stack_limit[], link_stack_top[];
extern uint8_t link_data_image[], link_data_start[], link_data_end[];
extern uint8_t link_bss_start[], link_bss_end[];

/* The core starts at the flash's origin. In kernel mode, every exception comes to offset 0x30.
 * Cause 4 is the timer's interrupt, which counts half laps of CCOUNT in EXCSAVE2. Any other stays
 * on the stack if 256 bytes of it are left, and otherwise starts on a fresh one. */
__asm__(".pushsection .vectors, \"ax\"\n"
        "vectors: j port_reset\n"
        "  .space 0x30 - 3\n"
        "  j exception\n"
        "  .literal_position\n"
        "  .align 4\n"
        "exception:\n"
        "  wsr a0, excsave1\n"
        "  rsr a0, exccause\n"
        "  bnei a0, 4, 1f\n"
        "  rsr a0, excsave2\n"
        "  addi a0, a0, 1\n"
        "  wsr a0, excsave2\n"
        "  addi a0, a0, 1\n"
        "  slli a0, a0, 31\n"
        "  wsr a0, ccompare0\n"
        "  rsr a0, excsave1\n"
        "  rfe\n"
        "1: mov a2, sp\n"
        "  movi a3, 1\n"
        "  movi a4, link_stack_limit + 256\n"
        "  movi a5, link_stack_top\n"
        "  bltu sp, a4, 2f\n"
        "  bgeu a5, sp, 3f\n"
        "2: movi a3, 0\n"
        "  mov sp, a5\n"
        "3: call0 report_exception\n"
        "  .global port_reset\n"
        "  .align 4\n"
        "port_reset:\n"
        "  movi sp, link_stack_top\n"
        "  movi a2, vectors\n"
        "  wsr a2, vecbase\n"
        "  call0 start\n"
        "  .global port_stack_pointer\n"
        "  .align 4\n"
        "port_stack_pointer:\n"
        "  mov a2, sp\n"
        "  ret\n"
        ".popsection");

__attribute__((weak)) void port_board_init(void) {}

uint32_t *port_stack_limit(void) { return link_stack_limit; }

__attribute__((used)) static void report_exception(const uint32_t *stack, uint32_t is_kept) {
  const uint32_t report[] = {stack < link_stack_limit, READ(epc1), READ(exccause), READ(excvaddr),
                             READ(excsave1)};
  frame_send_fault(report, is_kept ? stack : link_stack_top, link_stack_top);
}

__attribute__((used)) static void start(void) {
  WRITE(intenable, 0);
  WRITE(ps, 0); /* Leaves the exception mode that a reset starts in. */
  __builtin_memcpy(link_data_start, link_data_image, (size_t)(link_data_end - link_data_start));
  __builtin_memset(link_bss_start, 0, (size_t)(link_bss_end - link_bss_start));
  port_board_init();
  harness_serve();
}

static int32_t simcall(uint32_t operation, uint32_t file, uintptr_t data, size_t size) {
  register uint32_t a2 __asm__("a2") = operation;
  register uint32_t a3 __asm__("a3") = file;
  register uintptr_t a4 __asm__("a4") = data;
  register size_t a5 __asm__("a5") = size;
  __asm__ volatile("simcall" : "+r"(a2), "+r"(a3) : "r"(a4), "r"(a5) : "memory");
  return (int32_t)a2;
}

static void transfer(uint32_t operation, uint32_t file, uintptr_t data, size_t size) {
  while (size) {
    const int32_t moved = simcall(operation, file, data, size);
    if (moved <= 0) {
      simcall(SYS_EXIT, 0, 0, 0); /* The host has gone. */
    }
    data += (size_t)moved;
    size -= (size_t)moved;
  }
}

void port_link_init(void) {}

void port_link_read(void *data, size_t size) {
  transfer(SYS_READ, STANDARD_INPUT, (uintptr_t)data, size);
}

void port_link_write(const void *data, size_t size) {
  transfer(SYS_WRITE, STANDARD_OUTPUT, (uintptr_t)data, size);
}

static uint32_t half_laps, count;

void port_timer_init(void) { WRITE(intenable, TIMER_INTERRUPT); }

void port_timer_start(void) {
  WRITE(ccount, 0);
  WRITE(ccompare0, HALF_LAP);
  WRITE(excsave2, 0);
}

/* In this order an interrupt between the two leaves a half lap uncounted, which `count` shows. */
void port_timer_stop(void) {
  half_laps = READ(excsave2);
  count = READ(ccount);
}

uint64_t port_timer_ticks(void) {
  const uint64_t counted = (uint64_t)half_laps * HALF_LAP;
  return counted + (uint32_t)(count - counted);
}

uint32_t port_timer_hz(void) { return CCOUNT_HZ; }
