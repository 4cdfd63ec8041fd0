/* The `pattern` of a Split or a Replace: a string, or a regular expression for PCRE2. */
#pragma once

#include "text/file.h"

typedef struct tc_match {
  size_t start, end;
} tc_match;

/* All zeros is one that needs no freeing. */
typedef struct tc_pattern {
  tc_span source;
  void *code, *match_data; /* PCRE2's; NULL for a string */
} tc_pattern;

/* The part's regular expression; its `at` is NULL if the pattern is none. */
tc_span tc_regex_of(const tc_part *part);

/* Refuses a pattern that can match nothing. The caller frees it, also after a failure. */
bool tc_read_pattern(tc_pattern *pattern, const tc_part *part);
void tc_free_pattern(tc_pattern *pattern);

/* The first match from `at` on. With none, or after a failure, it is empty and at the text's end. */
tc_match tc_find_pattern(tc_call *c, const tc_pattern *pattern, tc_span text, size_t at);

/* Appends the text with each match replaced. */
bool tc_append_replaced(tc_call *c, tc_buffer *out, tc_span text, const tc_pattern *pattern, tc_span replacement);
