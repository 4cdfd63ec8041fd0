/* Elements in memory, and the casts of portable/convert.h between them and the types that kernels compute in. */
#pragma once

#include "cuda/kernels/include/arguments.h"
#include "portable/convert.h"
#include "portable/dtypes.def"

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class T> constexpr bool is_real = is_same<T, float> || is_same<T, double>;

template <bool First, class A, class B> struct choice { using type = A; };
template <class A, class B> struct choice<false, A, B> { using type = B; };
template <bool First, class A, class B> using either = typename choice<First, A, B>::type;

/* An element that is no C number, such as a half, is a struct around its bits, which makes it a type of its own. */
template <int Dtype> struct encoded;
#define ENCODED(_, NAME, name, T, kind, compute, grad, digits, read, write, ...)                                       \
  template <> struct encoded<TC_##NAME> {                                                                              \
    T bits;                                                                                                            \
    static constexpr bool is_float = is_real<decltype(read(T()))>;                                                     \
    using stored = either<TC_##NAME != TC_BOOL && is_same<T, decltype(read(T()))>, T, encoded>;                        \
    TC_INLINE auto value(encoded x) { return read(x.bits); }                                                           \
    template <class V> TC_INLINE encoded of(V x) { return {(T)write(x, is_real<V>)}; }                                 \
  };
TC_DTYPES(ENCODED, )

template <int Dtype> using stored = typename encoded<Dtype>::stored;
using boolean = stored<TC_BOOL>;
using float16 = stored<TC_FLOAT16>;
using bfloat16 = stored<TC_BFLOAT16>;

template <class S> constexpr bool is_encoded = false;
template <int Dtype> constexpr bool is_encoded<encoded<Dtype>> = true;

template <class To, class From> TC_INLINE To convert(From x) {
  if constexpr (is_same<To, From>)
    return x;
  else if constexpr (is_encoded<From>)
    return convert<To>(From::value(x));
  else if constexpr (is_encoded<To>)
    return To::of(x);
  else if constexpr (is_real<To> || !is_real<From>)
    return (To)x;
  else if constexpr (sizeof(To) == 8 || is_same<To, uint32_t>)
    return (To)TC_TO_INT64(x);
  else
    return (To)TC_TO_INT32(x);
}

/* An element in the low bytes of a word, and back. */
template <class S> TC_INLINE S from_bits(uint64_t bits) {
  S x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

template <class S> TC_INLINE uint64_t to_bits(S x) {
  uint64_t bits = 0;
  memcpy(&bits, &x, sizeof x);
  return bits;
}

/* With TC_NO_DTYPE as the template's dtype, the one that is passed at run time counts. */
template <class T, int Dtype = TC_NO_DTYPE> TC_INLINE T load(const char *address, int dtype) {
  if constexpr (Dtype != TC_NO_DTYPE) {
    return convert<T>(*(const stored<Dtype> *)address);
  } else {
#define LOAD(_, NAME, ...)                                                                                             \
  case TC_##NAME: return load<T, TC_##NAME>(address, dtype);
    switch (dtype) {
      TC_DTYPES(LOAD, )
    default: __builtin_unreachable();
    }
  }
}

template <int Dtype = TC_NO_DTYPE, class T> TC_INLINE void store(char *address, int dtype, T x) {
  if constexpr (Dtype != TC_NO_DTYPE) {
    *(stored<Dtype> *)address = convert<stored<Dtype>>(x);
  } else {
#define STORE(_, NAME, ...)                                                                                            \
  case TC_##NAME: return store<TC_##NAME>(address, dtype, x);
    switch (dtype) {
      TC_DTYPES(STORE, )
    default: __builtin_unreachable();
    }
  }
}

template <int Dtype, int Width> struct alignas(sizeof(stored<Dtype>) * Width) run { stored<Dtype> at[Width]; };

/* A run moves as whole words: the compiler would otherwise split one of small elements. */
template <int Bytes>
using words = either<Bytes == 16, uint4, either<Bytes == 8, uint2, either<Bytes == 4, uint32_t, uint16_t>>>;

template <int Dtype, int Width> TC_INLINE run<Dtype, Width> load_run(const char *address) {
  run<Dtype, Width> r;
  auto whole = *(const words<sizeof r> *)address;
  memcpy(&r, &whole, sizeof r);
  return r;
}

template <int Dtype, int Width, class T> TC_INLINE void store_run(char *address, const T (&x)[Width]) {
  run<Dtype, Width> r;
#pragma unroll
  for (int i = 0; i < Width; i++) r.at[i] = convert<stored<Dtype>>(x[i]);
  words<sizeof r> whole;
  memcpy(&whole, &r, sizeof r);
  *(words<sizeof r> *)address = whole;
}
