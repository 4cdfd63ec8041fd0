/* The short-time Fourier transform, and its inverse by overlap-add (Griffin and Lim, 1984). */
#include "ops/fft/stft.h"

#include "core/integers.h"
#include "ops/basic/compare.h"
#include "ops/basic/complex.h"
#include "ops/basic/copy.h"
#include "ops/basic/elementwise.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/fft/fft.h"
#include "ops/linalg/matmul.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/dimension_views.h"
#include "ops/shape/pad.h"

#include <inttypes.h>

static bool check_framing(tc_call *c, const tc_tensor *t, const tc_framing *f) {
  if (f->length < 1 || f->length > TC_MAX_ELEMENTS || f->hop < 1 || f->hop > TC_MAX_ELEMENTS)
    return tc_fail(c, "n_fft and hop_length must be sizes from 1, not %" PRId64 " and %" PRId64, f->length, f->hop);
  if (f->window_length < 1 || f->window_length > f->length)
    return tc_fail(c, "win_length must be from 1 to n_fft, %" PRId64 ", not %" PRId64, f->length, f->window_length);
  if (f->window && !tc_has_shape(f->window, 1, &f->window_length))
    return tc_fail(c, "the window must have the shape {win_length}, {%" PRId64 "}, not %s", f->window_length,
                   tc_shape_text(f->window).s);
  return !f->window || tc_check_same_device(c, t->device, f->window->device);
}

/* With zeros before and after the last dimension. */
static tc_tensor *padded(tc_call *c, tc_tensor *t, int64_t before, int64_t after) {
  return before || after ? tc_pad(c, t, 2, (int64_t[]){before, after}, TC_PAD_CONSTANT, tc_integer(0)) : t;
}

static tc_tensor *with_margins(tc_call *c, tc_tensor *t, const tc_framing *f) {
  int64_t margins = f->length - f->window_length;
  return padded(c, t, margins / 2, margins - margins / 2);
}

static tc_tensor *whole_window(tc_call *c, const tc_tensor *t, const tc_framing *f) {
  if (f->window) return with_margins(c, tc_widen(c, f->window), f);
  return with_margins(
      c, tc_filled(c, tc_empty(c, 1, &f->window_length, tc_real_dtype(t->dtype), t->device), tc_integer(1)), f);
}

static tc_tensor *transform_frames(tc_call *c, tc_tensor *t, const tc_framing *f, tc_fft_kind kind, bool inverse) {
  tc_fft_norm norm = f->normalized ? TC_NORM_ORTHO : TC_NORM_BACKWARD;
  return tc_fft(c, t,
                (tc_transform){.kind = kind, .inverse = inverse, .norm = norm, .sizes = &(tc_ints){1, {f->length}}});
}

/* Padding in the other modes wants a batch before the dimension that it pads. */
static tc_tensor *centred(tc_call *c, tc_tensor *t, int64_t half, tc_pad_mode mode) {
  tc_ints shape = tc_shape_of(t);
  tc_tensor *rows =
      tc_reshape(c, t, &(tc_ints){3, {tc_count_elements(c, t->ndim - 1, t->shape), 1, t->shape[t->ndim - 1]}});
  shape.at[t->ndim - 1] += 2 * half;
  return tc_reshape(c, tc_pad(c, rows, 2, (int64_t[]){half, half}, mode, tc_integer(0)), &shape);
}

tc_tensor *tc_stft(tc_call *c, tc_tensor *t, tc_framing f, tc_pad_mode mode, bool aligns) {
  if (!t || !check_framing(c, t, &f) || (!tc_is_complex(t->dtype) && !tc_check_float(c, t))) return NULL;
  if (t->ndim == 0) return tc_fail(c, "needs a signal or a batch of them, not shape {}");
  if (f.onesided && (tc_is_complex(t->dtype) || (f.window && tc_is_complex(f.window->dtype))))
    return tc_fail(c, "a complex signal or window has no one-sided spectrum; leave onesided out");
  if (!(t = tc_widen(c, t))) return NULL;
  t = f.center ? centred(c, t, f.length / 2, mode) : aligns ? with_margins(c, t, &f) : t;
  if (!t) return NULL;
  if (t->shape[t->ndim - 1] < f.length)
    return tc_fail(c, "n_fft is %" PRId64 ", but the signal has only %" PRId64 " samples", f.length,
                   t->shape[t->ndim - 1]);
  tc_tensor *frames = tc_unfold(c, t, -1, f.length, f.hop);
  if (f.window || f.window_length < f.length) frames = TC_APPLY(c, mul, frames, whole_window(c, t, &f));
  return tc_mT(c, transform_frames(c, frames, &f, f.onesided ? TC_FFT_OF_REAL : TC_COMPLEX_FFT, false));
}

/* Adds up frames that start `hop` apart. They are cut into pieces of that length, and a row is made of each frame's
   i-th piece. Read again as rows that are one piece shorter, row i has moved on by i pieces, and the rows can be
   summed. */
static tc_tensor *overlap_add(tc_call *c, tc_tensor *frames, int64_t hop) {
  if (!frames) return NULL;
  int64_t count = tc_height(frames), length = tc_width(frames), pieces = tc_ceil_div(length, hop);
  int64_t row = (count + pieces - 1) * hop;
  tc_tensor *cut = tc_unflatten(c, padded(c, frames, 0, pieces * hop - length), -1, &(tc_ints){2, {pieces, hop}});
  tc_tensor *rows =
      tc_pad(c, tc_transpose(c, cut, -3, -2), 4, (int64_t[]){0, 0, 0, pieces}, TC_PAD_CONSTANT, tc_integer(0));
  rows =
      tc_unflatten(c, tc_narrow(c, tc_flatten(c, rows, -3, -1), -1, 0, pieces * row), -1, &(tc_ints){2, {pieces, row}});
  return rows ? tc_sum(c, rows, 1 << (rows->ndim - 2), false, TC_NO_DTYPE) : NULL;
}

static bool check_spectra(tc_call *c, const tc_tensor *t, const tc_framing *f, bool is_complex) {
  int64_t frequencies = f->onesided ? f->length / 2 + 1 : f->length;
  if (!tc_is_complex(t->dtype))
    return tc_fail(c, "needs complex spectra, as stft gives them, not %s", tc_dtype_name(t->dtype));
  if (t->ndim < 2 || tc_height(t) != frequencies || tc_width(t) == 0)
    return tc_fail(c, "needs the shape {..., %" PRId64 ", frames}, not %s", frequencies, tc_shape_text(t).s);
  if (f->hop > f->window_length)
    return tc_fail(c, "hop_length must not pass win_length, %" PRId64 ", but it is %" PRId64, f->window_length, f->hop);
  if (is_complex)
    return !f->onesided || tc_fail(c, "a one-sided spectrum is a real signal's; leave return_complex out");
  return !f->window || !tc_is_complex(f->window->dtype) || tc_fail(c, "a complex window needs return_complex = true");
}

tc_tensor *tc_istft(tc_call *c, tc_tensor *spectra, tc_framing f, const int64_t *length, bool is_complex) {
  const double negligible = 1e-11;
  if (!spectra || !check_framing(c, spectra, &f) || !check_spectra(c, spectra, &f, is_complex)) return NULL;
  if (length && *length < 0) return tc_fail(c, "length must be 0 or more, not %" PRId64, *length);
  int64_t count = tc_width(spectra), start = f.center ? f.length / 2 : 0,
          covered = (count - 1) * f.hop + f.length - start;
  int64_t wanted = length ? *length : covered - start, kept = tc_int_min(wanted, covered);
  tc_tensor *window = whole_window(c, spectra, &f);
  tc_tensor *frames = transform_frames(c, tc_mT(c, spectra), &f, is_complex ? TC_COMPLEX_FFT : TC_FFT_TO_REAL, true);
  tc_tensor *squares = tc_expand(c, TC_APPLY(c, mul, window, window), &(tc_ints){2, {count, f.length}});
  tc_tensor *sums = tc_narrow(c, overlap_add(c, TC_APPLY(c, mul, frames, window), f.hop), -1, start, kept);
  tc_tensor *envelope = tc_narrow(c, overlap_add(c, squares, f.hop), -1, start, kept);
  tc_tensor *gap = tc_any(c, TC_APPLY(c, lt, TC_APPLY(c, abs, envelope), tc_float(c, negligible)), TC_ALL_DIMS, false);
  if (gap && tc_truth(c, gap))
    return tc_fail(
        c, "some sample is 0 in every window over it, and cannot be recovered; use a shorter hop_length, or center");
  return padded(c, TC_APPLY(c, div, sums, envelope), 0, wanted - kept);
}
