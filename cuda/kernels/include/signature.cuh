/* Comes before a user's source, and has the compiler spell a kernel's parameters as numbers: they stand in the mangled
   name of tocha_report<tocha_signature<decltype(&kernel)>::codes>. The constants come from signature.c. */
#include "portable/portable.h"

/* NVRTC has no C library. With the integers above, these are what kernels miss most. */
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)

struct __half;
struct __nv_bfloat16;

template <int kind, int size = 0> struct tocha_is { static constexpr int code = kind + TOCHA_BYTE * size; };

template <class T, bool = __is_enum(T)> struct tocha_value : tocha_is<TOCHA_OTHER> {};
template <class T> struct tocha_value<T, true> : tocha_value<__underlying_type(T)> {};
template <class T> struct tocha_integer : tocha_is<(T(-1) < T(1) ? TOCHA_SIGNED : TOCHA_UNSIGNED), sizeof(T)> {};

template <> struct tocha_value<void> : tocha_is<TOCHA_VOID> {};
template <> struct tocha_value<bool> : tocha_is<TOCHA_BOOL, 1> {};
template <> struct tocha_value<char> : tocha_integer<char> {};
template <> struct tocha_value<signed char> : tocha_integer<signed char> {};
template <> struct tocha_value<unsigned char> : tocha_integer<unsigned char> {};
template <> struct tocha_value<short> : tocha_integer<short> {};
template <> struct tocha_value<unsigned short> : tocha_integer<unsigned short> {};
template <> struct tocha_value<int> : tocha_integer<int> {};
template <> struct tocha_value<unsigned> : tocha_integer<unsigned> {};
template <> struct tocha_value<long> : tocha_integer<long> {};
template <> struct tocha_value<unsigned long> : tocha_integer<unsigned long> {};
template <> struct tocha_value<long long> : tocha_integer<long long> {};
template <> struct tocha_value<unsigned long long> : tocha_integer<unsigned long long> {};
template <> struct tocha_value<__half> : tocha_is<TOCHA_FLOAT, 2> {};
template <> struct tocha_value<float> : tocha_is<TOCHA_FLOAT, 4> {};
template <> struct tocha_value<double> : tocha_is<TOCHA_FLOAT, 8> {};
template <> struct tocha_value<__nv_bfloat16> : tocha_is<TOCHA_BFLOAT, 2> {};

template <class T, int flags> struct tocha_pointer : tocha_is<tocha_value<T>::code + flags> {};

template <class T> struct tocha_parameter : tocha_value<T> {};
template <class T> struct tocha_parameter<T *> : tocha_pointer<T, TOCHA_POINTER> {};
template <class T> struct tocha_parameter<volatile T *> : tocha_pointer<T, TOCHA_POINTER> {};
template <class T> struct tocha_parameter<const T *> : tocha_pointer<T, TOCHA_POINTER + TOCHA_CONST> {};
template <class T> struct tocha_parameter<const volatile T *> : tocha_pointer<T, TOCHA_POINTER + TOCHA_CONST> {};
template <class T> struct tocha_parameter<T *__restrict__> : tocha_parameter<T *> {};

template <int... code> struct tocha_codes {};

template <class Function> struct tocha_signature;
template <class... T> struct tocha_signature<void (*)(T...)> {
  using codes = tocha_codes<tocha_parameter<T>::code...>;
};
template <class... T> struct tocha_signature<void (*)(T...) noexcept> : tocha_signature<void (*)(T...)> {};

template <class Codes> __global__ void tocha_report() {}
