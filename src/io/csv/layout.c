/* Infers what a CSV file does not state: its separator, its header, where its table lies, and its decimal mark.

   The separator and the header come from a sample of the first rows, each summed up in a `row`. A wrong guess must end
   in an error, never in other numbers: where two readings are both likely, neither is taken. */
#include "core/integers.h"
#include "io/csv/reader.h"

enum { SAMPLE_ROWS = 200, SAMPLE_BYTES = 1 << 15, MIN_SAMPLE_ROWS = 6 };

/* What is in one row. A cell is a number, a truth value, a missing value, a text or empty; all but the last are filled.
 */
typedef struct row {
  const char *at, *end;
  int64_t cells, filled, numbers, integers, truths, texts;
  int64_t first, last;  /* the filled cells lie from `first` up to `last` */
  int64_t number_bytes; /* with one more for each number */
  bool has_letter;      /* in a text; or the apostrophe that marks a name */
  bool opens_with_text;
  bool before_gap;                       /* an empty row or a comment follows it */
  bool space_after_sep;                  /* after the first, as in prose */
  bool has_phrase;                       /* a later cell is several words */
  bool has_leading_zero;                 /* a later cell starts as 05 does */
  bool cuts_quoted;                      /* a cell has the start of what another separator would make a quoted one */
  uint64_t text_columns, number_columns; /* a bit for each; the last stands for all from there on */
} row;

typedef struct sample {
  const tc_csv_text *text;
  const tc_csv_options *options;
  char sep;
  row rows[SAMPLE_ROWS], *end;
  row typical; /* see typical_row */
} sample;

static bool opens_quote(tc_cell cell) {
  for (const char *at = cell.at; !cell.quoted && at < cell.end; at++)
    if (*at == '"' && (at == cell.at || strchr(",;|\t", at[-1]))) return true;
  return false;
}

static uint64_t bit_of(int64_t column) { return UINT64_C(1) << tc_int_min(column, 63); }

static void add_cell(row *r, tc_cell cell, const tc_csv_options *options) {
  tc_cell_kind kind = tc_cell_kind_of(cell, options);
  if (kind != TC_CELL_EMPTY) {
    if (!r->filled++) {
      r->first = r->cells;
      r->opens_with_text = kind == TC_CELL_TEXT;
    }
    r->last = r->cells + 1;
  }
  if (kind == TC_CELL_TEXT) {
    r->texts++;
    r->text_columns |= bit_of(r->cells);
    r->has_letter |= tc_has_letter(cell) || *cell.at == '\'';
    r->has_phrase |= r->cells && tc_cell_has(cell, ' ');
    r->cuts_quoted |= opens_quote(cell);
  } else if (kind == TC_CELL_NUMBER) {
    r->numbers++;
    r->integers += tc_scan_digits(cell.at + (*cell.at == '-'), cell.end, &(uint64_t){0}) == cell.end;
    r->has_leading_zero |= r->cells && cell.at[0] == '0' && tc_is_digit(cell.at[1]);
  }
  r->truths += kind == TC_CELL_TRUTH;
  if (kind >= TC_CELL_TRUTH) r->number_columns |= bit_of(r->cells);
  if (kind > TC_CELL_TEXT) r->number_bytes += cell.end - cell.at + 1;
  r->cells++;
}

static row read_row(tc_csv_cursor *cursor, const tc_csv_options *options) {
  row r = {.at = cursor->at};
  tc_cell cell;
  for (bool more = true; more;) {
    more = tc_next_cell(cursor, &cell);
    r.space_after_sep |= more && !r.cells && *cursor->at == ' ';
    add_cell(&r, cell, options);
  }
  r.end = cursor->at;
  return r;
}

static bool is_text_only(const row *r) { return r->has_letter && !r->numbers; }

/* The commonest number of cells in rows with numbers, the columns that those rows fill, and those with only numbers. */
static row typical_row(const sample *s) {
  row typical = {0};
  int best_count = 0;
  for (const row *r = s->rows; r < s->end; r++) {
    if (is_text_only(r) || r->cells == typical.cells) continue;
    row joined = {.cells = r->cells, .first = r->cells};
    int alike = 0;
    for (const row *other = s->rows; other < s->end; other++) {
      if (is_text_only(other) || other->cells != r->cells) continue;
      alike++;
      joined.first = tc_int_min(joined.first, other->first);
      joined.last = tc_int_max(joined.last, other->last);
      joined.text_columns |= other->text_columns;
      joined.number_columns |= other->number_columns;
    }
    joined.number_columns &= ~joined.text_columns;
    if (alike >= best_count) typical = joined, best_count = alike;
  }
  return typical;
}

static void take_sample(sample *s, tc_csv_cursor cursor, char sep) {
  const char *start = cursor.at;
  bool has_numbers = false;
  s->sep = cursor.sep = sep;
  for (s->end = s->rows; s->end < s->rows + SAMPLE_ROWS && tc_next_row(&cursor);) {
    if (s->end - s->rows >= MIN_SAMPLE_ROWS && cursor.at - start > SAMPLE_BYTES) break;
    row *r = s->end++;
    *r = read_row(&cursor, s->options);
    tc_next_row(&cursor);
    r->before_gap = cursor.at != r->end;
    if (!r->filled && r > s->rows) r[-1].before_gap = true;
    has_numbers |= r->numbers > 0;
  }
  /* "true" may be a name, so it counts as a number only in a table that has no others. */
  for (row *r = s->rows; r < s->end && !has_numbers; r++) r->numbers = r->truths;
  s->typical = typical_row(s);
}

/* A spreadsheet pads a title with empty cells. */
static bool could_name_columns(const sample *s, const row *r) {
  bool is_title = r->filled == 1 && r->first <= s->typical.first && s->typical.last - s->typical.first > 1;
  return is_text_only(r) && !is_title && r->last <= s->typical.cells && r->cells >= s->typical.last;
}

/* Its separator is the comma of a sentence, as in "Readings, week 3". */
static bool is_sentence(const row *r, const row *next) { return r->space_after_sep && !next->space_after_sep; }

static bool stands_apart(const row *r, const row *next) { return r->before_gap || is_sentence(r, next); }

/* Whether a row has a cell for each column of a table that has several. No guess passes over such a row. "mass,
   speed" is one, though a space follows its comma. */
static bool spans_table(const sample *s, const row *r, const row *next) {
  return r->last == s->typical.last && s->typical.last - s->typical.first > 1 &&
         !(is_sentence(r, next) && r->has_phrase);
}

/* Whether columns were picked by position, and the row has no text in any of them. */
static bool has_no_picked_text(const row *r, const tc_csv_options *options) {
  for (const tc_csv_column *pick = options->columns; pick && pick < options->columns + options->column_count; pick++) {
    int64_t column = pick->position < 0 ? pick->position + r->cells : pick->position;
    if (pick->name || column < 0 || r->text_columns & bit_of(column)) return false;
  }
  return options->column_count > 0;
}

/* Whether a row of only text may be data: a label whose numbers are all missing. Such a row has no text where the other
   rows have numbers. If those have no numbers, or have numbers for labels, only the picked columns can show it. */
static bool could_be_data(const sample *s, const row *r) {
  if (!is_text_only(r) || (s->typical.cells && r->cells != s->typical.cells)) return false;
  if (s->typical.number_columns && !(r->text_columns & s->typical.number_columns)) return true;
  return (r->texts == 1 || !s->typical.number_columns) && has_no_picked_text(r, s->options);
}

/* Whether a row of names is followed by nothing but rows of its length. */
static bool fits_header(const sample *s) {
  const int64_t cells = s->typical.cells;
  for (const row *r = s->end - 1; cells > 1 && r > s->rows && r->cells == cells; r--)
    if (r[-1].cells == cells && could_name_columns(s, r - 1) && !is_sentence(r - 1, r)) return true;
  return false;
}

/* How well a separator does: the bytes that it finds to be numbers. The first row may be a title, and counts last. */
typedef struct score {
  char sep;
  int64_t rest, first;
  bool splits; /* some row */
  bool clean;  /* splits some row into nothing but numbers */
  bool has_header;
} score;

static int64_t compare(score a, score b) { return a.rest != b.rest ? a.rest - b.rest : a.first - b.first; }

static score score_of(const sample *s, bool clean_rows_only) {
  score result = {.sep = s->sep};
  for (const row *r = s->rows; r < s->end; r++) {
    if ((r->cells == 1 && s->sep != TC_NO_SEP) || (r->texts && clean_rows_only)) continue;
    if (!r->cuts_quoted && r == s->rows) result.first = r->number_bytes;
    if (!r->cuts_quoted && r > s->rows) result.rest += r->number_bytes;
    result.splits = true;
    result.clean |= !r->texts && r->number_bytes;
  }
  return result;
}

/* Every row is several numbers, and is also one number with a decimal comma or with its thousands set apart. */
static char resolve_ambiguous_sep(const sample *s) {
  const tc_csv_options *options = s->options;
  const row *above = NULL, *split = NULL;
  bool has_lone = false, has_leading_zero = false;
  for (const row *r = s->rows; r < s->end; r++) {
    if (r->texts && !split && !has_lone) above = r;
    if (!r->texts && r->cells > 1 && !split) split = r;
    has_lone |= !r->texts && r->cells == 1;
    has_leading_zero |= !r->texts && r->has_leading_zero;
  }
  if (options->decimal == s->sep) return TC_NO_SEP;
  /* A name such as "Depth, m" shows nothing. */
  if (above && split && above->space_after_sep && !split->space_after_sep) above = NULL;
  if (!split || (above ? above->cells > 1 : !has_leading_zero)) return s->sep;
  if (above && (has_lone || options->header == TC_HEADER_PRESENT)) return TC_NO_SEP;
  tc_csv_cursor line = {.at = split->at, .end = s->text->end, .sep = TC_NO_SEP};
  tc_cell cell;
  tc_next_cell(&line, &cell);
  tc_csv_fail(s->text, split->at, 0,
              "%s may be one number or several; give {sep = \"%c\"} for several, or {%s} for one", tc_cell_text(cell).s,
              s->sep, s->sep == ',' && !options->decimal ? "decimal = \",\"" : "sep = \";\"");
  return 0;
}

/* Spaces also separate the words of a text, so at first they count only in rows that have none. A cell may hold a list
   of numbers, so a separator that fits a header wins over one that only finds more of them. */
static char find_sep(sample *s, tc_csv_cursor cursor) {
  score best = {.sep = TC_NO_SEP}, spaces = {0}, with_header = {0};
  for (const char *sep = "\t;|, "; *sep; sep++) {
    take_sample(s, cursor, *sep);
    score next = score_of(s, *sep == ' ');
    next.has_header = fits_header(s);
    if (compare(next, best) > 0 || (next.splits && !best.splits)) best = next;
    if (next.has_header && *sep != ' ' && compare(next, with_header) > 0) with_header = next;
    if (*sep == ' ') spaces = score_of(s, false);
  }
  if (with_header.sep && !best.has_header) best = with_header;
  take_sample(s, cursor, TC_NO_SEP);
  score lone = score_of(s, false);
  if (!best.rest && !best.first && compare(spaces, best) > 0) best = spaces;
  if (!best.clean && compare(lone, best) > 0) return TC_NO_SEP;
  if (!best.clean || (best.sep != ',' && best.sep != ' ') || compare(lone, best) < 0) return best.sep;
  take_sample(s, cursor, best.sep);
  return resolve_ambiguous_sep(s);
}

static bool fail_two_headers(const sample *s, const row *upper, const row *lower) {
  long long line = tc_csv_line_of(s->text, lower->at);
  return tc_csv_fail(s->text, lower->at, lower->first,
                     "this line and line %lld both have text and no number; give {skip = %lld} if this one names the "
                     "columns, or {skip = %lld} to start below it",
                     (long long)tc_csv_line_of(s->text, upper->at), line - 1, line);
}

/* The row that names the columns, below any titles and notes; NULL when there is none. It may also fail. */
static const row *find_names(const sample *s) {
  const row *names = NULL;
  for (const row *r = s->rows; r < s->end - 1; r++) {
    if (names && could_be_data(s, r)) break;
    if (could_name_columns(s, r)) {
      bool replaces = !names || stands_apart(names, r) || names->filled < r->filled;
      if (replaces && !(names && spans_table(s, names, r))) {
        names = r;
        continue;
      }
      if (replaces || names->filled == r->filled) fail_two_headers(s, names, r);
      break;
    }
    bool is_full = r->cells == s->typical.cells && r->last >= s->typical.last;
    if (r->filled && !is_text_only(r) && (names || !r->opens_with_text || (is_full && !stands_apart(r, r + 1)))) break;
  }
  return names;
}

/* The columns in which some row, from `first` on, has text, and those in which one has a number. */
static row kinds_from(const sample *s, const row *first) {
  row kinds = {0};
  for (const row *r = first; r < s->end; r++) {
    kinds.text_columns |= r->text_columns;
    kinds.number_columns |= r->number_columns;
  }
  return kinds;
}

/* A note that is just like the table's rows may be the first of them, and the header a row with a bad cell. */
static bool check_notes(const sample *s, const row *names) {
  uint64_t labels = kinds_from(s, names + 1).text_columns;
  for (const row *r = s->rows; r < names; r++) {
    if (is_text_only(r) || !spans_table(s, r, r + 1) || r->text_columns & ~labels) continue;
    long long line = tc_csv_line_of(s->text, names->at);
    return tc_csv_fail(s->text, r->at, r->first,
                       "this line may be a row or a note; give {header = false} if it is a row, or {skip = %lld} if "
                       "line %lld names the columns",
                       line - 1, line);
  }
  return true;
}

static bool fail_data_or_not(const sample *s, const row *r, const char *doubt) {
  return tc_csv_fail(s->text, r->at, r->first,
                     "this line %s; give {header = false} if it is a row, {header = true} if "
                     "it names the columns, or {skip = %lld} if it is a title",
                     doubt, (long long)tc_csv_line_of(s->text, r->at));
}

static bool next_cell_counts(tc_csv_cursor *cursor, int64_t count) {
  tc_cell cell;
  uint64_t value = 0;
  tc_next_cell(cursor, &cell);
  return cell.at < cell.end && tc_scan_digits(cell.at, cell.end, &value) == cell.end && value == (uint64_t)count;
}

/* Names may be numbers, so a first row is a header or a mistake if it alone has no label, if it counts from 0 above
   floats, as pandas names columns, or if it has text where the next has a number. */
static bool check_first_row(const sample *s, tc_csv_cursor rows, const row *r) {
  bool lacks_label = r->first == 1, counts = r->cells > 2;
  for (const row *other = r + 1; other < s->end; other++) {
    lacks_label &= other->text_columns & 1;
    counts &= other->numbers && !other->integers;
  }
  rows.at = r->at;
  for (int64_t column = 0; counts && column < r->cells; column++) counts = next_cell_counts(&rows, column);
  if (lacks_label || counts) return fail_data_or_not(s, r, counts ? "counts from 0" : "has no label");
  tc_csv_cursor upper = tc_csv_cursor_at(rows, r[0].at), lower = tc_csv_cursor_at(rows, r[1].at);
  tc_cell above, below;
  for (int64_t column = 0; column < r[0].cells && column < r[1].cells; column++) {
    tc_next_cell(&upper, &above);
    tc_next_cell(&lower, &below);
    if (tc_cell_kind_of(above, s->options) == TC_CELL_TEXT && tc_cell_kind_of(below, s->options) == TC_CELL_NUMBER)
      return tc_csv_fail(s->text, above.at, column,
                         "%s is not a number; give {header = true} if this line names the columns, {skip = %lld} if it "
                         "is a title, or {header = false, columns = ...} to leave the column out",
                         tc_cell_text(above).s, (long long)tc_csv_line_of(s->text, r->at));
  }
  return true;
}

/* pandas writes a matrix with an empty corner, from which the header and the first column both count from 0. */
static bool is_pandas_index_header(const sample *s, tc_csv_cursor cursor, const row *r) {
  bool counts = r->first == 1 && r + 1 < s->end;
  for (const row *other = r + 1; counts && other < s->end; other++) {
    cursor.at = other->at;
    counts = next_cell_counts(&cursor, other - r - 1);
  }
  cursor.at = r->at;
  tc_next_cell(&cursor, &(tc_cell){0});
  for (int64_t column = 1; counts && column < r->last; column++) counts = next_cell_counts(&cursor, column - 1);
  return counts;
}

/* NumPy writes the names as a comment, right above the numbers. A # that a tab follows may be the first name. */
static const char *commented_names(tc_csv_cursor cursor, const sample *s, const row *data) {
  const char *line = NULL;
  for (; cursor.at < data->at; cursor.at = tc_next_line(cursor.at, cursor.end)) line = cursor.at;
  cursor.at = line;
  size_t mark = line ? tc_comment_prefix(&cursor) : 0;
  if (!mark) return NULL;
  if (line[mark] != '\t' || cursor.sep != '\t') cursor.at += mark;
  row names = read_row(&cursor, s->options);
  bool fits = names.end == data->at && could_name_columns(s, &names);
  return fits && !could_be_data(s, &names) ? names.at : NULL;
}

/* Words right above the numbers are taken for names even when too few or too many, which the first row then reports.
   A lone word is a title, unless it is padded to the table's width and the row below is not said to be the header. */
static bool reads_as_names(const sample *s, const row *r, bool expected) {
  return (r->cells == s->typical.cells && !expected) || (r->filled > 1 && !stands_apart(r, r + 1));
}

/* Sets the header, if any, and moves `data` below it and below any titles. */
static bool find_header(const sample *s, tc_csv_reader *reader) {
  const tc_csv_options *options = s->options;
  const row *names = NULL, *data = s->rows;
  bool allowed = options->header != TC_HEADER_ABSENT, expected = options->header == TC_HEADER_PRESENT;
  if (allowed && !expected && !s->typical.cells && options->coding_count)
    return fail_data_or_not(s, s->rows, "is all text, like those below it");
  if (allowed) names = s->typical.cells ? find_names(s) : s->rows;
  if (s->text->call->failed || (names && !expected && !check_notes(s, names))) return false;
  /* Pass over titles. */
  for (; !names && s->typical.cells && is_text_only(data) && !could_name_columns(s, data); data++)
    if (!expected && could_be_data(s, data)) break;
  const row *top = names ? names : data;
  if (allowed && !expected && could_be_data(s, top)) return fail_data_or_not(s, top, "has no number");
  /* With no clear header, try the last title, a comment, and the first row, in that order. */
  if (!names && allowed && data > s->rows && reads_as_names(s, data - 1, expected)) names = data - 1;
  reader->header = !names && allowed ? commented_names(reader->data, s, data) : NULL;
  if (!names && !reader->header && (expected || (allowed && is_pandas_index_header(s, reader->data, data))))
    names = data;
  if (names) {
    reader->header = names->at;
    reader->data.at = names->end;
    data = names + 1;
  } else if (reader->header || data > s->rows) {
    reader->data.at = reader->header || options->keep_empty_rows ? data->at : data[-1].end;
  }
  row kinds = kinds_from(s, data);
  reader->has_labels = (kinds.text_columns | ~kinds.number_columns) & 1;
  return reader->header || !allowed || s->end - data < 2 || check_first_row(s, reader->data, data);
}

/* The header, or else the first row, has the most cells that count. Rows are read until both its ends are in use. */
static void find_columns(tc_csv_reader *reader) {
  tc_csv_cursor rows = reader->data;
  tc_next_row(&rows);
  tc_csv_cursor top = tc_csv_cursor_at(rows, reader->header ? reader->header : rows.at);
  row r = read_row(&top, reader->options);
  int64_t cells = r.cells;
  reader->first = r.filled ? r.first : cells;
  reader->last = r.last;
  while ((reader->first > 0 || reader->last < cells) && tc_next_row(&rows)) {
    tc_cell cell;
    bool more = true;
    for (int64_t column = 0; more; column++) {
      more = tc_next_cell(&rows, &cell);
      if (cell.at == cell.end || column >= cells) continue;
      reader->first = tc_int_min(reader->first, column);
      reader->last = tc_int_max(reader->last, column + 1);
    }
  }
  if (reader->first >= reader->last) reader->first = 0, reader->last = cells;
}

/* Excel reads a first line such as "sep=;". */
static char declared_sep(tc_csv_cursor *cursor) {
  const char *at = cursor->at;
  if (strncmp(at, "sep=", strlen("sep=")) != 0 || !at[4] || !strchr(",;:|\t ", at[4]) || !tc_ends_line(at[5])) return 0;
  cursor->at = tc_past_line_end(at + 5);
  return at[4];
}

bool tc_csv_find_layout(tc_csv_reader *reader) {
  const tc_csv_text *text = &reader->text;
  const tc_csv_options *options = reader->options;
  tc_csv_cursor *cursor = &reader->data;
  *cursor = (tc_csv_cursor){.at = text->start, .end = text->end, .sep = options->sep, .comment = options->comment};
  char declared = declared_sep(cursor);
  for (int64_t line = declared != 0; line < options->skip && cursor->at < text->end; line++)
    cursor->at = tc_next_line(cursor->at, text->end);
  sample *s = tc_workspace(text->call, TC_CPU, sizeof *s);
  if (!s) return false;
  s->text = text;
  s->options = options;
  if (!cursor->sep) cursor->sep = declared;
  if (!cursor->sep) cursor->sep = find_sep(s, *cursor);
  if (!cursor->sep) return false;
  take_sample(s, *cursor, cursor->sep);
  if (s->end == s->rows && tc_comment_prefix(cursor))
    return tc_fail_file(text->call, text->path, "the file has only comments; give {comment = false} if they are rows");
  if (s->end == s->rows)
    return tc_fail_file(text->call, text->path, "the file has no rows%s", options->skip ? " below those skipped" : "");
  if (!find_header(s, reader)) return false;
  find_columns(reader);
  return true;
}

/* The first number that only one mark explains decides, and the picked columns are searched before the others. With no
   such number the mark is the usual one: a comma beside semicolons, as spreadsheets write, and otherwise a point. But
   then a number with the other mark, such as 1,234, is ambiguous. */
bool tc_csv_find_decimal(tc_csv_reader *reader, const char *start) {
  const char usual = reader->data.sep == ';' ? ',' : '.', unusual = usual == ',' ? '.' : ',';
  tc_cell cell, ambiguous = {0};
  int64_t ambiguous_column = 0;
  for (int picked = 1; picked >= 0; picked--) {
    for (tc_csv_cursor rows = tc_csv_cursor_at(reader->data, start); tc_next_row(&rows);) {
      bool more = true;
      for (int64_t column = 0; more; column++) {
        more = tc_next_cell(&rows, &cell);
        if (column >= reader->last || reader->coded[column].coding || (reader->slots[column] >= 0) != picked) continue;
        bool fits_usual = tc_is_number(cell, usual);
        if (fits_usual != tc_is_number(cell, unusual)) {
          reader->point = (char)(fits_usual ? usual : unusual);
          return true;
        }
        if (fits_usual && picked && !ambiguous.at && tc_cell_has(cell, unusual))
          ambiguous = cell, ambiguous_column = column;
      }
    }
  }
  reader->point = usual;
  return !ambiguous.at ||
         tc_csv_fail(&reader->text, ambiguous.at, ambiguous_column,
                     "the mark in %s may set apart decimals or thousands; give {decimal = \",\"} or {decimal = \".\"}",
                     tc_cell_text(ambiguous).s);
}
