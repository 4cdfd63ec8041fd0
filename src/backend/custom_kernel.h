/* Kernels that a program brings as CUDA source. cuda/jit implements this. */
#pragma once

#include "core/call.h"

enum { TC_MAX_KERNEL_PARAMETERS = 128 };

typedef struct tc_kernel_parameter {
  bool is_pointer, is_const;
  bool is_unsigned; /* of a number: `dtype` is then the signed one of its size, or uint8 */
  tc_dtype dtype;   /* TC_NO_DTYPE for a pointer to void */
} tc_kernel_parameter;

/* Loaded on one GPU. It lasts as long as the process, and never changes. */
typedef struct tc_custom_kernel {
  const char *name;
  tc_device device;
  int parameter_count;
  tc_kernel_parameter parameter[TC_MAX_KERNEL_PARAMETERS];
} tc_custom_kernel;

typedef struct tc_launch_shape {
  int64_t grid[3], block[3], shared_bytes;
} tc_launch_shape;

/* `name` is a C++ expression for a __global__ function, such as "scale<float>". */
const tc_custom_kernel *tc_gpu_custom_kernel(tc_call *c, tc_device device, const char *source, const char *name);

/* Fails for a shape beyond the limits of the GPU or of the kernel. */
bool tc_gpu_check_shape(tc_call *c, const tc_custom_kernel *kernel, const tc_launch_shape *shape);
/* Takes a shape that has been checked, and the address of each argument. An empty grid does nothing. */
bool tc_gpu_launch_custom(tc_call *c, const tc_custom_kernel *kernel, const tc_launch_shape *shape, void **arguments);
