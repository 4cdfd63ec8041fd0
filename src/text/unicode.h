/* Characters and their classes, in text that is known to be UTF-8. The tables are utf8proc's. */
#pragma once

#include "text/buffer.h"

/* Gives the character at *at, and moves past it. */
static inline int32_t tc_next_character(const char *text, size_t *at) {
  const uint8_t *p = (const uint8_t *)text + *at;
  int length = *p < 0x80 ? 1 : *p < 0xe0 ? 2 : *p < 0xf0 ? 3 : 4;
  int32_t code = length == 1 ? *p : *p & (0x7f >> length);
  for (int i = 1; i < length; i++) code = code << 6 | (p[i] & 0x3f);
  *at += (size_t)length;
  return code;
}

static inline bool tc_is_continuation(char byte) { return (byte & 0xc0) == 0x80; }

/* Where the character that ends at `at` starts. */
static inline size_t tc_previous_start(const char *text, size_t at) {
  do at--;
  while (tc_is_continuation(text[at]));
  return at;
}

bool tc_append_character(tc_call *c, tc_buffer *out, int32_t code);

/* A character is exactly one of the first four. */
enum {
  TC_LETTER = 1,       /* \p{L} */
  TC_NUMBER = 2,       /* \p{N} */
  TC_SPACE = 4,        /* \p{White_Space} */
  TC_SYMBOL = 8,       /* any other */
  TC_PUNCTUATION = 16, /* BERT's: \p{P}, and ASCII's symbols */
  TC_WORD = 32         /* \w */
};

extern const uint8_t tc_ascii_classes[128];
int tc_classes_of(int32_t code);

/* The classes of the character at *at, which it moves past. */
static inline int tc_next_classes(const char *text, size_t *at) {
  uint8_t byte = (uint8_t)text[*at];
  if (__builtin_expect(byte >= 0x80, 0)) {
    size_t end = *at;
    int classes = tc_classes_of(tc_next_character(text, &end));
    *at = end;
    return classes;
  }
  ++*at;
  return tc_ascii_classes[byte];
}

/* The end of the run from `at` whose characters each have one of the classes; or, unless `wanted`, none of them. */
static inline size_t tc_run_end(tc_span text, size_t at, int classes, bool wanted) {
  for (size_t next = at; at < text.size && !(tc_next_classes(text.at, &next) & classes) != wanted;) at = next;
  return at;
}

/* Where the white space that ends at `at` starts, but not before `first`. */
size_t tc_space_start(const char *text, size_t first, size_t at);

/* Appends the normal form NFD, or NFKD with `compatible`; NFC or NFKC with `composed`. */
bool tc_append_normal_form(tc_call *c, tc_buffer *out, tc_span text, bool compatible, bool composed);
