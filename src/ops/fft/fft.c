/* Fourier transforms along any dimensions, which are brought to the end for the primitive, and their gradients. */
#include "ops/fft/fft.h"

#include "backend/backend.h"
#include "core/layout.h"
#include "ops/basic/complex.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/record.h"
#include "ops/shape/dimension_views.h"
#include "ops/shape/pad.h"
#include "ops/shape/repeat.h"
#include "ops/shape/views.h"

#include <inttypes.h>
#include <math.h>

static int64_t last_length(const tc_fft_job *job) { return job->shape[job->rank - 1]; }

/* In the spectrum of a real signal, frequency 0 and that of half the sampling rate are their own mirror images. The CPU
   ignores what does not fit that, and cuFFT's result would be undefined, so it is taken out of `spectrum` in place. */
static void make_hermitian(tc_call *c, tc_tensor *spectrum, const tc_fft_job *job) {
  int64_t n = last_length(job);
  tc_box box;
  tc_whole_box(&box, spectrum);
  box.dim[spectrum->ndim - 1].length = n % 2 ? 1 : 2;
  box.dim[spectrum->ndim - 1].step = tc_int_max(1, n / 2);
  tc_tensor *ends = tc_slice(c, spectrum, &box);
  if (job->rank == 1) {
    tc_filled(c, tc_imag_part(c, ends), tc_integer(0));
    return;
  }
  tc_ints dims = {job->rank - 1, {-2, -3}}, shifts = {job->rank - 1, {1, 1}};
  tc_tensor *half = TC_APPLY(c, mul, ends, tc_float(c, 0.5));
  tc_copy_(c, ends, TC_APPLY(c, add, half, tc_conj(c, tc_roll(c, tc_flip(c, half, &dims), &shifts, &dims))));
}

/* t as the job's device needs it. Nothing is recorded. */
static tc_tensor *prepared(tc_call *c, tc_tensor *t, const tc_fft_job *job) {
  tc_tensor *plain = tc_alias(c, t);
  if (!plain || t->device == TC_CPU) return tc_contiguous(c, plain);
  bool is_aligned = (uintptr_t)tc_data(t) % (2 * tc_dtype_size(job->dtype)) == 0;
  if (is_aligned && job->kind != TC_FFT_TO_REAL) return tc_contiguous(c, plain);
  tc_tensor *copy = tc_contiguous_copy(c, plain);
  if (copy && job->kind == TC_FFT_TO_REAL) make_hermitian(c, copy, job);
  return copy;
}

static tc_gradient_fn transform_gradient;

/* Over t's last dimensions, which fit the job's shape. Its batch and arrays are not yet set. */
static tc_tensor *transform_last(tc_call *c, tc_tensor *t, tc_fft_job job) {
  if (!t || c->failed) return NULL;
  tc_ints shape = tc_shape_of(t);
  shape.at[t->ndim - 1] = job.kind == TC_FFT_OF_REAL ? last_length(&job) / 2 + 1 : last_length(&job);
  tc_dtype dtype = job.kind == TC_FFT_TO_REAL ? job.dtype : tc_complex_dtype(job.dtype);
  tc_tensor *out = tc_empty(c, shape.count, shape.at, dtype, t->device);
  if (out && out->numel > 0) {
    tc_scope scope = tc_scope_open(c);
    tc_fft_job whole = job;
    whole.in = tc_data_or_null(prepared(c, t, &job));
    whole.out = tc_data(out);
    whole.batch = tc_count_elements(c, t->ndim - job.rank, t->shape);
    if (t->device != TC_CPU) whole.scale = 1;
    if (!c->failed && tc_launch_fft(c, t->device, &whole) && whole.scale != job.scale)
      TC_APPLY_(c, mul, out, tc_float(c, job.scale));
    tc_scope_close(c, scope, NULL);
  }
  return c->failed ? NULL : tc_record(c, out, &(tc_recipe){.gradient = transform_gradient, TC_INPUTS(t), TC_DATA(job)});
}

/* Scales, in place, the elements of a half spectrum that also stand for their mirror images. */
static tc_tensor *with_pairs_scaled(tc_call *c, tc_tensor *spectrum, int64_t n, double factor) {
  return TC_APPLY_(c, mul, tc_narrow(c, spectrum, -1, n > 1, (n - 1) / 2), tc_float(c, factor)) ? spectrum : NULL;
}

/* The adjoint of a transform is the one in the other direction. */
static tc_tensor *transform_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  (void)input;
  tc_fft_job job = *(const tc_fft_job *)node->data;
  job.inverse = !job.inverse;
  if (job.kind == TC_COMPLEX_FFT) return transform_last(c, g[0], job);
  job.kind = job.inverse ? TC_FFT_TO_REAL : TC_FFT_OF_REAL;
  if (job.inverse)
    return transform_last(c, with_pairs_scaled(c, tc_contiguous_copy(c, g[0]), last_length(&job), 0.5), job);
  return with_pairs_scaled(c, transform_last(c, g[0], job), last_length(&job), 2);
}

static tc_tensor *resized(tc_call *c, tc_tensor *t, int dim, int64_t size) {
  if (!t || t->shape[dim] == size) return t;
  if (t->shape[dim] > size) return tc_narrow(c, t, dim, 0, size);
  int64_t amounts[2 * TC_MAX_DIMS] = {0}, count = 2 * (int64_t)(t->ndim - dim);
  amounts[count - 1] = size - t->shape[dim];
  return tc_pad(c, t, count, amounts, TC_PAD_CONSTANT, tc_integer(0));
}

/* A job takes the last few of the dimensions. The others are complex transforms, on the side of the spectrum. */
static tc_tensor *transform_along(tc_call *c, tc_tensor *t, tc_fft_job job, tc_ints dims, const int64_t *sizes) {
  if (!t || dims.count == 0) return t;
  job.rank = (int)tc_int_min(dims.count, TC_MAX_FFT_RANK);
  dims.count -= job.rank;
  tc_fft_job rest = {.kind = TC_COMPLEX_FFT, .dtype = job.dtype, .inverse = job.inverse, .scale = 1};
  if (job.kind == TC_FFT_TO_REAL && !(t = transform_along(c, t, rest, dims, sizes))) return NULL;
  tc_ints places = {.count = job.rank}, ends = {.count = job.rank};
  bool are_last = true;
  for (int d = 0; d < job.rank; d++) {
    job.shape[d] = sizes[dims.count + d];
    places.at[d] = dims.at[dims.count + d];
    ends.at[d] = t->ndim - job.rank + d;
    are_last = are_last && places.at[d] == ends.at[d];
  }
  t = are_last ? transform_last(c, t, job)
               : tc_movedim(c, transform_last(c, tc_movedim(c, t, &places, &ends), job), &ends, &places);
  return job.kind == TC_FFT_TO_REAL ? t : transform_along(c, t, rest, dims, sizes);
}

static bool find_dims(tc_call *c, const tc_tensor *t, tc_transform how, tc_ints *dims) {
  *dims = how.dims ? *how.dims : (tc_ints){.count = how.sizes ? how.sizes->count : t->ndim};
  if (how.sizes && how.sizes->count != dims->count)
    return tc_fail(c, "s has %d sizes, but dim names %d dimensions", how.sizes->count, dims->count);
  if (dims->count > t->ndim)
    return tc_fail(c, "cannot transform %d dimensions of shape %s", dims->count, tc_shape_text(t).s);
  if (dims->count == 0 && how.kind != TC_COMPLEX_FFT) return tc_fail(c, "needs at least one dimension to transform");
  if (how.dims && tc_wrap_dims(c, dims, t->ndim) < 0) return false;
  for (int i = 0; i < dims->count; i++)
    dims->at[i] = how.dims ? tc_wrap_dim(c, dims->at[i], t->ndim) : t->ndim - dims->count + i;
  return true;
}

tc_tensor *tc_fft(tc_call *c, tc_tensor *t, tc_transform how) {
  tc_ints dims;
  if (!t || !find_dims(c, t, how, &dims)) return NULL;
  if (how.kind == TC_FFT_OF_REAL && tc_is_complex(t->dtype))
    return tc_fail(c, "needs a real signal, not %s; fft takes a complex one", tc_dtype_name(t->dtype));
  tc_dtype dtype = tc_complex_dtype(tc_is_inexact(t->dtype) ? t->dtype : c->state->default_dtype);
  tc_fft_job job = {.kind = how.kind, .dtype = tc_real_dtype(dtype), .inverse = how.inverse};
  int64_t sizes[TC_MAX_DIMS];
  double samples = 1;
  for (int i = 0; i < dims.count && t; i++) {
    bool is_half = how.kind == TC_FFT_TO_REAL && i == dims.count - 1;
    int64_t own = t->shape[dims.at[i]];
    sizes[i] = how.sizes && how.sizes->at[i] != -1 ? how.sizes->at[i] : is_half ? 2 * (own - 1) : own;
    if (sizes[i] < 1)
      return tc_fail(c, "a transform needs at least 1 sample, not %" PRId64 ", along dimension %d", sizes[i],
                     (int)dims.at[i] + 1);
    t = resized(c, t, (int)dims.at[i], is_half ? sizes[i] / 2 + 1 : sizes[i]);
    samples *= (double)sizes[i];
  }
  if (dims.count == 0) return tc_copy_to(c, t, TC_NO_DEVICE, dtype);
  job.scale = how.norm == TC_NORM_ORTHO                       ? 1 / sqrt(samples)
              : how.inverse == (how.norm == TC_NORM_BACKWARD) ? 1 / samples
                                                              : 1;
  t = tc_cast(c, t, how.kind == TC_FFT_OF_REAL ? job.dtype : dtype);
  /* A real signal is its own conjugate, so its transforms in the two directions are conjugates. */
  if (how.kind != TC_COMPLEX_FFT) job.inverse = how.kind == TC_FFT_TO_REAL;
  if (job.inverse == how.inverse) return transform_along(c, t, job, dims, sizes);
  return job.inverse ? transform_along(c, tc_conj(c, t), job, dims, sizes)
                     : tc_conj(c, transform_along(c, t, job, dims, sizes));
}

tc_tensor *tc_fftshift(tc_call *c, tc_tensor *t, const tc_ints *dims, bool inverse) {
  if (t->ndim == 0) return tc_clone(c, t);
  tc_ints along = dims->count ? *dims : (tc_ints){.count = t->ndim}, shifts = {.count = along.count};
  for (int i = 0; i < along.count; i++) {
    along.at[i] = dims->count ? tc_wrap_dim(c, dims->at[i], t->ndim) : i;
    if (c->failed) return NULL;
    shifts.at[i] = (t->shape[along.at[i]] + inverse) / 2;
  }
  return tc_roll(c, t, &shifts, &along);
}

tc_tensor *tc_fftfreq(tc_call *c, int64_t n, double spacing, bool of_real, tc_dtype dtype, tc_device device) {
  if (n < 0) return tc_fail(c, "n must be 0 or more, not %" PRId64, n);
  if (!tc_is_float(dtype)) return tc_fail(c, "needs a floating-point dtype, not %s", tc_dtype_name(dtype));
  tc_tensor *k = tc_arange(c, tc_integer(of_real ? 0 : -(n / 2)), tc_integer(n / 2 + (of_real || n % 2)), tc_integer(1),
                           false, TC_FLOAT64, device);
  if (k && !of_real) k = tc_fftshift(c, k, &(tc_ints){0}, true);
  return tc_cast(c, TC_APPLY(c, div, k, tc_float(c, (double)n * spacing)), dtype);
}
