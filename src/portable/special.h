/* Powers of two, sinc, the error function's relatives and the modified Bessel functions. As in gamma.h, they work in
   float64 and have no branch, so that loops vectorize. */
#ifndef TC_PORTABLE_SPECIAL_H
#define TC_PORTABLE_SPECIAL_H

#include "portable/gamma.h"

/* 2^n, for a whole n from -1022 to 1023. */
TC_INLINE double tc_two_to(double n) {
  double result = n + (0x1p52 + 1023);
  uint64_t bits;
  memcpy(&bits, &result, sizeof bits);
  bits <<= 52;
  memcpy(&result, &bits, sizeof result);
  return result;
}

/* x 2^n factor, rounded once, for any whole n and a factor near 1. No step overflows or underflows before the last. */
TC_INLINE double tc_scaled(double x, double n, double factor) {
  double bounded = n < -2200 ? -2200 : n > 2200 ? 2200 : n, last = n < -1000 ? -1000 : n > 1000 ? 1000 : n;
  double half = rint(0.5 * (bounded - last));
  return x * tc_two_to(half) * tc_two_to(bounded - last - half) * (tc_two_to(last) * factor);
}

/* The n for which |x| / 2^n is from 1/2 up to 1; 0 where there is none. */
TC_INLINE double tc_binary_exponent(double x) {
  double normal = fabs(x) < 0x1p-1000 ? fabs(x) * 0x1p64 : fabs(x), n;
  uint64_t bits;
  memcpy(&bits, &normal, sizeof bits);
  bits = bits >> 52 | 0x4330000000000000;
  memcpy(&n, &bits, sizeof n);
  return ((x == 0) | (x * 0 != 0)) ? 0 : n - (fabs(x) < 0x1p-1000 ? 0x1p52 + 1022 + 64 : 0x1p52 + 1022);
}

/* The floats of one sign are in the order of their bits. */
#define TC_DEFINE_NEXT_AFTER(T, f, Bits)                                                                               \
  TC_INLINE T tc_next_after##f(T from, T to) {                                                                         \
    T start = from == 0 ? copysign##f((T)0, to) : from, next;                                                          \
    Bits bits;                                                                                                         \
    memcpy(&bits, &start, sizeof bits);                                                                                \
    bits += ((from == 0) | ((from < to) == (from > 0))) ? 1 : -1;                                                      \
    memcpy(&next, &bits, sizeof next);                                                                                 \
    return from == to ? to : ((from < to) | (from > to)) ? next : from + to;                                           \
  }
TC_DEFINE_NEXT_AFTER(float, f, int32_t)
TC_DEFINE_NEXT_AFTER(double, , int64_t)

/* e^r, for |r| up to log(2) / 2. */
TC_POLYNOMIAL(tc_exp_series, 1.0 / 6227020800, 1.0 / 479001600, 1.0 / 39916800, 1.0 / 3628800, 1.0 / 362880,
              1.0 / 40320, 1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1.0, 1.0)

/* factor e^x, which overflows only if the product does. log(2) has two parts, whose first multiplies exactly. */
TC_INLINE double tc_times_exp(double factor, double x) {
  double bounded = x < -1500 ? -1500 : x > 1500 ? 1500 : x, n = rint(bounded * 1.4426950408889634);
  return tc_scaled(factor, n, tc_exp_series(bounded - n * 0x1.62e42feep-1 - n * 0x1.a39ef35793c76p-33));
}

/* 2^r, for |r| up to 1/2. */
TC_INLINE double tc_small_exp2(double r) { return tc_exp_series(r * 0.6931471805599453); }
TC_INLINE float tc_small_exp2f(float r) {
  const float coefficient[] = {0.0013390867f, 0.009618057f, 0.05550357f, 0.2402265f, 0.6931472f, 1};
  float sum = 0.00015461448f;
  TC_UNROLL for (int i = 0; i < 6; i++) sum = TC_MULTIPLY_ADDF(sum, r, coefficient[i]);
  return sum;
}

/* x 2^y, which is exact for a whole y. */
TC_INLINE double tc_ldexp(double x, double y) {
  return tc_scaled(x, rint(y), tc_small_exp2(fabs(y) > 2200 ? 0 : y - rint(y)));
}
TC_INLINE float tc_ldexpf(float x, float y) {
  float bounded = y < -300 ? -300 : y > 300 ? 300 : y, n = rintf(bounded);
  return (float)((double)x * tc_small_exp2f(bounded - n) * tc_two_to(n));
}

/* (-1)^n */
TC_INLINE double tc_alternating(double n) { return 2 * rint(0.5 * n) == n ? 1 : -1; }

TC_INLINE double tc_sinc(double x) {
  double n = rint(x), z = x - n;
  return tc_sinc_of_square(z * z) * (n == 0 ? 1 : tc_alternating(n) * z / x);
}

/* (sin(u) - u cos(u)) / u^3, for x = u^2 up to 1/4. */
TC_POLYNOMIAL(tc_sinc_slope_series, 1.0 / 93405312000, -1.0 / 518918400, 1.0 / 3991680, -1.0 / 45360, 1.0 / 840,
              -1.0 / 30, 1.0 / 3)

TC_INLINE double tc_sinc_slope(double x) {
  double n = rint(x), u = TC_PI * x, cosine = tc_alternating(n) * TC_PI * tc_sine_over_pi(0.5 - fabs(x - n));
  return u * u < 0.25 ? -TC_PI * u * tc_sinc_slope_series(u * u) : (cosine - tc_sinc(x)) / x;
}

/* I0(x) e^-x sqrt(x + 4) and I1(x) e^-x (x + 4)^1.5 / x, at (x - 4) / (x + 4), for float32. */
TC_POLYNOMIAL(tc_i0_rough, -0.000124265470682, 0.0029742518346, 0.00148519835411, -0.0175711576125, -0.00806406897124,
              0.0459299024703, 0.0254866346627, -0.0699564971104, -0.0535665867946, 0.0684383396678, 0.0837350623489,
              -0.0446368989345, -0.111104222986, 0.0261693304823, 0.146498518996, -0.0682210785621, -0.18122943261,
              0.340847501287, -0.357141591165, 0.330007599922, -0.34650410696, 0.585489848297)
TC_POLYNOMIAL(tc_i1_rough, 0.00282418911308, -0.00334797037769, -0.0176531030501, 0.0180777661815, 0.0513608267981,
              -0.0407566772613, -0.0940253541999, 0.0459183899542, 0.124033575541, -0.0138876227224, -0.129291163982,
              -0.0439608445243, 0.119653362303, 0.106019136754, -0.129476599337, -0.16577212064, 0.248669966392,
              0.145633510216, -0.727203992536, 1.1403801234, -1.2494205646, 1.01116744662)

/* The modified Bessel function I of order 0 or 1, times e^-|x| if `scaled`. A `precise` result comes from its power
   series for a small x, and from its asymptotic one for a large. */
TC_INLINE double tc_bessel(double x, int order, bool scaled, bool precise) {
  double y = fabs(x) > 1e308 && !scaled ? 1e308 : fabs(x), r = 1 / (precise ? y : y + 4), result;
  if (precise) {
    double quarter_square = 0.25 * y * y, small = 1, large = 1;
    TC_UNROLL for (int k = 34; k > 0; k--) small =
        TC_MULTIPLY_ADD(small, quarter_square * (1.0 / (k * (k + order))), 1.0);
    TC_UNROLL for (int k = 24; k > 0; k--) large =
        TC_MULTIPLY_ADD(large, r * (((2 * k - 1) * (2 * k - 1) - 4 * order) / (8.0 * k)), 1.0);
    double factor = y < 20 ? (order ? 0.5 * y : 1) * small : large * sqrt(r) * 0.3989422804014327;
    result = tc_times_exp(factor, y < 20 ? (scaled ? -y : 0) : (scaled ? 0 : y));
  } else {
    result = sqrt(r) * (order ? tc_i1_rough(1 - 8 * r) * (y < 1e30 ? y * r : 1) : tc_i0_rough(1 - 8 * r));
    if (!scaled) result = tc_times_exp(result, y);
  }
  return order ? copysign(result, x) : result;
}

/* A GPU's own functions are much the faster in float32. */
#ifdef __CUDACC_RTC__
#define TC_ERFINV(x) erfinv(x)
#define tc_ndtri normcdfinv
#define tc_erfcx erfcx
#else

/* erfinv(x) / x, where w = -log(1 - x^2): at w / 3.125 - 1 up to 6.25; over sqrt(w), at (sqrt(w) - 4.25) / 1.75 up to
   36; and over sqrt(w), at (w^-0.25 - 0.3) / 0.11 beyond. */
TC_POLYNOMIAL(tc_erfinv_centre, -2.546615799889267e-10, 7.680990475576525e-10, 1.4461050507676025e-09,
              -8.557984074479201e-09, 5.039596477958063e-09, 3.9142671001331085e-08, -9.905042307855316e-08,
              -1.0167881522843899e-08, 5.397895417173957e-07, -1.059336931327948e-06, -6.839448584111029e-07,
              7.1300663740767115e-06, -1.12572237422896e-05, -1.5027713926607673e-05, 9.336736525855553e-05,
              -0.00011688883906368398, -0.00026439366376450275, 0.001232485568550093, -0.001271692268923054,
              -0.004137314377403391, 0.017808361818321756, -0.022604447453450232, -0.05892256710377839,
              0.7504943200799635, 1.6536545626831027)
TC_POLYNOMIAL(tc_erfinv_tail, 6.389347113196829e-09, -1.9299746889826613e-08, -8.379006222436507e-09,
              8.81982157299954e-08, -1.025189556716751e-07, 4.229990619329924e-08, 3.2537857720754137e-09,
              -3.7243044392237237e-07, 1.4156009565352458e-06, -2.2147065220628904e-06, 6.630480307454541e-07,
              4.801726211154921e-06, -1.2951169946620238e-05, 1.7807191023441376e-05, -9.372071581002655e-06,
              -2.072399188505143e-05, 7.148324925848503e-05, -0.00012963120868390965, 0.00017600807495662471,
              -0.00019805374379690122, 0.00019852500012554594, -0.0001902295565682375, 0.0001690795000937135,
              -4.9859897676984014e-05, -0.00048309847768790074, 0.0023103737324004473, -0.007472583094983651,
              0.019395014254262367, 0.9628760996866187)
TC_POLYNOMIAL(tc_erfinv_far, -7.834061401635713e-13, 2.0733463735108634e-12, -1.895532141183827e-11,
              7.939359623957744e-11, 2.4792132005709334e-10, 3.1110339772389804e-09, -2.647982851534486e-08,
              -8.478687153740558e-08, -1.205997597432647e-06, 9.217530552903143e-06, 0.00013171090152389094,
              -0.00011703455809891507, -0.0037047158675965076, -0.01066439663547478, 0.9907151208730609)

/* erfinv(x), given 1 - x^2 too, which keeps the digits that x loses next to 1. */
TC_INLINE double tc_inverse_erf(double x, double rest) {
  double w = -tc_logarithm(fabs(rest)), root = sqrt(w);
  double tail = tc_erfinv_tail((root - 4.25) * (1 / 1.75)), far = tc_erfinv_far((1 / sqrt(root) - 0.3) * (1 / 0.11));
  return rest < 0 ? TC_NAN : x * (w < 6.25 ? tc_erfinv_centre(w * 0.32 - 1) : root * (w < 36 ? tail : far));
}

/* The same where 1 - x^2 is above TC_ERFINV_CENTRE. */
#define TC_ERFINV_CENTRE 0.002
TC_INLINE double tc_central_inverse_erf(double x, double rest) {
  return x * tc_erfinv_centre(-tc_logarithm(rest) * 0.32 - 1);
}

/* For a float32 x, whose w is at most 16, these are within 1e-9: the same ratio as a fraction in w, and 2 atanh(s) / s
   at s^2. */
TC_POLYNOMIAL(tc_erfinv_above, -5.8969536487745e-07, 1.5706557540023e-05, 0.00051308110155254, 0.0066891346259827,
              0.053627181600897, 0.28734926017185, 0.88622692573233)
TC_POLYNOMIAL(tc_erfinv_below, -3.4888091915596e-08, -2.3404170817262e-06, 0.00016308272050972, 0.0012185596020795,
              0.031133060540008, 0.062439542293505, 1.0)
TC_POLYNOMIAL(tc_atanh_rough, 0.2992843944698526, 0.3997469364598232, 0.6666681682706268, 1.9999999986109624)

TC_INLINE float tc_erfinvf(float x) {
  double k, s = tc_reduce_for_log(1 - (double)x * x, &k);
  double w = TC_MULTIPLY_ADD(k, -0.6931471805599453, -s * tc_atanh_rough(s * s));
  float inside = (float)(x * tc_erfinv_above(w) / tc_erfinv_below(w));
  return fabsf(x) < 1 ? inside : x * (fabsf(x) == 1 ? INFINITY : NAN);
}
#define TC_ERFINV(x) (sizeof(x) == 4 ? (T)tc_erfinvf((float)(x)) : (T)tc_inverse_erf(x, (1 - (x)) * (1 + (x))))

TC_INLINE double tc_ndtri(double p) { return 1.4142135623730951 * tc_inverse_erf(2 * p - 1, 4 * p * (1 - p)); }

/* (x + 1/2) erfcx(x), at (x - 4) / (x + 4). */
TC_POLYNOMIAL(tc_erfcx_fit, -1.3297998451213448e-10, 4.655872489116286e-10, 1.5847940957824086e-09,
              -6.173433021911765e-09, -1.02803246378496e-08, 5.316927809297442e-08, 3.873496363508971e-08,
              -4.105469521280284e-07, 1.459866688981506e-07, 2.853302207447867e-06, -5.610643506176743e-06,
              -1.2198873211218208e-05, 7.531074500620235e-05, -9.962857330545594e-05, -0.0003788866306865478,
              0.0025159850338287446, -0.008098867029899632, 0.018583757763277836, -0.033165182906093486,
              0.0468664174995472, -0.05051953301815028, 0.03404852712733454, 0.007689826051309802, -0.06981055842028115,
              0.6164975593127763)

/* erfcx(-x) is 2 exp(x^2) - erfcx(x). A part of x has an exact square, and the rest makes a small factor. */
TC_INLINE double tc_erfcx(double x) {
  double y = fabs(x), positive = tc_erfcx_fit(1 - 8 / (y + 4)) / (y + 0.5);
  double bounded = y > 30 ? 30 : y, part = (bounded + 0x1p32) - 0x1p32, rest = (bounded - part) * (bounded + part);
  double factor = 2 + rest * (2 + rest * (1 + rest * (1.0 / 3)));
  return x < 0 ? tc_times_exp(factor, part * part) - positive : positive;
}
#endif

#endif
