/* The inner loops of sorting and searching.

   Sorting moves items. An item is a word with the high bits of an element's key above the element's position, so
   items are distinct, and their order as integers is the stable one. The top bit is clear, because more instruction
   sets compare signed words. */
#pragma once

#include "portable/sort.h"

typedef int64_t tc_item;

/* So few items are sorted by comparing each with every other. */
enum { TC_FEW_ITEMS = 32 };

/* The most places, and the longest row, for `shortlist`. */
enum { TC_SHORTLIST_PLACES = 16, TC_SHORTLIST_ROW = 2048 };

/* An item holds (key - base) >> shift, less the bits that do not fit. */
typedef struct tc_packing {
  tc_key_format format;
  uint64_t base;
  int shift, position_bits;
} tc_packing;

static inline tc_item tc_item_of(const tc_packing *p, uint64_t key, int64_t position) {
  return (tc_item)(((key - p->base) >> p->shift << p->position_bits | (uint64_t)position) & INT64_MAX);
}

static inline int64_t tc_item_position(tc_item item, int bits) { return item & ((INT64_C(1) << bits) - 1); }

typedef struct tc_span {
  uint64_t min, max;
} tc_span;

/* For one size of element. */
/* Searches one sorted row for the values that have these keys. */
typedef void tc_search_kernel(const tc_search_job *job, const void *sorted, int64_t n, const uint64_t *keys,
                              int64_t *positions);

typedef struct tc_order_kernels {
  tc_span (*span)(tc_key_format format, int64_t n, const void *in);
  void (*keys)(tc_key_format format, int64_t n, uint64_t *out, const void *in);
  /* Lists, in the row's order, keys and positions from 0 among which are the `places` least, and says how many. */
  int64_t (*shortlist)(tc_key_format format, int64_t n, const void *in, int64_t places, uint64_t *keys,
                       int64_t *positions);
  /* Makes items of the elements from `begin` to before `end`. */
  void (*pack)(tc_packing packing, int64_t begin, int64_t end, tc_item *out, const void *in);
  /* Turns items into positions from 1, which may take their place, and fetches the values unless that is NULL. */
  void (*unpack)(tc_packing packing, int64_t n, const tc_item *items, int64_t *positions, void *values, const void *in);
  tc_search_kernel *search;
} tc_order_kernels;

typedef enum tc_trend { TC_MIXED, TC_RISING, TC_FALLING } tc_trend;

typedef struct tc_item_kernels {
  /* At most TC_FEW_ITEMS. `out` may be `in`. */
  void (*sort_few)(int64_t n, tc_item *out, const tc_item *in);
  /* Finds the least and the greatest, and says whether the items are in order or in reverse. */
  tc_trend (*survey)(int64_t n, const tc_item *items, tc_span *span);
  tc_search_kernel *search; /* in a row that is keys already */
} tc_item_kernels;
