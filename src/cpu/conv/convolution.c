/* Chooses a convolution's algorithm on the CPU. That depends on the shape, never on the threads or on timing. */
#include "backend/conv/convolution.h"

#include "cpu/conv/algorithms.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"

enum {
  TINY = 1 << 16,  /* multiplications that are not worth loading oneDNN and making a plan */
  THIN = 8,        /* channels or filters that fill a vector */
  NARROWEST = 32,  /* channels and filters below which direct convolution loses */
  STRIP = 64,      /* float32 elements in direct convolution's widest strip */
  FEW_STRIPS = 2,  /* channels and filters of so many strips give direct convolution too few tasks for a large team */
  SMALL_AREA = 64, /* of an output on which oneDNN spends much of its time on padding and on the filter */
  LARGE_AREA = 256,
  MOST_PLANES = 256, /* channels whose planes fit the L2 cache */
  MOST_PHASES = 16   /* planes of one channel, beyond which im2col gathers an image faster */
};

static int64_t area_of(const tc_conv_shape *s) { return s->axis[0].output * s->axis[1].output; }

static bool can_be_direct(const tc_conv_shape *s) {
  return s->channels >= NARROWEST && s->filters >= NARROWEST && tc_conv_taps(s) <= TC_DIRECT_TAPS;
}

/* By measurements against oneDNN 2 and 3. A strip costs the same however little of it is filled. */
static bool direct_wins(const tc_conv_job *job) {
  const tc_conv_shape *s = &job->shape;
  int64_t area = area_of(s), lanes = tc_cpu_kernels.strip_bytes / (int64_t)sizeof(float);
  int64_t width = job->wanted == TC_IMAGE ? s->channels : s->filters;
  if (area <= SMALL_AREA / 4) return true;
  bool is_dilated = s->axis[0].dilation > 1 || s->axis[1].dilation > 1;
  if (is_dilated || (job->wanted == TC_FILTER && s->axis[0].image == 1))
    return 4 * width >= 3 * tc_round_up(width, lanes);
  if (4 * width < 3 * tc_round_up(width, STRIP)) return false;
  int64_t few = FEW_STRIPS * lanes;
  if (job->wanted == TC_FILTER) return tc_conv_taps(s) > 1 && s->groups * s->filters > few * few / s->channels;
  return job->wanted == TC_IMAGE || area <= SMALL_AREA;
}

static bool lies_last(const tc_tensor *t) { return t && t->shape[1] > 1 && t->stride[1] == 1; }

static bool has_channels_last(const tc_conv_job *job) {
  return lies_last(job->operand[TC_IMAGE]) || lies_last(job->operand[TC_OUTPUT]);
}

/* Too few filters or channels in a group to fill a vector across them. */
static bool is_thin(const tc_conv_shape *s) {
  if (s->groups > 1) return tc_int_min(s->channels, s->filters) < THIN;
  return tc_int_max(s->channels, s->filters) < THIN && area_of(s) >= THIN;
}

static bool has_many_phases(const tc_conv_shape *s) { return s->axis[0].stride * s->axis[1].stride > MOST_PHASES; }

/* Planes spare an image whose channels are in front its transposition, and im2col its columns. */
static bool planes_win(const tc_conv_job *job) {
  const tc_conv_shape *s = &job->shape;
  int64_t narrower = tc_int_min(s->channels, s->filters), wider = tc_int_max(s->channels, s->filters);
  if (area_of(s) < SMALL_AREA || wider > MOST_PLANES) return false;
  if (job->wanted != TC_IMAGE && has_many_phases(s)) return false;
  if (has_channels_last(job)) return narrower < NARROWEST && !tc_is_pointwise(s);
  return narrower < NARROWEST || (narrower < STRIP && area_of(s) >= LARGE_AREA);
}

/* oneDNN's vectors run across the result's channels. */
static bool planes_beat_onednn(const tc_conv_job *job) {
  const tc_conv_shape *s = &job->shape;
  int64_t width = job->wanted == TC_IMAGE ? s->channels : s->filters;
  return (width < THIN || (s->groups > 1 && width == THIN)) && !has_many_phases(s);
}

static bool tries_onednn(const tc_conv_job *job) {
  const tc_conv_shape *s = &job->shape;
  if (tc_conv_known(job)->dtype != TC_FLOAT32 || tc_conv_multiplications(s) <= TINY) return false;
  if (planes_win(job) && planes_beat_onednn(job)) return false;
  if (tc_is_pointwise(s) && job->wanted == TC_FILTER) return false;
  return !can_be_direct(s) || !direct_wins(job);
}

/* A network's first layer, which makes many channels of a few, puts them last for the others. */
static tc_tensor *by_planes(tc_call *c, const tc_conv_job *job) {
  bool is_first = job->wanted == TC_OUTPUT && job->shape.channels < THIN && job->shape.filters >= NARROWEST;
  return tc_convolve_by_planes(c, job, is_first || has_channels_last(job));
}

/* An algorithm that declines gives way to the next. */
static tc_tensor *convolve(tc_call *c, const tc_conv_job *job) {
  const tc_conv_shape *s = &job->shape;
  if (tc_can_be_depthwise(job) && (has_channels_last(job) || area_of(s) <= SMALL_AREA))
    return tc_convolve_depthwise(c, job);
  tc_tensor *result = NULL;
  if (is_thin(s) && ((result = by_planes(c, job)) || c->failed)) return result;
  if (tc_winograd_wins(job) && ((result = tc_convolve_by_winograd(c, job)) || c->failed)) return result;
  if (tries_onednn(job) && ((result = tc_convolve_with_onednn(c, job)) || c->failed)) return result;
  if (!is_thin(s) && planes_win(job) && ((result = by_planes(c, job)) || c->failed)) return result;
  if (tc_is_pointwise(s)) return tc_convolve_pointwise(c, job);
  return can_be_direct(s) ? tc_convolve_directly(c, job) : tc_convolve_by_im2col(c, job);
}

bool tc_cpu_convolve(tc_call *c, tc_device device, const tc_conv_job *job) {
  (void)device;
  *job->result = tc_convolve_widened(c, job, convolve);
  return *job->result != NULL;
}
