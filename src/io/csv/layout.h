/* What a CSV file does not state: its separator, its header, where its table lies, and its decimal mark. */
#ifndef TC_IO_CSV_LAYOUT_H
#define TC_IO_CSV_LAYOUT_H

#include "io/csv/cells.h"

typedef struct tc_csv_layout {
  tc_cursor data;      /* at the rows of numbers, and at any comments and empty rows before the first */
  const char *header;  /* or NULL */
  int64_t first, last; /* the table's columns, from `first` up to `last`: those around them are empty */
  bool has_labels;     /* the file's first column is not one of numbers */
} tc_csv_layout;

bool tc_csv_find_layout(const tc_csv_text *text, const tc_csv_options *options, tc_csv_layout *layout);

/* The decimal mark, from the rows at the cursor and below. Fails with 0. Columns with a slot of -1 are asked last. */
char tc_csv_find_decimal(const tc_csv_text *text, tc_cursor rows, const int64_t *slots, int64_t slot_count);

#endif
