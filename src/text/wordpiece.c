/* WordPiece: the longest token that starts the word, and then the longest that go on with it, which have a prefix such
   as "##". A word that is too long, or that cannot be finished so, is the unknown token. */
#include "text/algorithms.h"

static void encode(tc_encoder *e, tc_span word) {
  const tc_model *m = e->model;
  size_t start = e->ids.size, characters = 0;
  for (size_t i = 0; i < word.size; i++) characters += !tc_is_continuation(word.at[i]);
  bool known = characters <= m->wordpiece.longest_word;
  for (size_t at = 0, size = 0; known && at < word.size; at += size) {
    tc_span prefix = at ? m->wordpiece.prefix : TC_SPAN("");
    int32_t id = tc_longest_prefix(&m->vocabulary, prefix, tc_subspan(word, at, word.size), &size);
    known = id != TC_NO_TOKEN && tc_append_id(e->call, &e->ids, id);
  }
  if (known) return;
  e->ids.size = start;
  tc_append_id(e->call, &e->ids, m->unknown);
}

bool tc_read_wordpiece(tc_model *m, const tc_part *part) {
  m->encode = encode;
  m->wordpiece.prefix = tc_part_text(part, "continuing_subword_prefix", "##");
  m->wordpiece.longest_word = (size_t)tc_part_integer(part, "max_input_chars_per_word", INT32_MAX, 100);
  return !part->in->call->failed;
}
