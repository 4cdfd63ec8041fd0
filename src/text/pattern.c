/* See pattern.h. */
#include "text/pattern.h"

#include "io/tensors/contents.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* PCRE2's \s also takes U+180E, which has not been white space since Unicode 6.3. */
#define WHITE_SPACE "\\t-\\r\\x{85}\\p{Z}"

static bool append_with_true_spaces(tc_call *c, tc_buffer *out, tc_span source) {
  bool in_class = false;
  for (size_t at = 0; at < source.size;) {
    tc_span item = {source.at + at, source.at[at] == '\\' && at + 1 < source.size ? 2 : 1};
    at += item.size;
    if (*item.at == '[' || *item.at == ']') in_class = *item.at == '[';
    if (tc_span_equal(item, TC_SPAN("\\s"))) item = in_class ? TC_SPAN(WHITE_SPACE) : TC_SPAN("[" WHITE_SPACE "]");
    if (tc_span_equal(item, TC_SPAN("\\S")) && !in_class) item = TC_SPAN("[^" WHITE_SPACE "]");
    if (!tc_append_span(c, out, item)) return false;
  }
  return true;
}

static bool compile(tc_pattern *pattern, const tc_part *part) {
  tc_call *c = part->in->call;
  tc_buffer source = {0};
  int error = 0;
  PCRE2_SIZE offset;
  if (append_with_true_spaces(c, &source, pattern->source))
    pattern->code =
        pcre2_compile((PCRE2_SPTR)source.at, source.size,
                      PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, &error, &offset, NULL);
  tc_buffer_free(&source);
  if (!pattern->code) {
    char reason[160] = "";
    pcre2_get_error_message(error, (PCRE2_UCHAR *)reason, sizeof reason);
    return tc_fail_file(c, part->in->path, "PCRE2 cannot read the pattern of the %s: %s", part->role, reason);
  }
  uint32_t may_be_empty = 1;
  pcre2_pattern_info(pattern->code, PCRE2_INFO_MATCHEMPTY, &may_be_empty);
  if (may_be_empty) return tc_refuse_part(part, "a pattern that can match nothing");
  pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE); /* without it, PCRE2 interprets */
  pattern->match_data = pcre2_match_data_create(1, NULL);
  return pattern->match_data || tc_fail_memory(c);
}

static tc_span source_of(const tc_part *part, const char *kind) {
  const json_t *source = json_object_get(tc_part_field(part, "pattern"), kind);
  if (json_is_object(source)) source = json_object_get(source, "pattern");
  return (tc_span){json_string_value(source), json_string_length(source)};
}

tc_span tc_regex_of(const tc_part *part) { return source_of(part, "Regex"); }

bool tc_read_pattern(tc_pattern *pattern, const tc_part *part) {
  pattern->source = tc_regex_of(part);
  if (pattern->source.size) return compile(pattern, part);
  pattern->source = source_of(part, "String");
  return pattern->source.size || tc_fail_field(part, "pattern", "a String or a Regex, and not empty");
}

void tc_free_pattern(tc_pattern *pattern) {
  pcre2_match_data_free(pattern->match_data);
  pcre2_code_free(pattern->code);
}

tc_match tc_find_pattern(tc_call *c, const tc_pattern *pattern, tc_span text, size_t at) {
  tc_match none = {text.size, text.size};
  tc_span source = pattern->source;
  if (!pattern->code) {
    const char *found = memmem(text.at + at, text.size - at, source.at, source.size);
    return found ? (tc_match){(size_t)(found - text.at), (size_t)(found - text.at) + source.size} : none;
  }
  int count =
      pcre2_match(pattern->code, (PCRE2_SPTR)text.at, text.size, at, PCRE2_NO_UTF_CHECK, pattern->match_data, NULL);
  const PCRE2_SIZE *found = pcre2_get_ovector_pointer(pattern->match_data);
  if (count >= 0 && found[0] >= at && found[1] > found[0]) return (tc_match){found[0], found[1]};
  if (count != PCRE2_ERROR_NOMATCH) tc_fail(c, "PCRE2 gave up on the pattern %s", tc_quoted(source.at).s);
  return none;
}

bool tc_append_replaced(tc_call *c, tc_buffer *out, tc_span text, const tc_pattern *pattern, tc_span replacement) {
  for (size_t at = 0; at < text.size && !c->failed;) {
    tc_match match = tc_find_pattern(c, pattern, text, at);
    if (tc_append_span(c, out, tc_subspan(text, at, match.start)) && match.end > match.start)
      tc_append_span(c, out, replacement);
    at = match.end;
  }
  return !c->failed;
}
