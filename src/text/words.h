/* The regular expressions that most pre-tokenizers are, written out, which is several times as fast as PCRE2. Each
   finds the first match from `at` on, which is before the text's end; with none, the match is empty and at the end. The
   text lies in a tc_buffer. */
#pragma once

#include "text/pattern.h"
#include "text/unicode.h"

#include <endian.h>

#define TC_GPT2_REGEX "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"
/* Llama 3 takes up to three digits together, and Qwen2 one. */
#define TC_LLAMA_REGEX(digits)                                                                                         \
  "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}" digits                                           \
  "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

enum { TC_KINDS = TC_LETTER | TC_NUMBER | TC_SPACE | TC_SYMBOL };

/* As tc_run_end, for a run that letters belong to. It passes ASCII letters eight bytes at a time, so that no branch
   depends on a short word's length. */
static inline size_t tc_word_end(tc_span text, size_t at, int classes, bool wanted) {
  const uint64_t ones = 0x0101010101010101, tops = 0x80 * ones;
  for (uint64_t bytes, others = 0; !others && at < text.size;) {
    memcpy(&bytes, text.at + at, sizeof bytes);
    uint64_t lower = (le64toh(bytes) | 0x20 * ones) & ~tops;
    others = (le64toh(bytes) | ~(lower + (0x80 - 'a') * ones) | (lower + (0x7f - 'z') * ones)) & tops;
    at += others ? (size_t)__builtin_ctzll(others) / 8 : 8;
  }
  return at < text.size ? tc_run_end(text, at, classes, wanted) : text.size;
}

/* 's|'t|'re|'ve|'m|'ll|'d, after the apostrophe: its end, or 0. */
static inline size_t tc_contraction_end(tc_span text, size_t at, bool any_case) {
  int32_t letters[2] = {0};
  size_t ends[2] = {0};
  for (int i = 0; i < 2 && at < text.size; i++) {
    int32_t code = tc_next_character(text.at, &at);
    if (any_case && code >= 'A' && code <= 'Z') code += 'a' - 'A';
    letters[i] = any_case && code == 0x17f ? 's' : code; /* the long s */
    ends[i] = at;
  }
  if (letters[0] == 's' || letters[0] == 't' || letters[0] == 'm' || letters[0] == 'd') return ends[0];
  if (letters[0] == 'r' || letters[0] == 'v') return letters[1] == 'e' ? ends[1] : 0;
  return letters[0] == 'l' && letters[1] == 'l' ? ends[1] : 0;
}

/* \s+(?!\S)|\s+, of a run that ends at `end`: its last character is left for the word that follows. */
static inline tc_match tc_match_spaces(tc_span text, size_t at, size_t end) {
  size_t last = tc_previous_start(text.at, end);
  return (tc_match){at, end < text.size && last > at ? last : end};
}

static inline tc_match tc_find_gpt2_word(tc_span text, size_t at) {
  size_t end = text.at[at] == '\'' ? tc_contraction_end(text, at + 1, false) : 0;
  if (end) return (tc_match){at, end};
  end = at + (text.at[at] == ' ' && at + 1 < text.size);
  int kind = tc_next_classes(text.at, &end) & TC_KINDS;
  if (kind == TC_LETTER) return (tc_match){at, tc_word_end(text, end, TC_LETTER, true)};
  end = tc_run_end(text, end, kind, true);
  return kind == TC_SPACE ? tc_match_spaces(text, at, end) : (tc_match){at, end};
}

static inline bool tc_is_line_end(char byte) { return byte == '\r' || byte == '\n'; }

static inline tc_match tc_find_llama_word(tc_span text, size_t at, int most_digits) {
  size_t end = text.at[at] == '\'' ? tc_contraction_end(text, at + 1, true) : 0;
  if (end) return (tc_match){at, end};
  end = at;
  int first = tc_next_classes(text.at, &end);
  size_t next = end;
  if (first & TC_NUMBER) {
    while (--most_digits > 0 && end < text.size && tc_next_classes(text.at, &next) & TC_NUMBER) end = next;
    return (tc_match){at, end};
  }
  int second = end < text.size ? tc_next_classes(text.at, &next) : 0;
  if (first & TC_LETTER || (second & TC_LETTER && !tc_is_line_end(text.at[at])))
    return (tc_match){at, tc_word_end(text, end, TC_LETTER, true)};
  if (first & TC_SYMBOL || (second & TC_SYMBOL && text.at[at] == ' ')) {
    for (end = tc_run_end(text, end, TC_SYMBOL, true); end < text.size && tc_is_line_end(text.at[end]);) end++;
    return (tc_match){at, end};
  }
  end = tc_run_end(text, end, TC_SPACE, true);
  for (size_t line = end; line > at; line--)
    if (tc_is_line_end(text.at[line - 1])) return (tc_match){at, line};
  return tc_match_spaces(text, at, end);
}

/* One character that has one of the classes. */
static inline tc_match tc_find_classes(tc_span text, size_t at, int classes) {
  size_t start = tc_run_end(text, at, classes, false), end = start;
  if (end < text.size) tc_next_character(text.at, &end);
  return (tc_match){start, end};
}

/* \S+ */
static inline tc_match tc_find_unspaced(tc_span text, size_t at) {
  size_t start = tc_run_end(text, at, TC_SPACE, true);
  return (tc_match){start, tc_word_end(text, start, TC_SPACE, false)};
}

/* A mark of punctuation, or a run of what is neither that nor white space. */
static inline tc_match tc_find_bert_word(tc_span text, size_t at) {
  size_t start = tc_run_end(text, at, TC_SPACE, true), end = start;
  if (end < text.size && !(tc_next_classes(text.at, &end) & TC_PUNCTUATION))
    end = tc_word_end(text, end, TC_SPACE | TC_PUNCTUATION, false);
  return (tc_match){start, end};
}

/* \w+|[^\w\s]+ */
static inline tc_match tc_find_word_or_symbols(tc_span text, size_t at) {
  size_t start = tc_run_end(text, at, TC_SPACE, true), end = tc_run_end(text, start, TC_WORD, true);
  return (tc_match){start, end > start ? end : tc_run_end(text, start, TC_WORD | TC_SPACE, false)};
}
