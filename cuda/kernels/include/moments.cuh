/* The mean of some elements and the sum of their squared distances from it, in the elements' own precision.

   A short run is measured in two passes over registers, and parts are joined by the formula of Chan, Golub and LeVeque,
   which subtracts no squares, so neither a large mean nor an outlier costs digits. Each part counts in a power of two
   near its largest element, so no square overflows or underflows. */
#pragma once

#include "cuda/kernels/include/compensated.cuh"
#include "cuda/kernels/include/element.cuh"

/* The mean is in units, and the squares are in units squared. All zeros stands for no elements. */
template <class T> struct moments {
  T count, unit;
  compensated<T> mean, squares;
};

template <class T> using bits_of = either<is_same<T, float>, uint32_t, uint64_t>;
template <class T> constexpr bits_of<T> lowest_exponent = (bits_of<T>)1 << (is_same<T, float> ? 23 : 52);
template <class T> constexpr bits_of<T> highest_exponent = (is_same<T, float> ? 254 : 2046) * lowest_exponent<T>;

/* The power of two at or below a magnitude, kept where both it and its reciprocal are normal numbers. */
template <class T> TC_INLINE T unit_for(T magnitude) {
  bits_of<T> exponent = (bits_of<T>)to_bits(magnitude) & ~(lowest_exponent<T> - 1);
  return from_bits<T>(min(max(exponent, lowest_exponent<T>), highest_exponent<T> - lowest_exponent<T>));
}

template <class T> TC_INLINE T reciprocal_of_unit(T unit) { return from_bits<T>(highest_exponent<T> - to_bits(unit)); }

/* Of the first `count` elements, after which x holds zeros. Unless `centers`, the mean counts as 0. */
template <class T, int Length> TC_INLINE moments<T> moments_of(const T (&x)[Length], int count, bool centers) {
  T largest = 0, distance[Length], sum = 0, squares = 0;
#pragma unroll
  for (int j = 0; j < Length; j++) largest = fmax(largest, fabs(x[j]));
  T unit = unit_for(largest), scale = reciprocal_of_unit(unit), first = centers ? x[0] * scale : 0;
#pragma unroll
  for (int j = 0; j < Length; j++) sum += distance[j] = j < count ? fma(x[j], scale, -first) : 0;
  T offset = centers ? sum / (T)count : 0;
#pragma unroll
  for (int j = 0; j < Length; j++) {
    T from_mean = j < count ? distance[j] - offset : 0;
    squares = fma(from_mean, from_mean, squares);
  }
  return {(T)count, unit, add<T>({first, 0}, offset), {squares, 0}};
}

template <class T> TC_INLINE moments<T> in_unit(moments<T> m, T unit) {
  T ratio = m.unit * reciprocal_of_unit(unit), square = ratio * ratio;
  return {m.count,
          unit,
          {m.mean.value * ratio, m.mean.error * ratio},
          {m.squares.value * square, m.squares.error * square}};
}

/* The mean keeps most digits when `a` is the part with more elements. */
template <class T> TC_INLINE moments<T> join(moments<T> a, moments<T> b) {
  if (a.count == 0) return b;
  T unit = fmax(a.unit, b.unit), count = a.count + b.count;
  a = in_unit(a, unit);
  b = in_unit(b, unit);
  T gap = (b.mean.value - a.mean.value) + (b.mean.error - a.mean.error), shift = gap * (b.count / count);
  return {count, unit, add(a.mean, shift), add(a.squares, b.squares.value + gap * shift * a.count)};
}
