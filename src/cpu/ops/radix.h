/* Puts part of one row in order, by radix from the highest digit down. Buckets that hold none of that part are left
   as they are, so the time is linear in the row's length, whatever its elements. */
#pragma once

#include "core/call.h"
#include "cpu/ops/sort_kernels.h"

enum { TC_RADIX_BITS = 11, TC_RADIX = 1 << TC_RADIX_BITS };

/* The threads that work on one row. Each share has TC_RADIX counts. */
typedef struct tc_sort_team {
  const tc_state *state;
  int64_t shares, *counts;
} tc_sort_team;

typedef struct tc_ranking {
  tc_key_format format;
  const char *in;
  int64_t length, first, count; /* as in tc_sort_job */
  tc_item *items, *spare;       /* room for `length` in each */
} tc_ranking;

/* Leaves the wanted items from items[first] on, and says how they are packed.
   With no team, the calling thread works alone. */
tc_packing tc_rank(const tc_ranking *row, const tc_sort_team *team);
