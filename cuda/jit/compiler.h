/* From CUDA C++ to an image that a GPU can load: out of the disk cache, or else by NVRTC. */
#pragma once

#include "cuda/jit/cache.h"
#include "cuda/runtime/context.h"

enum { TC_UNIT_NAMES = 2 };

/* A translation unit, which may include the files of sources.h. The cache's key has its source alone. Unused names
   are NULL, and come last. */
typedef struct tc_gpu_unit {
  const char *source;
  const char *names[TC_UNIT_NAMES]; /* C++ expressions for kernels, whose symbols are added to the end of the image */
  bool is_uncached;
  bool is_users; /* it may include CUDA's headers, and gets no warnings */
} tc_gpu_unit;

/* The caller frees the image's bytes. */
bool tc_gpu_compile(tc_call *c, const tc_gpu *gpu, const tc_gpu_unit *unit, tc_image *image);
/* These give no bytes on failure. The first only looks in the cache. The second is for workers: it takes no lock. */
tc_image tc_gpu_find_compiled(const tc_gpu *gpu, const char *source);
tc_image tc_gpu_compile_quietly(const tc_gpu *gpu, const char *source);
/* Whether NVRTC has compiled anything in this process, and so is whole and has set itself up. */
bool tc_gpu_compiler_works(void);
/* The symbol of a unit's name, counted back from its last, which is 0. */
const char *tc_gpu_symbol(tc_image image, int from_last);
