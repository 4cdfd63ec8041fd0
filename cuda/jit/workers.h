/* Threads that compile kernels side by side. */
#pragma once

#include "cuda/jit/compiler.h"

typedef struct tc_compilation tc_compilation;

/* Takes over the source, which is from malloc. Gives NULL, and leaves the source, if no thread may compile it. */
tc_compilation *tc_gpu_start_compiling(const tc_gpu *gpu, char *source);
/* Waits for the compilation, and frees it. Gives no bytes if it failed, or if no thread had begun it. */
tc_image tc_gpu_finish_compiling(tc_compilation *job);
