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
  FEW_STRIPS = 2   /* channels and filters of so many strips give direct convolution too few tasks for a large team */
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

static tc_tensor *convolve(tc_call *c, const tc_conv_job *job) {
  if (tc_winograd_wins(job)) {
    tc_tensor *result = tc_convolve_by_winograd(c, job);
    if (result || c->failed) return result;
  }
  bool direct = can_be_direct(&job->shape);
  if (!(direct && direct_wins(job)) && tc_conv_known(job)->dtype == TC_FLOAT32 &&
      tc_conv_multiplications(&job->shape) > TINY) {
    tc_tensor *result = tc_convolve_with_onednn(c, job);
    if (result || c->failed) return result;
  }
  return direct ? tc_convolve_directly(c, job) : tc_convolve_by_im2col(c, job);
}

bool tc_cpu_convolve(tc_call *c, tc_device device, const tc_conv_job *job) {
  (void)device;
  *job->result = tc_convolve_widened(c, job, convolve);
  return *job->result != NULL;
}
