/* What the headers that are compiled twice, as C for the CPU and by NVRTC for a GPU, may rely on. */
#ifndef TC_PORTABLE_PORTABLE_H
#define TC_PORTABLE_PORTABLE_H

#ifdef __CUDACC_RTC__
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned int uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
#define INT32_MAX 2147483647
#define INT32_MIN (-INT32_MAX - 1)
#define INT64_MAX 9223372036854775807LL
#define INT64_MIN (-INT64_MAX - 1)
#define TC_INLINE static __device__ __forceinline__
#else
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#define TC_INLINE static inline __attribute__((always_inline, unused))
#endif

/* A sum of squares that is above this has lost nothing to underflow in the type T. */
#define TC_MIN_SQUARE_SUM(T) (T)(sizeof(T) == sizeof(float) ? 1e-30 : 1e-280)
/* The scale for summing float64 squares again, given their sum: 1 unless they may have overflowed or underflowed. */
#define TC_SCALE_FOR_SQUARES(sum) ((sum) > 1e300 ? 0x1p-600 : (sum) < TC_MIN_SQUARE_SUM(double) ? 0x1p600 : 1)

/* A product in which 0 times an infinity or NaN is 0, so that what has no weight has no effect. */
#define TC_STRONG_MUL(a, b) ((((a) == 0) | ((b) == 0)) ? 0 : (a) * (b))

#endif
