/* The state of one read of a CSV file, and its steps in order: load the text (text.c), infer the layout (layout.c),
   pick the columns (columns.c), number the labels (labels.c), convert the rows (read.c), and check that no two ids were
   merged (integers.c). */
#pragma once

#include "io/csv/cells.h"

typedef struct tc_coded_column {
  tc_csv_coding *coding; /* NULL for a column of numbers, and for one that is not read */
  struct json_t *codes;  /* an object, with each label's code under the label */
} tc_coded_column;

/* The call holds the arrays, apart from `label` and `large`. Those for the file's columns have `last` items. */
typedef struct tc_csv_reader {
  tc_csv_text text;
  const tc_csv_options *options;

  tc_csv_cursor data;  /* at the rows of numbers, and at any comments and empty rows before the first */
  const char *header;  /* or NULL */
  int64_t first, last; /* the table's columns, from `first` up to `last`: those around them are empty */
  bool has_labels;     /* the file's first column is not one of numbers */
  char point;          /* the decimal mark; 0 until a number needs it */

  const char **names; /* of the file's columns, or NULL */
  int64_t *slots;     /* where each of the file's columns goes in a row of the result, or -1 */
  int64_t width;      /* of the result */

  tc_coded_column *coded; /* for each of the file's columns */
  int64_t *number_slots;  /* `slots`, with -1 for labels and dates too */
  char *label;            /* room for one cell's text */
  size_t label_capacity;

  bool has_numeric_na;            /* na_values has a number, so every cell is compared with it */
  uint64_t first_large;           /* the dtype holds every integer below this */
  struct tc_large_integer *large; /* those from there up that have been read */
  size_t large_count, large_capacity;
} tc_csv_reader;

/* Sets `data`, `header`, `first`, `last` and `has_labels`. */
bool tc_csv_find_layout(tc_csv_reader *reader);
/* Sets `point`, from this row and those below it. */
bool tc_csv_find_decimal(tc_csv_reader *reader, const char *start);

/* Sets `names`, `slots`, `width`, `coded` and `number_slots`. */
bool tc_csv_pick_columns(tc_csv_reader *r);
/* The names of the result's columns, one after another. */
const char *tc_csv_picked_names(const tc_csv_reader *r);

/* Sets each coded column's `codes`, which the caller frees, after a failure too. */
bool tc_csv_find_codes(tc_csv_reader *r);
void tc_csv_free_codes(tc_csv_reader *r);
/* A label's code or a date's seconds; NaN for a missing one. */
bool tc_csv_coded_value(tc_csv_reader *r, tc_cell cell, int64_t column, double *value);

uint64_t tc_first_large_integer(tc_dtype dtype);
/* Keeps a cell whose `number` was stored at `element`, if it is a large integer. Fails if it had to be exact. */
bool tc_note_large_integer(tc_csv_reader *r, tc_cell cell, int64_t column, const tc_decimal *number,
                           const void *element);
/* Fails if two of one column differ, and have become equal. */
bool tc_check_large_integers(const tc_csv_reader *r);
