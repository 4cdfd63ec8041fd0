/* Unigram: the cut of the word whose tokens' scores have the largest sum, by Viterbi's algorithm. A character that is
   no token may stand as the unknown one, at a score below all others, and a run of those is one token. */
#include "text/algorithms.h"

enum { UNKNOWN_PENALTY = 10 };

/* The best cut of the word up to a byte, by its last token. */
typedef struct ending {
  double score;
  int32_t id;
  uint32_t size; /* 0 while there is none */
} ending;

static void offer(ending *endings, size_t at, size_t size, int32_t id, double score) {
  ending *e = endings + at + size;
  score += endings[at].score;
  if (!e->size || score > e->score) *e = (ending){.score = score, .id = id, .size = (uint32_t)size};
}

static void find_endings(const tc_model *m, tc_span word, ending *endings) {
  const double *scores = (const double *)m->unigram.scores.at;
  memset(endings, 0, (word.size + 1) * sizeof *endings);
  for (size_t at = 0, next = 0; at < word.size; at = next) {
    tc_next_character(word.at, &next);
    tc_prefix_search search = tc_search_prefixes(&m->vocabulary, TC_SPAN(""), tc_subspan(word, at, word.size));
    bool is_token = false;
    for (int32_t id; (id = tc_next_prefix(&search)) != TC_NO_TOKEN; is_token |= search.size == next - at)
      offer(endings, at, search.size, id, scores[id]);
    if (!is_token) offer(endings, at, next - at, m->unknown, m->unigram.unknown_score);
  }
}

/* Turns the best cut's links round, so that each token is described where it starts. */
static void reverse_best_cut(ending *endings, size_t end) {
  for (ending token = endings[end]; end > 0;) {
    end -= token.size;
    ending before = endings[end];
    endings[end] = token;
    token = before;
  }
}

static void encode(tc_encoder *e, tc_span word) {
  const tc_model *m = e->model;
  ending *tokens = tc_scratch(e->call, &e->state, (word.size + 1) * sizeof *tokens);
  if (!tokens) return;
  find_endings(m, word, tokens);
  reverse_best_cut(tokens, word.size);
  for (size_t at = 0, end; at < word.size; at = end) {
    int32_t id = tokens[at].id;
    end = at + tokens[at].size;
    if (id == m->unknown) {
      while (end < word.size && tokens[end].id == id) end += tokens[end].size;
      tc_span run = tc_subspan(word, at, end);
      int32_t whole = tc_find_token(&m->vocabulary, run);
      if (whole == TC_NO_TOKEN && tc_append_byte_tokens(e->call, &e->ids, m, run)) continue;
      if (whole != TC_NO_TOKEN) id = whole;
    }
    if (id == TC_NO_TOKEN) tc_fail(e->call, "the text has a character with no token, and the model has no unk_id");
    tc_append_id(e->call, &e->ids, id);
  }
}

bool tc_read_unigram(tc_model *m, const tc_part *part) {
  const double *scores = (const double *)m->unigram.scores.at;
  double lowest = m->id_count ? scores[0] : 0;
  for (int32_t id = 0; id < m->id_count; id++) lowest = scores[id] < lowest ? scores[id] : lowest;
  m->encode = encode;
  m->unigram.unknown_score = lowest - UNKNOWN_PENALTY;
  m->unknown = tc_part_field(part, "unk_id") ? tc_part_integer(part, "unk_id", m->id_count - 1, -1) : TC_NO_TOKEN;
  return !part->in->call->failed;
}
