/* The functions of the maths library, for a whole vector at once, to within a few ulp.
   No lane's result depends on another's, and `one` goes through `many`, so all points round alike.
   vectors.c precedes this text. */
#include <float.h>

/* Each table holds a polynomial, from its constant term up. The function that uses it says what it
   stands for, and on what interval. It is the least-squares fit at Chebyshev points there, found
   with 90 digits, and weighted by its effect on the relative error of that function. */
#if SINGLE
static const real EXP[] = {0.49999997, 0.16666538, 0.041667517, 0.008367286, 0.0013864125};
static const real LOG[] = {0.66666776, 0.39977583, 0.2987083};
static const real FINE_LOG[] = {0.40000156, 0.2854684, 0.23424739};
static const real SIN[] = {-0.1666665, 0.008331836, -0.00019472897};
static const real COS[] = {-0.5, 0.041666638, -0.0013886944, 2.4390896e-05};
static const real SINH[] = {0.16666667, 0.008333316, 0.0001984142, 2.7915382e-06};
static const real ARCTAN[] = {
  -0.33333144, 0.19993566, -0.14209399, 0.10659566, -0.075386465, 0.043053366, -0.016271403,
  0.002896782};
static const real ERF[] = {
  1.1283792, 0.34221983, 0.0804783, 0.012595825, 0.0014529395, 9.7494616e-05, 2.3934192e-05,
  -1.4302701e-06, 2.1044389e-07};
#else
static const real EXP[] = {
  0.5, 0.16666666666666677, 0.04166666666666659, 0.008333333333321188, 0.0013888888888936488,
  0.00019841269887693332, 2.4801587211991314e-05, 2.755724226011079e-06, 2.7557373736263723e-07,
  2.5109827339811102e-08, 2.088356722049849e-09};
static const real LOG[] = {
  0.6666666666666736, 0.39999999999405156, 0.2857142874418559, 0.2222219840933695,
  0.18183572112183605, 0.1531386467116068, 0.14797711076316888};
static const real FINE_LOG[] = {
  0.4000000000000238, 0.2857142857004987, 0.22222222527715166, 0.18181783754819345,
  0.15386783067865095, 0.13256264307380902, 0.13201116871913604};
static const real SIN[] = {
  -0.1666666666666659, 0.008333333333312487, -0.0001984126982210162, 2.7557311101459164e-06,
  -2.5050365573121676e-08, 1.5874797728962887e-10};
static const real COS[] = {
  -0.5, 0.04166666666666652, -0.0013888888888860527, 2.4801587281242522e-05, -2.755731204558095e-07,
  2.0875419775605614e-09, -1.1344452573524961e-11};
static const real SINH[] = {
  0.16666666666666669, 0.00833333333333297, 0.00019841269841531202, 2.755731913037927e-06,
  2.5052126856094766e-08, 1.605700052085293e-10, 7.765897596002476e-13};
static const real ARCTAN[] = {
  -0.3333333333333305, 0.19999999999948692, -0.14285714282430603, 0.11111111003070195,
  -0.09090906936789253, 0.07692279100140817, -0.06666398235336686, 0.05880494215123441,
  -0.05253372740216569, 0.04721837782814179, -0.04217932602097947, 0.036616927430399265,
  -0.02986480287518429, 0.02193745272937163, -0.013856385758041745, 0.007165514597405819,
  -0.002869095820850562, 0.0008257741001160265, -0.00015096690920560714, 1.3106194505604273e-05};
static const real ERF[] = {
  1.1283791670955126, 0.3422220994688328, 0.08046170505358549, 0.012639935224615066,
  0.0013987203818568452, 0.0001319121594535523, 1.2156884055733992e-05, 7.193179896349605e-07,
  1.7200533258594973e-08, 6.446973466092186e-09, 2.7510215879545796e-10, -5.452593015664987e-11,
  -2.3320745791850798e-11, 1.3247196076865821e-11, -3.348021692688761e-12, 5.74619658990194e-13,
  -7.426106467107558e-14, 7.53249249290186e-15, -6.104432374485982e-16, 3.9762816975989526e-17,
  -2.0782280241127654e-18, 8.645483642293485e-20, -2.8205679674164483e-21, 7.048630350790511e-23,
  -1.3002164013143882e-24, 1.6651045438028922e-26, -1.3196115093796019e-28, 4.865929191285219e-31};
#endif

#if SINGLE
typedef uint32_t word;
enum { FRACTION_BITS = 23, EXPONENT_BIAS = 127 };
static const real SMALLEST = FLT_MIN;
static const real LOG_SMALLEST = -87.33654, LOG_LARGEST = 88.72283;
static const real BEYOND_EXP = 100; /* exp of this overflows, and of minus this vanishes */
static const real LARGEST_ANGLE = 0x1p20; /* that three parts of pi/2 can reduce */
static const real HALF_PI[] = {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50};
static const real LN2[] = {0x1.62e4p-1, 1.4286068203094173e-06};
static const real TWO_THIRDS[] = {0x1.555556p-1, -0x1.555556p-26};
#else
typedef uint64_t word;
enum { FRACTION_BITS = 52, EXPONENT_BIAS = 1023 };
static const real SMALLEST = DBL_MIN;
static const real LOG_SMALLEST = -708.3964185322641, LOG_LARGEST = 709.782712893384;
static const real BEYOND_EXP = 750;
static const real LARGEST_ANGLE = 0x1p48;
static const real HALF_PI[] = {
  0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110};
static const real LN2[] = {0x1.62e42fefa2p-1, 7.371002565167799e-13};
static const real TWO_THIRDS[] = {0x1.5555555555555p-1, 0x1.5555555555555p-55};
#endif
/* LOG_SMALLEST and LOG_LARGEST are rounded towards zero. The last three tables are sums of parts.
   LN2[0] is so short that its product with any exponent is exact. */

/* Reducing an angle, a remainder and a power need exact products. Without them, libm does it. */
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA) || defined(__FP_FAST_FMA)
#define HAS_FMA 1
#else
#define HAS_FMA 0
#endif

#define FUNCTION static inline __attribute__((unused))
#define RARE static __attribute__((noinline, cold, unused))

typedef word bits __attribute__((vector_size(sizeof(many))));

/* Adding this rounds a number to a whole one, which then lies in the low bits of the sum. */
static const real ROUNDER = 3 * (real)((word)1 << (FRACTION_BITS - 1));

INLINE many sign_bit(many a) { return (many)((mask)a & (mask)many_of(-0.0)); }
INLINE many flipped(many a, many sign) { return (many)((mask)a ^ (mask)sign); }
INLINE many nan_where(mask test, many a) { return (many)(test | (mask)a); }
INLINE many times_plus(many a, real factor, many b) { return many_fma(a, many_of(factor), b); }

/* These two pass a NaN on. */
INLINE many at_most(many a, real limit) { return many_select(a > limit, many_of(limit), a); }
INLINE many at_least(many a, real limit) { return many_select(a < limit, many_of(limit), a); }

INLINE int in_any_lane(mask test) {
#if defined(__AVX__) && LANES >= 4 << SINGLE
  typedef int32_t piece __attribute__((vector_size(32)));
  typedef float floats __attribute__((vector_size(32)));
  const union { mask whole; piece pieces[sizeof(mask) / 32]; } split = {test};
  return __builtin_ia32_movmskps256((floats)(split.pieces[0] | split.pieces[sizeof(mask) / 64]));
#else
  integer any = 0;
  for (int n = 0; n < LANES; n++) any |= test[n];
  return any != 0;
#endif
}

/* Horner's rule, for the even and the odd terms side by side: neither waits for the other. */
#define POLYNOMIAL(table, x) polynomial(table, sizeof(table) / sizeof(real), x)
INLINE many polynomial(const real *table, int terms, many x) {
  many sums[2];
  sums[(terms - 1) % 2] = many_of(table[terms - 1]);
  sums[terms % 2] = many_of(table[terms - 2]);
#pragma GCC unroll 32
  for (int n = terms - 3; n >= 0; n--)
    sums[n % 2] = many_fma(sums[n % 2], x * x, many_of(table[n]));
  return many_fma(sums[1], x, sums[0]);
}

/* A number with twice the digits, as a sum. */
typedef struct { many high, low; } Pair;

/* `a` must be zero or have no smaller an exponent than `b`. */
INLINE Pair exact_sum(many a, many b) { return (Pair){a + b, b - ((a + b) - a)}; }
INLINE Pair exact_product(many a, many b) { return (Pair){a * b, many_fma(a, b, -(a * b))}; }

RARE many from_libm(real (*function)(real), mask chosen, many a, many others) {
  EACH_LANE(many, chosen[n] ? function(a[n]) : others[n])
}

RARE many from_libm2(real (*function)(real, real), mask chosen, many a, many b, many others) {
  EACH_LANE(many, chosen[n] ? function(a[n], b[n]) : others[n])
}

/* Exponentials */

/* x = n ln 2 + rest, where |rest| < 0.35. The low bits of `exponent` hold n + bias. */
typedef struct { bits exponent; many n, rest; } Doublings;

INLINE Doublings doublings(many x, int bias) {
  const many sum = times_plus(x, M_LOG2E, many_of(ROUNDER + bias)), n = sum - (ROUNDER + bias);
  return (Doublings){(bits)sum, n, times_plus(n, -LN2[1], times_plus(n, -LN2[0], x))};
}

/* EXP is (exp(r) - 1 - r) / r^2, for |r| < 0.35. */
INLINE many small_expm1(many r) { return many_fma(r * r, POLYNOMIAL(EXP, r), r); }

/* a 2^n, where `exponent` has twice the bias. 2^n itself could be out of range, unlike its root. */
INLINE many scaled(many a, bits exponent) {
  const bits half = exponent >> 1;
  return a * (many)(half << FRACTION_BITS) * (many)((exponent - half) << FRACTION_BITS);
}

/* The commonest function keeps its checks aside, where the arithmetic need not wait for them. */
FUNCTION many many_exp(many x) {
  const Doublings d = doublings(x, 0);
  const many near_one = many_fma(d.rest * d.rest, POLYNOMIAL(EXP, d.rest), d.rest + 1);
  const many result = (many)((bits)near_one + (d.exponent << FRACTION_BITS));
  return many_select(x <= LOG_LARGEST, (many)((x >= LOG_SMALLEST) & (mask)result), x + INFINITY);
}

/* exp(|x|) / 2, which is still finite where exp has just overflowed. */
INLINE many half_exp_of_size(many x) {
  const Doublings d = doublings(at_most(many_abs(x), BEYOND_EXP), 2 * EXPONENT_BIAS - 1);
  return scaled(small_expm1(d.rest) + 1, d.exponent);
}

FUNCTION many many_cosh(many x) {
  const many half = half_exp_of_size(x);
  return half + (real)0.25 / half;
}

/* SINH is (sinh(x) - x) / x^3 as a function of x^2, for |x| < 1. */
FUNCTION many many_sinh(many x) {
  const many half = half_exp_of_size(x), square = x * x;
  const many small = many_fma(x * square, POLYNOMIAL(SINH, square), x);
  return many_select(square < 1, small, flipped(half - (real)0.25 / half, sign_bit(x)));
}

FUNCTION many many_tanh(many x) {
  const Doublings d = doublings(at_most(many_abs(x + x), 40), EXPONENT_BIAS);
  const many power = (many)(d.exponent << FRACTION_BITS);
  const many expm1 = many_fma(power, small_expm1(d.rest), power - 1);
  return flipped(expm1 / (expm1 + 2), sign_bit(x));
}

/* ERF is erf(x) / x / sqrt(1 - erf(x)^2) as a function of x^2, up to where erf rounds to 1. */
FUNCTION many many_erf(many x) {
  const many size = at_most(many_abs(x), SINGLE ? 4 : 6), y = size * POLYNOMIAL(ERF, size * size);
  return flipped(y / many_sqrt(many_fma(y, y, many_of(1))), sign_bit(x));
}

/* Logarithms and powers. With s = f / (2 + f), log(1 + f) = 2 artanh(s) = 2 s + 2/3 s^3 + ... */

/* x = 2^n (1 + f), where 1 + f lies within a factor of sqrt(2) of 1, and so |s| < 0.1716. */
typedef struct { many n, f; } Octaves;

INLINE Octaves octaves(many x) {
  const bits unit = (bits)many_of(1);
  const bits exponent = ((bits)x + (unit - (bits)many_of(M_SQRT1_2))) >> FRACTION_BITS;
  const many n = (many)(exponent | (bits)many_of(ROUNDER)) - (ROUNDER + EXPONENT_BIAS);
  return (Octaves){n, (many)((bits)x + unit - (exponent << FRACTION_BITS)) - 1};
}

/* `logarithm`, put right where x is zero, infinite or NaN. */
INLINE many with_limits_of_log(many x, many logarithm) {
  return many_select(x < SMALLEST, many_of(-INFINITY), many_select(x < INFINITY, logarithm, x));
}

/* LOG is (2 artanh(s) - 2 s) / s^3 as a function of s^2. */
FUNCTION many many_log(many x) {
  const Octaves o = octaves(x);
  const many s = o.f / (o.f + 2), square = s * s;
  /* 2 s = f - s f, so the rounding of s spoils only a small term. */
  const many small = many_fma(s, many_fma(square, POLYNOMIAL(LOG, square), -o.f), o.n * LN2[1]);
  return nan_where(x < 0, with_limits_of_log(x, times_plus(o.n, LN2[0], o.f + small)));
}

/* The logarithm with a dozen more bits, since a power multiplies its error by up to 700.
   FINE_LOG is (2 artanh(s) - 2 s - 2/3 s^3) / s^5 as a function of s^2. */
INLINE Pair fine_log(many x) {
  const Octaves o = octaves(x);
  const many s = o.f / (o.f + 2);
  const Pair square = exact_product(s, s), cube = exact_product(square.high, s);
  const Pair cubic = exact_product(cube.high, many_of(TWO_THIRDS[0]));
  const Pair linear = exact_sum(o.n * LN2[0], s + s), sum = exact_sum(linear.high, cubic.high);

  /* The division left this remainder, by which the logarithm grows at the rate 1 / (1 + s). */
  const many remainder = many_fma(-s, o.f, o.f - (s + s));
  many low = times_plus(cube.high, TWO_THIRDS[1], cubic.low) + remainder / (s + 1);
  low = times_plus(many_fma(square.low, s, cube.low), TWO_THIRDS[0], low);
  low = times_plus(o.n, LN2[1], low + (linear.low + sum.low));
  low = many_fma(cube.high * square.high, POLYNOMIAL(FINE_LOG, square.high), low);
  return exact_sum(sum.high, low);
}

/* Before its last rounding this is within half an ulp, so that 10^2 comes out as 100. */
INLINE many fine_exp(Pair x) {
  const many high = at_least(at_most(x.high, BEYOND_EXP), -BEYOND_EXP);
  const Doublings d = doublings(high, 2 * EXPONENT_BIAS);
  const many low = many_select(many_abs(high) < BEYOND_EXP, x.low, many_of(0));
  const Pair rest = {times_plus(d.n, -LN2[0], high), times_plus(d.n, -LN2[1], low)};
  const Pair linear = exact_sum(many_of(1), rest.high);
  const many r = rest.high + rest.low;
  const many small = many_fma(r * r, POLYNOMIAL(EXP, r), linear.low + rest.low);
  return scaled(linear.high + small, d.exponent);
}

FUNCTION many many_power(many a, many b) {
  if (!HAS_FMA) { EACH_LANE(many, MATH(pow)(a[n], b[n])) }
  const many size = many_abs(a);
  const Pair logarithm = fine_log(size);
  Pair exponent = exact_product(b, with_limits_of_log(size, logarithm.high));
  exponent.low = many_fma(b, logarithm.low, exponent.low);
  const many power = many_select((size == 1) | (b == 0), many_of(1), fine_exp(exponent));

  const many half = b * (real)0.5;
  const mask is_whole = many_floor(b) == b, is_odd = is_whole & (many_floor(half) != half);
  const mask is_complex = (a < 0) & (size < INFINITY) & ~is_whole;
  return nan_where(is_complex, flipped(power, (many)(is_odd & (mask)sign_bit(a))));
}

/* It has the sign of b, where fmod has that of a. */
FUNCTION many many_remainder(many a, many b) {
  const many size = many_abs(a), divisor = many_abs(b), quotient = many_floor(size / divisor);
  many rest = many_fma(-quotient, divisor, size);
  rest = many_select(rest < 0, rest + divisor, rest); /* the quotient was rounded up */
  rest = flipped(many_select(size < divisor, size, rest), sign_bit(a));

  const mask is_inexact = (quotient > (HAS_FMA ? ROUNDER : 0)) & (divisor > 0);
  if (in_any_lane(is_inexact)) rest = from_libm2(MATH(fmod), is_inexact, a, b, rest);
  return many_select(((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0)), rest + b, rest);
}

/* Angles */

/* |x| = n pi/2 + rest, where |rest| < 0.83. The low bits of `quarters` hold n. */
typedef struct { bits quarters; many sin, cos; } Angle;

/* SIN is (sin(r) - r) / r^3 and COS is (cos(r) - 1) / r^2, as functions of r^2, up to 0.7. */
INLINE Angle reduced(many x) {
  const many size = many_abs(x);
  const many sum = times_plus(size, M_2_PI, many_of(ROUNDER)), n = sum - ROUNDER;
  many r = times_plus(n, -HALF_PI[0], size);
  r = times_plus(n, -HALF_PI[1], r);
  r = times_plus(n, -HALF_PI[2], r);
  const many square = r * r;
  return (Angle){
    (bits)sum,
    many_fma(r * square, POLYNOMIAL(SIN, square), r),
    many_fma(square, POLYNOMIAL(COS, square), many_of(1)),
  };
}

INLINE many sine_turned_by(Angle angle, bits quarters) {
  const many sign = sign_bit((many)(quarters << (8 * sizeof(real) - 2)));
  return flipped(many_select((quarters & 1) == 0, angle.sin, angle.cos), sign);
}

/* `value`, put right where x was too large to reduce. */
INLINE many with_huge_angles(real (*function)(real), many x, many value) {
  if (!HAS_FMA) { EACH_LANE(many, function(x[n])) }
  const mask is_huge = many_abs(x) > LARGEST_ANGLE;
  return in_any_lane(is_huge) ? from_libm(function, is_huge, x, value) : value;
}

FUNCTION many many_sin(many x) {
  const Angle a = reduced(x);
  return with_huge_angles(MATH(sin), x, flipped(sine_turned_by(a, a.quarters), sign_bit(x)));
}

FUNCTION many many_cos(many x) {
  const Angle a = reduced(x);
  return with_huge_angles(MATH(cos), x, sine_turned_by(a, a.quarters + 1));
}

FUNCTION many many_tan(many x) {
  const Angle a = reduced(x);
  const many ratio = sine_turned_by(a, a.quarters) / sine_turned_by(a, a.quarters + 1);
  return with_huge_angles(MATH(tan), x, flipped(ratio, sign_bit(x)));
}

/* ARCTAN is (arctan(t) - t) / t^3 as a function of t^2, for |t| <= 1. */
INLINE many small_arctan(many t) { return many_fma(t * (t * t), POLYNOMIAL(ARCTAN, t * t), t); }

/* The angle of a point in the first quadrant, given the lesser of y / x and x / y. */
INLINE many acute_angle(many ratio, mask is_steep) {
  const many angle = small_arctan(ratio);
  return many_select(is_steep, HALF_PI[0] - (angle - HALF_PI[1]), angle);
}

INLINE many lesser_ratio(many y, many x) {
  return many_select(y > x, x, y) / many_select(y > x, y, x);
}

FUNCTION many many_arctan2(many y, many x) {
  const many height = many_abs(y), width = many_abs(x);
  /* 0 / 0 counts as 0, and infinity / infinity as 1. */
  const many if_equal = many_not_equal(width, many_of(0));
  const many ratio = many_select(height == width, if_equal, lesser_ratio(height, width));
  const many acute = acute_angle(ratio, height > width);
  const many obtuse = 2 * HALF_PI[0] - (acute - 2 * HALF_PI[1]);
  return flipped(many_select((mask)x < 0, obtuse, acute), sign_bit(y));
}

FUNCTION many many_arctan(many x) {
  const many size = many_abs(x);
  return flipped(acute_angle(lesser_ratio(size, many_of(1)), size > 1), sign_bit(x));
}

/* sqrt(1 - x^2) */
INLINE many other_leg(many x) {
  return many_sqrt(HAS_FMA ? many_fma(-x, x, many_of(1)) : (1 - x) * (1 + x));
}

FUNCTION many many_arcsin(many x) { return many_arctan2(x, other_leg(x)); }
FUNCTION many many_arccos(many x) { return many_arctan2(other_leg(x), x); }

/* Single numbers are few, so these are kept out of line, where they compile only once. */
#define FOR_ONE(f) \
  static __attribute__((noinline, const, unused)) real scalar_##f(real a) { \
    return many_##f(many_of(a))[0]; \
  } \
  INLINE one one_##f(one a) { return one_of(scalar_##f(a[0])); }
#define FOR_ONE2(f) \
  static __attribute__((noinline, const, unused)) real scalar_##f(real a, real b) { \
    return many_##f(many_of(a), many_of(b))[0]; \
  } \
  INLINE one one_##f(one a, one b) { return one_of(scalar_##f(a[0], b[0])); }

FOR_ONE(exp) FOR_ONE(sinh) FOR_ONE(cosh) FOR_ONE(tanh) FOR_ONE(erf) FOR_ONE(log)
FOR_ONE(sin) FOR_ONE(cos) FOR_ONE(tan) FOR_ONE(arcsin) FOR_ONE(arccos) FOR_ONE(arctan)
FOR_ONE2(power) FOR_ONE2(remainder) FOR_ONE2(arctan2)
