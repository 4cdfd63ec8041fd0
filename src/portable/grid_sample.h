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

/* The element that a tap reads, given where it would lie in an endless image. `reflects` is 0 or 1. Mirrors stand on
   the first and the last element if `gap` is 0, and at their outer edges if it is 1. */
TC_INLINE int32_t tc_grid_element(int32_t at, int32_t last, int32_t reflects, int32_t gap) {
  int32_t below = at < 0 ? -at - gap : 0, above = at > last ? at - last - gap : 0;
  int32_t edge = at < 0 ? 0 : at > last ? last : at, element = edge + reflects * (below - above);
  element = element < 0 ? 0 : element;
  return element > last ? last : element;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type. */
#define TC_GRID_FORMULAS(T, suffix)                                                                                    \
  /* What the formulas need of an axis, as numbers that spare them any branch. Positions are kept from `low` to        \
     `high`. Without mirrors, the period and its frequency are 0, and `mirror` is 1, not -1. */                        \
  typedef struct ruler##suffix {                                                                                       \
    T half, origin, low, high, period, frequency, mirror;                                                              \
    T turned, clamped; /* the chain rule's factors for the axis's derivative, in a reflection and past the limits */   \
  } ruler##suffix;                                                                                                     \
                                                                                                                       \
  TC_INLINE ruler##suffix ruler_of##suffix(const tc_grid_job *job, const tc_grid_axis *a) {                            \
    bool reflects = job->padding == TC_GRID_REFLECTION;                                                                \
    T span = (T)(a->size - job->align_corners), margin = job->padding == TC_GRID_ZEROS || job->taps == 4 ? 3 : 0;      \
    ruler##suffix r;                                                                                                   \
    r.half = span / 2;                                                                                                 \
    r.origin = job->align_corners ? 0 : (T)-0.5;                                                                       \
    r.low = -margin;                                                                                                   \
    r.high = (T)(a->size - 1) + margin;                                                                                \
    r.period = reflects ? 2 * span : 0;                                                                                \
    r.frequency = r.period > 0 ? 1 / r.period : 0;                                                                     \
    r.mirror = reflects ? -1 : 1;                                                                                      \
    r.turned = a->order % 2 ? r.mirror : 1;                                                                            \
    r.clamped = a->order == 0;                                                                                         \
    return r;                                                                                                          \
  }                                                                                                                    \
                                                                                                                       \
  TC_INLINE T clamp##suffix(T x, T low, T high) {                                                                      \
    x = x > low ? x : low;                                                                                             \
    return x < high ? x : high;                                                                                        \
  }                                                                                                                    \
                                                                                                                       \
  /* NaN counts as -1. */                                                                                              \
  TC_INLINE T bounded##suffix(T x) { return x == x ? clamp##suffix(x, (T)-1e18, (T)1e18) : -1; }                       \
                                                                                                                       \
  /* Of a bounded coordinate from the image's start, or with mirrors from the nearest reflection of that. */           \
  TC_INLINE T distance##suffix(ruler##suffix r, T coordinate) {                                                        \
    T d = (coordinate + 1) * r.half;                                                                                   \
    return d - r.period * rint##suffix(d * r.frequency);                                                               \
  }                                                                                                                    \
                                                                                                                       \
  TC_INLINE T position##suffix(ruler##suffix r, T distance) {                                                          \
    T mirrored = distance * r.mirror;                                                                                  \
    return clamp##suffix((mirrored > distance ? mirrored : distance) + r.origin, r.low, r.high);                       \
  }                                                                                                                    \
                                                                                                                       \
  TC_INLINE T direction##suffix(ruler##suffix r, T distance, T position) {                                             \
    T sign = distance < 0 ? r.turned : 1;                                                                              \
    sign = position > r.low ? sign : r.clamped;                                                                        \
    return position < r.high ? sign : r.clamped;                                                                       \
  }                                                                                                                    \
                                                                                                                       \
  TC_INLINE T cubic##suffix(const float *curve, T t) {                                                                 \
    return curve[0] + t * (curve[1] + t * (curve[2] + t * curve[3]));                                                  \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
