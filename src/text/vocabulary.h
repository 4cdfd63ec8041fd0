/* A set of tokens, each with its id: a hash table whose hash grows a byte at a time, so that all the tokens that start
   a text are found in one pass over it. */
#pragma once

#include "text/unicode.h"

enum { TC_NO_TOKEN = -1 };

typedef struct tc_token {
  uint32_t end; /* of its text, which starts where the last token's ends */
  int32_t id;
} tc_token;

typedef struct tc_token_slot {
  uint32_t tag;   /* the hash's middle bits */
  uint32_t token; /* counted from 1; 0 in an empty slot */
} tc_token_slot;

/* All zeros is an empty one. Fill it with tc_add_token, and then index it. */
typedef struct tc_vocabulary {
  tc_buffer texts, tokens;
  tc_token_slot *slots;
  size_t slot_count;
  uint8_t *prefixes; /* a Bloom filter of every start of every token, which ends a pass early */
  size_t prefix_bits;
} tc_vocabulary;

static inline size_t tc_token_count(const tc_vocabulary *v) { return v->tokens.size / sizeof(tc_token); }
static inline const tc_token *tc_token_at(const tc_vocabulary *v, size_t i) {
  return (const tc_token *)v->tokens.at + i;
}

static inline tc_span tc_token_text(const tc_vocabulary *v, size_t i) {
  return tc_subspan(tc_buffer_span(&v->texts), i ? tc_token_at(v, i - 1)->end : 0, tc_token_at(v, i)->end);
}

/* The new token's text is what has been appended to v->texts since the last. */
bool tc_add_token(tc_call *c, tc_vocabulary *v, int32_t id);
/* Of two tokens with one text, the later is found. Only a vocabulary `for_prefixes` can be searched for prefixes. */
bool tc_index_vocabulary(tc_call *c, tc_vocabulary *v, bool for_prefixes);
void tc_free_vocabulary(tc_vocabulary *v);

/* The id of the token whose text is `head` and then `tail`, or TC_NO_TOKEN. */
int32_t tc_find_joined(const tc_vocabulary *v, tc_span head, tc_span tail);
static inline int32_t tc_find_token(const tc_vocabulary *v, tc_span text) {
  return tc_find_joined(v, TC_SPAN(""), text);
}

/* A pass over the tokens that are `head` and then some start of `text`, shortest first. */
typedef struct tc_prefix_search {
  const tc_vocabulary *vocabulary;
  tc_span head, text;
  uint64_t hash;
  size_t size; /* how much of the text has been passed */
} tc_prefix_search;

tc_prefix_search tc_search_prefixes(const tc_vocabulary *v, tc_span head, tc_span text);
/* The next one's id, with its end in search->size; or TC_NO_TOKEN. */
int32_t tc_next_prefix(tc_prefix_search *search);
/* The last of them, with its end in *size. */
int32_t tc_longest_prefix(const tc_vocabulary *v, tc_span head, tc_span text, size_t *size);

/* Spreads a hash's high bits over a table of any size below 2^32. */
static inline size_t tc_slot_of(uint64_t hash, size_t count) { return (size_t)((hash >> 32) * count >> 32); }

#define TC_HASH_FACTOR 0x9e3779b97f4a7c15
