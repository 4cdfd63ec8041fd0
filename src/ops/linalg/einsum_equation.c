/* The parser of einsum's equation. */
#include "ops/linalg/einsum_equation.h"

#include "ops/shape/views.h"

#include <inttypes.h>
#include <string.h>

/* The labels of "..." end just below the first letter's, so that they line up from the right as shapes do. */
enum { FIRST_LETTER = TC_MAX_DIMS, NO_ELLIPSIS = -1 };

static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

typedef struct subscripts {
  tc_labels named;
  int ellipsis; /* how many letters precede it */
} subscripts;

static bool ends_subscripts(const char *text) { return !*text || *text == ',' || strncmp(text, "->", 2) == 0; }

/* Reads up to a comma, an arrow or the end. */
static bool read_subscripts(tc_call *c, const char **text, subscripts *s) {
  *s = (subscripts){.ellipsis = NO_ELLIPSIS};
  for (; !ends_subscripts(*text); ++*text) {
    const char *letter = strchr(letters, **text);
    if (letter) {
      if (!tc_check_ndim(c, s->named.count + 1)) return false;
      s->named.at[s->named.count++] = (uint8_t)(FIRST_LETTER + (letter - letters));
    } else if (strncmp(*text, "...", 3) == 0 && s->ellipsis == NO_ELLIPSIS) {
      s->ellipsis = s->named.count;
      *text += 2;
    } else if (**text != ' ') {
      return tc_fail(c, "cannot read the equation at \"%.20s\"; subscripts are letters, with at most one \"...\"",
                     *text);
    }
  }
  return true;
}

static tc_labels spell_out(const subscripts *s, int covered) {
  tc_labels labels = {0};
  for (int d = 0; d <= s->named.count; d++) {
    for (int k = covered; d == s->ellipsis && k > 0; k--) labels.at[labels.count++] = (uint8_t)(FIRST_LETTER - k);
    if (d < s->named.count) labels.at[labels.count++] = s->named.at[d];
  }
  return labels;
}

/* What the operands so far have used. */
typedef struct usage {
  int covered; /* the most dimensions under one "..." */
  int64_t times[TC_LABEL_COUNT];
} usage;

static bool fail_sizes(tc_call *c, int label, int operand, int64_t size, int64_t other) {
  const char *name = label < FIRST_LETTER ? "..." : (char[]){letters[label - FIRST_LETTER], 0};
  return tc_fail(c, "subscript %s has size %" PRId64 " in operand %d, but %" PRId64 " before", name, size, operand + 1,
                 other);
}

/* A size of 1 broadcasts between operands, but not along a diagonal. */
static bool note_sizes(tc_call *c, tc_equation *e, int operand, usage *used) {
  const tc_term *term = &e->terms[operand];
  for (int d = 0; d < term->labels.count; d++) {
    int label = term->labels.at[d];
    int64_t size = term->tensor->shape[d], first = term->tensor->shape[tc_find_label(&term->labels, label)];
    if (size != first) return fail_sizes(c, label, operand, size, first);
    if (used->times[label]++ == 0 || e->size[label] == 1) e->size[label] = size;
    if (size != 1 && size != e->size[label]) return fail_sizes(c, label, operand, size, e->size[label]);
  }
  return true;
}

static bool read_term(tc_call *c, const char **text, tc_equation *e, int operand, usage *used) {
  tc_term *term = &e->terms[operand];
  subscripts s;
  if (!read_subscripts(c, text, &s)) return false;
  int covered = term->tensor->ndim - s.named.count;
  if (covered < 0 || (covered > 0 && s.ellipsis == NO_ELLIPSIS))
    return tc_fail(c, "operand %d has %d subscripts, but shape %s", operand + 1, s.named.count,
                   tc_shape_text(term->tensor).s);
  if (covered > used->covered) used->covered = covered;
  term->labels = spell_out(&s, covered);
  return note_sizes(c, e, operand, used);
}

/* With no arrow, the result has "..." and then, in alphabetical order, each letter that was used once. */
static bool infer_result(tc_call *c, const usage *used, subscripts *s) {
  *s = (subscripts){0};
  for (int label = FIRST_LETTER; label < TC_LABEL_COUNT; label++) {
    if (used->times[label] != 1) continue;
    if (!tc_check_ndim(c, s->named.count + 1)) return false;
    s->named.at[s->named.count++] = (uint8_t)label;
  }
  return true;
}

static bool read_result(tc_call *c, const char *text, const usage *used, subscripts *s) {
  if (!read_subscripts(c, &text, s)) return false;
  if (*text) return tc_fail(c, "cannot read the equation at \"%.20s\"; there is one result", text);
  for (int d = 0; d < s->named.count; d++) {
    int label = s->named.at[d];
    if (!used->times[label] || tc_find_label(&s->named, label) < d)
      return tc_fail(c, "the result's subscript %c %s", letters[label - FIRST_LETTER],
                     used->times[label] ? "is repeated" : "is in no operand");
  }
  return true;
}

bool tc_read_equation(tc_call *c, const char *text, int count, tc_tensor *const *operands, tc_equation *e) {
  size_t named = 1;
  for (const char *at = text; *at && strncmp(at, "->", 2) != 0; at++) named += *at == ',';
  if (named != (size_t)count) return tc_fail(c, "the equation has subscripts for %zu operands, not %d", named, count);
  *e = (tc_equation){.count = count, .terms = tc_workspace(c, TC_CPU, named * sizeof(tc_term))};
  if (!e->terms) return false;
  usage used = {0};
  for (int i = 0; i < count; i++) {
    text += i > 0;
    e->terms[i].tensor = operands[i];
    if (!read_term(c, &text, e, i, &used)) return false;
  }
  subscripts s;
  if (!(*text ? read_result(c, text + 2, &used, &s) : infer_result(c, &used, &s))) return false;
  if (s.ellipsis != NO_ELLIPSIS && !tc_check_ndim(c, s.named.count + used.covered)) return false;
  e->result = spell_out(&s, used.covered);
  return true;
}
