/* Tables of numbers as text. docs/topics/csv.md has the rules. */
#pragma once

#include "core/tensor.h"

typedef enum tc_csv_header { TC_HEADER_UNKNOWN, TC_HEADER_ABSENT, TC_HEADER_PRESENT } tc_csv_header;

/* A name, or else a position: from 0, or negative from the end. */
typedef struct tc_csv_column {
  const char *name;
  int64_t position;
} tc_csv_column;

/* A column whose text stands for numbers: dates for their seconds, or labels for their places, from 1, in a list. */
typedef struct tc_csv_coding {
  tc_csv_column column;
  bool is_date;
  int64_t label_count;
  const char *const *labels; /* if NULL, the reader leaves those of the file here, sorted, and the call holds them */
} tc_csv_coding;

typedef struct tc_csv_options {
  char sep, decimal; /* 0 for what the file shows */
  bool keep_empty_rows;
  bool exact; /* nobody asked for the dtype, so it may round no integer */
  tc_csv_header header;
  int64_t skip;
  int64_t column_count; /* 0 for all */
  const tc_csv_column *columns;
  const char *comment; /* what opens one: NULL for "# ", which may be in doubt, or "" for nothing */
  int64_t na_count;
  const char *const *na_values;
  int64_t coding_count;
  tc_csv_coding *codings;
  tc_dtype dtype;
  tc_device device;
} tc_csv_options;

/* *names is NULL, or a string for each column, one after another, which the call holds. */
tc_tensor *tc_read_csv(tc_call *c, const char *path, const tc_csv_options *options, const char **names);

/* The number of columns that t is written as. Fails with -1. */
int64_t tc_csv_width(tc_call *c, const tc_tensor *t);
/* `names` is NULL, or one for each column. */
bool tc_write_csv(tc_call *c, tc_tensor *t, const char *path, char sep, const char *const *names);
