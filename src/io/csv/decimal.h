/* Decimal numerals to and from binary numbers, correctly rounded and the same in every locale. */
#pragma once

#include "core/dtype.h"

#include <endian.h>
#include <float.h>
#include <string.h>

enum {
  TC_DECIMAL_DIGITS = 19, /* that always fit in 64 bits */
  TC_NUMERAL_SIZE = 32
};

/* digits * 10^exponent, or a little more when it is truncated. */
typedef struct tc_decimal {
  uint64_t digits;
  int64_t exponent;
  bool negative, truncated;
  const char *first, *last; /* when truncated: the text of all the digits, with any marks among them */
} tc_decimal;

static inline bool tc_is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/* The number whose digits lie from `first` up to `last`, the last of them being worth 10^exponent. */
tc_decimal tc_decimal_of(bool negative, const char *first, const char *last, int64_t exponent);

/* Appends digits to *value, which may wrap, and gives where they end. Up to eight at a time are joined in pairs, then
   in fours, then into one, so that no branch depends on how many there are. */
static inline const char *tc_scan_digits(const char *at, const char *end, uint64_t *value) {
  static const uint32_t scales[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
  for (uint64_t word = 0; end - at >= 8; at += 8) {
    memcpy(&word, at, sizeof word);
    word = le64toh(word) ^ 0x3030303030303030;
    uint64_t others = (word | (word + 0x7676767676767676)) & 0x8080808080808080;
    int count = others ? __builtin_ctzll(others) / 8 : 8;
    if (count == 0) return at;
    word <<= 64 - 8 * count;
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
    *value = *value * scales[count] + (uint32_t)(word * 10000 + (word >> 32));
    if (others) return at + count;
  }
  for (; tc_is_digit(*at); at++) *value = *value * 10 + (uint64_t)(*at - '0');
  return at;
}

/* An exponent that no text could make up for stops growing. */
static inline const char *tc_scan_exponent(const char *at, int64_t *exponent) {
  if ((*at | 0x20) != 'e') return at;
  const char *digit = at + 1 + (at[1] == '-' || at[1] == '+');
  if (!tc_is_digit(*digit)) return at;
  int64_t value = 0;
  for (; tc_is_digit(*digit); digit++)
    if (value < INT64_MAX / 100) value = value * 10 + (*digit - '0');
  *exponent += at[1] == '-' ? -value : value;
  return digit;
}

/* Reads a sign, digits around `point` and an exponent, from text whose byte at `end` can be read and is no part of a
   numeral, unless as its point. Gives where the numeral ends, or NULL when there is none. */
static inline const char *tc_scan_decimal(const char *at, const char *end, char point, tc_decimal *d) {
  bool negative = *at == '-';
  const char *first = at + (negative | (*at == '+'));
  uint64_t digits = 0;
  const char *last = tc_scan_digits(first, end, &digits);
  int64_t count = last - first, exponent = 0;
  if (*last == point && last < end) {
    const char *fraction = last + 1;
    last = tc_scan_digits(fraction, end, &digits);
    exponent = fraction - last;
    count -= exponent;
  }
  if (count == 0) return NULL;
  at = tc_scan_exponent(last, &exponent);
  *d = count <= TC_DECIMAL_DIGITS ? (tc_decimal){.digits = digits, .exponent = exponent, .negative = negative}
                                  : tc_decimal_of(negative, first, last, exponent);
  return at;
}

/* The nearest double, if the digits and the power of ten are exact as doubles: their quotient is rounded correctly. */
static inline bool tc_short_to_double(const tc_decimal *d, double *x) {
  static const double signs[] = {1, -1}, tens[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8, 1e9,
                                                   1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18};
  if (d->digits >> DBL_MANT_DIG || (uint64_t)-d->exponent >= sizeof tens / sizeof *tens) return false;
  *x = (double)(int64_t)d->digits / (signs[d->negative] * tens[-d->exponent]);
  return true;
}

/* Whether two numerals are the same number. Those that are truncated must have the same text. */
bool tc_decimal_equal(const tc_decimal *a, const tc_decimal *b);

/* Builds the table that the functions below need. */
void tc_decimal_prepare(void);

/* Stores the nearest float, or the same integer. False when a narrow float is infinite, or when an integer dtype or
   bool does not have the value. */
bool tc_decimal_store(const tc_decimal *d, tc_dtype dtype, void *element);

/* Writes an element with no more digits than it takes to read it back, and no zero byte. Gives the length. */
size_t tc_write_numeral(char text[TC_NUMERAL_SIZE], const void *element, tc_dtype dtype);
