/* See vocabulary.h. */
#include "text/vocabulary.h"

#include "io/tensors/contents.h"

static uint64_t hash_byte(uint64_t hash, char byte) {
  return ((hash << 23 | hash >> 41) + (uint8_t)byte + 1) * TC_HASH_FACTOR;
}

static uint64_t hash_more(uint64_t hash, tc_span text) {
  for (size_t i = 0; i < text.size; i++) hash = hash_byte(hash, text.at[i]);
  return hash;
}

static uint32_t tag_of(uint64_t hash) { return (uint32_t)(hash >> 16); }

/* Tokens are short, so this beats a call of memcmp. */
static bool same_bytes(const char *text, tc_span other) {
  int differences = 0;
  for (size_t i = 0; i < other.size; i++) differences |= text[i] ^ other.at[i];
  return !differences;
}

/* The slot that holds the text, or the empty one where it belongs. */
static inline tc_token_slot *find_slot(const tc_vocabulary *v, uint64_t hash, tc_span head, tc_span tail) {
  for (size_t i = tc_slot_of(hash, v->slot_count);; i = i + 1 < v->slot_count ? i + 1 : 0) {
    tc_token_slot *slot = v->slots + i;
    if (!slot->token) return slot;
    if (slot->tag != tag_of(hash)) continue;
    tc_span text = tc_token_text(v, slot->token - 1);
    if (text.size == head.size + tail.size && same_bytes(text.at, head) && same_bytes(text.at + head.size, tail))
      return slot;
  }
}

static int32_t id_in(const tc_vocabulary *v, const tc_token_slot *slot) {
  return slot->token ? tc_token_at(v, slot->token - 1)->id : TC_NO_TOKEN;
}

bool tc_add_token(tc_call *c, tc_vocabulary *v, int32_t id) {
  return tc_append(c, &v->tokens, &(tc_token){.end = (uint32_t)v->texts.size, .id = id}, sizeof(tc_token));
}

static bool ends_character(tc_span text, size_t at) { return at == text.size || !tc_is_continuation(text.at[at]); }

static void note_prefixes(tc_vocabulary *v, tc_span text) {
  uint64_t hash = 0;
  for (size_t at = 0; at < text.size;) {
    hash = hash_byte(hash, text.at[at++]);
    size_t bit = tc_slot_of(hash, v->prefix_bits);
    if (ends_character(text, at)) v->prefixes[bit / 8] |= 1 << bit % 8;
  }
}

bool tc_index_vocabulary(tc_call *c, tc_vocabulary *v, bool for_prefixes) {
  size_t count = tc_token_count(v);
  v->slot_count = count + count / 2 + 1;
  v->slots = calloc(v->slot_count, sizeof *v->slots);
  if (for_prefixes) {
    v->prefix_bits = 8 * (v->texts.size / 4 + 64);
    v->prefixes = calloc(v->prefix_bits / 8, 1);
  }
  if (!v->slots || (for_prefixes && !v->prefixes)) return tc_fail_memory(c);
  for (size_t i = 0; i < count; i++) {
    tc_span text = tc_token_text(v, i);
    uint64_t hash = hash_more(0, text);
    *find_slot(v, hash, TC_SPAN(""), text) = (tc_token_slot){.tag = tag_of(hash), .token = (uint32_t)i + 1};
    if (for_prefixes) note_prefixes(v, text);
  }
  return true;
}

void tc_free_vocabulary(tc_vocabulary *v) {
  tc_buffer_free(&v->texts);
  tc_buffer_free(&v->tokens);
  free(v->slots);
  free(v->prefixes);
}

int32_t tc_find_joined(const tc_vocabulary *v, tc_span head, tc_span tail) {
  return id_in(v, find_slot(v, hash_more(hash_more(0, head), tail), head, tail));
}

tc_prefix_search tc_search_prefixes(const tc_vocabulary *v, tc_span head, tc_span text) {
  return (tc_prefix_search){.vocabulary = v, .head = head, .text = text, .hash = hash_more(0, head)};
}

int32_t tc_next_prefix(tc_prefix_search *s) {
  const tc_vocabulary *v = s->vocabulary;
  while (s->size < s->text.size) {
    s->hash = hash_byte(s->hash, s->text.at[s->size++]);
    if (!ends_character(s->text, s->size)) continue;
    size_t bit = tc_slot_of(s->hash, v->prefix_bits);
    if (!(v->prefixes[bit / 8] >> bit % 8 & 1)) break;
    int32_t id = id_in(v, find_slot(v, s->hash, s->head, tc_subspan(s->text, 0, s->size)));
    if (id != TC_NO_TOKEN) return id;
  }
  return TC_NO_TOKEN;
}

int32_t tc_longest_prefix(const tc_vocabulary *v, tc_span head, tc_span text, size_t *size) {
  tc_prefix_search search = tc_search_prefixes(v, head, text);
  int32_t longest = TC_NO_TOKEN;
  for (int32_t id; (id = tc_next_prefix(&search)) != TC_NO_TOKEN; longest = id) *size = search.size;
  return longest;
}
