/* Integers in a CSV file that are too large for a float dtype to tell from their neighbours, as ids often are. A dtype
   that was asked for may round a count, but may not merge two ids. Sorting by the rounded value finds merged cells. */
#include "io/csv/reader.h"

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

bool tc_note_large_integer(tc_csv_reader *r, tc_cell cell, int64_t column, const tc_decimal *number,
                           const void *element) {
  if (number->digits < r->first_large) return true;
  /* What has a decimal mark or an exponent is a float, whatever its value. */
  if (tc_cell_has(cell, r->point) || tc_cell_has(cell, 'e') || tc_cell_has(cell, 'E')) return true;
  double rounded = tc_scalar_load(element, r->options->dtype).real;
  int64_t integer = 0;
  if (r->options->exact && tc_decimal_store(number, TC_INT64, &integer))
    return (uint64_t)fabs(rounded) == number->digits ||
           tc_csv_fail(&r->text, cell.at, column,
                       "%s would be rounded; read the column with {dtype = \"int64\"}, or give {dtype = \"float64\"} "
                       "to round it",
                       tc_cell_text(cell).s);
  if (r->large_count == r->large_capacity) {
    item *grown = tc_realloc(r->text.call, r->large, (2 * r->large_capacity + 16) * sizeof *grown);
    if (!grown) return false;
    r->large = grown;
    r->large_capacity = 2 * r->large_capacity + 16;
  }
  r->large[r->large_count++] = (item){.column = column, .rounded = rounded, .at = cell.at, .end = cell.end};
  return true;
}

static int by_column_and_value(const void *left, const void *right) {
  const item *a = left, *b = right;
  if (a->column != b->column) return a->column < b->column ? -1 : 1;
  if (a->rounded != b->rounded) return a->rounded < b->rounded ? -1 : 1;
  return (a->at > b->at) - (a->at < b->at);
}

static bool check_pair(const tc_csv_reader *r, const item *pair) {
  tc_cell first = {pair[0].at, pair[0].end, false}, second = {pair[1].at, pair[1].end, false};
  tc_decimal a = {0}, b = {0};
  tc_cell_value(first, r->point, &a);
  tc_cell_value(second, r->point, &b);
  if (tc_decimal_equal(&a, &b)) return true;
  int64_t ignored = 0;
  bool fits = tc_decimal_store(&a, TC_INT64, &ignored) && tc_decimal_store(&b, TC_INT64, &ignored);
  const char *cure = "no dtype holds them, so leave the column out with {columns = ...}";
  if (fits) cure = "read the column with {dtype = \"int64\"}";
  if (fits && a.digits < tc_first_large_integer(TC_FLOAT64)) cure = "give {dtype = \"float64\"} or {dtype = \"int64\"}";
  return tc_csv_fail(&r->text, second.at, pair->column, "%s and the %s of line %lld would be one number in %s; %s",
                     tc_cell_text(second).s, tc_cell_text(first).s, (long long)tc_csv_line_of(&r->text, first.at),
                     tc_dtype_name(r->options->dtype), cure);
}

bool tc_check_large_integers(const tc_csv_reader *r) {
  if (r->large_count) qsort(r->large, r->large_count, sizeof(item), by_column_and_value);
  for (size_t i = 1; i < r->large_count; i++) {
    const item *pair = &r->large[i - 1];
    bool merged = pair[0].column == pair[1].column && pair[0].rounded == pair[1].rounded;
    if (merged && !check_pair(r, pair)) return false;
  }
  return true;
}
