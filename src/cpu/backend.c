/* The CPU backend's two tables, and its choice of instruction set. */
#include "backend/cpu.h"

#include "core/small_allocator.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"
#include "cpu/memory.h"

#include <stdlib.h>

tc_kernels tc_cpu_kernels;
static const char *instructions;

#define INSTALL_FILE(file, isa) tc_install_##file##_##isa(&tc_cpu_kernels);
#define INSTALL(isa) TC_KERNEL_FILES(INSTALL_FILE, isa) instructions = #isa

#ifdef __x86_64__
#include <cpuid.h>

static bool has_avx2(void) {
  unsigned a, b, features, d;
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __get_cpuid(1, &a, &b, &features, &d) &&
         features & bit_F16C;
}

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

bool tc_cpu_small_map(tc_call *c, tc_device device, const tc_small_map_job *job) {
  (void)c, (void)device;
  tc_cpu_kernels.op[job->op][job->dtype](job->count, job->out, job->input[0], job->input[1], job->input[2]);
  return true;
}

static void trim(void) {
  tc_small_trim();
  tc_cpu_trim();
}

const tc_memory tc_cpu_memory = {.allocate = tc_cpu_allocate, .trim = trim};

const tc_backend tc_cpu_backend = {
#define TC_PRIMITIVE(name, job, who) TC_IF_ON_CPU_##who(.name = tc_cpu_##name, )
#include "backend/primitives.def"
};
