#include "elementwise/program.h"

#include <pthread.h>
#include <string.h>

void tc_program_begin(tc_program *program) { memset(program, 0, sizeof *program); }

static int add_constant(tc_program *program, double value) {
  int i = 0;
  while (i < program->constant_count && program->constant[i] != value) i++;
  if (i == TC_MAX_CONSTANTS) return TC_NO_REGISTER;
  if (i == program->constant_count) program->constant[program->constant_count++] = value;
  return TC_FIRST_CONSTANT + i;
}

int tc_program_add_step(tc_program *program, tc_op_id row, const int *operands) {
  tc_step step = {.row = (uint8_t)row};
  for (int i = 0; i < tc_elementwise_ops[row].arity; i++) {
    if (operands[i] == TC_NO_REGISTER) return TC_NO_REGISTER;
    step.operand[i] = (uint8_t)operands[i];
  }
  int i = 0;
  while (i < program->step_count && memcmp(&program->step[i], &step, sizeof step) != 0) i++;
  if (i == TC_MAX_STEPS) return TC_NO_REGISTER;
  if (i == program->step_count) program->step[program->step_count++] = step;
  return TC_FIRST_STEP + i;
}

int tc_program_add_program(tc_program *program, const tc_program *part, const int *inputs) {
  int moved[TC_REGISTER_COUNT];
  moved[0] = TC_NO_REGISTER; /* what a step's unused operands name */
  for (int i = 0; i < part->input_count; i++) moved[i] = inputs[i];
  for (int i = 0; i < part->constant_count; i++)
    moved[TC_FIRST_CONSTANT + i] = add_constant(program, part->constant[i]);
  for (int i = 0; i < part->step_count; i++) {
    const uint8_t *from = part->step[i].operand;
    int operands[TC_MAX_ARITY] = {moved[from[0]], moved[from[1]], moved[from[2]]};
    moved[TC_FIRST_STEP + i] = tc_program_add_step(program, part->step[i].row, operands);
  }
  return moved[part->output[0]];
}

void tc_program_finish(tc_program *program) {
  uint64_t hash = 0, word;
  for (size_t i = sizeof program->hash; i < sizeof *program; i += sizeof word) {
    memcpy(&word, (char *)program + i, sizeof word);
    if (word) hash = ((hash << 29 | hash >> 35) ^ word) * 0x9e3779b97f4a7c15;
  }
  program->hash = hash;
}

/* A recursive-descent compiler for formulas. Each function gives the register that holds what it read. */

enum { UNBOUND = -1, MAX_NAMES = 24 };

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

/* Each name ends at the first character that is not one of NAME_LETTERS. */
typedef struct names {
  int count;
  const char *at[MAX_NAMES];
} names;

static const names formula_names = {TC_VARIABLE_COUNT, {"a", "b", "c", "d", "y", "g"}};

typedef struct parser {
  tc_program *program;
  const char *at;
  const names *names;
  int variable[MAX_NAMES]; /* the register of each name */
  bool failed;
} parser;

static int expression(parser *p, int level);

static int fail(parser *p) {
  p->failed = true;
  return 0;
}

static bool accept(parser *p, const char *token) {
  p->at += strspn(p->at, " ");
  size_t length = strlen(token);
  if (p->failed || strncmp(p->at, token, length) != 0) return false;
  p->at += length;
  return true;
}

static int find_name(const names *known, const char *name, size_t length) {
  for (int i = 0; i < known->count; i++)
    if (strspn(known->at[i], NAME_LETTERS) == length && strncmp(known->at[i], name, length) == 0) return i;
  return UNBOUND;
}

static int variable(parser *p, int which) {
  if (p->variable[which] != UNBOUND) return p->variable[which];
  if (p->program->input_count == TC_MAX_INPUTS) return fail(p);
  p->program->variable[p->program->input_count] = (uint8_t)which;
  return p->variable[which] = p->program->input_count++;
}

static int added(parser *p, int result) { return result == TC_NO_REGISTER ? fail(p) : result; }

/* A COMPOSED row is compiled in place. */
static int apply(parser *p, tc_op_id row, const int *operands) {
  tc_program *program = p->program;
  if (tc_elementwise_ops[row].formula) {
    parser inner = {.program = program, .at = tc_elementwise_ops[row].formula, .names = &formula_names};
    memcpy(inner.variable, operands, (size_t)tc_elementwise_ops[row].arity * sizeof *operands);
    int result = expression(&inner, 0);
    return inner.failed || *inner.at ? fail(p) : result;
  }
  return added(p, tc_program_add_step(program, row, operands));
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

/* Digits with an optional point. strtod would follow the locale. */
static int number(parser *p, double sign) {
  long double digits = 0, scale = 1;
  for (bool fraction = false; is_digit(*p->at) || *p->at == '.'; p->at++) {
    if (*p->at == '.') {
      fraction = true;
      continue;
    }
    digits = digits * 10 + (*p->at - '0');
    if (fraction) scale *= 10;
  }
  return added(p, add_constant(p->program, sign * (double)(digits / scale)));
}

static int call(parser *p, const char *name, size_t length) {
  int row = 0, operands[TC_MAX_ARITY] = {0};
  while (row < TC_OP_COUNT &&
         (strncmp(tc_elementwise_ops[row].name, name, length) != 0 || tc_elementwise_ops[row].name[length]))
    row++;
  if (row == TC_OP_COUNT) return fail(p);
  for (int i = 0; i < tc_elementwise_ops[row].arity; i++)
    operands[i] = accept(p, i ? "," : "(") ? expression(p, 0) : fail(p);
  return accept(p, ")") ? apply(p, (tc_op_id)row, operands) : fail(p);
}

static int operand(parser *p) {
  if (accept(p, "-")) return is_digit(*p->at) ? number(p, -1) : apply(p, TC_OP_neg, (int[TC_MAX_ARITY]){operand(p)});
  if (accept(p, "(")) {
    int inside = expression(p, 0);
    return accept(p, ")") ? inside : fail(p);
  }
  if (is_digit(*p->at)) return number(p, 1);
  const char *name = p->at;
  size_t length = strspn(name, NAME_LETTERS);
  p->at += length;
  int which = find_name(p->names, name, length);
  return which == UNBOUND ? call(p, name, length) : variable(p, which);
}

/* Reads operators of this level and tighter ones. */
static int expression(parser *p, int level) {
  static const struct {
    const char *token;
    int level;
    tc_op_id row;
  } operators[] = {{"|", 0, TC_OP_logical_or}, {"&", 1, TC_OP_logical_and}, {"==", 2, TC_OP_eq}, {"!=", 2, TC_OP_ne},
                   {"<=", 2, TC_OP_le},        {">=", 2, TC_OP_ge},         {"<", 2, TC_OP_lt},  {">", 2, TC_OP_gt},
                   {"+", 3, TC_OP_add},        {"-", 3, TC_OP_sub},         {"*", 4, TC_OP_mul}, {"/", 4, TC_OP_div}};
  enum { COUNT = sizeof operators / sizeof operators[0] };
  int left = operand(p);
  for (;;) {
    int i = 0;
    while (i < COUNT && (operators[i].level < level || !accept(p, operators[i].token))) i++;
    if (i == COUNT) return left;
    left = apply(p, operators[i].row, (int[TC_MAX_ARITY]){left, expression(p, operators[i].level + 1)});
  }
}

static parser start(tc_program *program, const char *formula, int arity) {
  tc_program_begin(program);
  parser p = {.program = program, .at = formula, .names = &formula_names};
  for (int v = 0; v < MAX_NAMES; v++) p.variable[v] = UNBOUND;
  for (int v = 0; v < arity; v++) variable(&p, v);
  return p;
}

static bool finish(const parser *p, int result) {
  tc_program *program = p->program;
  if (p->failed || (*p->at && *p->at != ';')) return false;
  program->output[program->output_count++] = (uint8_t)result;
  tc_program_finish(program);
  return true;
}

bool tc_program_parse(tc_program *program, const char *formula, int arity) {
  parser p = start(program, formula, arity);
  return finish(&p, expression(&p, 0));
}

/* Gives the place of the name at `at` among the known ones, which it joins if it is new. */
static int declare(parser *p, names *known) {
  p->at += strspn(p->at, " ");
  size_t length = strspn(p->at, NAME_LETTERS);
  int which = find_name(known, p->at, length);
  if (length == 0 || (which == UNBOUND && known->count == MAX_NAMES)) return fail(p);
  if (which == UNBOUND) known->at[which = known->count++] = p->at;
  p->at += length;
  return which;
}

bool tc_program_parse_statements(tc_program *program, const char *input_names, int output_count,
                                 const char *statements) {
  names known = {0};
  parser p = start(program, input_names, 0);
  p.names = &known;
  while (*p.at && !p.failed && known.count < TC_MAX_INPUTS) variable(&p, declare(&p, &known));
  if (*p.at || output_count < 1 || output_count > TC_MAX_REWRITTEN || output_count > known.count ||
      output_count + known.count > TC_MAX_OUTPUTS + TC_MAX_INPUTS)
    return false;
  p.at = statements;
  do {
    int which = declare(&p, &known);
    p.variable[which] = accept(&p, "=") ? expression(&p, 0) : fail(&p);
  } while (accept(&p, ";"));
  while (program->output_count < output_count - 1) {
    program->output[program->output_count] = (uint8_t)p.variable[program->output_count];
    program->output_count++;
  }
  return finish(&p, p.variable[output_count - 1]);
}

/* One with no outputs stands for none. */
static tc_program copy, forward[TC_OP_COUNT], gradient[TC_OP_COUNT][TC_MAX_ARITY];
static tc_program gradient_without_y[TC_OP_COUNT][TC_MAX_ARITY];

static bool multiplies(const tc_program *program) {
  for (int i = 0; i < program->step_count; i++)
    if (program->step[i].row == TC_OP_mul || program->step[i].row == TC_OP_div) return true;
  return false;
}

/* Gives whether the formula uses y. */
static bool compile_gradient(tc_program *program, tc_op_id row, const char *formula, bool computes_y) {
  parser p = start(program, formula, computes_y ? tc_elementwise_ops[row].arity : 0);
  if (computes_y) p.variable[TC_VAR_Y] = apply(&p, row, p.variable);
  int result = expression(&p, 0);
  if (multiplies(program)) result = apply(&p, TC_OP_strong_zero, (int[TC_MAX_ARITY]){variable(&p, TC_VAR_G), result});
  return finish(&p, result) && p.variable[TC_VAR_Y] != UNBOUND;
}

static void compile_rows(void) {
  tc_program_parse(&copy, "a", 1);
  for (int row = 0; row < TC_OP_COUNT; row++) {
    parser p = start(&forward[row], "", tc_elementwise_ops[row].arity);
    finish(&p, apply(&p, (tc_op_id)row, p.variable));
    const char *formula = tc_elementwise_ops[row].gradients;
    for (int i = 0; formula && i < tc_elementwise_ops[row].arity; i++) {
      if (compile_gradient(&gradient[row][i], (tc_op_id)row, formula, false) &&
          !(tc_elementwise_ops[row].rules & TC_RULE_SELECTS))
        compile_gradient(&gradient_without_y[row][i], (tc_op_id)row, formula, true);
      formula = strchr(formula, ';');
      if (formula) formula++;
    }
  }
}

void tc_programs_prepare(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, compile_rows);
}

const tc_program *tc_program_copy(void) { return &copy; }
const tc_program *tc_program_forward(tc_op_id row) { return &forward[row]; }

const tc_program *tc_program_gradient(tc_op_id row, int operand, bool rounded) {
  if (rounded && gradient_without_y[row][operand].output_count) return &gradient_without_y[row][operand];
  return gradient[row][operand].output_count ? &gradient[row][operand] : NULL;
}
