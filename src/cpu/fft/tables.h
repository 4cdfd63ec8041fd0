/* The roots of unity that Fourier transforms multiply by, kept for the lengths most recently met. */
#pragma once

#include "backend/plan_cache.h"
#include "core/call.h"

/* With w for e^(-2 pi i / length). */
typedef enum tc_table_kind {
  TC_ROOTS,    /* w^k, for k below `count` */
  TC_TWIDDLES, /* those of a tc_fft_lines, for lines of `count` elements: w^(element * line) */
  TC_CHIRP     /* w^(k^2 / 2), for k below the length; then `count` zeros, for the first user to replace */
} tc_table_kind;

typedef struct tc_table_key {
  int64_t kind, dtype, length, count;
} tc_table_key;

typedef struct tc_table {
  tc_cache_entry entry;
  tc_table_key key;
  bool is_complete;         /* the zeros of a chirp have been replaced */
  _Alignas(16) char data[]; /* complex elements */
} tc_table;

/* The caller has the table to itself, until it keeps it. The second takes NULL. */
tc_table *tc_take_table(tc_call *c, tc_table_key key);
void tc_keep_table(tc_table *table);
