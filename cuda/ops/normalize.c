/* Normalization: the launches of kernels/normalize.cu and kernels/layer_norm.cu that a job takes, and their shapes.
   Those depend on the sizes alone, so a result has the same bits on every GPU. */
#include "cuda/kernels/include/normalize.h"

#include "cuda/jobs.h"
#include "cuda/ops/launch_shape.h"

enum {
  SHORTEST_SHARE = 8,   /* loads that repay a thread's start */
  SUMMING_BLOCKS = 512, /* fill the largest GPUs, and leave few partials for a tile's last block */
  PARTIALS_FOR_A_THREAD = 16,
  WRITING_BLOCKS = 2048
};
_Static_assert((int)SUMMING_BLOCKS <= TC_ARRIVAL_SLOTS, "each tile that blocks share has a counter");

static const tc_kernel_family of_channels = {"normalize", {"STEP", "DTYPE", "RESULT", "ALONG", "ACROSS"}, NULL},
                              of_rows = {"layer_norm", {"BACKWARD", "DTYPE", "RESULT", "PARAMETER", "WIDTH"}, NULL};

typedef struct launch {
  tc_kernel kernel;
  tc_launch_layout layout;
  tc_grid grid;
} launch;

static bool is_wide(const tc_fused_norm_job *job) {
  return job->samples * job->outer * job->channels * job->inner > INT32_MAX / 2;
}

/* How many elements an access takes, where `length` of them are neighbours: 128 bits of x if all is aligned. */
static int64_t vector_width(const tc_fused_norm_job *job, int64_t length, uintptr_t misfit) {
  int64_t width = TC_VECTOR_BYTES / (int64_t)tc_dtype_size(job->dtype);
  misfit |= (uintptr_t)job->x | (uintptr_t)job->g | (uintptr_t)job->out;
  return length % width == 0 && misfit % TC_VECTOR_BYTES == 0 ? width : 1;
}

static launch plan_rows(const tc_fused_norm_job *job) {
  int64_t width = vector_width(job, job->channels, (uintptr_t)job->weight.data | (uintptr_t)job->bias.data);
  int64_t packets = job->channels / width, needed = tc_ceil_div(job->channels, TC_KEPT_ELEMENTS(width));
  int64_t to_fill = tc_int_min(packets, tc_int_max(TC_ENOUGH_THREADS / 4 / job->outer, 4));
  tc_reduction_shape shape = tc_shape_along_each(tc_power_of_two(tc_int_max(needed, to_fill), TC_BLOCK), job->outer);
  tc_dtype parameter = job->weight.is_half || job->bias.is_half ? (tc_dtype)job->dtype : tc_compute_dtype(job->dtype);
  return (launch){
      .kernel = {.family = &of_rows,
                 .wide = is_wide(job),
                 .setting = {(int8_t)(job->g != NULL), (int8_t)job->dtype, (int8_t)job->result, (int8_t)parameter,
                             (int8_t)width}},
      .layout = tc_launch_layout_for(shape),
      .grid = {(unsigned)tc_ceil_div(job->outer, shape.columns), 1, (unsigned)(shape.lanes * shape.columns)}};
}

static launch plan_channels(const tc_fused_norm_job *job, tc_norm_step step) {
  bool is_across = job->inner == 1;
  int64_t along = is_across ? 1 : vector_width(job, job->inner, 0);
  int64_t across = is_across ? vector_width(job, job->channels, 0) : 1;
  int64_t packets = job->outer * job->inner / along, useful = tc_ceil_div(packets, SHORTEST_SHARE);
  int64_t lanes = tc_int_max(useful, tc_int_min(packets, 4));
  tc_reduction_shape shape = tc_shape_along_each(tc_power_of_two(lanes, TC_BLOCK), job->channels);
  if (is_across)
    shape = (tc_reduction_shape){.lanes = across * tc_power_of_two(tc_ceil_div(useful, across), TC_BLOCK / TC_WARP),
                                 .columns = TC_WARP / across};
  int64_t tiles = job->samples * tc_ceil_div(job->channels / across, shape.columns);
  int64_t parts = step >= TC_NORM_WRITE
                      ? WRITING_BLOCKS / tiles
                      : tc_int_min(SUMMING_BLOCKS / tiles, PARTIALS_FOR_A_THREAD * shape.lanes / across);
  parts = tc_int_max(tc_int_min(parts, tc_ceil_div(useful, shape.lanes)), 1);
  int32_t result = step == TC_NORM_MEASURE ? job->dtype : job->result;
  return (launch){
      .kernel = {.family = &of_channels,
                 .wide = is_wide(job),
                 .setting = {(int8_t)step, (int8_t)job->dtype, (int8_t)result, (int8_t)along, (int8_t)across}},
      .layout = tc_launch_layout_for(shape),
      .grid = {(unsigned)tiles, (unsigned)parts, (unsigned)(shape.lanes * shape.columns)}};
}

static launch plan_groups(const tc_norm_arguments *a) {
  const tc_fused_norm_job *job = &a->job;
  int64_t warps = a->slice_count + (job->g ? job->channels : 0);
  return (launch){.kernel = {.family = &of_channels,
                             .wide = is_wide(job),
                             .setting = {TC_NORM_JOIN_GROUPS, (int8_t)job->dtype, (int8_t)job->dtype, 1, 1}},
                  .grid = {(unsigned)tc_ceil_div(warps, TC_BLOCK / TC_WARP), 1, TC_BLOCK}};
}

static void *numbers(tc_call *c, const tc_gpu *gpu, const tc_fused_norm_job *job, int64_t count) {
  return tc_workspace(c, gpu->device, (size_t)count * tc_dtype_size(tc_compute_dtype(job->dtype)));
}

/* Gives the number of launches, and their workspaces to `a`. */
static int plan(tc_call *c, const tc_gpu *gpu, tc_norm_arguments *a, launch *steps) {
  const tc_fused_norm_job *job = &a->job;
  bool by_row = job->slices == TC_BY_ROW, measures_channels = job->measures && !by_row;
  int count = 0;
  if (measures_channels || job->weight_gradient.data || job->bias_gradient.data) {
    launch sums = plan_channels(job, !job->g ? TC_NORM_MEASURE : by_row ? TC_NORM_SUM_COLUMNS : TC_NORM_SUM);
    int64_t size = job->samples * job->channels * (job->g ? TC_SUMS_SIZE : TC_MOMENTS_SIZE);
    steps[count++] = sums;
    if (sums.grid.y > 1) a->partials = numbers(c, gpu, job, sums.grid.y * size);
    if (job->slices == TC_BY_GROUP) a->totals = numbers(c, gpu, job, size);
    if (job->slices == TC_BY_GROUP) steps[count++] = plan_groups(a);
  }
  if (!job->out) return count;
  if (job->g && measures_channels) a->means = numbers(c, gpu, job, a->slice_count * TC_SUMS_SIZE);
  steps[count++] = by_row ? plan_rows(job) : plan_channels(job, job->g ? TC_NORM_WRITE_GRADIENT : TC_NORM_WRITE);
  return count;
}

/* All that can fail comes before the first launch changes the running statistics. */
static bool prepare_update(tc_call *c, const tc_gpu *gpu, tc_norm_arguments *a, const launch *last) {
  tc_gate gate;
  if (!tc_gpu_load_kernel(c, gpu, &last->kernel) ||
      !tc_gpu_make_gate(c, gpu->device, (uint64_t)1 << gpu->device, &gate))
    return false;
  a->gate = (tc_gpu_gate){.flags = gate.flags, .flag_count = gate.flag_count};
  return tc_report_waits(c);
}

bool tc_gpu_fused_norm(tc_call *c, tc_device device, const tc_fused_norm_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (!gpu) return false;
  tc_scope scope = tc_scope_open(c);
  tc_norm_arguments a = {.job = *job, .keep = 1 - job->momentum};
  a.slice_count = job->slices == TC_BY_ROW ? job->outer : job->samples * job->channels / job->group_size;
  a.slice_length = job->samples * job->outer * job->channels * job->inner / a.slice_count;
  launch steps[3];
  int count = plan(c, gpu, &a, steps);
  if (!c->failed && count && job->measures && job->running_mean.data) prepare_update(c, gpu, &a, &steps[count - 1]);
  for (int i = 0; i < count && !c->failed; i++) {
    a.layout = steps[i].layout;
    tc_gpu_launch(c, gpu, &steps[i].kernel, steps[i].grid, &a);
  }
  tc_scope_close(c, scope, NULL);
  return !c->failed;
}
