/* The CPU backend, and its choice of instruction set. */
#include "cpu/cpu.h"

#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"
#include "cpu/memory.h"

#include <stdlib.h>

tc_kernels tc_cpu_kernels;
static const char *instructions;

#define INSTALL_FILE(file, isa) tc_install_##file##_##isa(&tc_cpu_kernels);
#define INSTALL(isa) TC_KERNEL_FILES(INSTALL_FILE, isa) instructions = #isa

#ifdef __x86_64__
static bool has_avx2(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

static bool has_avx512(void) {
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
}

static bool limited_to(const char *isa) {
  const char *limit = getenv("TOCHA_CPU");
  return limit && strcmp(limit, isa) == 0;
}

__attribute__((constructor)) static void choose_kernels(void) {
  __builtin_cpu_init();
  if (limited_to("baseline") || !has_avx2()) {
    INSTALL(baseline);
  } else if (limited_to("avx2") || !has_avx512()) {
    INSTALL(avx2);
  } else {
    INSTALL(avx512);
  }
}
#else
__attribute__((constructor)) static void choose_kernels(void) { INSTALL(baseline); }
#endif

const char *tc_cpu_instructions(void) { return instructions; }

static bool open_cpu(tc_call *c, tc_device device) {
  (void)c, (void)device;
  return true;
}

typedef struct copy {
  char *target;
  const char *source;
} copy;

static void copy_bytes(void *context, int64_t begin, int64_t end) {
  const copy *job = context;
  memcpy(job->target + begin, job->source + begin, (size_t)(end - begin));
}

static bool transfer(tc_call *c, tc_device to, void *target, tc_device from, const void *source, size_t bytes) {
  (void)to, (void)from;
  if (bytes)
    tc_parallel(c->state, (int64_t)(bytes / sizeof(float)), (int64_t)bytes, copy_bytes, &(copy){target, source});
  return true;
}

static void map_short(tc_op_id row, tc_dtype dtype, int64_t count, void *out, const void *const *inputs) {
  tc_cpu_kernels.row[row][dtype](count, out, inputs[0], inputs[1], inputs[2]);
}

const tc_backend tc_cpu_backend = {
    .open = open_cpu,
    .allocate = tc_cpu_allocate,
    .trim = tc_cpu_trim,
    .transfer = transfer,
    .check = tc_cpu_check,
    .map = tc_cpu_map,
    .map_short = map_short,
    .reduce = tc_cpu_reduce,
    .statistic = tc_cpu_statistic,
    .scan = tc_cpu_scan,
    .gather = tc_cpu_gather,
    .scatter = tc_cpu_scatter,
    .compact = tc_cpu_mask_select,
    .sort = tc_cpu_sort,
    .search = tc_cpu_search,
    .matmul = tc_cpu_matmul,
    .convolve = tc_cpu_convolve,
    .columns = tc_cpu_im2col,
    .dense = tc_cpu_linalg,
    .mend_product = tc_cpu_mend_product,
    .distances = tc_cpu_distances,
    .normalize = tc_cpu_normalize,
    .normalize_rows = tc_cpu_normalize_rows,
    .attend = tc_cpu_attend,
    .pool = tc_cpu_pool,
    .resample = tc_cpu_resample,
    .generate = tc_cpu_generate,
};
