/* The names of a CSV file's columns, and which of the columns are read. */
#ifndef TC_IO_CSV_COLUMNS_H
#define TC_IO_CSV_COLUMNS_H

#include "io/csv/layout.h"

/* The call holds the arrays, which have an item for each of the file's columns, up to the layout's last. */
typedef struct tc_csv_columns {
  const char **names; /* or NULL */
  int64_t *slots;     /* where the column goes in a row of the result, or -1 */
  int64_t width;      /* of the result */
  const char *picked; /* the result's names, one after another; or NULL */
} tc_csv_columns;

bool tc_csv_pick_columns(const tc_csv_text *text, const tc_csv_options *options, const tc_csv_layout *layout,
                         tc_csv_columns *columns);

/* In quotes, and cut short, for a message. */
tc_text tc_csv_name_text(const char *name);

#endif
