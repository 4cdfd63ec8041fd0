/* Conversions between decimal and binary floats.

   Reading is Eisel and Lemire's method: one product with a tabulated power of ten gives 64 bits of the number, less a
   few units. That settles its rounding unless it is next to a tie, and strtod settles the rest. Writing rounds the
   leading digits to more and more places until they read back; the same search with snprintf is ten times slower. */
#include "io/csv/decimal.h"

#include "portable/convert.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

typedef unsigned __int128 wide;

enum {
  MAX_POWER = 345,
  DECIDING_DIGITS = 800, /* no tie between two doubles has more */
  PRODUCT_ERROR = 5,     /* in units of the last of 64 bits */
  TRUNCATED_ERROR = 32
};

/* (high + low / 2^64) * 2^exponent, with high's top bit set. It is never above the true power. */
typedef struct power {
  uint64_t high, low;
  int exponent;
} power;

static power powers[2 * MAX_POWER + 1];
static uint64_t tens[TC_DECIMAL_DIGITS + 1];

static void build_powers(void) {
  for (int direction = -1; direction <= 1; direction += 2) {
    wide bits = (wide)1 << 127;
    for (int k = 0, exponent = -63; k <= MAX_POWER; k++) {
      powers[MAX_POWER + direction * k] = (power){(uint64_t)(bits >> 64), (uint64_t)bits, exponent};
      bits = direction > 0 ? bits / 16 * 10 : bits / 10;
      int zeros = __builtin_clzll((uint64_t)(bits >> 64));
      bits <<= zeros;
      exponent += (direction > 0 ? 4 : 0) - zeros;
    }
  }
  for (int k = 0; k <= TC_DECIMAL_DIGITS; k++) tens[k] = k ? 10 * tens[k - 1] : 1;
}

void tc_decimal_prepare(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, build_powers);
}

tc_decimal tc_decimal_of(bool negative, const char *first, const char *last, int64_t exponent) {
  tc_decimal d = {.exponent = exponent, .negative = negative, .first = first, .last = last};
  int kept = 0;
  for (const char *at = first; at < last; at++) {
    if (!tc_is_digit(*at)) continue;
    if (kept < TC_DECIMAL_DIGITS) {
      d.digits = d.digits * 10 + (uint64_t)(*at - '0');
      kept += d.digits != 0;
    } else {
      d.exponent++;
      d.truncated |= *at != '0';
    }
  }
  return d;
}

static tc_decimal without_last_zeros(tc_decimal d) {
  for (; d.digits && d.digits % 10 == 0; d.digits /= 10) d.exponent++;
  return d.digits ? d : (tc_decimal){0};
}

bool tc_decimal_equal(const tc_decimal *a, const tc_decimal *b) {
  tc_decimal x = without_last_zeros(*a), y = without_last_zeros(*b);
  if (x.digits != y.digits || x.exponent != y.exponent || x.negative != y.negative || x.truncated != y.truncated)
    return false;
  return !x.truncated ||
         (x.last - x.first == y.last - y.first && !memcmp(x.first, y.first, (size_t)(x.last - x.first)));
}

/* A numeral with no decimal point means the same in every locale. */
__attribute__((noinline)) static double round_by_strtod(const tc_decimal *d, bool single) {
  char text[DECIDING_DIGITS + TC_NUMERAL_SIZE];
  int length = d->truncated ? 0 : snprintf(text, sizeof text, "%" PRIu64, d->digits);
  for (const char *at = d->first; d->truncated && at < d->last; at++) {
    if (!tc_is_digit(*at) || (*at == '0' && (length == 0 || length >= DECIDING_DIGITS))) continue;
    text[length++] = *at;
    if (length > DECIDING_DIGITS) break;
  }
  (void)snprintf(text + length, sizeof text - (size_t)length, "e%" PRId64,
                 d->exponent - (d->truncated ? length - TC_DECIMAL_DIGITS : 0));
  return single ? strtof(text, NULL) : strtod(text, NULL);
}

/* The bits of the magnitude, in a format with that precision and bias; false when it is in doubt or not normal. */
static inline bool round_fast(const tc_decimal *d, int precision, int bias, uint64_t *bits) {
  *bits = 0;
  if (d->digits == 0) return true;
  if (d->exponent < -MAX_POWER || d->exponent > MAX_POWER) return false;
  const power *p = &powers[MAX_POWER + d->exponent];
  int zeros = __builtin_clzll(d->digits);
  uint64_t product = (uint64_t)((wide)(d->digits << zeros) * p->high >> 64);
  int spare = (int)(~product >> 63), exponent = p->exponent + 127 - zeros - spare + bias;
  product <<= spare;
  uint64_t half = (uint64_t)1 << (63 - precision), rest = product & (2 * half - 1);
  if (half - rest <= (d->truncated ? TRUNCATED_ERROR : PRODUCT_ERROR) || exponent < 1 || exponent > 2 * bias)
    return false;
  *bits = ((uint64_t)(exponent - 1) << (precision - 1)) + (product >> (64 - precision)) + (rest > half);
  return true;
}

static inline double to_double(const tc_decimal *d) {
  double x = 0;
  if (tc_short_to_double(d, &x)) return x;
  uint64_t bits = 0;
  if (!round_fast(d, DBL_MANT_DIG, DBL_MAX_EXP - 1, &bits)) return (d->negative ? -1 : 1) * round_by_strtod(d, false);
  bits |= (uint64_t)d->negative << 63;
  memcpy(&x, &bits, sizeof x);
  return x;
}

static inline float to_float(const tc_decimal *d) {
  uint64_t bits = 0;
  if (round_fast(d, FLT_MANT_DIG, FLT_MAX_EXP - 1, &bits))
    return tc_bits_float((uint32_t)bits | (uint32_t)d->negative << 31);
  return (float)((d->negative ? -1 : 1) * round_by_strtod(d, true));
}

/* An inexact float32 is made odd, so that it is no tie between two halves. */
static float to_odd_float(const tc_decimal *d) {
  double x = to_double(d);
  float near = (float)x;
  return near == x || tc_float_bits(near) & 1 ? near : nextafterf(near, x > near ? INFINITY : -INFINITY);
}

static bool to_integer(const tc_decimal *d, int64_t *value) {
  uint64_t size = d->digits;
  if (size && d->exponent) {
    if (imaxabs(d->exponent) > TC_DECIMAL_DIGITS) return false;
    uint64_t scale = tens[imaxabs(d->exponent)];
    if (d->exponent > 0 ? __builtin_mul_overflow(size, scale, &size) : size % scale != 0) return false;
    if (d->exponent < 0) size /= scale;
  }
  *value = (int64_t)(d->negative ? 0 - size : size);
  return !d->truncated && size <= (uint64_t)INT64_MAX + d->negative;
}

__attribute__((noinline)) static bool store_narrow(const tc_decimal *d, tc_dtype dtype, void *element) {
  tc_scalar value = tc_is_float(dtype) ? tc_real(to_odd_float(d)) : tc_integer(0);
  if (!tc_is_float(dtype) && !(to_integer(d, &value.integer) && tc_scalar_fits(value, dtype))) return false;
  tc_scalar_store(element, dtype, value);
  if (tc_is_float(dtype)) return !isinf(tc_scalar_load(element, dtype).real);
  return dtype != TC_BOOL || (uint64_t)value.integer <= 1;
}

bool tc_decimal_store(const tc_decimal *d, tc_dtype dtype, void *element) {
  switch (dtype) {
  case TC_FLOAT64: *(double *)element = to_double(d); return true;
  case TC_FLOAT32: return !isinf(*(float *)element = to_float(d));
  case TC_INT64: return to_integer(d, element);
  default: return store_narrow(d, dtype, element);
  }
}

/* The first 18 or 19 digits of a positive number. */
static tc_decimal leading_digits(double x) {
  int exponent = 0;
  uint64_t bits = (uint64_t)(frexp(x, &exponent) * 0x1p63) << 1;
  int scale = DBL_DECIMAL_DIG - (int)floor((exponent - 1) * (M_LN2 / M_LN10));
  const power *p = &powers[MAX_POWER + scale];
  wide product = (wide)bits * p->high + ((wide)bits * p->low >> 64);
  return (tc_decimal){.digits = (uint64_t)(product >> (64 - exponent - p->exponent)), .exponent = -scale};
}

static tc_decimal shortest_decimal(double x, bool single) {
  tc_decimal all = leading_digits(x), d = all;
  int length = TC_DECIMAL_DIGITS - (all.digits < tens[TC_DECIMAL_DIGITS - 1]);
  /* Any shorter numeral that reads back is the first of these, less its last zeros; but a subnormal has fewer bits. */
  int count = x < (single ? FLT_MIN : DBL_MIN) ? 1 : single ? FLT_DIG : DBL_DIG;
  for (; count <= DBL_DECIMAL_DIG; count++) {
    uint64_t unit = tens[length - count];
    d.digits = (all.digits + unit / 2) / unit;
    d.exponent = all.exponent + length - count;
    if ((single ? to_float(&d) : to_double(&d)) == x) break;
  }
  return without_last_zeros(d);
}

static int count_digits(uint64_t value) {
  int count = 1;
  while (count <= TC_DECIMAL_DIGITS && value >= tens[count]) count++;
  return count;
}

/* The last `count` digits, with zeros in front if need be. */
static char *put_digits(char *at, uint64_t value, int count) {
  for (int i = count; i-- > 0; value /= 10) at[i] = (char)('0' + value % 10);
  return at + count;
}

static char *put_fixed(char *at, uint64_t digits, int count, int decimals) {
  at = put_digits(at, decimals < count ? digits / tens[decimals] : 0, decimals < count ? count - decimals : 1);
  if (decimals) *at++ = '.';
  return put_digits(at, digits, decimals);
}

static char *put_magnitude(char *at, double x, bool single) {
  enum { MIN_FIXED = -4, MAX_FIXED = 15 };
  if (x == 0 || isinf(x)) return mempcpy(at, x == 0 ? "0.0" : "inf", 3);
  tc_decimal d = shortest_decimal(x, single);
  int count = count_digits(d.digits), exponent = (int)d.exponent, leading = exponent + count - 1;
  if (leading >= MIN_FIXED && leading <= MAX_FIXED)
    return exponent < 0 ? put_fixed(at, d.digits, count, -exponent)
                        : put_fixed(at, d.digits * tens[exponent + 1], leading + 2, 1);
  at = mempcpy(put_fixed(at, d.digits, count, count - 1), leading < 0 ? "e-" : "e+", 2);
  return put_digits(at, (uint64_t)abs(leading), abs(leading) < 100 ? 2 : 3);
}

size_t tc_write_numeral(char text[TC_NUMERAL_SIZE], const void *element, tc_dtype dtype) {
  tc_scalar value = tc_scalar_load(element, dtype);
  char *end = NULL;
  text[0] = '-';
  if (value.kind != TC_KIND_FLOAT) {
    uint64_t size = value.integer < 0 ? 0 - (uint64_t)value.integer : (uint64_t)value.integer;
    end = put_digits(text + (value.integer < 0), size, count_digits(size));
  } else if (isnan(value.real)) {
    end = mempcpy(text, "nan", 3);
  } else {
    end = put_magnitude(text + !!signbit(value.real), fabs(value.real), dtype != TC_FLOAT64);
  }
  return (size_t)(end - text);
}
