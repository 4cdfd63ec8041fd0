/* One time step of an LSTM or a GRU, as a backend sees it, and the formulas that the backends share. */
#ifndef TC_PORTABLE_RECURRENT_H
#define TC_PORTABLE_RECURRENT_H

#include "portable/portable.h"

/* All that lies between one step's matrix product and the next one's. Each array is dense, with a row for each sample.
   A row has `hidden` elements, or that many for each gate: input, forget, candidate and output in an LSTM, and reset,
   update and candidate in a GRU.

   Arrays have the compute type of `dtype`, but for those marked as factors. These have `dtype` itself if piece_count is
   0. Otherwise they have the compute type too, and what the next product reads is also written to `pieces`, as that
   many arrays of `dtype` which add up to it. On the CPU, `dtype` is its own compute type. */
typedef struct tc_recurrent_job {
  int64_t batch, hidden;
  int32_t dtype, piece_count;
  bool gru, backward;
  bool keeps_gates; /* for a backward step; otherwise a forward one may leave anything in `gates` */
  /* The last product, as term_count arrays to add up: the state's share of the gates, or in a backward step that of
     the output's gradient, where there may be none. */
  int32_t term_count;
  const char *terms;
  char *pieces;
  char *gates;           /* a forward step replaces the input's share by the gates' values */
  char *candidate_share; /* of a GRU: the state's share of the candidate, if keeps_gates */
  char *before, *after;  /* c in an LSTM, and h in a GRU; they may be one array */

  const char *input_bias, *state_bias; /* one row each, or NULL */
  char *out;                           /* a factor: h */

  const char *out_gradient; /* a factor, or NULL */
  char *carried;            /* the gradient of `after`, which becomes that of `before`, the product's share aside */
  char *input_gradient;     /* a factor: of the input's share of the gates */
  char *state_gradient;     /* a factor: of the state's share, which is the same array in an LSTM */
} tc_recurrent_job;

TC_INLINE int tc_gate_count(bool gru) { return gru ? 3 : 4; }

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type. */
#define TC_CELL_FORMULAS(T, suffix)                                                                                    \
  /* Of the gates before their activations, and of the state before the step. In a GRU, the fourth is that of the      \
     state's share of the candidate. */                                                                                \
  typedef struct cell_gradients##suffix {                                                                              \
    T first, second, third, fourth, carried;                                                                           \
  } cell_gradients##suffix;                                                                                            \
                                                                                                                       \
  TC_INLINE T times##suffix(T a, T b) { return TC_STRONG_MUL(a, b); }                                                  \
                                                                                                                       \
  /* Each end is met exactly, as by lerp. */                                                                           \
  TC_INLINE T gru_state##suffix(T candidate, T h, T update) {                                                          \
    return (update < (T)0.5 ? candidate : h) + (update < (T)0.5 ? update : update - 1) * (h - candidate);              \
  }                                                                                                                    \
                                                                                                                       \
  /* `squashed` is tanh of the new c. */                                                                               \
  TC_INLINE cell_gradients##suffix lstm_gradients##suffix(T dh, T dc, T i, T f, T g, T o, T c, T squashed) {           \
    dc += times##suffix(dh, o * (1 - squashed * squashed));                                                            \
    cell_gradients##suffix d = {times##suffix(dc, g * (1 - i) * i), times##suffix(dc, times##suffix(c, (1 - f) * f)),  \
                                times##suffix(dc, i * (1 - g * g)), times##suffix(dh, squashed * (1 - o) * o),         \
                                times##suffix(dc, f)};                                                                 \
    return d;                                                                                                          \
  }                                                                                                                    \
                                                                                                                       \
  TC_INLINE cell_gradients##suffix gru_gradients##suffix(T dh, T r, T z, T n, T share, T h) {                          \
    T slope = (1 - z) * (1 - n * n);                                                                                   \
    cell_gradients##suffix d = {times##suffix(dh, times##suffix(share, slope * (1 - r) * r)),                          \
                                times##suffix(dh, times##suffix(h - n, (1 - z) * z)), times##suffix(dh, slope),        \
                                times##suffix(dh, slope * r), times##suffix(dh, z)};                                   \
    return d;                                                                                                          \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
