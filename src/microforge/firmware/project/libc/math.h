/* The part of <math.h> that generated code uses. Only `fabsf` exists; the others are declared so
 * that the linker names the one that a model needs. */
#ifndef MATH_H
#define MATH_H

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define fabsf __builtin_fabsf

float ceilf(float), floorf(float), rintf(float), fmodf(float, float), sqrtf(float);
float expf(float), expm1f(float), logf(float), erfcf(float);
float cosf(float), sinf(float), tanhf(float);
float powf(float, float), atan2f(float, float);
double floor(double), exp(double), sqrt(double);

#endif
