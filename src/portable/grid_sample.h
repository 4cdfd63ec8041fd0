/* Sampling of images or volumes at the points of a grid, as a backend sees it, and the formulas that backends share. */
#ifndef TC_PORTABLE_GRID_SAMPLE_H
#define TC_PORTABLE_GRID_SAMPLE_H

#include "portable/portable.h"

typedef enum tc_grid_padding { TC_GRID_ZEROS, TC_GRID_BORDER, TC_GRID_REFLECTION } tc_grid_padding;

/* The weight of tap k is a cubic in the point's distance from the element before it, with the coefficients curve[k],
   lowest first. For a derivative along this axis, it has been differentiated `order` times. */
typedef struct tc_grid_axis {
  int32_t size, stride, order;
  float curve[4][4];
} tc_grid_axis;

/* Each sample is a weighted sum of `taps` elements along each of `dims` axes: 1 for the nearest, 2 for a linear blend,
   and 4 for a cubic one. `transposed` adds each sample to those elements instead, by the same weights. */
typedef struct tc_grid_job {
  char *image, *samples; /* the second is dense: {batch, channels, points} */
  const char *grid;      /* {batch, points, dims}, dense within a batch, from -1 to 1 across the image */
  int64_t batch, channels, points;
  int64_t batch_stride, channel_stride, grid_stride;
  tc_grid_axis axis[3]; /* in the grid's order, the width first */
  int32_t dims, taps, padding;
  bool doubles, align_corners, transposed;
} tc_grid_job;

/* The element that a tap reads, given where it would lie in an endless image. Mirrors stand on the first and the last
   element with align_corners, and otherwise at their outer edges. */
TC_INLINE int32_t tc_grid_element(int32_t at, int32_t size, bool reflects, bool align_corners) {
  int32_t last = size - 1, gap = !align_corners;
  int32_t mirrored = at < 0 ? -at - gap : at > last ? last - (at - last) + gap : at;
  at = reflects ? mirrored : at;
  return at < 0 ? 0 : at > last ? last : at;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type. */
#define TC_GRID_FORMULAS(T, suffix)                                                                                    \
  /* What the formulas need of an axis, in their own type. Positions are kept from `low` to `high`. */                 \
  typedef struct ruler##suffix {                                                                                       \
    T half, origin, low, high, period, frequency;                                                                      \
  } ruler##suffix;                                                                                                     \
                                                                                                                       \
  TC_INLINE ruler##suffix ruler_of##suffix(int32_t size, int32_t taps, int32_t padding, bool align_corners) {          \
    T span = (T)(size - align_corners), margin = padding == TC_GRID_ZEROS || taps == 4 ? 3 : 0;                        \
    T period = padding == TC_GRID_REFLECTION ? 2 * span : 0;                                                           \
    ruler##suffix r = {span / 2, align_corners ? 0 : (T)-0.5, -margin, (T)(size - 1) + margin,                         \
                       period,   period > 0 ? 1 / period : 0};                                                         \
    return r;                                                                                                          \
  }                                                                                                                    \
                                                                                                                       \
  /* From the image's start, or with mirrors from the nearest reflection of that. NaN counts as -1. */                 \
  TC_INLINE T distance##suffix(ruler##suffix r, T coordinate) {                                                        \
    T d = coordinate == coordinate ? (coordinate + 1) * r.half : 0;                                                    \
    return r.period > 0 ? d - r.period * rint##suffix(d * r.frequency) : d;                                            \
  }                                                                                                                    \
                                                                                                                       \
  TC_INLINE T position##suffix(ruler##suffix r, T distance) {                                                          \
    T x = (r.period > 0 ? fabs##suffix(distance) : distance) + r.origin;                                               \
    x = x > r.low ? x : r.low;                                                                                         \
    return x < r.high ? x : r.high;                                                                                    \
  }                                                                                                                    \
                                                                                                                       \
  /* The chain rule's factor for a derivative of that order: a mirror turns it round, and a clamp makes it 0. */       \
  TC_INLINE T direction##suffix(ruler##suffix r, T distance, T position, int32_t order) {                              \
    T sign = (r.period > 0) & (distance < 0) & (order % 2) ? -1 : 1;                                                   \
    return (order == 0) | ((position > r.low) & (position < r.high)) ? sign : 0;                                       \
  }                                                                                                                    \
                                                                                                                       \
  TC_INLINE T cubic##suffix(const float *curve, T t) {                                                                 \
    return curve[0] + t * (curve[1] + t * (curve[2] + t * curve[3]));                                                  \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
