/* Normalization in up to three launches: sums of parts of each channel, what follows from them, and the result. */
#include "cuda/kernels/include/normalize.h"

#include "cuda/jit/kernel.h"
#include "cuda/jobs.h"
#include "cuda/kernels/include/arguments.h"

enum { SHORTEST_SHARE = 16, MAX_PARTS = 2048 };

static const tc_kernel_family family = {"normalize", {"STEP", "DOUBLES", "ALONG", "ACROSS"}, NULL};

/* One access takes `along` elements of a channel, or one each of `across` channels. */
typedef struct run_shape {
  int64_t along, across;
} run_shape;

static const run_shape single = {1, 1};

/* Accesses take 128 bits where the elements are made of aligned runs, of either kind. */
static run_shape choose_runs(const tc_norm_job *job) {
  int64_t width = TC_VECTOR_BYTES / (int64_t)(job->doubles ? sizeof(double) : sizeof(float));
  uintptr_t misfit = (uintptr_t)job->x | (uintptr_t)job->g | (uintptr_t)job->out;
  if (job->outer * job->channels * job->inner < TC_GPU_LARGE || misfit % TC_VECTOR_BYTES) return single;
  if (job->inner % width == 0) return (run_shape){width, 1};
  return job->inner == 1 && job->channels % width == 0 ? (run_shape){1, width} : single;
}

static bool launch(tc_call *c, const tc_gpu *gpu, tc_norm_arguments *a, int step, run_shape run, int64_t groups,
                   int64_t lanes) {
  const tc_norm_job *job = &a->job;
  a->lanes = (uint32_t)lanes;
  a->threads = (uint64_t)(groups * lanes);
  bool wide = job->outer * job->channels * job->inner > INT32_MAX / 4;
  tc_kernel kernel = {.family = &family,
                      .wide = wide,
                      .setting = {(int8_t)step, (int8_t)job->doubles, (int8_t)run.along, (int8_t)run.across}};
  return tc_gpu_launch(c, gpu, &kernel, tc_gpu_cover(gpu, groups * lanes), a);
}

/* Neighbouring threads read neighbouring elements: of one channel where it has runs, and otherwise of several. */
static bool sum_parts(tc_call *c, const tc_gpu *gpu, tc_norm_arguments *a, run_shape run) {
  int64_t channels = a->job.channels / run.across, inner = a->job.inner / run.along, count = a->job.outer * inner;
  int64_t lanes = tc_power_of_two(inner, TC_WARP), round = lanes * SHORTEST_SHARE / run.along;
  int64_t wanted = tc_power_of_two(tc_ceil_div(TC_ENOUGH_THREADS, channels * lanes), MAX_PARTS);
  int64_t span = tc_ceil_div(tc_ceil_div(count, wanted), round) * round, parts = tc_ceil_div(count, span);
  a->span = (uint64_t)span;
  a->parts = (uint64_t)parts;
  a->found = tc_workspace(c, gpu->device, (size_t)(parts * a->job.channels) * TC_NORM_PART_BYTES);
  return a->found && launch(c, gpu, a, a->job.g ? TC_NORM_SUM : TC_NORM_MEASURE, run, parts * channels, lanes);
}

bool tc_gpu_normalize(tc_call *c, tc_device device, const tc_norm_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (!gpu) return false;
  tc_scope scope = tc_scope_open(c);
  tc_norm_arguments a = {.job = *job};
  a.terms = tc_workspace(c, device, (size_t)job->channels * TC_NORM_TERMS * sizeof(double));
  run_shape run = choose_runs(job);
  int64_t runs = job->outer * job->channels * job->inner / (run.along * run.across);
  bool done = a.terms && (!tc_norm_needs_sums(job) || sum_parts(c, gpu, &a, run)) &&
              launch(c, gpu, &a, TC_NORM_FINISH, single, job->channels, tc_power_of_two((int64_t)a.parts, TC_WARP)) &&
              (!job->out || launch(c, gpu, &a, TC_NORM_WRITE, run, runs, 1));
  tc_scope_close(c, scope, NULL);
  return done;
}
