/* See model_reader.h. */
#include "text/model_reader.h"

#include "io/tensors/contents.h"
#include "text/algorithms.h"

#include <stdio.h>

/* {"token": id, ...}. No id is above the file's size, so a short file cannot ask for a long table. */
static bool read_ids(tc_model *m, tc_scanner *s, size_t file_size) {
  tc_call *c = s->in->call;
  double id;
  for (size_t i = 0; tc_scan_item(s, "{}", i); i++) {
    if (!tc_scan_string(s, &m->vocabulary.texts) || !tc_scan_symbol(s, ':') || !tc_scan_number(s, &id)) break;
    if (id < 0 || id > (double)file_size || id != (int32_t)id)
      return tc_fail_file(c, s->in->path, "the id of entry %zu of the vocabulary is out of range", i + 1);
    tc_add_token(c, &m->vocabulary, (int32_t)id);
    if (id >= m->id_count) m->id_count = (int32_t)id + 1;
  }
  return !c->failed;
}

/* [["token", score], ...] */
static bool read_scores(tc_model *m, tc_scanner *s) {
  tc_call *c = s->in->call;
  double score;
  for (size_t i = 0; tc_scan_item(s, "[]", i); i++)
    if (tc_scan_symbol(s, '[') && tc_scan_string(s, &m->vocabulary.texts) && tc_scan_symbol(s, ',') &&
        tc_scan_number(s, &score) && tc_scan_symbol(s, ']') && tc_append(c, &m->unigram.scores, &score, sizeof score))
      tc_add_token(c, &m->vocabulary, m->id_count++);
  return !c->failed;
}

static bool make_tables(tc_call *c, tc_model *m, bool for_prefixes) {
  if (!tc_index_vocabulary(c, &m->vocabulary, for_prefixes)) return false;
  m->tokens_by_id = malloc(((size_t)m->id_count + 1) * sizeof *m->tokens_by_id);
  /* calloc's pages cost nothing until a word is cached in them. */
  m->cache_memory = calloc(TC_CACHE_SETS + 1, sizeof *m->cache);
  if (!m->tokens_by_id || !m->cache_memory) return tc_fail_memory(c);
  m->cache = (void *)((char *)m->cache_memory + -(uintptr_t)m->cache_memory % sizeof *m->cache);
  for (int32_t id = 0; id < m->id_count; id++) m->tokens_by_id[id] = TC_NO_TOKEN;
  for (size_t i = 0; i < tc_token_count(&m->vocabulary); i++)
    m->tokens_by_id[tc_token_at(&m->vocabulary, i)->id] = (int32_t)i;
  for (int byte = 0; byte < 256; byte++) {
    char name[8];
    m->byte_ids[byte] =
        tc_find_token(&m->vocabulary, (tc_span){name, (size_t)snprintf(name, sizeof name, "<0x%02X>", byte)});
  }
  return true;
}

/* The first files did not name their model. */
static const char *guess_type(const tc_part *part, tc_tokenizer_file *file) {
  if (file->merges.at) return "BPE";
  if (tc_scan_peek(&file->vocab) == '[') return "Unigram";
  return tc_part_field(part, "max_input_chars_per_word") ? "WordPiece" : "WordLevel";
}

bool tc_read_model(tc_model *m, tc_tokenizer_file *file, const tc_input *in, bool byte_level) {
  if (!file->vocab.at) return tc_fail_file(in->call, in->path, "there is no model with a vocab, so it is no tokenizer");
  tc_part part = tc_part_of(in, json_object_get(file->root, "model"), "model");
  if (!*part.type) part.type = guess_type(&part, file);
  bool is_bpe = tc_part_is(&part, "BPE"), is_unigram = tc_part_is(&part, "Unigram");
  if (!is_bpe && !is_unigram && !tc_part_is(&part, "WordPiece")) return tc_refuse_part(&part, NULL);
  m->byte_level = byte_level || tc_part_flag(&part, "byte_level", false);
  m->byte_fallback = tc_part_flag(&part, "byte_fallback", false);
  if (!(is_unigram ? read_scores(m, &file->vocab) : read_ids(m, &file->vocab, file->size))) return false;
  if (!make_tables(in->call, m, !is_bpe)) return false;
  if (is_unigram) return tc_read_unigram(m, &part);
  m->unknown = TC_NO_TOKEN;
  if (!is_bpe || tc_part_field(&part, "unk_token")) {
    m->unknown = tc_find_token(&m->vocabulary, tc_part_text(&part, "unk_token", NULL));
    if (m->unknown == TC_NO_TOKEN) return tc_fail_field(&part, "unk_token", "in the vocabulary");
  }
  return is_bpe ? tc_read_bpe(m, &part, &file->merges) : tc_read_wordpiece(m, &part);
}

void tc_free_model(tc_model *m) {
  tc_free_vocabulary(&m->vocabulary);
  free(m->tokens_by_id);
  free(m->cache_memory);
  free(m->bpe.merges);
  tc_buffer_free(&m->unigram.scores);
}
