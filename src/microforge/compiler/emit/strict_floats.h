/* Fused or reordered float arithmetic would round differently from the reference. GCC can be told
 * so here, whatever its flags. clang's -ffast-math and -ffp-contract=fast overrule any pragma. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("no-fast-math", "no-unsafe-math-optimizations", "no-associative-math")
#pragma GCC optimize("no-reciprocal-math", "no-finite-math-only", "signed-zeros", "fp-contract=off")
#elif defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "-Ofast and -ffast-math change this model's results; add -fno-fast-math -ffp-contract=off."
#else
#pragma STDC FP_CONTRACT OFF
#endif
