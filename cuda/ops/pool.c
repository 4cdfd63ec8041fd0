/* Max pooling and resampling, each in one launch. */
#include "backend/jobs/pool.h"

#include "core/layout.h"
#include "cuda/jit/kernel.h"
#include "cuda/jobs.h"
#include "cuda/kernels/include/arguments.h"
#include "cuda/kernels/include/pool.h"

enum { IN, OUT, VECTORS, OWN }; /* the settings of both families, and the first of a family's own */

static const tc_kernel_family pooling = {"pool", {"IN", "OUT", "VECTORS", "BACKWARD"}, NULL};
static const tc_kernel_family resampling = {"resample", {"IN", "OUT", "VECTORS", "RULE", "TRANSPOSED"}, NULL};

static tc_gpu_images images_of(const tc_tensor *t) {
  if (!t) return (tc_gpu_images){0};
  return (tc_gpu_images){tc_data(t), {t->stride[0], t->stride[1], t->stride[2], t->stride[3]}};
}

static bool has_vectors(const tc_tensor *t, int64_t lanes) {
  for (int d = 0; d < 4; d++)
    if (d != 1 && t->shape[d] > 1 && t->stride[d] % lanes) return false;
  return t->stride[1] == 1 && t->shape[1] % lanes == 0 && (uintptr_t)tc_data(t) % TC_VECTOR_BYTES == 0;
}

/* Shares out the work, and gives the kernel the settings that follow from that. */
static tc_pixel_work share(const tc_tensor *in, const tc_tensor *out, bool channels_last, tc_kernel *kernel) {
  int64_t lanes = TC_VECTOR_BYTES / tc_int_min((int64_t)tc_dtype_size(in->dtype), (int64_t)tc_dtype_size(out->dtype));
  bool vectors = channels_last && has_vectors(in, lanes) && has_vectors(out, lanes);
  if (!vectors) lanes = TC_SCALAR_LANES;
  int64_t channels = out->shape[1], bundles = tc_ceil_div(channels, lanes);
  kernel->setting[IN] = (int8_t)in->dtype;
  kernel->setting[OUT] = (int8_t)out->dtype;
  kernel->setting[VECTORS] = (int8_t)vectors;
  kernel->wide = (tc_extent(in) | out->numel) > INT32_MAX / 2;
  return (tc_pixel_work){.in = images_of(in),
                         .out = images_of(out),
                         .channels = channels,
                         .bundles = bundles,
                         .height = out->shape[2],
                         .width = out->shape[3],
                         .threads = out->numel / channels * bundles,
                         .channels_last = channels_last};
}

bool tc_gpu_pool(tc_call *c, tc_device device, const tc_pool_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (!gpu) return false;
  const tc_tensor *in = job->backward ? job->output : job->image, *out = job->backward ? job->image : job->output;
  tc_kernel kernel = {.family = &pooling, .setting = {[OWN] = (int8_t)job->backward}};
  tc_pool_arguments a = {.work = share(in, out, job->channels_last, &kernel),
                         .positions = images_of(job->positions),
                         .down = job->down,
                         .across = job->across};
  kernel.wide |= job->output->numel > INT32_MAX / 2;
  return tc_gpu_launch(c, gpu, &kernel, tc_gpu_cover(gpu, a.work.threads), &a);
}

static double value_of(tc_fixed x) { return (double)x.whole + ldexp((double)x.fraction, -64); }

static tc_gpu_filter filter_of(const tc_filter *f) {
  double step = value_of(f->step);
  return (tc_gpu_filter){
      .filter = *f, .lead = (float)(value_of(f->origin) + (double)f->reach), .rate = step > 0 ? (float)(1 / step) : 0};
}

/* A position in a filter may be a few times any of these. */
static bool is_long(const tc_filter *f) {
  return (f->axis.image | f->axis.output | f->axis.taps | f->axis.stride | f->reach) > INT32_MAX / 8;
}

bool tc_gpu_resample(tc_call *c, tc_device device, const tc_resample_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (!gpu) return false;
  tc_kernel kernel = {.family = &resampling, .setting = {[OWN] = (int8_t)job->rule, (int8_t)job->transposed}};
  tc_resample_arguments a = {.work = share(job->in, job->out, job->channels_last, &kernel),
                             .down = filter_of(&job->filter[0]),
                             .across = filter_of(&job->filter[1])};
  kernel.wide |= is_long(&job->filter[0]) || is_long(&job->filter[1]);
  return tc_gpu_launch(c, gpu, &kernel, tc_gpu_cover(gpu, a.work.threads), &a);
}
