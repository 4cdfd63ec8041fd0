/* Chooses a convolution's algorithm on the CPU. That depends on the shape, never on the threads or on timing. */
#include "backend/conv/convolution.h"

#include "cpu/conv/algorithms.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"

enum {
  TINY = 1 << 16,  /* multiplications that are not worth loading oneDNN and making a plan */
  NARROWEST = 32,  /* channels and filters below which im2col beats direct convolution */
  STRIP = 64,      /* float32 elements in direct convolution's widest strip */
  SMALL_AREA = 64, /* of an output on which oneDNN spends much of its time on padding and on the filter */
  LARGE_AREA = 256,
  THIN = 8,
  WIDEST_PLANAR = 256, /* channels whose planes fit the L2 cache */
  FEW_STRIPS = 2 /* channels and filters of so many strips give direct convolution too few tasks for a large team */
};

static int64_t taps_of(const tc_conv_shape *s) { return s->axis[0].taps * s->axis[1].taps; }

static bool can_be_direct(const tc_conv_shape *s) {
  return s->channels >= NARROWEST && s->filters >= NARROWEST && taps_of(s) <= TC_DIRECT_TAPS;
}

/* By measurements against oneDNN 2 and 3. A strip costs the same however little of it is filled. */
static bool direct_wins(const tc_conv_job *job) {
  const tc_conv_shape *s = &job->shape;
  int64_t area = s->axis[0].output * s->axis[1].output;
  int64_t width = job->wanted == TC_IMAGE ? s->channels : s->filters;
  if (area <= SMALL_AREA / 4) return true;
  if (4 * width < 3 * tc_round_up(width, STRIP)) return false;
  int64_t few = FEW_STRIPS * tc_cpu_kernels.strip_bytes / (int64_t)sizeof(float);
  if (job->wanted == TC_FILTER) return taps_of(s) > 1 && s->groups * s->filters > few * few / s->channels;
  return job->wanted == TC_IMAGE || area <= SMALL_AREA;
}

static bool lies_last(const tc_tensor *t) { return t && t->shape[1] > 1 && t->stride[1] == 1; }

static bool has_channels_last(const tc_conv_job *job) {
  return lies_last(job->operand[TC_IMAGE]) || lies_last(job->operand[TC_OUTPUT]);
}

static int64_t area_of(const tc_conv_shape *s) { return s->axis[0].output * s->axis[1].output; }

/* Too few filters or channels in a group to fill a vector across them. */
static bool is_thin(const tc_conv_shape *s) {
  if (s->groups > 1) return tc_int_min(s->channels, s->filters) < THIN;
  return tc_int_max(s->channels, s->filters) < THIN && area_of(s) >= THIN;
}

/* Planes spare an image whose channels are in front its transposition, and im2col its columns. */
static bool planes_win(const tc_conv_job *job) {
  const tc_conv_shape *s = &job->shape;
  int64_t narrower = tc_int_min(s->channels, s->filters), wider = tc_int_max(s->channels, s->filters);
  if (area_of(s) < SMALL_AREA || wider > WIDEST_PLANAR) return false;
  if (has_channels_last(job)) return narrower < NARROWEST && !tc_is_pointwise(s);
  return narrower < NARROWEST || (narrower < STRIP && area_of(s) >= LARGE_AREA);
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
  bool direct = can_be_direct(s);
  bool tries_onednn =
      !(direct && direct_wins(job)) && tc_conv_known(job)->dtype == TC_FLOAT32 && tc_conv_multiplications(s) > TINY;
  if (tries_onednn && ((result = tc_convolve_with_onednn(c, job)) || c->failed)) return result;
  if (!is_thin(s) && planes_win(job) && ((result = by_planes(c, job)) || c->failed)) return result;
  if (tc_is_pointwise(s)) return tc_convolve_pointwise(c, job);
  return direct ? tc_convolve_directly(c, job) : tc_convolve_by_im2col(c, job);
}

bool tc_cpu_convolve(tc_call *c, tc_device device, const tc_conv_job *job) {
  (void)device;
  *job->result = tc_convolve_widened(c, job, convolve);
  return *job->result != NULL;
}
