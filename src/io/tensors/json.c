#include "io/tensors/json.h"

#include "io/tensors/contents.h"

#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FLAGS = JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL };

/* Jansson adapts to a decimal comma, but aborts at a decimal sign of several bytes. Gives the locale to go back to. */
static locale_t enter_c_locale(void) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  return plain ? uselocale(plain) : plain;
}

static void leave_c_locale(locale_t before) {
  if (before) freelocale(uselocale(before));
}

static void *fail_syntax(const tc_input *in, const char *what, int64_t position, const char *fault) {
  return tc_fail_file(in->call, in->path, "%s is not valid JSON at its byte %" PRId64 ": %s", what, position,
                      tc_quoted(fault).s);
}

/* Jansson reports most failed allocations as faults of syntax, or not at all. */
static void *fail_parse(const tc_input *in, const char *what, int64_t start, const json_error_t *error) {
  if (errno == ENOMEM || !error->text[0]) return tc_fail_memory(in->call);
  return fail_syntax(in, what, start + error->position, error->text);
}

json_t *tc_json_parse(const tc_input *in, const char *what, const char *text, size_t length) {
  json_error_t error;
  locale_t before = enter_c_locale();
  errno = 0;
  json_t *value = json_loadb(text, length, FLAGS, &error);
  if (!value) fail_parse(in, what, 0, &error);
  leave_c_locale(before);
  return value;
}

/* Positions count from the start of the text, of which the window holds those from `first` to before `last`. */
typedef struct reader {
  const tc_input *in;
  const char *what;
  int64_t offset, length, position, first, last;
  char window[1 << 14];
} reader;

/* How many bytes the window has from the position on, which are none only at the end or after a failure. */
static size_t at_hand(reader *r) {
  if (r->position < r->first || r->position >= r->last) {
    int64_t rest = r->length - r->position, bytes = rest < (int64_t)sizeof r->window ? rest : (int64_t)sizeof r->window;
    r->first = r->last = r->position;
    if (tc_input_read_at(r->in, r->window, (size_t)bytes, r->offset + r->first)) r->last += bytes;
  }
  return (size_t)(r->last - r->position);
}

static size_t give(void *target, size_t most, void *context) {
  reader *r = context;
  size_t bytes = at_hand(r);
  if (bytes > most) bytes = most;
  memcpy(target, r->window + (r->position - r->first), bytes);
  r->position += (int64_t)bytes;
  return bytes;
}

/* Jansson reads ahead, and then says how much it has used. */
static json_t *next_value(reader *r, size_t flags) {
  json_error_t error;
  int64_t start = r->position;
  locale_t before = enter_c_locale();
  errno = 0;
  json_t *value = json_load_callback(give, r, flags | JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &error);
  if (!value) fail_parse(r->in, r->what, start, &error);
  leave_c_locale(before);
  r->position = start + error.position;
  return value;
}

/* The next byte that is not white space, or EOF. */
static int peek(reader *r) {
  for (; at_hand(r); r->position++) {
    uint8_t byte = (uint8_t)r->window[r->position - r->first];
    if (byte != ' ' && byte != '\t' && byte != '\r' && byte != '\n') return byte;
  }
  return EOF;
}

static bool accept(reader *r, char byte) {
  bool found = peek(r) == byte;
  r->position += found;
  return found;
}

static bool require(const reader *r, bool holds, const char *fault) {
  return holds || fail_syntax(r->in, r->what, r->position, fault);
}

static bool read_member(reader *r, tc_json_visitor *visit, void *context) {
  json_t *key = require(r, peek(r) == '"', "a key expected") ? next_value(r, 0) : NULL;
  json_t *value = key && require(r, accept(r, ':'), "':' expected") ? next_value(r, FLAGS) : NULL;
  bool done = value && visit(context, json_string_value(key), value);
  json_decref(key);
  json_decref(value);
  return done;
}

bool tc_json_read_members(const tc_input *in, const char *what, int64_t offset, int64_t length, tc_json_visitor *visit,
                          void *context) {
  reader r = {.in = in, .what = what, .offset = offset, .length = length};
  if (!require(&r, accept(&r, '{'), "'{' expected")) return false;
  for (bool more = peek(&r) != '}'; more; more = accept(&r, ','))
    if (!read_member(&r, visit, context)) return false;
  return require(&r, accept(&r, '}'), "'}' expected") && require(&r, peek(&r) == EOF, "its end expected") &&
         !in->call->failed;
}

typedef struct sink {
  tc_call *call;
  char *text;
  size_t length, capacity;
} sink;

static int take(const char *bytes, size_t length, void *context) {
  sink *s = context;
  if (s->length + length >= s->capacity) {
    char *grown = s->call->failed ? NULL : tc_realloc(s->call, s->text, 2 * (s->length + length) + 256);
    if (!grown) return -1;
    s->text = grown;
    s->capacity = 2 * (s->length + length) + 256;
  }
  memcpy(s->text + s->length, bytes, length);
  s->text[s->length += length] = 0;
  return 0;
}

/* json_dumps overlooks a failure while it writes a key, and would give a text with a part missing. */
char *tc_json_text(tc_call *c, const json_t *value) {
  sink s = {.call = c};
  locale_t before = enter_c_locale();
  int status = json_dump_callback(value, take, &s, JSON_COMPACT);
  leave_c_locale(before);
  if (status == 0 && !c->failed) return s.text;
  free(s.text);
  return tc_fail_memory(c);
}
