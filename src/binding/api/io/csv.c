/* tocha.io.read_csv and write_csv. */
#include "io/csv/csv.h"
#include "binding/api/api.h"
#include "binding/values/listing.h"
#include "binding/values/strings.h"

#include <string.h>

/* Optional argument i, which is one of the characters; 0 when it was left out, or after a failure. */
static char character(tc_frame *f, int i, const char *name, const char *allowed, const char *expected) {
  const char *text = f->arg[i].string;
  if (!text) return 0;
  if (strlen(text) == 1 && strchr(allowed, *text)) return *text;
  tc_fail_type(f, f->arg[i].index, name, expected);
  return 0;
}

static char separator(tc_frame *f, int i) {
  return character(f, i, "sep", ",;\t |:!$%&*/=?@\\^~\x1f",
                   "one character, such as \",\", \";\", \"\\t\", \"|\" or \" \"");
}

/* A row that starts like a number is read with no look for a comment. */
static const char *comment_mark(tc_frame *f, int i) {
  if (!tc_given(f, i)) return NULL;
  int index = f->arg[i].index;
  if (lua_isboolean(f->L, index) && !lua_toboolean(f->L, index)) return "";
  const char *mark = lua_type(f->L, index) == LUA_TSTRING ? lua_tostring(f->L, index) : "";
  if (!strchr("0123456789", mark[*mark == '-']) && !strpbrk(mark, "\r\n")) return mark;
  return tc_fail_type(f, index, "comment", "false, or the text that opens a comment, such as \"#\"");
}

static bool read_cell_text(tc_frame *f, int index, const char *name, tc_argument *out) {
  tc_scalar number;
  if (lua_type(f->L, index) == LUA_TSTRING) return tc_read_kept_string(f, index, name, out);
  if (lua_type(f->L, index) != LUA_TNUMBER || !tc_to_scalar(f->L, index, &number))
    return tc_fail_type(f, index, name, "a string or a number");
  return (out->string = tc_kept_string(&f->call, tc_scalar_text(number).s));
}

/* Leaves out->index at 0 for a position. */
static bool read_column(tc_frame *f, int index, const char *name, tc_argument *out) {
  int type = lua_type(f->L, index);
  out->index = type == LUA_TSTRING;
  if (type != LUA_TSTRING && type != LUA_TNUMBER) return tc_fail_type(f, index, name, "a column's name or position");
  return (type == LUA_TSTRING ? tc_read_kept_string : tc_read_position)(f, index, name, out);
}

static tc_csv_column column_of(const tc_argument *item) {
  return item->index ? (tc_csv_column){.name = item->string} : (tc_csv_column){.position = item->integer};
}

/* A sequence of columns, or a lone one. */
static tc_csv_column *read_columns(tc_frame *f, int index, const char *name, int64_t *count) {
  bool lone = !lua_istable(f->L, index);
  *count = lone ? 1 : tc_sequence_length(f, index, name);
  tc_csv_column *columns = *count < 0 ? NULL : tc_workspace(&f->call, TC_CPU, (size_t)(*count + 1) * sizeof *columns);
  for (int64_t i = 0; columns && i < *count; i++) {
    tc_argument item;
    if (!(lone ? read_column(f, index, name, &item) : tc_read_item(f, index, i + 1, name, read_column, &item)))
      return NULL;
    columns[i] = column_of(&item);
  }
  return columns;
}

/* The key and the value at the top of the stack: a place and a column, or a column and its labels. */
static bool read_category(tc_frame *f, tc_csv_coding *coding) {
  int value = lua_gettop(f->L);
  bool has_labels = lua_istable(f->L, value);
  tc_argument item;
  if (!has_labels && !lua_isinteger(f->L, value - 1))
    return tc_fail_type(f, value, "a column's entry in categories", "a sequence of its labels");
  if (!read_column(f, has_labels ? value - 1 : value, "an item of categories", &item)) return false;
  *coding = (tc_csv_coding){.column = column_of(&item)};
  return !has_labels || (coding->labels = tc_read_strings(f, value, "labels", read_cell_text, &coding->label_count));
}

/* `categories` and `dates` are stack indices, or 0. */
static bool read_codings(tc_frame *f, int categories, int dates, tc_csv_options *options) {
  lua_State *L = f->L;
  int64_t date_count = 0, count = 0;
  const tc_csv_column *date_columns = dates ? read_columns(f, dates, "dates", &date_count) : NULL;
  if (f->call.failed) return false;
  /* An allocation may run a finalizer that changes the table, so its entries wait on the stack. */
  int top = lua_gettop(L);
  if (categories && !lua_istable(L, categories)) {
    lua_pushinteger(L, ++count);
    lua_pushvalue(L, categories);
  } else if (categories) {
    for (lua_pushnil(L); lua_next(L, categories); count++) {
      if (!lua_checkstack(L, LUA_MINSTACK)) return tc_fail(&f->call, "categories has too many columns");
      lua_pushvalue(L, -2);
    }
  }
  options->coding_count = count + date_count;
  options->codings = tc_workspace(&f->call, TC_CPU, (size_t)(options->coding_count + 1) * sizeof(tc_csv_coding));
  for (int64_t i = 0; i < count && options->codings && read_category(f, &options->codings[i]); i++) lua_pop(L, 2);
  lua_settop(L, top);
  for (int64_t i = 0; i < date_count && options->codings; i++)
    options->codings[count + i] = (tc_csv_coding){.column = date_columns[i], .is_date = true};
  return !f->call.failed;
}

/* Each column's labels, under the name or the position that it was given by. */
static int push_labels(lua_State *L) {
  const tc_csv_options *options = lua_touserdata(L, 1);
  tc_push_listing(L, 0);
  for (const tc_csv_coding *coding = options->codings; coding < options->codings + options->coding_count; coding++) {
    if (coding->is_date) continue;
    if (coding->column.name)
      lua_pushstring(L, coding->column.name);
    else
      lua_pushinteger(L, coding->column.position + (coding->column.position >= 0));
    tc_push_listing(L, 0);
    for (int64_t i = 0; i < coding->label_count; i++) {
      lua_pushstring(L, coding->labels[i]);
      lua_rawseti(L, -2, i + 1);
    }
    lua_rawset(L, -3);
  }
  return 1;
}

typedef struct name_list {
  const char *all;
  int64_t count;
} name_list;

static int push_names(lua_State *L) {
  const name_list *names = lua_touserdata(L, 1);
  lua_pushnil(L);
  if (names->all) tc_push_listing(L, 0);
  const char *name = names->all;
  for (int64_t i = 1; name && i <= names->count; i++, name += strlen(name) + 1) {
    lua_pushstring(L, name);
    lua_rawseti(L, -2, i);
  }
  return 1;
}

static int read_csv(tc_frame *f) {
  enum {
    PATH,
    SEP,
    DECIMAL,
    HEADER,
    SKIP,
    COLUMNS,
    COMMENT,
    NA_VALUES,
    KEEP_EMPTY_ROWS,
    CATEGORIES,
    DATES,
    DTYPE,
    DEVICE
  };
  tc_csv_options options = {.sep = separator(f, SEP),
                            .decimal = character(f, DECIMAL, "decimal", ".,", "\".\" or \",\""),
                            .skip = tc_integer_or(f, SKIP, 0),
                            .comment = comment_mark(f, COMMENT),
                            .keep_empty_rows = f->arg[KEEP_EMPTY_ROWS].flag,
                            .exact = !tc_given(f, DTYPE),
                            .dtype = tc_dtype_or(f, DTYPE, TC_FLOAT64),
                            .device = tc_device_or(f, DEVICE, TC_CPU)};
  if (tc_given(f, HEADER)) options.header = f->arg[HEADER].flag ? TC_HEADER_PRESENT : TC_HEADER_ABSENT;
  if (options.skip < 0) tc_fail_type(f, f->arg[SKIP].index, "skip", "a number of lines, from 0");
  if (!f->call.failed && tc_given(f, NA_VALUES))
    options.na_values = tc_read_strings(f, f->arg[NA_VALUES].index, "na_values", read_cell_text, &options.na_count);
  if (!f->call.failed && tc_given(f, COLUMNS))
    options.columns = read_columns(f, f->arg[COLUMNS].index, "columns", &options.column_count);
  if (options.columns && !options.column_count) tc_fail(&f->call, "columns is empty; leave it out to read them all");
  if (f->call.failed || !read_codings(f, f->arg[CATEGORIES].index, f->arg[DATES].index, &options)) return 0;
  const char *names = NULL;
  tc_tensor *t = tc_read_csv(&f->call, f->arg[PATH].string, &options, &names);
  if (!t || !tc_return(f, t) || !tc_protect(f, push_names, &(name_list){names, t->shape[1]})) return 0;
  return tc_given(f, CATEGORIES) ? 2 + tc_protect(f, push_labels, &options) : 2;
}

static const char **read_header(tc_frame *f, int index, int64_t width) {
  if (!lua_istable(f->L, index)) return tc_fail_type(f, index, "header", "a sequence of names");
  int64_t count = 0;
  const char **names = tc_read_strings(f, index, "header", tc_read_kept_string, &count);
  if (!names || count == width) return names;
  return tc_fail(&f->call, "header has %lld name%s for %lld column%s", (long long)count, count == 1 ? "" : "s",
                 (long long)width, width == 1 ? "" : "s");
}

static int write_csv(tc_frame *f) {
  enum { INPUT, PATH, SEP, HEADER };
  char sep = (char)(tc_given(f, SEP) ? separator(f, SEP) : ',');
  int64_t width = tc_csv_width(&f->call, f->arg[INPUT].tensor);
  bool has_header = tc_given(f, HEADER) && lua_toboolean(f->L, f->arg[HEADER].index);
  const char **names = has_header && !f->call.failed ? read_header(f, f->arg[HEADER].index, width) : NULL;
  if (!f->call.failed) tc_write_csv(&f->call, f->arg[INPUT].tensor, f->arg[PATH].string, sep, names);
  return 0;
}

static const tc_function functions[] = {
    {"read_csv",
     "path:string | sep:string? decimal:string? header:boolean? skip:integer? columns:any? comment:any? "
     "na_values:any? keep_empty_rows:boolean? categories:any? dates:any? dtype:dtype? device:device?",
     read_csv, 0},
    {"write_csv", "input:tensor path:string | sep:string? header:any? -> nothing", write_csv, 0},
    {0},
};

tc_exports tc_csv_api = {{functions, TC_IN_IO}, {0}};
