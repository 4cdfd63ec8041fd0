/* Integers in a CSV file that are too large for a float dtype to tell from their neighbours, as ids often are. */
#ifndef TC_IO_CSV_INTEGERS_H
#define TC_IO_CSV_INTEGERS_H

#include "io/csv/cells.h"

/* The dtype holds every integer below this. */
uint64_t tc_first_large_integer(tc_dtype dtype);

/* Those that have been read. It starts as zeros, and the caller frees `items`. */
typedef struct tc_large_integers {
  struct tc_large_integer *items;
  size_t count, capacity;
} tc_large_integers;

/* Keeps a cell whose `number` was stored at `element`, if it is such an integer. Fails if it had to be exact. */
bool tc_note_large_integer(tc_large_integers *list, const tc_csv_text *text, const tc_csv_options *options,
                           tc_cell cell, int64_t column, char point, const tc_decimal *number, const void *element);

/* Fails if two of one column differ, and have become equal. */
bool tc_check_large_integers(tc_large_integers *list, const tc_csv_text *text, tc_dtype dtype, char point);

#endif
