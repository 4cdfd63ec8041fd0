/* Compiles a user's kernel, and learns from the compiler what its parameters are. */
#pragma once

#include "backend/custom_kernel.h"
#include "cuda/jit/compiler.h"

/* Whether the source includes a file that is not the toolkit's, which may change while the source does not. */
bool tc_gpu_includes_own_file(const char *source);

/* Fills in the parameters of a kernel that has its name. The caller frees the image's bytes, among which is the
   kernel's symbol. */
bool tc_gpu_compile_custom(tc_call *c, const tc_gpu *gpu, const char *source, tc_custom_kernel *kernel, tc_image *image,
                           const char **symbol);
