/* Writes a graph's variables. They are this kernel's parameter, which the host changes before each replay. */
#include "cuda/kernels/include/variables.h"

extern "C" __global__ void tc_variables(const tc_variables_arguments a) {
  for (unsigned i = threadIdx.x; i < a.count; i += blockDim.x) a.target[i] = a.words[i];
}
