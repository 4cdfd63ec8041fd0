/* How copies.cu and its host divide the work. */
#ifndef TC_CUDA_KERNELS_INCLUDE_COPIES_H
#define TC_CUDA_KERNELS_INCLUDE_COPIES_H

#include "cuda/kernels/include/arguments.h"
#include "portable/copies.h"

enum { TC_UNITS_PER_THREAD = 4, TC_UNITS_PER_BLOCK = TC_UNITS_PER_THREAD * TC_BLOCK };

#endif
