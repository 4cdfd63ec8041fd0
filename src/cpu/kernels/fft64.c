/* The kernels of the Fourier transform in float64. */
#define FFT_BITS 64
#include "cpu/kernels/fft.h"

void INSTALL(fft64)(tc_kernels *k) { k->fft[1] = &kernels; }
