/* The kernels of the Fourier transform in float32. */
#define FFT_BITS 32
#include "cpu/kernels/fft.h"

void INSTALL(fft32)(tc_kernels *k) { k->fft[0] = &kernels; }
