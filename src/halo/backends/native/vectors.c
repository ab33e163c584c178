/* The pointwise operations, on `many` lanes and on `one`. The generator defines SINGLE and LANES.
   Each lane rounds as a scalar would, so a point's bits do not depend on where it lies. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#if SINGLE
typedef float real;
typedef int32_t integer;
#define MATH(function) function##f
#define X86(single, double) __builtin_ia32_##single
#else
typedef double real;
typedef int64_t integer;
#define MATH(function) function
#define X86(single, double) __builtin_ia32_##double
#endif

#define INLINE static inline __attribute__((always_inline, unused))

typedef real many __attribute__((vector_size(LANES * sizeof(real))));
typedef integer mask __attribute__((vector_size(LANES * sizeof(real))));
typedef real one __attribute__((vector_size(sizeof(real))));
typedef integer one_mask __attribute__((vector_size(sizeof(real))));

#define EACH_LANE(T, expression) \
  T result = {0}; \
  for (unsigned n = 0; n < sizeof(T) / sizeof(real); n++) result[n] = expression; \
  return result;
#define FROM_LIBM(T, f) INLINE T T##_##f(T a) { EACH_LANE(T, MATH(f)(a[n])) }
#define TEST(T, M, name, test) \
  INLINE T T##_##name(T a, T b) { return (T)((M)(test) & (M)T##_of(1)); }

#define OPERATIONS(T, M) \
  INLINE T T##_of(real a) { return a - (T){0}; } \
  INLINE T T##_select(M test, T a, T b) { return (T)((test & (M)a) | (~test & (M)b)); } \
  INLINE T T##_where(T test, T a, T b) { return T##_select((M)(test != 0), a, b); } \
  /* For a test that is 0 or 1. Compilers merge this with the comparison that made it. */ \
  INLINE T T##_where_true(T test, T a, T b) { return T##_select((M)((M)test != 0), a, b); } \
  INLINE T T##_rounded(T a) { return a; } \
  INLINE T T##_negative(T a) { return -a; } \
  INLINE T T##_abs(T a) { return (T)((M)a & ~(M)T##_of(-0.0)); } \
  INLINE T T##_minimum(T a, T b) { return T##_select((M)((a < b) | (a != a)), a, b); } \
  INLINE T T##_maximum(T a, T b) { return T##_select((M)((a > b) | (a != a)), a, b); } \
  INLINE T T##_sign(T a) { \
    return T##_select((M)(a > 0), T##_of(1), T##_select((M)(a < 0), T##_of(-1), a)); \
  } \
  TEST(T, M, less, a < b) \
  TEST(T, M, less_equal, a <= b) \
  TEST(T, M, greater, a > b) \
  TEST(T, M, greater_equal, a >= b) \
  TEST(T, M, equal, a == b) \
  TEST(T, M, not_equal, a != b) \
  TEST(T, M, logical_and, (a != 0) & (b != 0)) \
  TEST(T, M, logical_or, (a != 0) | (b != 0)) \
  INLINE T T##_isfinite(T a) { return T##_less(T##_abs(a), T##_of(INFINITY)); } \
  INLINE T T##_logical_not(T a) { return T##_equal(a, T##_of(0)); } \
  FROM_LIBM(T, floor) FROM_LIBM(T, sqrt)

OPERATIONS(many, mask)
OPERATIONS(one, one_mask)

#ifndef __has_builtin
#define __has_builtin(name) 0
#endif

INLINE many many_fma(many a, many b, many c) {
#if !defined(__FMA__) && !defined(__ARM_FEATURE_FMA) && !defined(__FP_FAST_FMA)
  return a * b + c;
#elif __has_builtin(__builtin_elementwise_fma)
  return __builtin_elementwise_fma(a, b, c);
#elif defined(__AVX512F__) && LANES == 8 << SINGLE
  return X86(vfmaddps512_mask, vfmaddpd512_mask)(a, b, c, -1, 4);
#elif defined(__FMA__) && LANES == 4 << SINGLE
  return X86(vfmaddps256, vfmaddpd256)(a, b, c);
#else
  EACH_LANE(many, MATH(fma)(a[n], b[n], c[n]))
#endif
}

#if __has_builtin(__builtin_shufflevector)
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (mask){__VA_ARGS__})
#endif

typedef many unaligned __attribute__((aligned(sizeof(real)), may_alias));
INLINE many load(const real *from) { return *(const unaligned *)from; }
INLINE void store(real *to, many value) { *(unaligned *)to = value; }

/* The lanes whose column lies from 0 up to a width. */
#if defined(__AVX512F__) && LANES == 8 << SINGLE && !defined(__clang__)
typedef unsigned short lanes;
typedef long long wide __attribute__((vector_size(64)));
#if SINGLE
INLINE lanes lanes_below(mask column, integer width) {
  return __builtin_ia32_ucmpd512_mask(column, width + (mask){0}, 1, -1);
}
#else
INLINE lanes lanes_below(mask column, integer width) {
  return __builtin_ia32_ucmpq512_mask((wide)column, width + (wide){0}, 1, -1);
}
#endif
INLINE void store_inside(real *to, many value, lanes inside) {
  X86(storeups512_mask, storeupd512_mask)(to, value, inside);
}
#else
typedef mask lanes;
INLINE lanes lanes_below(mask column, integer width) { return (column >= 0) & (column < width); }
INLINE void store_inside(real *to, many value, lanes inside) {
  store(to, many_select(inside, value, load(to)));
}
#endif

INLINE mask counting_from(integer first) {
  mask result = {0};
  for (int n = 0; n < LANES; n++) result[n] = n;
  return result + first;
}

INLINE long least(long a, long b) { return a < b ? a : b; }
INLINE long most(long a, long b) { return a > b ? a : b; }
INLINE long clamp(long index, long size) { return index < 0 ? 0 : index < size ? index : size - 1; }

/* Seeing through a pointer, compilers keep a register for each offset from it, and run out. */
INLINE real *opaque(real *pointer) {
  __asm__("" : "+r"(pointer));
  return pointer;
}
