/* The short-time Fourier transform: the spectra of overlapping frames, as {..., frequencies, frames}, and its inverse.
 */
#pragma once

#include "backend/jobs/pad.h"
#include "core/tensor.h"

typedef struct tc_framing {
  int64_t length, hop, window_length;
  tc_tensor *window; /* NULL for ones. It lies in the middle of a frame. */
  bool center;       /* the signal is padded by half a frame at each end */
  bool normalized, onesided;
} tc_framing;

/* With `aligns`, and no centring, it is the first window that starts with the signal, and not the first frame. */
tc_tensor *tc_stft(tc_call *c, tc_tensor *t, tc_framing framing, tc_pad_mode mode, bool aligns);
/* `length` may be NULL. It waits for a GPU. */
tc_tensor *tc_istft(tc_call *c, tc_tensor *spectra, tc_framing framing, const int64_t *length, bool is_complex);
