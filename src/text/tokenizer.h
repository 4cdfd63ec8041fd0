/* A tokenizer of the Hugging Face format, tokenizer.json, as far as its ids: added tokens are cut out of the text, and
   the rest passes the normalizer, the pre-tokenizer and the model. Ids are the file's, from 0. Templates and decoders
   are in lua/tocha/text. One thread uses a tokenizer at a time, for encoding fills its cache. */
#pragma once

#include "text/file.h"

typedef struct tc_tokenizer tc_tokenizer;

/* The caller frees it. */
tc_tokenizer *tc_read_tokenizer(tc_call *c, const char *path);
void tc_free_tokenizer(tc_tokenizer *t);

/* The file, with null for the model's vocab and merges. Each added token has the id that encoding gives, and in
   `decoded` its content as it is looked for, which may be normalized. */
const json_t *tc_tokenizer_settings(const tc_tokenizer *t);

/* These three know the model's vocabulary, and not the added tokens. What is not there is -1, or has NULL for `at`. */
int32_t tc_tokenizer_id_count(const tc_tokenizer *t);
int32_t tc_tokenizer_id(const tc_tokenizer *t, tc_span token);
tc_span tc_tokenizer_token(const tc_tokenizer *t, int64_t id);

typedef struct tc_encode_options {
  bool split_special_tokens; /* a special token's name is ordinary text */
  bool continues;            /* other tokens come before the text */
} tc_encode_options;

/* Appends the text's ids, as int32_t. Fails unless it is UTF-8. */
bool tc_encode_text(tc_call *c, tc_tokenizer *t, tc_span text, tc_encode_options options, tc_buffer *ids);
