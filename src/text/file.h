/* Reading tokenizer.json. Nearly all of it is the model's vocabulary and merges, which as Jansson's values would take
   ten times their size. Those two are scanned where they lie, and Jansson parses the rest. */
#pragma once

#include "io/tensors/json.h"
#include "text/buffer.h"

/* A place in the file's text, which is UTF-8 and ends with a zero byte. After a failure, no item follows. */
typedef struct tc_scanner {
  const tc_input *in;
  const char *first, *at; /* `at` is NULL for a value that the file lacks */
} tc_scanner;

/* The first character of the next value. */
char tc_scan_peek(tc_scanner *s);
/* Steps to item `i`, from 0, of a list or an object, which `brackets` says: "[]" or "{}". False past the last. */
bool tc_scan_item(tc_scanner *s, const char *brackets, size_t i);
bool tc_scan_symbol(tc_scanner *s, char symbol);
/* Appends the string's bytes. */
bool tc_scan_string(tc_scanner *s, tc_buffer *out);
bool tc_scan_number(tc_scanner *s, double *number);

typedef struct tc_tokenizer_file {
  char *text;
  size_t size;
  json_t *root; /* with null for these two */
  tc_scanner vocab, merges;
} tc_tokenizer_file;

/* The caller closes it, also after a failure. */
bool tc_open_tokenizer_file(tc_tokenizer_file *file, const tc_input *in);
void tc_close_tokenizer_file(tc_tokenizer_file *file);

/* An object of the file, such as a normalizer. Its readers fail with its name, and then give the default. */
typedef struct tc_part {
  const tc_input *in;
  const json_t *json;
  const char *role; /* "normalizer" */
  const char *type; /* "" if it has none */
} tc_part;

tc_part tc_part_of(const tc_input *in, const json_t *json, const char *role);
static inline bool tc_part_is(const tc_part *part, const char *type) { return strcmp(part->type, type) == 0; }

/* NULL for a field that is absent or null. */
const json_t *tc_part_field(const tc_part *part, const char *key);
bool tc_part_flag(const tc_part *part, const char *key, bool otherwise);
/* With NULL for `otherwise`, the field is required. The text is the file's root's, and ends with a zero byte. */
tc_span tc_part_text(const tc_part *part, const char *key, const char *otherwise);
/* From 0 to `max`. With -1 for `otherwise`, the field is required. */
int32_t tc_part_integer(const tc_part *part, const char *key, int32_t max, int32_t otherwise);
const json_t *tc_part_list(const tc_part *part, const char *key);

/* Fail, with false: a field is not what it `must_be`; the part, or it with a `feature`, is not supported. */
bool tc_fail_field(const tc_part *part, const char *key, const char *must_be);
bool tc_refuse_part(const tc_part *part, const char *feature);
