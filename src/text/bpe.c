/* Byte-pair encoding. A word starts as its characters, and the neighbours whose merge has the lowest rank are joined,
   the leftmost first, until no merge applies. A tournament tree over the places keeps the best merge at its root. */
#include "io/tensors/contents.h"
#include "text/algorithms.h"

typedef struct tc_merge {
  int32_t left, right, joined;
  uint32_t rank; /* from 1; 0 in an empty slot */
} tc_merge;

/* The slot that holds the pair, or the empty one where it belongs. */
static tc_merge *find_merge(const tc_model *m, int32_t left, int32_t right) {
  uint64_t hash = ((uint64_t)left << 22 ^ (uint64_t)right) * TC_HASH_FACTOR;
  for (size_t i = tc_slot_of(hash, m->bpe.slot_count);; i = i + 1 < m->bpe.slot_count ? i + 1 : 0) {
    tc_merge *merge = m->bpe.merges + i;
    if (!merge->rank || (merge->left == left && merge->right == right)) return merge;
  }
}

/* Appends an id for each character, or its bytes', or the unknown token. With none of those it is dropped. */
static void append_characters(tc_encoder *e, tc_span word) {
  const tc_model *m = e->model;
  bool after_unknown = false;
  for (size_t at = 0, end = 0; at < word.size; at = end) {
    int32_t code = tc_next_character(word.at, &end);
    tc_span character = tc_subspan(word, at, end);
    int32_t id = code < TC_ALPHABET_END ? m->bpe.letter_ids[code] : tc_find_token(&m->vocabulary, character);
    bool is_unknown = id == TC_NO_TOKEN && !tc_append_byte_tokens(e->call, &e->ids, m, character);
    if (is_unknown && !(after_unknown && m->bpe.fuses_unknown)) id = m->unknown;
    if (id != TC_NO_TOKEN) tc_append_id(e->call, &e->ids, id);
    after_unknown = is_unknown;
  }
}

typedef struct symbol {
  uint32_t previous, next; /* places; `count` past either end */
  int32_t joined;          /* what it would become with the next */
} symbol;

typedef struct merging {
  const tc_model *model;
  int32_t *ids;
  symbol *symbols;
  uint64_t *tree; /* node i has the children 2i and 2i + 1; the leaves, from `count`, hold a rank above a place */
  uint32_t count;
} merging;

static const uint64_t NO_MERGE = UINT64_MAX;

static uint64_t lesser(uint64_t a, uint64_t b) { return a < b ? a : b; }

static inline uint64_t rate(const merging *w, uint32_t place) {
  symbol *s = w->symbols + place;
  if (s->next == w->count) return NO_MERGE;
  const tc_merge *merge = find_merge(w->model, w->ids[place], w->ids[s->next]);
  s->joined = merge->joined;
  return merge->rank ? (uint64_t)merge->rank << 32 | place : NO_MERGE;
}

static inline void set_leaf(const merging *w, uint32_t place, uint64_t value) {
  size_t node = (size_t)w->count + place;
  for (w->tree[node] = value; node > 1; node /= 2) w->tree[node / 2] = value = lesser(value, w->tree[node ^ 1]);
}

/* Gives how many ids are left. */
static size_t merge_all(const merging *w) {
  uint32_t count = w->count;
  for (uint32_t i = 0; i < count; i++) {
    w->symbols[i] = (symbol){.previous = i ? i - 1 : count, .next = i + 1};
    w->tree[count + i] = rate(w, i);
  }
  for (size_t node = count - 1; node > 0; node--) w->tree[node] = lesser(w->tree[2 * node], w->tree[2 * node + 1]);
  while (w->tree[1] != NO_MERGE) {
    uint32_t place = (uint32_t)w->tree[1];
    symbol *s = w->symbols + place;
    set_leaf(w, s->next, NO_MERGE);
    w->ids[place] = s->joined;
    s->next = w->symbols[s->next].next;
    if (s->next != count) w->symbols[s->next].previous = place;
    set_leaf(w, place, rate(w, place));
    if (s->previous != count) set_leaf(w, s->previous, rate(w, s->previous));
  }
  size_t kept = 0;
  for (uint32_t place = 0; place != count; place = w->symbols[place].next) w->ids[kept++] = w->ids[place];
  return kept;
}

static void encode(tc_encoder *e, tc_span word) {
  const tc_model *m = e->model;
  int32_t whole = m->bpe.takes_whole_words ? tc_find_token(&m->vocabulary, word) : TC_NO_TOKEN;
  if (whole != TC_NO_TOKEN) {
    tc_append_id(e->call, &e->ids, whole);
    return;
  }
  size_t start = e->ids.size;
  append_characters(e, word);
  size_t count = (e->ids.size - start) / sizeof(int32_t);
  if (count > INT32_MAX) tc_fail(e->call, "a word is too long");
  uint64_t *tree = count > 1 && !e->call->failed
                       ? tc_scratch(e->call, &e->state, count * (2 * sizeof *tree + sizeof(symbol)))
                       : NULL;
  if (!tree) return;
  merging w = {.model = m,
               .ids = (int32_t *)(e->ids.at + start),
               .symbols = (symbol *)(tree + 2 * count),
               .tree = tree,
               .count = (uint32_t)count};
  e->ids.size = start + merge_all(&w) * sizeof(int32_t);
}

/* A merge is ["a", "b"], or in older files "a b". */
static bool scan_pair(tc_scanner *s, tc_buffer *text, tc_span *left, tc_span *right) {
  text->size = 0;
  bool is_list = tc_scan_peek(s) == '[';
  if ((is_list && !tc_scan_symbol(s, '[')) || !tc_scan_string(s, text)) return false;
  const char *space = is_list ? NULL : memchr(text->at, ' ', text->size);
  size_t middle = space ? (size_t)(space - text->at) : text->size;
  if (is_list && !(tc_scan_symbol(s, ',') && tc_scan_string(s, text) && tc_scan_symbol(s, ']'))) return false;
  *left = tc_subspan(tc_buffer_span(text), 0, middle);
  *right = tc_subspan(tc_buffer_span(text), middle + (space != NULL), text->size);
  return true;
}

static bool ends_with_space(tc_span text) {
  return text.size >= TC_MARKED_SPACE.size &&
         tc_span_equal(tc_subspan(text, text.size - TC_MARKED_SPACE.size, text.size), TC_MARKED_SPACE);
}

/* The first pass counts them, so that the table is made once. */
static bool read_merges(tc_model *m, tc_scanner *s) {
  tc_call *c = s->in->call;
  const tc_vocabulary *v = &m->vocabulary;
  tc_buffer text = {0};
  tc_span left, right;
  size_t count = 0;
  for (tc_scanner ahead = *s; tc_scan_item(&ahead, "[]", count); count++) scan_pair(&ahead, &text, &left, &right);
  m->bpe.slot_count = 2 * count + 1;
  m->bpe.merges = calloc(m->bpe.slot_count, sizeof(tc_merge));
  if (!m->bpe.merges) tc_fail_memory(c);
  for (uint32_t i = 0; m->bpe.merges && tc_scan_item(s, "[]", i) && scan_pair(s, &text, &left, &right); i++) {
    tc_merge merge = {.left = tc_find_token(v, left),
                      .right = tc_find_token(v, right),
                      .joined = tc_find_joined(v, left, right),
                      .rank = i + 1};
    if (merge.left == TC_NO_TOKEN || merge.right == TC_NO_TOKEN || merge.joined == TC_NO_TOKEN)
      tc_fail_file(c, s->in->path, "merge %u is not of two tokens that make a token", i + 1);
    else
      *find_merge(m, merge.left, merge.right) = merge;
    if (tc_starts_with(right, TC_MARKED_SPACE) && !ends_with_space(left)) m->stops_at_marks = false;
  }
  tc_buffer_free(&text);
  return !c->failed;
}

bool tc_read_bpe(tc_model *m, const tc_part *part, tc_scanner *merges) {
  static const char *const affixes[] = {"continuing_subword_prefix", "end_of_word_suffix"};
  for (int i = 0; i < 2; i++)
    if (tc_part_text(part, affixes[i], "").size) return tc_refuse_part(part, affixes[i]);
  if (json_number_value(tc_part_field(part, "dropout")) != 0) return tc_refuse_part(part, "dropout");
  if (!merges->at) return tc_fail_field(part, "merges", "a list");
  m->encode = encode;
  m->bpe.fuses_unknown = tc_part_flag(part, "fuse_unk", false);
  m->bpe.takes_whole_words = tc_part_flag(part, "ignore_merges", false);
  m->stops_at_marks = !m->byte_level && m->unknown != TC_NO_TOKEN && !m->bpe.takes_whole_words &&
                      tc_find_token(&m->vocabulary, TC_MARKED_SPACE) != TC_NO_TOKEN;
  for (int32_t code = 0; code < TC_ALPHABET_END; code++) {
    char bytes[] = {(char)(code < 0x80 ? code : 0xc0 | code >> 6), (char)(0x80 | (code & 0x3f))};
    m->bpe.letter_ids[code] = tc_find_token(&m->vocabulary, (tc_span){bytes, code < 0x80 ? 1 : 2});
  }
  return read_merges(m, merges);
}
