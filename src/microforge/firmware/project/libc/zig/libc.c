/* What generated code and the harness call, and Zig's runtime lacks on bare metal. */
#include <math.h>
#include <string.h>

/* Zig brings these as musl's sources, which expect this much of musl's own build. */
#define hidden
#include "math/erff.c"
#include "math/expm1f.c"
#include "math/__math_divzerof.c"
#include "math/__math_invalidf.c"
#include "math/__math_oflowf.c"
#include "math/__math_uflowf.c"
#include "math/__math_xflowf.c"
#include "math/atan2f.c"
#include "math/exp2f_data.c"
#undef N
#include "math/powf.c"
#include "math/powf_data.c"

/* Three halvings bring any angle below 0.2, where six terms of the series are exact for a float. */
float atanf(float x) {
  double t = __builtin_isinf(x) ? __builtin_copysign(0x1p100, x) : x, sum = 0;
  for (int i = 0; i < 3; i++) {
    t /= 1 + __builtin_sqrt(1 + t * t);
  }
  for (int n = 11; n > 0; n -= 2) {
    sum = 1.0 / n - t * t * sum;
  }
  return (float)(8 * t * sum);
}

/* (e^2x - 1) / (e^2x + 1), in a form that neither overflows nor cancels. */
float tanhf(float x) {
  const float t = expm1f(-2 * __builtin_fabsf(x));
  return __builtin_copysignf(t / (t + 2), x);
}

/* From 2^23 on a float has no fraction, so adding that much rounds to the nearest even. */
float rintf(float x) {
  const float size = __builtin_fabsf(x);
  return size < 0x1p23f ? __builtin_copysignf(size + 0x1p23f - 0x1p23f, x) : x;
}

double rint(double x) {
  const double size = __builtin_fabs(x);
  return size < 0x1p52 ? __builtin_copysign(size + 0x1p52 - 0x1p52, x) : x;
}

int strcmp(const char *a, const char *b) {
  for (; *a && *a == *b; a++, b++) {
  }
  return (unsigned char)*a - (unsigned char)*b;
}

static size_t span(const char *text, const char *set, int is_wanted) {
  size_t length = 0;
  for (; text[length]; length++) {
    const char *member = set;
    for (; *member && *member != text[length]; member++) {
    }
    if ((*member != 0) != is_wanted) {
      break;
    }
  }
  return length;
}

size_t strspn(const char *text, const char *set) { return span(text, set, 1); }
size_t strcspn(const char *text, const char *set) { return span(text, set, 0); }
