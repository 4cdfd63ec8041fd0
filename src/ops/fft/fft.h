/* Discrete Fourier transforms. Dimensions count from 0, or from the end when negative. */
#pragma once

#include "backend/jobs/fft.h"
#include "core/tensor.h"

/* Which of a transform and its inverse is divided by the number of samples; TC_ORTHO divides both by its root. */
typedef enum tc_fft_norm { TC_NORM_BACKWARD, TC_NORM_FORWARD, TC_NORM_ORTHO } tc_fft_norm;

typedef struct tc_transform {
  tc_fft_kind kind;
  bool inverse;
  tc_fft_norm norm;
  const tc_ints *dims;  /* NULL for as many last ones as there are sizes, or with none of those for all */
  const tc_ints *sizes; /* of the signal, which is cut or padded with zeros; NULL, or -1 among them, for its own */
} tc_transform;

/* Halves are transformed in float32, and integers in the default dtype. */
tc_tensor *tc_fft(tc_call *c, tc_tensor *t, tc_transform how);
/* Rolls frequency 0 to the middle, or with `inverse` back. With no dimensions, along all of them. */
tc_tensor *tc_fftshift(tc_call *c, tc_tensor *t, const tc_ints *dims, bool inverse);
/* The frequencies of a spectrum of n samples that are `spacing` apart. */
tc_tensor *tc_fftfreq(tc_call *c, int64_t n, double spacing, bool of_real, tc_dtype dtype, tc_device device);
