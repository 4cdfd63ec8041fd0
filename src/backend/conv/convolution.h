/* Convolution in two dimensions, as a backend sees it.

   Three tensors take part: the image {N, C, H, W}, the filter {K, C / groups, R, S} and the output {N, K, P, Q}.
   Output element (p, q) multiplies filter element (r, s) by the image's row p * stride + r * dilation - padding, and
   likewise its column; what lies outside the image is zero. Each of the three is a sum of products of the other two:
   the output is the convolution, and the image and the filter are its gradients. */
#pragma once

#include "core/tensor.h"
#include "portable/conv_axis.h"

typedef enum tc_conv_operand { TC_IMAGE, TC_FILTER, TC_OUTPUT, TC_CONV_OPERANDS } tc_conv_operand;

/* `channels` and `filters` count those of one group. */
typedef struct tc_conv_shape {
  int64_t batch, groups, channels, filters;
  tc_conv_axis axis[2];
} tc_conv_shape;

/* Computes the operand that is wanted, as a new dense tensor in any order of strides. The others hold floats of one
   dtype, under any strides. */
typedef struct tc_conv_job {
  tc_conv_shape shape;
  tc_conv_operand wanted;
  tc_tensor *operand[TC_CONV_OPERANDS]; /* NULL for the one that is wanted */
  tc_tensor *bias;                      /* NULL, or one value for each channel of an output or image that is wanted */
  tc_tensor **result;                   /* where the primitive puts the new tensor */
} tc_conv_job;

/* Moves elements between a dense image with its channels last, and columns of the shape {groups, count, R, S,
   channels}: the window of each of `count` output elements, from the one numbered `first` in the order (n, p, q).
   With `is_col2im`, the columns are added to the image; otherwise they are filled from it. For float32
   and float64. */
typedef struct tc_im2col_job {
  tc_conv_shape shape;
  tc_dtype dtype;
  int64_t first, count;
  char *image, *columns;
  bool is_col2im;
} tc_im2col_job;

tc_ints tc_conv_sizes(const tc_conv_shape *shape, tc_conv_operand operand);
double tc_conv_multiplications(const tc_conv_shape *shape);
static inline int64_t tc_conv_taps(const tc_conv_shape *s) { return s->axis[0].taps * s->axis[1].taps; }
/* How far the last window reaches past the image; negative when it stops short. */
static inline int64_t tc_conv_overhang(const tc_conv_axis *a) {
  return (a->output - 1) * a->stride + (a->taps - 1) * a->dilation + 1 - a->padding - a->image;
}
/* Whether a shape is of the kind that libraries are made for: no operand has more than `max_elements`, its padding is
   shorter than its kernel, and the output has every window that the padded image holds. */
bool tc_conv_is_ordinary(const tc_conv_shape *shape, int64_t max_elements);

static inline tc_tensor *tc_conv_known(const tc_conv_job *job) { return job->operand[job->wanted == TC_IMAGE]; }
/* The operand that is wanted, with its elements not set. */
tc_tensor *tc_conv_result(tc_call *c, const tc_conv_job *job, bool channels_last);
/* All three parts, of which the wanted one is new. Each is contiguous, or has its channels last. */
bool tc_conv_operands(tc_call *c, const tc_conv_job *job, bool channels_last, bool filter_channels_last,
                      tc_tensor **operand);
/* The job's bias, with the shape {K, 1, 1} that broadcasts over an output. */
tc_tensor *tc_conv_bias(tc_call *c, const tc_conv_job *job);
/* Adds it to the result, in place. */
tc_tensor *tc_conv_add_bias(tc_call *c, const tc_conv_job *job, tc_tensor *result);

/* The layout of all three operands in which a GPU convolves with no copy. cuda/ implements it. */
bool tc_gpu_convolves_channels_last(tc_call *c, tc_device device, tc_dtype dtype);

/* Hidden channels lie last, and a program sees them first: see hidden_layout.h. */
typedef enum tc_image_layout { TC_CHANNELS_FIRST, TC_CHANNELS_LAST, TC_CHANNELS_HIDDEN } tc_image_layout;

/* Four dimensions, with the elements not set. The second takes the dtype and the device of `like`. */
tc_tensor *tc_new_images(tc_call *c, const int64_t *shape, tc_dtype dtype, tc_device device, tc_image_layout layout);
static inline tc_tensor *tc_empty_images(tc_call *c, const int64_t *shape, const tc_tensor *like,
                                         tc_image_layout layout) {
  return tc_new_images(c, shape, like->dtype, like->device, layout);
}
/* Whether t is what a GPU's convolutions pass on, so that what is made from it had best have hidden channels too. */
static inline bool tc_is_between_convolutions(const tc_tensor *t) {
  return t->device != TC_CPU && t->storage->hidden && t->ndim == 4 && t->shape[1] > 1 && t->stride[1] == 1;
}
/* Casts and lays out in one pass. Nothing is recorded. */
tc_tensor *tc_copy_images(tc_call *c, tc_tensor *t, tc_dtype dtype, tc_image_layout layout);
/* t, or such a copy of it, contiguous or with its channels last. */
tc_tensor *tc_conv_laid_out(tc_call *c, tc_tensor *t, bool channels_last);

typedef tc_tensor *tc_convolver(tc_call *c, const tc_conv_job *job);

/* Runs a job in float32 when it holds halves, and adds the bias of an image: a convolver adds only an output's. */
tc_tensor *tc_convolve_widened(tc_call *c, const tc_conv_job *job, tc_convolver *convolve);
/* im2col and matrix products, on any device. For float32 and float64. */
tc_convolver tc_convolve_by_im2col;

/* What a library's plan is cached under. */
typedef struct tc_conv_key {
  tc_conv_shape shape;
  int64_t variant; /* all else that the plan depends on */
} tc_conv_key;
