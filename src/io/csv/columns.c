/* The names of a CSV file's columns, and which of the columns are read. Names are looked up in a sorted copy of the
   header, so picking thousands of columns takes no longer than reading it. */
#include "core/c_locale.h"
#include "io/csv/reader.h"

#include <stdio.h>
#include <stdlib.h>

/* A place in the reader's `names`, whose index there is the column. */
typedef const char **name_place;

static bool read_names(tc_csv_reader *r) {
  tc_csv_cursor cursor = tc_csv_cursor_at(r->data, r->header);
  size_t count = (size_t)r->last, letters = (size_t)(r->data.at - r->header);
  r->names = tc_workspace(r->text.call, TC_CPU, count * (sizeof(char *) + 1) + letters);
  if (!r->names) return false;
  char *to = (char *)(r->names + count);
  for (size_t column = 0; column < count; column++) {
    tc_cell cell;
    tc_next_cell(&cursor, &cell);
    r->names[column] = to;
    to = tc_cell_name(cell, to);
  }
  return true;
}

static tc_text name_text(const char *name) { return tc_cell_text(tc_cell_of(name)); }

static bool fail_unknown_name(const tc_csv_reader *r, const char *name) {
  char list[320] = "";
  int64_t column = r->first;
  for (size_t length = 0; column < r->last && length < sizeof list - 64; column++)
    length += (size_t)snprintf(list + length, sizeof list - length, "%s%.60s", length ? ", " : "",
                               name_text(r->names[column]).s);
  return tc_fail_file(r->text.call, r->text.path, "no column is named %s; line %lld has %s%s", name_text(name).s,
                      (long long)tc_csv_line_of(&r->text, r->header), list, column < r->last ? ", ..." : "");
}

/* The exact order refines the one that ignores case, so one sorted array serves a search by either. */
static int compare_names(const char *a, const char *b, bool exact) {
  int order = strcasecmp_l(a, b, tc_c_locale());
  return order || !exact ? order : strcmp(a, b);
}

static int by_name(const void *left, const void *right) {
  name_place a = *(const name_place *)left, b = *(const name_place *)right;
  int order = compare_names(*a, *b, true);
  return order ? order : (a > b) - (a < b);
}

static name_place *sorted_names(const tc_csv_reader *r) {
  size_t count = (size_t)(r->last - r->first);
  name_place *sorted = tc_workspace(r->text.call, TC_CPU, count * sizeof *sorted);
  if (!sorted) return NULL;
  for (size_t i = 0; i < count; i++) sorted[i] = r->names + r->first + i;
  qsort(sorted, count, sizeof *sorted, by_name);
  return sorted;
}

/* The index of the first that matches, or -1. */
static int64_t search(const name_place *sorted, int64_t count, const char *name, bool exact) {
  int64_t low = 0, high = count;
  while (low < high) {
    int64_t middle = (low + high) / 2;
    if (compare_names(*sorted[middle], name, exact) < 0)
      low = middle + 1;
    else
      high = middle;
  }
  return low < count && compare_names(*sorted[low], name, exact) == 0 ? low : -1;
}

/* An exact match wins over one in another case. *sorted is made when it is first needed. */
static bool find_named(const tc_csv_reader *r, name_place **sorted, const char *option, const char *name,
                       int64_t *column) {
  if (!r->names)
    return tc_fail(r->text.call, "%s has the name %s, but header is false; give positions", option, name_text(name).s);
  if (!*sorted) *sorted = sorted_names(r);
  if (!*sorted) return false;
  int64_t count = r->last - r->first, found = search(*sorted, count, name, true);
  bool exact = found >= 0;
  if (!exact) found = search(*sorted, count, name, false);
  if (found < 0) return fail_unknown_name(r, name);
  const name_place *match = *sorted + found;
  *column = match[0] - r->names;
  if (found + 1 == count || compare_names(*match[1], name, exact) != 0) return true;
  long long other = match[1] - r->names;
  return tc_csv_fail(&r->text, r->header, other,
                     "column %lld is named %s too; pick one by its position, as in {%s = {%lld}}",
                     (long long)*column + 1, name_text(name).s, option, other + 1);
}

static bool find_column(const tc_csv_reader *r, name_place **sorted, const char *option, const tc_csv_column *pick,
                        int64_t *column) {
  if (pick->name) return find_named(r, sorted, option, pick->name, column);
  *column = pick->position < 0 ? pick->position + r->last : pick->position;
  return (*column >= 0 && *column < r->last) ||
         tc_fail_file(r->text.call, r->text.path, "%s has the position %lld, but the last column is %lld", option,
                      (long long)pick->position + (pick->position >= 0), (long long)r->last);
}

/* Labels that were given may be those of an earlier read of more columns. */
static bool find_coded_columns(tc_csv_reader *r, name_place **sorted) {
  tc_call *c = r->text.call;
  size_t count = (size_t)r->last;
  r->coded = tc_workspace(c, TC_CPU, count * sizeof *r->coded);
  if (r->coded) memset(r->coded, 0, count * sizeof *r->coded);
  r->number_slots = tc_workspace(c, TC_CPU, count * sizeof *r->slots);
  if (!r->coded || !r->number_slots) return false;
  memcpy(r->number_slots, r->slots, count * sizeof *r->slots);
  for (int64_t i = 0, column = 0; i < r->options->coding_count; i++) {
    tc_csv_coding *coding = &r->options->codings[i];
    const char *option = coding->is_date ? "dates" : "categories";
    if (!find_column(r, sorted, option, &coding->column, &column)) return false;
    if (r->coded[column].coding)
      return tc_fail_file(c, r->text.path, "column %lld is named twice among categories and dates",
                          (long long)column + 1);
    if (r->slots[column] < 0 && !coding->labels)
      return tc_fail_file(c, r->text.path, "%s has column %lld, which is not read; add it to columns", option,
                          (long long)column + 1);
    if (r->slots[column] >= 0) r->coded[column].coding = coding;
    r->number_slots[column] = -1;
  }
  return true;
}

bool tc_csv_pick_columns(tc_csv_reader *r) {
  tc_call *c = r->text.call;
  int64_t picks = r->options->column_count;
  r->width = picks ? picks : r->last - r->first;
  r->slots = tc_workspace(c, TC_CPU, (size_t)r->last * sizeof *r->slots);
  if (!r->slots || (r->header && !read_names(r))) return false;
  for (int64_t column = 0; column < r->last; column++)
    r->slots[column] = picks || column < r->first ? -1 : column - r->first;
  name_place *sorted = NULL;
  for (int64_t slot = 0; slot < picks; slot++) {
    int64_t column = 0;
    if (!find_column(r, &sorted, "columns", &r->options->columns[slot], &column)) return false;
    if (r->slots[column] >= 0) return tc_fail(c, "columns picks column %lld twice", (long long)column + 1);
    r->slots[column] = slot;
  }
  return find_coded_columns(r, &sorted);
}

const char *tc_csv_picked_names(const tc_csv_reader *r) {
  const char **picked = tc_workspace(r->text.call, TC_CPU, (size_t)r->width * sizeof *picked);
  char *all = tc_workspace(r->text.call, TC_CPU, (size_t)(r->data.at - r->header + r->width)), *to = all;
  if (!picked || !all) return NULL;
  for (int64_t column = 0; column < r->last; column++)
    if (r->slots[column] >= 0) picked[r->slots[column]] = r->names[column];
  for (int64_t slot = 0; slot < r->width; slot++) to = stpcpy(to, picked[slot]) + 1;
  return all;
}
