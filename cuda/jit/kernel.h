/* Launching the kernels of cuda/kernels/, each compiled when it is first wanted.

   A family is the file kernels/NAME.cu, which defines the entry point tc_NAME with one structure (arguments.h) as its
   parameter. A kernel is a family with values for its settings, which the file sees as macros. */
#pragma once

#include "core/integers.h"
#include "cuda/runtime/context.h"

#include <stdio.h>

enum { TC_NAMED_SETTINGS = 6, TC_SETTING_COUNT = 55 };

typedef struct tc_kernel tc_kernel;

typedef struct tc_kernel_family {
  const char *name;
  const char *setting[TC_NAMED_SETTINGS];            /* the macros for a kernel's first settings */
  void (*write)(FILE *out, const tc_kernel *kernel); /* if not NULL, defines what else the file needs */
} tc_kernel_family;

/* Unused settings are zero. */
struct tc_kernel {
  const tc_kernel_family *family;
  const tc_program *program; /* or NULL; its contents count, not its address */
  bool wide;                 /* the macro WIDE: whether positions and byte offsets need 64 bits */
  int8_t setting[TC_SETTING_COUNT];
  unsigned shared_bytes; /* of `extern __shared__` memory, which must follow from the settings */
};

/* Blocks in x and y, and the threads of each. */
typedef struct tc_grid {
  unsigned x, y, threads;
} tc_grid;

/* Below this many elements a launch costs more than the work, so one kernel that reads dtypes at run time serves them
   all. From here on it pays to compile a kernel for the dtypes at hand. */
enum { TC_GPU_LARGE = 1 << 14 };

/* To fill the largest GPUs. */
enum { TC_ENOUGH_THREADS = 1 << 18 };

/* As many blocks as asked for, up to what keeps the GPU full: a kernel loops over the rest. */
unsigned tc_gpu_blocks(const tc_gpu *gpu, int64_t wanted);
/* A thread for each item, within the same limit. */
tc_grid tc_gpu_cover(const tc_gpu *gpu, int64_t items);

/* Loads a kernel ahead of its launch, or has a worker begin to compile it. */
bool tc_gpu_load_kernel(tc_call *c, const tc_gpu *gpu, const tc_kernel *kernel);

bool tc_gpu_launch_bytes(size_t size, tc_call *c, const tc_gpu *gpu, const tc_kernel *kernel, tc_grid grid,
                         const void *arguments);
/* Takes (c, gpu, kernel, grid, arguments). A launch that joins the backlog copies its arguments, whose size comes from
   the pointer's type, which must not be void. The macro is variadic because a grid in braces holds commas. */
/* NOLINTBEGIN(bugprone-sizeof-expression,bugprone-macro-parentheses) */
#define TC_SIZE_OF_ARGUMENTS(...) sizeof(__typeof__(*((void)__VA_ARGS__))[1])
#define tc_gpu_launch(c, gpu, kernel, ...)                                                                             \
  tc_gpu_launch_bytes(TC_SIZE_OF_ARGUMENTS(__VA_ARGS__), c, gpu, kernel, __VA_ARGS__)
/* NOLINTEND(bugprone-sizeof-expression,bugprone-macro-parentheses) */

/* The power of two that reaches `wanted`, or else the limit, which is one too. */
static inline int64_t tc_power_of_two(int64_t wanted, int64_t limit) {
  int64_t power = 1;
  while (power < wanted && power < limit) power *= 2;
  return power;
}
