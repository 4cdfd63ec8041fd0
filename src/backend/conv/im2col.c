/* Convolution as matrix products. With channels last, a filter is a matrix with a row for each of its K, an output has
   a row for each of its elements, and the columns of tc_im2col_job have a row for each of those too. Rows are taken a
   band at a time, which bounds the scratch. */
#include "backend/compute.h"
#include "backend/conv/convolution.h"
#include "core/integers.h"

/* In elements. A GPU wants large products, and the CPU columns that stay in its caches. */
enum { HOST_SCRATCH = 1 << 20, GPU_SCRATCH = 1 << 25, MIN_ROWS = 64 };

typedef struct plan {
  tc_conv_operand wanted;
  tc_tensor *operand[TC_CONV_OPERANDS];
  tc_im2col_job band;
  int64_t depth;      /* the length of a row of the columns */
  bool adds;          /* the output starts as the bias */
  tc_tensor *grouped; /* for several groups, a band of the output with the groups outermost */
} plan;

static tc_matrix transposed(tc_matrix m) { return (tc_matrix){m.data, m.batch_stride, m.column_stride, m.row_stride}; }

/* A product's result is contiguous, so that of several groups goes by way of `grouped`. */
static bool multiply_by_groups(tc_call *c, const plan *p, tc_matmul_job job) {
  const tc_tensor *output = p->operand[TC_OUTPUT];
  int64_t width = output->shape[1], shape[] = {p->band.shape.groups, job.m, job.n};
  tc_scope scope = tc_scope_open(c);
  tc_tensor *band = tc_alias_as(c, output, 3, shape, (int64_t[]){job.n, width, 1}, p->band.first * width);
  tc_tensor *grouped = tc_alias_as(c, p->grouped, 3, shape, (int64_t[]){job.m * job.n, job.n, 1}, 0);
  job.out = tc_data(p->grouped);
  bool done = band && grouped && (!p->adds || tc_copy_elements(c, grouped, band)) &&
              tc_launch_matmul(c, output->device, &job) && tc_copy_elements(c, band, grouped);
  tc_scope_close(c, scope, NULL);
  return done;
}

static bool do_band(tc_call *c, const plan *p) {
  int64_t rows = p->band.count, depth = p->depth, filters = p->band.shape.filters;
  int64_t width = p->band.shape.groups * filters, size = (int64_t)tc_dtype_size(p->band.dtype);
  tc_matrix columns = {p->band.columns, rows * depth, depth, 1};
  tc_matrix filter = {tc_data(p->operand[TC_FILTER]), filters * depth, depth, 1};
  tc_matrix output = {tc_data(p->operand[TC_OUTPUT]) + p->band.first * width * size, filters, width, 1};
  tc_device device = p->operand[TC_IMAGE]->device;
  tc_matmul_job job;
  if (p->wanted == TC_IMAGE) {
    job = (tc_matmul_job){.m = rows, .n = depth, .k = filters, .a = output, .b = filter, .out = columns.data};
  } else if (p->wanted == TC_FILTER) {
    job =
        (tc_matmul_job){.m = filters, .n = depth, .k = rows, .a = transposed(output), .b = columns, .out = filter.data};
    job.accumulate = p->band.first > 0;
  } else {
    job =
        (tc_matmul_job){.m = rows, .n = filters, .k = depth, .a = columns, .b = transposed(filter), .out = output.data};
    job.accumulate = p->adds;
  }
  job.dtype = p->band.dtype;
  job.batch = p->band.shape.groups;
  if (p->wanted == TC_IMAGE) return tc_launch_matmul(c, device, &job) && tc_launch_im2col(c, device, &p->band);
  if (!tc_launch_im2col(c, device, &p->band)) return false;
  return p->grouped ? multiply_by_groups(c, p, job) : tc_launch_matmul(c, device, &job) == TC_DONE;
}

static bool prepare_parts(tc_call *c, const tc_conv_job *job, plan *p) {
  if (!tc_conv_operands(c, job, true, true, p->operand)) return false;
  if (job->wanted == TC_IMAGE) return tc_fill_elements(c, p->operand[TC_IMAGE], tc_integer(0));
  if (!job->bias) return true;
  tc_tensor *bias = tc_conv_bias(c, job);
  return bias && tc_copy_elements(c, p->operand[TC_OUTPUT], bias);
}

/* Gives the rows of a band, or 0 after a failure. */
static int64_t prepare_scratch(tc_call *c, plan *p, int64_t all_rows) {
  const tc_conv_shape *s = &p->band.shape;
  tc_device device = p->operand[TC_IMAGE]->device;
  int64_t rows = (device == TC_CPU ? HOST_SCRATCH : GPU_SCRATCH) / (s->groups * p->depth);
  int64_t bands = tc_ceil_div(all_rows, tc_int_max(rows, MIN_ROWS));
  rows = tc_ceil_div(all_rows, bands);
  tc_tensor *columns = tc_empty(c, 3, (int64_t[]){s->groups, rows, p->depth}, p->band.dtype, device);
  if (!columns) return 0;
  p->band.columns = tc_data(columns);
  if (s->groups > 1 && p->wanted == TC_OUTPUT)
    p->grouped = tc_empty(c, 3, (int64_t[]){s->groups, rows, s->filters}, p->band.dtype, device);
  return c->failed ? 0 : rows;
}

tc_tensor *tc_convolve_by_im2col(tc_call *c, const tc_conv_job *job) {
  const tc_conv_shape *s = &job->shape;
  plan p = {.wanted = job->wanted,
            .band = {.shape = *s, .dtype = tc_conv_known(job)->dtype, .is_col2im = job->wanted == TC_IMAGE},
            .depth = tc_conv_taps(s) * s->channels,
            .adds = job->bias != NULL};
  if (!prepare_parts(c, job, &p)) return NULL;
  p.band.image = tc_data(p.operand[TC_IMAGE]);
  int64_t all_rows = s->batch * s->axis[0].output * s->axis[1].output, rows = prepare_scratch(c, &p, all_rows);
  if (!rows) return NULL;
  for (; p.band.first < all_rows; p.band.first += rows) {
    p.band.count = tc_int_min(rows, all_rows - p.band.first);
    if (!do_band(c, &p)) return NULL;
  }
  tc_tensor *result = p.operand[job->wanted];
  return job->wanted == TC_FILTER ? tc_conv_laid_out(c, result, false) : result;
}
