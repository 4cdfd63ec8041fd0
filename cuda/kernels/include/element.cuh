/* Elements in memory, and the casts of portable/convert.h between them and the types that kernels compute in. */
#pragma once

#include "cuda/kernels/include/arguments.h"
#include "portable/convert.h"

struct boolean {
  uint8_t bits;
};
struct float16 {
  uint16_t bits;
};
struct bfloat16 {
  uint16_t bits;
};

/* clang-format off */
#define EACH_DTYPE(X)                                                                                                  \
  X(TC_BOOL, boolean) X(TC_UINT8, uint8_t) X(TC_INT8, int8_t) X(TC_INT16, int16_t) X(TC_INT32, int32_t)                \
  X(TC_INT64, int64_t) X(TC_FLOAT16, float16) X(TC_BFLOAT16, bfloat16) X(TC_FLOAT32, float) X(TC_FLOAT64, double)
/* clang-format on */

template <int Dtype> struct dtype_traits;
#define TRAITS(dtype, S)                                                                                               \
  template <> struct dtype_traits<dtype> { using type = S; };
EACH_DTYPE(TRAITS)
template <int Dtype> using stored = typename dtype_traits<Dtype>::type;

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class T> constexpr bool is_real = is_same<T, float> || is_same<T, double>;

template <bool First, class A, class B> struct choice { using type = A; };
template <class A, class B> struct choice<false, A, B> { using type = B; };
template <bool First, class A, class B> using either = typename choice<First, A, B>::type;

template <class To, class From> TC_INLINE To convert(From x) {
  if constexpr (is_same<To, From>)
    return x;
  else if constexpr (is_same<From, boolean>)
    return convert<To>(x.bits);
  else if constexpr (is_same<From, float16>)
    return convert<To>(tc_from_float16(x.bits));
  else if constexpr (is_same<From, bfloat16>)
    return convert<To>(tc_from_bfloat16(x.bits));
  else if constexpr (is_same<To, boolean>)
    return {(uint8_t)(x != 0)};
  else if constexpr (is_same<To, float16>)
    return {tc_to_float16((float)x)};
  else if constexpr (is_same<To, bfloat16>)
    return {tc_to_bfloat16((float)x)};
  else if constexpr (is_real<To> || !is_real<From>)
    return (To)x;
  else if constexpr (sizeof(To) == 8)
    return TC_TO_INT64(x);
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
#define LOAD(name, S)                                                                                                  \
  case name: return convert<T>(*(const S *)address);
    switch (dtype) {
      EACH_DTYPE(LOAD)
    default: __builtin_unreachable();
    }
  }
}

template <int Dtype = TC_NO_DTYPE, class T> TC_INLINE void store(char *address, int dtype, T x) {
  if constexpr (Dtype != TC_NO_DTYPE) {
    *(stored<Dtype> *)address = convert<stored<Dtype>>(x);
  } else {
#define STORE(name, S)                                                                                                 \
  case name: *(S *)address = convert<S>(x); break;
    switch (dtype) {
      EACH_DTYPE(STORE)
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
