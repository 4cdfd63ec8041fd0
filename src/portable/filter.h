/* The filters of average pooling and interpolation. Along one axis, each result is a weighted sum of a run of the
   image's elements, its taps. The CPU tabulates them, and a GPU's threads work them out as they go. */
#ifndef TC_PORTABLE_FILTER_H
#define TC_PORTABLE_FILTER_H

#include "portable/conv_axis.h"

/* A kernel may choose narrower types. */
#ifndef TC_FILTER_PLACE
#define TC_FILTER_PLACE int64_t
#define TC_FILTER_WEIGHT double
#endif
typedef TC_FILTER_PLACE tc_place;
typedef TC_FILTER_WEIGHT tc_weight;

typedef enum tc_filter_rule {
  TC_WINDOW_MEAN, /* of average pooling */
  TC_AREA,        /* equal shares of the elements that a result overlaps */
  TC_NEAREST,
  TC_NEAREST_EXACT,
  TC_LINEAR, /* these two blend the neighbours of a position; past the edge, the edge repeats */
  TC_CUBIC,
  TC_SMOOTH_LINEAR, /* these widen by as much as the image shrinks, stop at the edges, and have weights that sum to 1 */
  TC_SMOOTH_CUBIC
} tc_filter_rule;

/* whole + fraction / 2^64. Positions in float32 would be too coarse for a large image, and most GPUs are slow at
   float64. */
typedef struct tc_fixed {
  int64_t whole;
  uint64_t fraction;
} tc_fixed;

/* How `axis.output` results come from `axis.image` elements. The axis's other fields are for TC_WINDOW_MEAN. */
typedef struct tc_filter {
  tc_conv_axis axis;
  tc_fixed origin, step; /* result j lies at origin + j * step, where element i lies at i */
  int64_t reach;         /* how far past that its last tap may lie */
  /* In both precisions. For a window, the weight of every tap, or 0 for one over their count. For the nearest rules,
     the step. For the smooth ones, one over the width. */
  double scale;
  float scale32;
  bool counts_padding;
  bool is_identity; /* the other fields say the same */
} tc_filter;

/* The elements from `first` up to `end`, which is left out. Neither ever decreases from one result to the next. */
typedef struct tc_taps {
  tc_place first, end;
  tc_place whole; /* with `fraction`, the result's position */
  tc_weight fraction;
  tc_weight factor; /* that every weight has */
} tc_taps;

/* For a result below 2^32. */
TC_INLINE tc_fixed tc_filter_position(const tc_filter *f, uint32_t result) {
  uint64_t low = (uint64_t)result * (uint32_t)f->step.fraction;
  uint64_t high = (uint64_t)result * (uint32_t)(f->step.fraction >> 32) + (low >> 32);
  tc_fixed at = {f->origin.whole + result * f->step.whole, (high << 32 | (uint32_t)low) + f->origin.fraction};
  at.whole += (int64_t)(high >> 32) + (at.fraction < f->origin.fraction);
  return at;
}

/* Which of two neighbours is the nearer depends on rounding, so it is in float32, as PyTorch's is. */
TC_INLINE tc_place tc_nearest_element(tc_filter_rule rule, const tc_filter *f, tc_place result) {
  if (f->is_identity) return result;
  if (rule == TC_NEAREST_EXACT) return (tc_place)fmaf((float)result, f->scale32, 0.5F * f->scale32);
  return f->axis.output == 2 * f->axis.image ? result / 2 : (tc_place)((float)result * f->scale32);
}

/* A result's taps, but for their factor. */
TC_INLINE tc_taps tc_filter_span(tc_filter_rule rule, const tc_filter *f, tc_place result) {
  tc_taps t = {0, 0, 0, 0, 1};
  tc_place image = (tc_place)f->axis.image;
  if (rule == TC_WINDOW_MEAN) {
    t.first = result * (tc_place)f->axis.stride - (tc_place)f->axis.padding;
    t.end = t.first + (tc_place)f->axis.taps;
  } else if (rule == TC_AREA) {
    /* The step is rounded up, so a position that should be whole has a fraction below 2^32, and no other has. */
    tc_fixed next = tc_filter_position(f, (uint32_t)result + 1);
    t.first = (tc_place)tc_filter_position(f, (uint32_t)result).whole;
    t.end = (tc_place)next.whole + (next.fraction >> 32 != 0);
  } else if (rule == TC_NEAREST || rule == TC_NEAREST_EXACT) {
    t.first = tc_nearest_element(rule, f, result);
    t.end = t.first + 1;
  } else {
    tc_fixed at = tc_filter_position(f, (uint32_t)result);
    tc_place reach = rule == TC_LINEAR ? 1 : rule == TC_CUBIC ? 2 : (tc_place)f->reach;
    t.whole = (tc_place)at.whole;
    t.fraction = sizeof(tc_weight) == sizeof(float) ? (tc_weight)(uint32_t)(at.fraction >> 32) * 0x1p-32F
                                                    : (tc_weight)at.fraction * 0x1p-64F;
    t.first = t.whole + 1 - reach;
    t.end = t.whole + 1 + reach;
  }
  t.first = t.first < 0 ? 0 : t.first < image ? t.first : image - 1;
  t.end = t.end < image ? t.end : image;
  return t;
}

TC_INLINE tc_weight tc_filter_scale(const tc_filter *f) {
  return sizeof(tc_weight) == sizeof(float) ? (tc_weight)f->scale32 : (tc_weight)f->scale;
}

/* The triangle, or Keys' cubic convolution kernel, at an element. A distance that only rounding keeps from being whole
   is made so, and its weight is then exactly 0 or 1. */
TC_INLINE tc_weight tc_filter_curve(tc_filter_rule rule, const tc_filter *f, const tc_taps *t, tc_place element) {
  tc_weight x = fabs((tc_weight)(element - t->whole) - t->fraction);
  if (rule >= TC_SMOOTH_LINEAR) x *= tc_filter_scale(f);
  tc_weight whole = x < 0.5F ? 0 : x < 1.5F ? 1 : 2;
  if (fabs(x - whole) < (sizeof x == sizeof(float) ? 4e-7F : 1e-11F)) x = whole;
  if (rule == TC_LINEAR || rule == TC_SMOOTH_LINEAR) return x < 1 ? 1 - x : 0;
  tc_weight a = rule == TC_CUBIC ? -0.75F : -0.5F;
  return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

TC_INLINE tc_taps tc_filter_taps(tc_filter_rule rule, const tc_filter *f, tc_place result) {
  tc_taps t = tc_filter_span(rule, f, result);
  if (rule == TC_WINDOW_MEAN) {
    /* What ceil_mode adds past the padding never counts. */
    const tc_conv_axis *a = &f->axis;
    tc_place left = (tc_place)(a->image + 2 * a->padding) - result * (tc_place)a->stride, taps = (tc_place)a->taps;
    tc_place count = !f->counts_padding ? t.end - t.first : left < taps ? left : taps;
    t.factor = f->scale32 != 0 ? tc_filter_scale(f) : 1 / (tc_weight)count;
  } else if (rule == TC_AREA) {
    t.factor = 1 / (tc_weight)(t.end - t.first);
  } else if (rule >= TC_SMOOTH_LINEAR) {
    tc_weight total = 0;
    for (tc_place i = t.first; i < t.end; i++) total += tc_filter_curve(rule, f, &t, i);
    if (total != 0) t.factor = 1 / total;
  }
  return t;
}

/* The weight of one of the taps. Where it is 0, the element must not count, not even an infinity. */
TC_INLINE tc_weight tc_tap_weight(tc_filter_rule rule, const tc_filter *f, const tc_taps *t, tc_place element) {
  if (rule < TC_LINEAR) return t->factor;
  if (t->first + 1 == t->end) return 1;
  tc_weight weight = tc_filter_curve(rule, f, t, element);
  /* The edge also stands for what lies beyond it. With one neighbour on each side, it is then the only tap. */
  if (rule == TC_CUBIC) {
    for (tc_place i = t->whole - 1; element == 0 && i < 0; i++) weight += tc_filter_curve(rule, f, t, i);
    for (tc_place i = t->whole + 2; element == (tc_place)f->axis.image - 1 && i > element; i--)
      weight += tc_filter_curve(rule, f, t, i);
  }
  return weight * t->factor;
}

#endif
