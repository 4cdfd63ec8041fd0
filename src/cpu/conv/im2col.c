/* im2col and col2im. */
#include "backend/conv/convolution.h"
#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"

typedef struct sizes {
  const tc_im2col_job *job;
  int64_t run, pixel, row; /* in bytes: a group's channels, all channels, and a row of the columns */
} sizes;

/* The taps of one row of a window. Where they are neighbours in the image, they are one copy. */
static void im2col_line(const sizes *z, char *to, const char *line, int64_t q) {
  const tc_conv_axis *across = &z->job->shape.axis[1];
  int64_t first = line ? tc_image_at(across, q, 0) : -1;
  if (first >= 0 && z->run == z->pixel && across->dilation == 1 && first + across->taps <= across->image) {
    memcpy(to, line + first * z->pixel, (size_t)(across->taps * z->run));
    return;
  }
  for (int64_t s = 0; s < across->taps; s++, to += z->run) {
    int64_t w = line ? tc_image_at(across, q, s) : -1;
    if (w < 0)
      memset(to, 0, (size_t)z->run);
    else
      memcpy(to, line + w * z->pixel, (size_t)z->run);
  }
}

/* An item is a row of the columns. */
static void im2col(void *context, int64_t begin, int64_t end) {
  const sizes *z = context;
  const tc_im2col_job *job = z->job;
  const tc_conv_axis *down = &job->shape.axis[0], *across = &job->shape.axis[1];
  for (int64_t i = begin; i < end; i++) {
    int64_t group = i / job->count, element = job->first + i % job->count, line = element / across->output;
    int64_t n = line / down->output, p = line % down->output, q = element % across->output;
    for (int64_t r = 0; r < down->taps; r++) {
      int64_t h = tc_image_at(down, p, r);
      const char *from = h < 0 ? NULL : job->image + (n * down->image + h) * across->image * z->pixel + group * z->run;
      im2col_line(z, job->columns + i * z->row + r * across->taps * z->run, from, q);
    }
  }
}

/* Adds to a line of the image what a line of the output sends it through the taps of row r. */
static void col2im_line(const sizes *z, char *to, int64_t line, int64_t r) {
  const tc_im2col_job *job = z->job;
  const tc_conv_axis *across = &job->shape.axis[1];
  tc_op_kernel *add = tc_cpu_kernels.op[TC_OP_add][job->dtype];
  int64_t start = line * across->output - job->first, last = tc_int_min(across->output, job->count - start);
  for (int64_t q = tc_int_max(0, -start); q < last; q++) {
    for (int64_t s = 0; s < across->taps; s++) {
      int64_t w = tc_image_at(across, q, s);
      for (int64_t group = 0; w >= 0 && group < job->shape.groups; group++) {
        char *sum = to + w * z->pixel + group * z->run;
        int64_t row = group * job->count + start + q;
        add(job->shape.channels, sum, sum, job->columns + row * z->row + (r * across->taps + s) * z->run, NULL);
      }
    }
  }
}

static int64_t image_of(const tc_im2col_job *job, int64_t element) {
  return element / (job->shape.axis[0].output * job->shape.axis[1].output);
}

/* An item is a line of one of the images that the band touches, so no two threads add to one element. */
static void col2im(void *context, int64_t begin, int64_t end) {
  const sizes *z = context;
  const tc_conv_axis *down = &z->job->shape.axis[0];
  int64_t skipped = image_of(z->job, z->job->first) * down->image;
  for (int64_t i = skipped + begin; i < skipped + end; i++) {
    char *to = z->job->image + i * z->job->shape.axis[1].image * z->pixel;
    for (int64_t r = 0; r < down->taps; r++) {
      int64_t p = tc_output_at(down, i % down->image, r);
      if (p >= 0) col2im_line(z, to, i / down->image * down->output + p, r);
    }
  }
}

bool tc_cpu_im2col(tc_call *c, tc_device device, const tc_im2col_job *job) {
  (void)device;
  const tc_conv_shape *s = &job->shape;
  int64_t run = s->channels * (int64_t)tc_dtype_size(job->dtype), rows = s->groups * job->count;
  sizes z = {.job = job, .run = run, .pixel = run * s->groups, .row = run * tc_conv_taps(s)};
  int64_t images = image_of(job, job->first + job->count - 1) - image_of(job, job->first) + 1;
  tc_parallel(c->state, rows * z.row / (int64_t)sizeof(float), job->is_col2im ? images * s->axis[0].image : rows,
              job->is_col2im ? col2im : im2col, &z);
  return true;
}
