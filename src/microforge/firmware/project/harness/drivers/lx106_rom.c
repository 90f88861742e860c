/* The arithmetic that libgcc for the LX106 leaves to the ESP8266's ROM, which QEMU does not have.
 * It is written to be plainly right, with IEEE 754's rounding to nearest even, and is not fast.
 * Without an FPU, floats are passed as the integers of their bits. */
#include <stdbool.h>
#include <stdint.h>

uint64_t __umulsidi3(uint32_t a, uint32_t b) {
  const uint32_t a0 = a & 0xffff, a1 = a >> 16, b0 = b & 0xffff, b1 = b >> 16;
  const uint32_t middle = a1 * b0 + (a0 * b0 >> 16), other = a0 * b1 + (middle & 0xffff);
  return (uint64_t)(a1 * b1 + (middle >> 16) + (other >> 16)) << 32 | a * b;
}

uint64_t __muldi3(uint64_t a, uint64_t b) {
  const uint32_t crossed = (uint32_t)(a >> 32) * (uint32_t)b + (uint32_t)a * (uint32_t)(b >> 32);
  return __umulsidi3((uint32_t)a, (uint32_t)b) + ((uint64_t)crossed << 32);
}

#define DIVISION(unsigned_type, signed_type, leading_zeros, quotient, remainder, signed_quotient) \
  unsigned_type quotient(unsigned_type a, unsigned_type b) {                                      \
    unsigned_type result = 0;                                                                     \
    for (int bit = b && a >= b ? leading_zeros(b) - leading_zeros(a) : -1; bit >= 0; bit--) {     \
      const bool fits = a >> bit >= b;                                                            \
      a -= fits ? b << bit : 0;                                                                   \
      result = 2 * result + fits;                                                                 \
    }                                                                                             \
    return result;                                                                                \
  }                                                                                               \
  unsigned_type remainder(unsigned_type a, unsigned_type b) { return a - quotient(a, b) * b; }    \
  signed_type signed_quotient(signed_type a, signed_type b) {                                     \
    const unsigned_type x = (unsigned_type)a, y = (unsigned_type)b;                               \
    const unsigned_type result = quotient(a < 0 ? -x : x, b < 0 ? -y : y);                        \
    return (signed_type)((a < 0) != (b < 0) ? -result : result);                                  \
  }
DIVISION(uint32_t, int32_t, __builtin_clz, __udivsi3, __umodsi3, __divsi3)
DIVISION(uint64_t, int64_t, __builtin_clzll, __udivdi3, __umoddi3, __divdi3)

struct format {
  int fraction_bits, exponent_bits;
};
static const struct format SINGLE = {23, 8}, DOUBLE = {52, 11};

/* significand * 2^(exponent - TOP). Bit TOP is its highest, and bit 0 also stands for all lower. */
#define TOP 62
struct number {
  enum { IS_ZERO, IS_FINITE, IS_INFINITE, IS_NAN } kind;
  bool is_negative;
  int exponent;
  uint64_t significand;
};
static const struct number NOT_A_NUMBER = {IS_NAN, false, 0, 0};

static uint64_t shift_sticky(uint64_t value, int bits) {
  return bits > 63 ? value != 0 : value >> bits | (value >> bits << bits != value);
}

static struct number normalised(bool is_negative, int exponent, uint64_t significand) {
  if (!significand) return (struct number){IS_ZERO, is_negative, 0, 0};
  const int left = __builtin_clzll(significand) - (63 - TOP);
  significand = left < 0 ? shift_sticky(significand, -left) : significand << left;
  return (struct number){IS_FINITE, is_negative, exponent - left, significand};
}

static struct number unpack(uint64_t bits, struct format f) {
  const int all_ones = (1 << f.exponent_bits) - 1;
  const int field = (int)(bits >> f.fraction_bits) & all_ones;
  const uint64_t one = (uint64_t)1 << f.fraction_bits, fraction = bits & (one - 1);
  const bool is_negative = bits >> (f.fraction_bits + f.exponent_bits);
  if (field == all_ones) return (struct number){fraction ? IS_NAN : IS_INFINITE, is_negative, 0, 0};
  const int exponent = (field ? field : 1) - all_ones / 2 + TOP - f.fraction_bits;
  return normalised(is_negative, exponent, field ? one + fraction : fraction);
}

static uint64_t pack(struct number x, struct format f) {
  const int all_ones = (1 << f.exponent_bits) - 1, field = x.exponent + all_ones / 2;
  const uint64_t infinity = (uint64_t)all_ones << f.fraction_bits;
  const uint64_t sign = (uint64_t)x.is_negative << (f.fraction_bits + f.exponent_bits);
  if (x.kind == IS_NAN) return infinity | infinity >> 1;
  if (x.kind == IS_ZERO) return sign;
  if (x.kind == IS_INFINITE || field >= all_ones) return sign | infinity;
  /* Two more bits decide the rounding, whose carry may run into the exponent. */
  const int dropped = TOP - f.fraction_bits - 2 + (field < 1 ? 1 - field : 0);
  const uint64_t kept = shift_sticky(x.significand, dropped);
  const uint64_t rounded = (kept + 1 + (kept >> 2 & 1)) >> 2;
  return sign | (((uint64_t)(field < 1 ? 0 : field - 1) << f.fraction_bits) + rounded);
}

static struct number add(struct number a, struct number b) {
  if (a.kind != b.kind) return a.kind > b.kind ? a : b;
  if (a.kind == IS_ZERO) return a.is_negative ? b : a;
  if (a.kind != IS_FINITE) return a.is_negative == b.is_negative ? a : NOT_A_NUMBER;
  if (a.exponent < b.exponent || (a.exponent == b.exponent && a.significand < b.significand)) {
    return add(b, a);
  }
  const uint64_t smaller = shift_sticky(b.significand, a.exponent - b.exponent);
  const uint64_t sum = a.significand + (a.is_negative == b.is_negative ? smaller : -smaller);
  return normalised(a.is_negative && sum, a.exponent, sum);
}

static struct number subtract(struct number a, struct number b) {
  b.is_negative = !b.is_negative;
  return add(a, b);
}

static struct number multiply(struct number a, struct number b) {
  if (a.kind < b.kind) return multiply(b, a);
  a.is_negative = a.is_negative != b.is_negative;
  if (a.kind > IS_FINITE) return b.kind == IS_ZERO ? NOT_A_NUMBER : a;
  const uint32_t a0 = (uint32_t)a.significand, a1 = (uint32_t)(a.significand >> 32);
  const uint32_t b0 = (uint32_t)b.significand, b1 = (uint32_t)(b.significand >> 32);
  const uint64_t low = __umulsidi3(a0, b0);
  const uint64_t middle = __umulsidi3(a0, b1) + __umulsidi3(a1, b0) + (low >> 32);
  const uint64_t high = __umulsidi3(a1, b1) + (middle >> 32);
  const bool is_inexact = (uint32_t)low || (uint32_t)middle;
  return normalised(a.is_negative, a.exponent + b.exponent + 64 - TOP, high | is_inexact);
}

static struct number divide(struct number a, struct number b) {
  a.is_negative = a.is_negative != b.is_negative;
  if (a.kind == IS_NAN || b.kind == IS_NAN) return NOT_A_NUMBER;
  if (a.kind == b.kind && a.kind != IS_FINITE) return NOT_A_NUMBER;
  if (a.kind != b.kind) {
    a.kind = a.kind > b.kind ? IS_INFINITE : IS_ZERO;
    return a;
  }
  uint64_t quotient = 0, rest = a.significand;
  for (int bit = TOP; bit >= 0; bit--) {
    const bool fits = rest >= b.significand;
    quotient = 2 * quotient + fits;
    rest = 2 * (fits ? rest - b.significand : rest);
  }
  return normalised(a.is_negative, a.exponent - b.exponent, quotient | (rest != 0));
}

static struct number from_integer(int64_t value) {
  return normalised(value < 0, TOP, (uint64_t)(value < 0 ? -value : value));
}

/* Towards zero. C leaves the result open for a number that does not fit. */
static uint32_t to_integer(struct number x) {
  if (x.kind != IS_FINITE || x.exponent < 0 || x.exponent > 31) return 0;
  const uint32_t magnitude = (uint32_t)(x.significand >> (TOP - x.exponent));
  return x.is_negative ? -magnitude : magnitude;
}

#define ARITHMETIC(type, f, name, operation) \
  type name(type a, type b) { return (type)pack(operation(unpack(a, f), unpack(b, f)), f); }
ARITHMETIC(uint32_t, SINGLE, __addsf3, add)
ARITHMETIC(uint32_t, SINGLE, __subsf3, subtract)
ARITHMETIC(uint32_t, SINGLE, __mulsf3, multiply)
ARITHMETIC(uint64_t, DOUBLE, __adddf3, add)
ARITHMETIC(uint64_t, DOUBLE, __subdf3, subtract)
ARITHMETIC(uint64_t, DOUBLE, __muldf3, multiply)
ARITHMETIC(uint64_t, DOUBLE, __divdf3, divide)

uint64_t __extendsfdf2(uint32_t a) { return pack(unpack(a, SINGLE), DOUBLE); }
uint32_t __truncdfsf2(uint64_t a) { return (uint32_t)pack(unpack(a, DOUBLE), SINGLE); }
uint32_t __floatsisf(int32_t a) { return (uint32_t)pack(from_integer(a), SINGLE); }
uint32_t __floatunsisf(uint32_t a) { return (uint32_t)pack(from_integer(a), SINGLE); }
uint64_t __floatsidf(int32_t a) { return pack(from_integer(a), DOUBLE); }
uint64_t __floatunsidf(uint32_t a) { return pack(from_integer(a), DOUBLE); }
uint32_t __fixunssfsi(uint32_t a) { return to_integer(unpack(a, SINGLE)); }
uint32_t __fixunsdfsi(uint64_t a) { return to_integer(unpack(a, DOUBLE)); }
int32_t __fixdfsi(uint64_t a) { return (int32_t)to_integer(unpack(a, DOUBLE)); }
