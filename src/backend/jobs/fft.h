/* The job of a discrete Fourier transform. */
#pragma once

#include "core/dtype.h"

/* The spectrum of a real signal of n samples is stored as its first n / 2 + 1 elements, along the last dimension. */
typedef enum tc_fft_kind { TC_COMPLEX_FFT, TC_FFT_OF_REAL, TC_FFT_TO_REAL } tc_fft_kind;

enum { TC_MAX_FFT_RANK = 3 };

/* A batch of transforms over the last `rank` dimensions of contiguous arrays, which lie apart. A complex element is two
   of `dtype`. A GPU asks more: both arrays are aligned as complex elements are, and `scale` is 1; for TC_FFT_TO_REAL,
   `in` is the spectrum of a real signal exactly, and becomes anything. */
typedef struct tc_fft_job {
  tc_fft_kind kind;
  tc_dtype dtype; /* float32 or float64 */
  bool inverse;   /* the exponent's sign is +: never of a real signal, and always to one */
  int rank;
  int64_t batch, shape[TC_MAX_FFT_RANK]; /* of the signal */
  double scale;                          /* multiplies the result */
  void *in, *out;
} tc_fft_job;
