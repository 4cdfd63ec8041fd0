/* The jobs of sorting and searching. Both work on contiguous rows, and compare elements by the keys of sort_keys.h. */
#ifndef TC_PORTABLE_SORT_H
#define TC_PORTABLE_SORT_H

#include "portable/sort_keys.h"

/* Gives `count` places of each row's stable order, from place `first` on: all of it, its top, or its middle.
   Only as much is sorted as that needs. */
typedef struct tc_sort_job {
  tc_key_format format;
  int64_t rows, length, first, count;
  const char *in;
  char *values;       /* `count` for each row, with the bits that they had; may be NULL */
  int64_t *positions; /* where those are in their row, counted from 1 */
} tc_sort_job;

/* For each value, 1 + how many elements of its sorted row are below it, or with `right` are not above it. */
typedef struct tc_search_job {
  tc_key_format format;
  int64_t rows, length, count; /* each row has `count` values */
  const char *sorted, *values;
  int64_t *positions;
  bool right;
} tc_search_job;

#endif
