/* See file.h. */
#include "text/file.h"

#include "io/csv/decimal.h"
#include "text/unicode.h"

#include <math.h>

enum { LONGEST_FILE = 1 << 29 };

static bool fail_syntax(tc_scanner *s, const char *wanted) {
  return tc_fail_file(s->in->call, s->in->path, "expected %s at byte %td", wanted, s->at - s->first + 1);
}

char tc_scan_peek(tc_scanner *s) {
  while (*s->at == ' ' || *s->at == '\n' || *s->at == '\r' || *s->at == '\t') s->at++;
  return *s->at;
}

bool tc_scan_symbol(tc_scanner *s, char symbol) {
  if (tc_scan_peek(s) != symbol) return fail_syntax(s, (char[]){'\'', symbol, '\'', 0});
  s->at++;
  return true;
}

bool tc_scan_item(tc_scanner *s, const char *brackets, size_t i) {
  if (s->in->call->failed || (i == 0 && !tc_scan_symbol(s, brackets[0]))) return false;
  if (tc_scan_peek(s) != brackets[1]) return i == 0 || tc_scan_symbol(s, ',');
  s->at++;
  return false;
}

/* The four digits after \u, or -1. */
static int32_t scan_code_unit(tc_scanner *s) {
  if (s->at[0] != '\\' || s->at[1] != 'u') return -1;
  int32_t unit = 0;
  for (int i = 2; i < 6; i++) {
    char digit = s->at[i], lower = (char)(digit | 0x20);
    if (!tc_is_digit(digit) && (lower < 'a' || lower > 'f')) return -1;
    unit = unit * 16 + (tc_is_digit(digit) ? digit - '0' : lower - 'a' + 10);
  }
  s->at += 6;
  return unit;
}

/* The character that an escape stands for, or -1. */
static int32_t scan_escape(tc_scanner *s) {
  static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
  const char *letter = s->at[1] ? strchr(letters, s->at[1]) : NULL;
  if (letter) {
    s->at += 2;
    return meanings[letter - letters];
  }
  int32_t high = scan_code_unit(s);
  if (high < 0xd800 || high > 0xdfff) return high;
  int32_t low = high < 0xdc00 ? scan_code_unit(s) : -1;
  return low >= 0xdc00 && low <= 0xdfff ? 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00) : -1;
}

bool tc_scan_string(tc_scanner *s, tc_buffer *out) {
  if (!tc_scan_symbol(s, '"')) return false;
  for (;;) {
    const char *start = s->at;
    while ((uint8_t)*s->at >= ' ' && *s->at != '"' && *s->at != '\\') s->at++;
    if (!tc_append(s->in->call, out, start, (size_t)(s->at - start))) return false;
    if (*s->at != '\\') return *s->at == '"' ? tc_scan_symbol(s, '"') : fail_syntax(s, "the string's end");
    int32_t code = scan_escape(s);
    if (code < 0) return fail_syntax(s, "the escape of a character");
    if (!tc_append_character(s->in->call, out, code)) return false;
  }
}

/* The digits are rounded to a double and then scaled, as the `tokenizers` package does it. That can miss the nearest
   double by a bit, which decides between two ways to cut a word that would otherwise score the same. */
bool tc_scan_number(tc_scanner *s, double *number) {
  tc_decimal d;
  tc_scan_peek(s);
  const char *end = tc_scan_decimal(s->at, s->at + strspn(s->at, "+-.0123456789Ee"), '.', &d);
  if (!end || llabs(d.exponent) > 280) return fail_syntax(s, "a number");
  double scale = d.exponent ? pow(10, (double)llabs(d.exponent)) : 1;
  *number = (d.negative ? -1 : 1) * (d.exponent < 0 ? (double)d.digits / scale : (double)d.digits * scale);
  s->at = end;
  return true;
}

/* Passes a value by its quotes and brackets alone. Whoever reads it checks the rest. */
static void skip_value(tc_scanner *s) {
  const char *at = s->at;
  for (size_t depth = 0; *at && (depth > 0 || (*at != ',' && *at != '}' && *at != ']')); at++) {
    depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
    if (*at != '"') continue;
    for (at++; *at && *at != '"'; at++) at += at[0] == '\\' && at[1];
    if (!*at) break;
  }
  s->at = at;
}

typedef struct outline {
  tc_tokenizer_file *file;
  tc_scanner scanner;
  tc_buffer key, rest; /* the text for Jansson */
  const char *copied;  /* how far that has got */
} outline;

static void outline_object(outline *o, bool is_model) {
  tc_scanner *s = &o->scanner;
  for (size_t i = 0; tc_scan_item(s, "{}", i); i++) {
    o->key.size = 0;
    if (!tc_scan_string(s, &o->key) || !tc_scan_symbol(s, ':')) return;
    tc_span key = tc_buffer_span(&o->key);
    if (!is_model && tc_span_equal(key, TC_SPAN("model"))) {
      outline_object(o, true);
      continue;
    }
    tc_scanner value = *s;
    skip_value(s);
    bool is_vocab = tc_span_equal(key, TC_SPAN("vocab"));
    if (!is_model || !(is_vocab || tc_span_equal(key, TC_SPAN("merges")))) continue;
    *(is_vocab ? &o->file->vocab : &o->file->merges) = value;
    tc_append(s->in->call, &o->rest, o->copied, (size_t)(value.at - o->copied));
    tc_append_span(s->in->call, &o->rest, TC_SPAN("null"));
    o->copied = s->at;
  }
}

bool tc_open_tokenizer_file(tc_tokenizer_file *file, const tc_input *in) {
  *file = (tc_tokenizer_file){0};
  file->text = tc_input_read_all(in, LONGEST_FILE, &file->size);
  if (!file->text) return false;
  if (!tc_is_utf8(file->text, file->size)) return tc_fail_file(in->call, in->path, "the text is not UTF-8");
  outline o = {.file = file, .scanner = {.in = in, .first = file->text, .at = file->text}, .copied = file->text};
  outline_object(&o, false);
  if (!in->call->failed && tc_append(in->call, &o.rest, o.copied, (size_t)(file->text + file->size - o.copied)))
    file->root = tc_json_parse(in, "the text without its vocabulary", o.rest.at, o.rest.size);
  tc_buffer_free(&o.key);
  tc_buffer_free(&o.rest);
  return file->root;
}

void tc_close_tokenizer_file(tc_tokenizer_file *file) {
  free(file->text);
  json_decref(file->root);
}

tc_part tc_part_of(const tc_input *in, const json_t *json, const char *role) {
  tc_part part = {.in = in, .json = json, .role = role, .type = ""};
  if (!json_is_object(json)) tc_fail_file(in->call, in->path, "the %s must be an object", role);
  part.type = tc_part_text(&part, "type", "").at;
  return part;
}

bool tc_fail_field(const tc_part *part, const char *key, const char *must_be) {
  return tc_fail_file(part->in->call, part->in->path, "%s of the %s%s%s must be %s", key, part->role,
                      *part->type ? " " : "", tc_quoted(part->type).s, must_be);
}

bool tc_refuse_part(const tc_part *part, const char *feature) {
  return tc_fail_file(part->in->call, part->in->path, "the %s \"%s\"%s%s is not supported", part->role,
                      tc_quoted(part->type).s, feature ? " with " : "", feature ? feature : "");
}

const json_t *tc_part_field(const tc_part *part, const char *key) {
  const json_t *value = json_object_get(part->json, key);
  return json_is_null(value) ? NULL : value;
}

bool tc_part_flag(const tc_part *part, const char *key, bool otherwise) {
  const json_t *value = tc_part_field(part, key);
  if (value && !json_is_boolean(value)) tc_fail_field(part, key, "true or false");
  return json_is_boolean(value) ? json_is_true(value) : otherwise;
}

tc_span tc_part_text(const tc_part *part, const char *key, const char *otherwise) {
  const json_t *value = tc_part_field(part, key);
  if (json_is_string(value)) return (tc_span){json_string_value(value), json_string_length(value)};
  if (value || !otherwise) tc_fail_field(part, key, "a string");
  return otherwise ? (tc_span){otherwise, strlen(otherwise)} : TC_SPAN("");
}

int32_t tc_part_integer(const tc_part *part, const char *key, int32_t max, int32_t otherwise) {
  const json_t *value = tc_part_field(part, key);
  json_int_t number = json_is_integer(value) ? json_integer_value(value) : -1;
  if (number >= 0 && number <= max) return (int32_t)number;
  if (value || otherwise < 0) tc_fail_field(part, key, "a whole number in range");
  return otherwise;
}

const json_t *tc_part_list(const tc_part *part, const char *key) {
  const json_t *value = tc_part_field(part, key);
  if (value && !json_is_array(value)) tc_fail_field(part, key, "a list");
  return value;
}
