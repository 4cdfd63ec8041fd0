/* A dtype that was asked for may round a large count, but may not merge two ids. Sorting by the rounded value puts
   merged cells side by side. */
#include "io/csv/integers.h"

#include <math.h>
#include <stdlib.h>

typedef struct tc_large_integer {
  int64_t column;
  double rounded;
  const char *at, *end;
} item;

uint64_t tc_first_large_integer(tc_dtype dtype) {
  return tc_is_float(dtype) ? UINT64_C(1) << tc_dtypes[dtype].digits : UINT64_MAX;
}

/* What has a decimal mark or an exponent is a float, whatever its value. */
static bool is_written_as_integer(tc_cell cell, char point) {
  for (const char *at = cell.at; at < cell.end; at++)
    if (*at == point || *at == 'e' || *at == 'E') return false;
  return true;
}

bool tc_note_large_integer(tc_large_integers *list, const tc_csv_text *text, const tc_csv_options *options,
                           tc_cell cell, int64_t column, char point, const tc_decimal *number, const void *element) {
  if (number->digits < tc_first_large_integer(options->dtype) || !is_written_as_integer(cell, point)) return true;
  double rounded = tc_scalar_load(element, options->dtype).real;
  int64_t integer = 0;
  if (options->exact && tc_decimal_store(number, TC_INT64, &integer))
    return (uint64_t)fabs(rounded) == number->digits ||
           tc_csv_fail(text, cell.at, column,
                       "%s would be rounded; read the column with {dtype = \"int64\"}, or give {dtype = \"float64\"} "
                       "to round it",
                       tc_cell_text(cell).s);
  if (list->count == list->capacity) {
    item *grown = tc_realloc(text->call, list->items, (2 * list->capacity + 16) * sizeof *grown);
    if (!grown) return false;
    list->items = grown;
    list->capacity = 2 * list->capacity + 16;
  }
  list->items[list->count++] = (item){column, rounded, cell.at, cell.end};
  return true;
}

static int by_column_and_value(const void *left, const void *right) {
  const item *a = left, *b = right;
  if (a->column != b->column) return a->column < b->column ? -1 : 1;
  if (a->rounded != b->rounded) return a->rounded < b->rounded ? -1 : 1;
  return (a->at > b->at) - (a->at < b->at);
}

static bool check_pair(const tc_csv_text *text, const item *pair, tc_dtype dtype, char point) {
  tc_cell first = {pair[0].at, pair[0].end, false}, second = {pair[1].at, pair[1].end, false};
  tc_decimal a = {0}, b = {0};
  tc_cell_value(first, point, &a);
  tc_cell_value(second, point, &b);
  if (tc_decimal_equal(&a, &b)) return true;
  int64_t ignored = 0;
  bool fits = tc_decimal_store(&a, TC_INT64, &ignored) && tc_decimal_store(&b, TC_INT64, &ignored);
  const char *cure = "no dtype holds them, so leave the column out with {columns = ...}";
  if (fits) cure = "read the column with {dtype = \"int64\"}";
  if (fits && a.digits < tc_first_large_integer(TC_FLOAT64)) cure = "give {dtype = \"float64\"} or {dtype = \"int64\"}";
  return tc_csv_fail(text, second.at, pair->column, "%s and the %s of line %lld would be one number in %s; %s",
                     tc_cell_text(second).s, tc_cell_text(first).s, (long long)tc_csv_line_of(text, first.at),
                     tc_dtype_name(dtype), cure);
}

bool tc_check_large_integers(tc_large_integers *list, const tc_csv_text *text, tc_dtype dtype, char point) {
  if (list->count) qsort(list->items, list->count, sizeof(item), by_column_and_value);
  for (size_t i = 1; i < list->count; i++) {
    const item *pair = &list->items[i - 1];
    bool merged = pair[0].column == pair[1].column && pair[0].rounded == pair[1].rounded;
    if (merged && !check_pair(text, pair, dtype, point)) return false;
  }
  return true;
}
