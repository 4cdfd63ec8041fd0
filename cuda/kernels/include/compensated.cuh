/* A running sum with twice the digits of its type. It stands in for float64, which most GPUs run at 1/32 or 1/64 of
   float32's rate. */
#pragma once

#include "portable/portable.h"

/* `value` is the sum rounded to T, and `error` is what that rounding left out. */
template <class T> struct compensated { T value, error; };

/* Knuth's two-sum finds the rounding error of one addition exactly. An infinite or NaN sum has none to keep. */
template <class T> TC_INLINE compensated<T> add(compensated<T> a, T x) {
  T sum = a.value + x, taken = sum - a.value;
  T error = (a.value - (sum - taken)) + (x - taken) + a.error;
  T value = sum + error;
  if (!isfinite(error)) return {sum, 0};
  return {value, error - (value - sum)};
}
