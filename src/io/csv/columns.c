/* Names are looked up in a sorted copy of the header, so picking thousands of columns takes no longer than reading it.
 */
#include "io/csv/columns.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct named {
  const char *name;
  int64_t column;
} named;

typedef struct picker {
  const tc_csv_text *text;
  const tc_csv_layout *layout;
  const char **names;
  named *sorted; /* the table's columns, once a name has been asked for */
} picker;

static const char **read_names(const tc_csv_text *text, const tc_csv_layout *layout) {
  tc_cursor cursor = tc_cursor_at(layout->data, layout->header);
  size_t count = (size_t)layout->last, letters = (size_t)(layout->data.at - layout->header);
  const char **names = tc_workspace(text->call, TC_CPU, count * (sizeof(char *) + 1) + letters);
  if (!names) return NULL;
  char *to = (char *)(names + count);
  for (size_t column = 0; column < count; column++) {
    tc_cell cell;
    tc_next_cell(&cursor, &cell);
    names[column] = to;
    to = tc_cell_name(cell, to);
  }
  return names;
}

tc_text tc_csv_name_text(const char *name) { return tc_cell_text((tc_cell){name, name + strlen(name), false}); }

static bool fail_unknown_name(const picker *p, const char *name) {
  char list[320] = "";
  int64_t column = p->layout->first;
  for (size_t length = 0; column < p->layout->last && length < sizeof list - 64; column++)
    length += (size_t)snprintf(list + length, sizeof list - length, "%s%.60s", length ? ", " : "",
                               tc_csv_name_text(p->names[column]).s);
  return tc_fail_file(p->text->call, p->text->path, "no column is named %s; line %lld has %s%s",
                      tc_csv_name_text(name).s, (long long)tc_csv_line_of(p->text, p->layout->header), list,
                      column < p->layout->last ? ", ..." : "");
}

typedef int name_order(const char *a, const char *b);

static int lower_case(char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; }

static int in_any_case(const char *a, const char *b) {
  while (*a && lower_case(*a) == lower_case(*b)) a++, b++;
  return lower_case(*a) - lower_case(*b);
}

/* It refines in_any_case, so one sorted array serves a search by either. */
static int exactly(const char *a, const char *b) {
  int order = in_any_case(a, b);
  return order ? order : strcmp(a, b);
}

static int by_name(const void *left, const void *right) {
  const named *a = left, *b = right;
  int order = exactly(a->name, b->name);
  return order ? order : (a->column > b->column) - (a->column < b->column);
}

static bool sort_names(picker *p, size_t count) {
  p->sorted = tc_workspace(p->text->call, TC_CPU, count * sizeof *p->sorted);
  if (!p->sorted) return false;
  for (int64_t column = p->layout->first; column < p->layout->last; column++)
    p->sorted[column - p->layout->first] = (named){p->names[column], column};
  qsort(p->sorted, count, sizeof *p->sorted, by_name);
  return true;
}

/* The first that matches, or NULL. */
static const named *search(const named *sorted, size_t count, const char *name, name_order *order) {
  size_t low = 0, high = count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (order(sorted[middle].name, name) < 0)
      low = middle + 1;
    else
      high = middle;
  }
  return low < count && order(sorted[low].name, name) == 0 ? sorted + low : NULL;
}

static bool find_named(picker *p, const char *name, int64_t *column) {
  if (!p->names)
    return tc_fail(p->text->call, "columns has the name %s, but header is false; give positions",
                   tc_csv_name_text(name).s);
  size_t count = (size_t)(p->layout->last - p->layout->first);
  if (!p->sorted && !sort_names(p, count)) return false;
  name_order *order = exactly;
  const named *found = search(p->sorted, count, name, order);
  if (!found) found = search(p->sorted, count, name, order = in_any_case);
  if (!found) return fail_unknown_name(p, name);
  *column = found->column;
  if (found + 1 == p->sorted + count || order(found[1].name, name) != 0) return true;
  return tc_csv_fail(p->text, p->layout->header, found[1].column,
                     "column %lld is named %s too; pick one by its position, as in {columns = {%lld}}",
                     (long long)*column + 1, tc_csv_name_text(name).s, (long long)found[1].column + 1);
}

static bool fill_slots(picker *p, const tc_csv_options *options, int64_t *slots) {
  int64_t first = p->layout->first, last = p->layout->last;
  for (int64_t column = 0; column < last; column++)
    slots[column] = options->column_count || column < first ? -1 : column - first;
  for (int64_t slot = 0; slot < options->column_count; slot++) {
    const tc_csv_column *pick = &options->columns[slot];
    int64_t column = pick->position < 0 ? pick->position + last : pick->position;
    if (pick->name && !find_named(p, pick->name, &column)) return false;
    if (column < 0 || column >= last)
      return tc_fail_file(p->text->call, p->text->path, "columns has the position %lld, but the last column is %lld",
                          (long long)pick->position + (pick->position >= 0), (long long)last);
    if (slots[column] >= 0) return tc_fail(p->text->call, "columns picks column %lld twice", (long long)column + 1);
    slots[column] = slot;
  }
  return true;
}

static const char *picked_names(tc_call *c, const tc_csv_columns *columns, int64_t last) {
  const char **picked = tc_workspace(c, TC_CPU, (size_t)columns->width * sizeof *picked);
  size_t bytes = 0;
  for (int64_t column = 0; picked && column < last; column++)
    if (columns->slots[column] >= 0) bytes += strlen(picked[columns->slots[column]] = columns->names[column]) + 1;
  char *all = picked ? tc_workspace(c, TC_CPU, bytes) : NULL, *to = all;
  for (int64_t slot = 0; all && slot < columns->width; slot++) to = stpcpy(to, picked[slot]) + 1;
  return all;
}

bool tc_csv_pick_columns(const tc_csv_text *text, const tc_csv_options *options, const tc_csv_layout *layout,
                         tc_csv_columns *columns) {
  tc_call *c = text->call;
  *columns = (tc_csv_columns){.names = layout->header ? read_names(text, layout) : NULL,
                              .slots = tc_workspace(c, TC_CPU, (size_t)layout->last * sizeof(int64_t)),
                              .width = options->column_count ? options->column_count : layout->last - layout->first};
  if (c->failed || !fill_slots(&(picker){text, layout, columns->names, NULL}, options, columns->slots)) return false;
  if (columns->names) columns->picked = picked_names(c, columns, layout->last);
  return !c->failed;
}
