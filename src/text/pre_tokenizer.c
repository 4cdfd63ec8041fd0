/* See pre_tokenizer.h. */
#include "text/pre_tokenizer.h"

#include "io/tensors/contents.h"
#include "text/words.h"

typedef struct tc_stage tc_stage;
typedef void tc_cut(tc_encoder *e, const tc_stage *stage, tc_span text, bool is_first);

/* What becomes of a pattern's matches, in the file's words. */
typedef enum behavior { ISOLATED, REMOVED, MERGED_WITH_PREVIOUS, MERGED_WITH_NEXT, CONTIGUOUS } behavior;
typedef enum scheme { ALWAYS, FIRST, NEVER } scheme;

struct tc_stage {
  tc_cut *cut;
  const tc_stage *next;
  behavior behavior;
  bool invert;
  tc_pattern pattern;
  int classes; /* where there is no pattern, a character of these matches */
  int most_digits;
  tc_span space; /* how a space is written */
  scheme prepend;
};

static inline __attribute__((always_inline)) void pass_on(tc_encoder *e, const tc_stage *stage, tc_span text,
                                                          tc_match piece, bool is_first) {
  if (piece.end == piece.start) return;
  if (stage->next)
    stage->next->cut(e, stage->next, tc_subspan(text, piece.start, piece.end), is_first && piece.start == 0);
  else
    tc_encode_word(e, tc_subspan(text, piece.start, piece.end));
}

/* A stage whose pieces are the matches of `find`. */
#define KEEP_MATCHES(name, find)                                                                                       \
  static void name(tc_encoder *e, const tc_stage *stage, tc_span text, bool is_first) {                                \
    for (size_t at = 0; at < text.size && !e->call->failed;) {                                                         \
      tc_match match = find;                                                                                           \
      pass_on(e, stage, text, match, is_first);                                                                        \
      at = match.end;                                                                                                  \
    }                                                                                                                  \
  }

KEEP_MATCHES(cut_gpt2, tc_find_gpt2_word(text, at))
KEEP_MATCHES(cut_llama, tc_find_llama_word(text, at, stage->most_digits))
KEEP_MATCHES(cut_bert, tc_find_bert_word(text, at))
KEEP_MATCHES(cut_words_and_symbols, tc_find_word_or_symbols(text, at))
KEEP_MATCHES(cut_at_spaces, tc_find_unspaced(text, at))

static bool are_joined(behavior b, bool first_matches, bool second_matches) {
  if (b == MERGED_WITH_PREVIOUS) return !first_matches && second_matches;
  if (b == MERGED_WITH_NEXT) return first_matches && !second_matches;
  return b == CONTIGUOUS && first_matches == second_matches;
}

/* The text is matches and the gaps between them. A piece is one of those, or several that are joined. */
static void split(tc_encoder *e, const tc_stage *stage, tc_span text, bool is_first) {
  tc_match piece = {0, 0};
  bool last_matches = false;
  while (piece.end < text.size && !e->call->failed) {
    tc_match match = stage->classes ? tc_find_classes(text, piece.end, stage->classes)
                                    : tc_find_pattern(e->call, &stage->pattern, text, piece.end);
    for (int is_match = 0; is_match < 2; is_match++) {
      size_t end = is_match ? match.end : match.start;
      bool matches = is_match != stage->invert;
      if (end == piece.end) continue;
      if (!are_joined(stage->behavior, last_matches, matches)) {
        pass_on(e, stage, text, piece, is_first);
        piece.start = piece.end;
      }
      if (matches && stage->behavior == REMOVED) piece.start = end;
      piece.end = end;
      last_matches = matches;
    }
  }
  pass_on(e, stage, text, piece, is_first);
}

/* Writes spaces as stage->space, and starts the text with one if it has none. */
static void mark_spaces(tc_encoder *e, const tc_stage *stage, tc_span text, bool is_first) {
  tc_span space = stage->space;
  bool is_wanted = stage->prepend == ALWAYS || (stage->prepend == FIRST && is_first);
  bool prepends = is_wanted && *text.at != ' ' && !tc_starts_with(text, space);
  /* The stage after this one may also mark spaces, so this one takes the buffer for itself. */
  tc_buffer marked = e->marked;
  e->marked = (tc_buffer){0};
  char *start = tc_scratch(e->call, &marked, (text.size + 1) * space.size), *to = start;
  if (start && prepends) to = mempcpy(to, space.at, space.size);
  for (size_t i = 0; start && i < text.size; i++) {
    if (text.at[i] == ' ')
      to = mempcpy(to, space.at, space.size);
    else
      *to++ = text.at[i];
  }
  if (start) pass_on(e, stage, (tc_span){start, (size_t)(to - start)}, (tc_match){0, (size_t)(to - start)}, is_first);
  if (e->marked.at) tc_buffer_free(&e->marked);
  e->marked = marked;
}

/* A piece starts at each marked space. */
static tc_match find_marked_word(tc_span text, size_t at, tc_span space) {
  size_t end = at + 1;
  while (end < text.size && (text.at[end] != *space.at || !tc_starts_with(tc_subspan(text, end, text.size), space)))
    end++;
  return (tc_match){at, end};
}

KEEP_MATCHES(cut_marked, find_marked_word(text, at, stage->space))

/* Marked spaces, and what follows up to the next. */
static tc_match find_marked_run(tc_span text, size_t at) {
  size_t end = at;
  while (tc_starts_with(tc_subspan(text, end, text.size), TC_MARKED_SPACE)) end += TC_MARKED_SPACE.size;
  return end < text.size ? (tc_match){at, find_marked_word(text, end, TC_MARKED_SPACE).end} : (tc_match){at, end};
}

KEEP_MATCHES(cut_marked_runs, find_marked_run(text, at))

static tc_stage *add_stage(tc_pre_tokenizer *p, const tc_part *part, tc_stage settings) {
  if (p->count == TC_MAX_STAGES)
    return tc_fail_file(part->in->call, part->in->path, "there are too many pre-tokenizers");
  tc_stage *stage = malloc(sizeof *stage);
  if (!stage) return tc_fail_memory(part->in->call);
  *stage = settings;
  if (p->count) p->stages[p->count - 1]->next = stage;
  return p->stages[p->count++] = stage;
}

/* The place of a field's text among `names`, which end with NULL. The first is the default. */
static int read_choice(const tc_part *part, const char *key, const char *const *names) {
  const char *name = tc_part_text(part, key, names[0]).at;
  for (int i = 0; names[i]; i++)
    if (strcmp(name, names[i]) == 0) return i;
  return tc_fail_field(part, key, "one of the format's names");
}

static behavior read_behavior(const tc_part *part) {
  static const char *const names[] = {"Isolated",       "Removed",    "MergedWithPrevious",
                                      "MergedWithNext", "Contiguous", NULL};
  return (behavior)read_choice(part, "behavior", names);
}

static void read_split(tc_pre_tokenizer *p, const tc_part *part) {
  tc_stage *stage = add_stage(p, part, (tc_stage){.cut = split, .behavior = read_behavior(part)});
  if (!stage) return;
  stage->invert = tc_part_flag(part, "invert", false);
  /* These patterns match all of any text, so it is the same to drop what lies between the matches. */
  bool keeps_matches = stage->behavior == ISOLATED || (stage->behavior == REMOVED && stage->invert);
  tc_span regex = tc_regex_of(part);
  if (tc_span_equal(regex, TC_SPAN(TC_LLAMA_REGEX("")))) stage->most_digits = 1;
  if (tc_span_equal(regex, TC_SPAN(TC_LLAMA_REGEX("{1,3}")))) stage->most_digits = 3;
  if (keeps_matches && stage->most_digits)
    stage->cut = cut_llama;
  else if (keeps_matches && tc_span_equal(regex, TC_SPAN(TC_GPT2_REGEX)))
    stage->cut = cut_gpt2;
  else
    tc_read_pattern(&stage->pattern, part);
}

static const char *const schemes[] = {"always", "first", "never", NULL};

static tc_span read_replacement(const tc_part *part) {
  tc_span replacement = tc_part_text(part, "replacement", NULL);
  size_t end = 0;
  tc_next_character(replacement.at, &end);
  if (end != replacement.size) tc_fail_field(part, "replacement", "one character");
  return replacement;
}

static void read_metaspace(tc_pre_tokenizer *p, const tc_part *part) {
  tc_stage stage = {.cut = mark_spaces, .space = read_replacement(part)};
  stage.prepend =
      tc_part_flag(part, "add_prefix_space", true) ? (scheme)read_choice(part, "prepend_scheme", schemes) : NEVER;
  add_stage(p, part, stage);
  if (tc_part_flag(part, "split", true)) add_stage(p, part, (tc_stage){.cut = cut_marked, .space = stage.space});
}

static void read_part(tc_pre_tokenizer *p, const tc_input *in, const json_t *json) {
  const tc_part whole = tc_part_of(in, json, "pre-tokenizer"), *part = &whole;
  if (p->byte_level) {
    tc_refuse_part(part, "ByteLevel before it");
  } else if (tc_part_is(part, "Sequence")) {
    const json_t *list = tc_part_list(part, "pretokenizers");
    for (size_t i = 0; i < json_array_size(list); i++) read_part(p, in, json_array_get(list, i));
  } else if (tc_part_is(part, "ByteLevel")) {
    p->byte_level = true;
    if (tc_part_flag(part, "add_prefix_space", true))
      add_stage(p, part, (tc_stage){.cut = mark_spaces, .space = TC_SPAN(" ")});
    if (tc_part_flag(part, "use_regex", true)) add_stage(p, part, (tc_stage){.cut = cut_gpt2});
  } else if (tc_part_is(part, "Split")) {
    read_split(p, part);
  } else if (tc_part_is(part, "Metaspace")) {
    read_metaspace(p, part);
  } else if (tc_part_is(part, "BertPreTokenizer")) {
    add_stage(p, part, (tc_stage){.cut = cut_bert});
  } else if (tc_part_is(part, "Whitespace")) {
    add_stage(p, part, (tc_stage){.cut = cut_words_and_symbols});
  } else if (tc_part_is(part, "WhitespaceSplit")) {
    add_stage(p, part, (tc_stage){.cut = cut_at_spaces});
  } else if (tc_part_is(part, "Punctuation")) {
    add_stage(p, part, (tc_stage){.cut = split, .classes = TC_PUNCTUATION, .behavior = read_behavior(part)});
  } else if (tc_part_is(part, "Digits")) {
    behavior b = tc_part_flag(part, "individual_digits", false) ? ISOLATED : CONTIGUOUS;
    add_stage(p, part, (tc_stage){.cut = split, .classes = TC_NUMBER, .behavior = b});
  } else {
    tc_refuse_part(part, NULL);
  }
}

/* Version 2 of the format marks spaces in a part of its own, and has a Split at the marks for its pre-tokenizer. */
static void read_piece_normalizer(tc_pre_tokenizer *p, const tc_part *part, const json_t *pre_tokenizer) {
  static const char *const matches[] = {"only_space", "any_unicode", NULL};
  if (tc_part_is(part, "PrefixSpace")) {
    add_stage(p, part, (tc_stage){.cut = mark_spaces, .space = TC_SPAN(" ")});
  } else if (tc_part_is(part, "Metaspace")) {
    tc_stage stage = {
        .cut = mark_spaces, .space = read_replacement(part), .prepend = (scheme)read_choice(part, "prepend", schemes)};
    if (read_choice(part, "whitespace_match", matches)) {
      if (stage.prepend != ALWAYS || !pre_tokenizer)
        tc_refuse_part(part, "any_unicode, unless each word is marked and split off");
      add_stage(p, part, (tc_stage){.cut = cut_at_spaces});
    }
    add_stage(p, part, stage);
  } else {
    tc_refuse_part(part, NULL);
  }
}

bool tc_read_pre_tokenizer(tc_pre_tokenizer *p, const tc_part *root) {
  const json_t *pieces = tc_part_field(root, "piece_normalizer"), *stages = tc_part_field(root, "pre_tokenizer");
  if (pieces) {
    tc_part part = tc_part_of(root->in, pieces, "piece normalizer");
    read_piece_normalizer(p, &part, stages);
  }
  if (stages) read_part(p, root->in, stages);
  return !root->in->call->failed;
}

bool tc_cut_at_marks(tc_pre_tokenizer *p, const tc_part *root) {
  return add_stage(p, root, (tc_stage){.cut = cut_marked_runs});
}

void tc_free_pre_tokenizer(tc_pre_tokenizer *p) {
  for (int i = 0; i < p->count; i++) {
    tc_free_pattern(&p->stages[i]->pattern);
    free(p->stages[i]);
  }
}

void tc_encode_words(tc_encoder *e, const tc_pre_tokenizer *p, tc_span text, bool is_first) {
  pass_on(e, &(tc_stage){.next = p->stages[0]}, text, (tc_match){0, text.size}, is_first);
  tc_flush_words(e);
}
