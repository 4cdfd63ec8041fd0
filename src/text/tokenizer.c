/* See tokenizer.h. */
#include "text/tokenizer.h"

#include "io/tensors/contents.h"
#include "text/model_reader.h"
#include "text/normalizer.h"
#include "text/pattern.h"
#include "text/pre_tokenizer.h"

#include <utf8proc.h>

typedef struct added_token {
  int32_t id;
  bool special, single_word, strips_left, strips_right;
} added_token;

/* The added tokens that are looked for in the text as it comes, or those that are in the normalized text. */
typedef struct added_set {
  tc_vocabulary names; /* whose ids are places in the tokenizer's `added` */
  bool may_start[256];
  bool has_ordinary; /* not all are special */
} added_set;

struct tc_tokenizer {
  json_t *root;
  tc_normalizer normalizer;
  tc_pre_tokenizer pre_tokenizer;
  tc_model model;
  tc_buffer added;
  added_set raw, normalized;
};

static void read_added_token(tc_tokenizer *t, const tc_part *part, tc_buffer scratch[2]) {
  tc_call *c = part->in->call;
  tc_span name = tc_part_text(part, "content", NULL);
  added_token token = {.id = tc_find_token(&t->model.vocabulary, name),
                       .special = tc_part_flag(part, "special", false),
                       .single_word = tc_part_flag(part, "single_word", false),
                       .strips_left = tc_part_flag(part, "lstrip", false),
                       .strips_right = tc_part_flag(part, "rstrip", false)};
  int32_t stated = tc_part_integer(part, "id", INT32_MAX - 1, -1);
  if (token.id == TC_NO_TOKEN) token.id = stated;
  json_integer_set(json_object_get(part->json, "id"), token.id);
  added_set *set = tc_part_flag(part, "normalized", !token.special) ? &t->normalized : &t->raw;
  if (tc_part_flag(part, "control", false)) tc_fail_field(part, "control", "false, which alone is supported");
  if (c->failed) return;
  if (set == &t->normalized) name = tc_normalize_text(c, &t->normalizer, name, scratch);
  if (c->failed == TC_ERROR) {
    tc_clear_failure(c);
    tc_fail_field(part, "content", "a text that the normalizer can take");
  }
  if (json_object_set_new((json_t *)part->json, "decoded", json_stringn(name.at, name.size))) tc_fail_memory(c);
  if (name.size == 0 || !tc_append_span(c, &set->names.texts, name)) return;
  set->may_start[(uint8_t)*name.at] = true;
  set->has_ordinary |= !token.special;
  tc_add_token(c, &set->names, (int32_t)(t->added.size / sizeof token));
  tc_append(c, &t->added, &token, sizeof token);
}

static bool read_added_tokens(tc_tokenizer *t, const tc_part *root) {
  tc_call *c = root->in->call;
  const json_t *list = tc_part_list(root, "added_tokens");
  tc_buffer scratch[2] = {0};
  for (size_t i = 0; i < json_array_size(list) && !c->failed; i++) {
    tc_part part = tc_part_of(root->in, json_array_get(list, i), "added token");
    read_added_token(t, &part, scratch);
  }
  tc_buffer_free(&scratch[0]);
  tc_buffer_free(&scratch[1]);
  return !c->failed && tc_index_vocabulary(c, &t->raw.names, true) &&
         tc_index_vocabulary(c, &t->normalized.names, true);
}

static bool read_parts(tc_tokenizer *t, tc_tokenizer_file *file, const tc_input *in) {
  tc_part root = tc_part_of(in, file->root, "tokenizer");
  return tc_read_normalizer(&t->normalizer, in, tc_part_field(&root, "normalizer")) &&
         tc_read_pre_tokenizer(&t->pre_tokenizer, &root) &&
         tc_read_model(&t->model, file, in, t->pre_tokenizer.byte_level) &&
         (!t->model.stops_at_marks || tc_cut_at_marks(&t->pre_tokenizer, &root)) && read_added_tokens(t, &root);
}

tc_tokenizer *tc_read_tokenizer(tc_call *c, const char *path) {
  tc_input in;
  if (!tc_input_open(&in, c, path)) return NULL;
  tc_tokenizer_file file;
  tc_tokenizer *t = NULL;
  if (tc_open_tokenizer_file(&file, &in)) t = calloc(1, sizeof *t);
  if (t) {
    t->root = json_incref(file.root);
    read_parts(t, &file, &in);
  } else {
    tc_fail_memory(c);
  }
  tc_close_tokenizer_file(&file);
  tc_input_close(&in);
  if (!c->failed) return t;
  tc_free_tokenizer(t);
  return NULL;
}

void tc_free_tokenizer(tc_tokenizer *t) {
  if (!t) return;
  tc_free_normalizer(&t->normalizer);
  tc_free_pre_tokenizer(&t->pre_tokenizer);
  tc_free_model(&t->model);
  tc_buffer_free(&t->added);
  tc_free_vocabulary(&t->raw.names);
  tc_free_vocabulary(&t->normalized.names);
  json_decref(t->root);
  free(t);
}

const json_t *tc_tokenizer_settings(const tc_tokenizer *t) { return t->root; }
int32_t tc_tokenizer_id_count(const tc_tokenizer *t) { return t->model.id_count; }
int32_t tc_tokenizer_id(const tc_tokenizer *t, tc_span token) { return tc_find_token(&t->model.vocabulary, token); }

tc_span tc_tokenizer_token(const tc_tokenizer *t, int64_t id) {
  int32_t place = id >= 0 && id < t->model.id_count ? t->model.tokens_by_id[id] : TC_NO_TOKEN;
  return place == TC_NO_TOKEN ? (tc_span){0} : tc_token_text(&t->model.vocabulary, (size_t)place);
}

static bool is_word_at(tc_span text, size_t at) { return at < text.size && tc_next_classes(text.at, &at) & TC_WORD; }

/* The first added token from `at` on, the longest of those that start together, with the white space that it takes. */
static const added_token *find_added(const tc_tokenizer *t, const added_set *set, tc_span text, size_t at,
                                     bool splits_special, tc_match *match) {
  *match = (tc_match){text.size, text.size};
  if (splits_special ? !set->has_ordinary : !tc_token_count(&set->names)) return NULL;
  for (size_t start = at; start < text.size; start++) {
    if (!set->may_start[(uint8_t)text.at[start]]) continue;
    size_t size;
    int32_t place = tc_longest_prefix(&set->names, TC_SPAN(""), tc_subspan(text, start, text.size), &size);
    if (place == TC_NO_TOKEN) continue;
    const added_token *token = (const added_token *)t->added.at + place;
    size_t end = start + size;
    bool in_word = is_word_at(text, end) || (start > 0 && is_word_at(text, tc_previous_start(text.at, start)));
    if ((token->special && splits_special) || (token->single_word && in_word)) {
      start = end - 1;
      continue;
    }
    match->start = token->strips_left ? tc_space_start(text.at, at, start) : start;
    match->end = token->strips_right ? tc_run_end(text, end, TC_SPACE, true) : end;
    return token;
  }
  return NULL;
}

typedef struct encoding {
  tc_encoder encoder;
  const tc_tokenizer *tokenizer;
  tc_buffer normalized[2];
  bool splits_special;
} encoding;

/* What lies between the raw text's added tokens is normalized, and what lies between that text's is cut into words. */
static void encode_around(encoding *e, const added_set *set, tc_span text, bool is_first) {
  const tc_tokenizer *t = e->tokenizer;
  tc_call *c = e->encoder.call;
  tc_match match;
  for (size_t at = 0; at < text.size && !c->failed; at = match.end) {
    const added_token *token = find_added(t, set, text, at, e->splits_special, &match);
    tc_span before = tc_subspan(text, at, match.start);
    if (set == &t->raw)
      encode_around(e, &t->normalized, tc_normalize_text(c, &t->normalizer, before, e->normalized),
                    is_first && at == 0);
    else
      tc_encode_words(&e->encoder, &t->pre_tokenizer, before, is_first && at == 0);
    if (token) tc_append_id(c, &e->encoder.ids, token->id);
  }
}

static bool fail_encoding(tc_call *c, tc_span text) {
  size_t at = 0;
  int32_t code;
  for (utf8proc_ssize_t step; at < text.size; at += (size_t)step) {
    step = utf8proc_iterate((const uint8_t *)text.at + at, (utf8proc_ssize_t)(text.size - at), &code);
    if (step < 0) break;
  }
  return tc_fail(c, "the text is not UTF-8 at byte %zu; convert it first", at + 1);
}

bool tc_encode_text(tc_call *c, tc_tokenizer *t, tc_span text, tc_encode_options options, tc_buffer *ids) {
  if (!tc_is_utf8(text.at, text.size)) return fail_encoding(c, text);
  encoding e = {.encoder = {.call = c, .model = &t->model, .ids = *ids},
                .tokenizer = t,
                .splits_special = options.split_special_tokens};
  encode_around(&e, &t->raw, text, !options.continues);
  *ids = e.encoder.ids;
  tc_buffer *scratch[] = {&e.normalized[0], &e.normalized[1], &e.encoder.marked, &e.encoder.spelled, &e.encoder.state};
  for (size_t i = 0; i < sizeof scratch / sizeof(tc_buffer *); i++) tc_buffer_free(scratch[i]);
  return !c->failed;
}
