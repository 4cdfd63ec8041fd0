/* Builds programs, compiles formulas to them, and keeps those of operations.def. */
#include "elementwise/program.h"

#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(TC_OP_COUNT <= UINT8_MAX + 1, "a step names its operation in a byte");

void tc_program_begin(tc_program *program) { memset(program, 0, sizeof *program); }

int tc_program_add_constant(tc_program *program, double value) {
  int i = 0;
  while (i < program->constant_count && program->constant[i] != value) i++;
  if (i == TC_MAX_CONSTANTS) return TC_NO_REGISTER;
  if (i == program->constant_count) program->constant[program->constant_count++] = value;
  return TC_FIRST_CONSTANT + i;
}

int tc_program_add_step(tc_program *program, tc_op_id op, const int *operands) {
  tc_step step = {.op = (uint8_t)op};
  for (int i = 0; i < tc_elementwise_ops[op].arity; i++) {
    if (operands[i] == TC_NO_REGISTER) return TC_NO_REGISTER;
    step.operand[i] = (uint8_t)operands[i];
  }
  int i = 0;
  while (i < program->step_count && memcmp(&program->step[i], &step, sizeof step) != 0) i++;
  if (i == TC_MAX_STEPS) return TC_NO_REGISTER;
  if (i == program->step_count) program->step[program->step_count++] = step;
  return TC_FIRST_STEP + i;
}

void tc_program_add_outputs(tc_program *program, const tc_program *part, const int *inputs, int *outputs) {
  int moved[TC_REGISTER_COUNT];
  moved[0] = TC_NO_REGISTER; /* what a step's unused operands name */
  for (int i = 0; i < part->input_count; i++) moved[i] = inputs[i];
  for (int i = 0; i < part->constant_count; i++)
    moved[TC_FIRST_CONSTANT + i] = tc_program_add_constant(program, part->constant[i]);
  for (int i = 0; i < part->step_count; i++) {
    const uint8_t *from = part->step[i].operand;
    int operands[TC_MAX_ARITY] = {moved[from[0]], moved[from[1]], moved[from[2]]};
    moved[TC_FIRST_STEP + i] = tc_program_add_step(program, part->step[i].op, operands);
  }
  for (int i = 0; i < part->output_count; i++) outputs[i] = moved[part->output[i]];
}

int tc_program_add_program(tc_program *program, const tc_program *part, const int *inputs) {
  int outputs[TC_MAX_REWRITTEN] = {TC_NO_REGISTER};
  tc_program_add_outputs(program, part, inputs, outputs);
  return outputs[0];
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

enum { UNBOUND = -1, MAX_NAMES = 24, MAX_NESTING = 16 };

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
  unsigned inputs, read;   /* a bit for each name: whether it may become an input, and whether it has been read */
  int nesting;             /* of COMPOSED operations */
  bool failed;
} parser;

static _Thread_local char error[160];
const char *tc_program_error(void) { return error; }

static int fail(parser *p, const char *cause) {
  if (!p->failed) (void)snprintf(error, sizeof error, *p->at ? "%s at \"%.40s\"" : "%s at the end", cause, p->at);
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

static bool is_named(const char *known, const char *name) {
  if (*known != *name) return false;
  size_t length = strspn(name, NAME_LETTERS);
  return strncmp(known, name, length) == 0 && strspn(known, NAME_LETTERS) == length;
}

static int find_name(const names *known, const char *name) {
  for (int i = 0; i < known->count; i++)
    if (is_named(known->at[i], name)) return i;
  return UNBOUND;
}

static int variable(parser *p, int which) {
  p->read |= 1U << which;
  if (p->variable[which] != UNBOUND) return p->variable[which];
  if (!(p->inputs >> which & 1)) return fail(p, "a variable that has no value");
  if (p->program->input_count == TC_MAX_INPUTS) return fail(p, "too many inputs");
  p->program->variable[p->program->input_count] = (uint8_t)which;
  return p->variable[which] = p->program->input_count++;
}

static int added(parser *p, int result) {
  return result == TC_NO_REGISTER ? fail(p, "too many steps or constants") : result;
}

static parser parser_of(tc_program *program, const char *formula, unsigned inputs) {
  parser p = {.program = program, .at = formula, .names = &formula_names, .inputs = inputs};
  for (int v = 0; v < MAX_NAMES; v++) p.variable[v] = UNBOUND;
  return p;
}

static int expression(parser *p, int level);

/* A COMPOSED operation is compiled in place. */
static int apply(parser *p, tc_op_id id, const int *operands) {
  const tc_elementwise_op *op = &tc_elementwise_ops[id];
  if (p->failed) return 0;
  if (!op->formula) return added(p, tc_program_add_step(p->program, id, operands));
  if (p->nesting == MAX_NESTING) return fail(p, "an operation that is defined by itself");
  parser inner = parser_of(p->program, op->formula, 0);
  inner.nesting = p->nesting + 1;
  memcpy(inner.variable, operands, (size_t)op->arity * sizeof *operands);
  int result = expression(&inner, 0);
  if (*inner.at) fail(&inner, "expected an operator");
  p->failed = inner.failed;
  return result;
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static int number(parser *p, double sign) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
  char *end;
  double value = strtod_l(p->at, &end, plain);
  freelocale(plain);
  p->at = end;
  return added(p, tc_program_add_constant(p->program, sign * value));
}

static int call(parser *p) {
  int op = 0, operands[TC_MAX_ARITY] = {0};
  while (op < TC_OP_COUNT && !is_named(tc_elementwise_ops[op].name, p->at)) op++;
  if (op == TC_OP_COUNT) return fail(p, "an unknown name");
  p->at += strlen(tc_elementwise_ops[op].name);
  for (int i = 0; i < tc_elementwise_ops[op].arity; i++)
    operands[i] = accept(p, i ? "," : "(") ? expression(p, 0) : fail(p, "too few arguments");
  return accept(p, ")") ? apply(p, (tc_op_id)op, operands) : fail(p, "expected )");
}

static int operand(parser *p) {
  if (accept(p, "-")) return is_digit(*p->at) ? number(p, -1) : apply(p, TC_OP_neg, (int[TC_MAX_ARITY]){operand(p)});
  if (accept(p, "(")) {
    int inside = expression(p, 0);
    return accept(p, ")") ? inside : fail(p, "expected )");
  }
  if (is_digit(*p->at)) return number(p, 1);
  size_t length = strspn(p->at, NAME_LETTERS);
  if (length == 0) return fail(p, "expected an operand");
  int which = find_name(p->names, p->at);
  if (which == UNBOUND) return call(p);
  int result = variable(p, which);
  p->at += length;
  return result;
}

/* Reads operators of this level and tighter ones. */
static int expression(parser *p, int level) {
  static const struct {
    const char *token;
    int level;
    tc_op_id op;
  } operators[] = {{"|", 0, TC_OP_logical_or}, {"&", 1, TC_OP_logical_and}, {"==", 2, TC_OP_eq}, {"!=", 2, TC_OP_ne},
                   {"<=", 2, TC_OP_le},        {">=", 2, TC_OP_ge},         {"<", 2, TC_OP_lt},  {">", 2, TC_OP_gt},
                   {"+", 3, TC_OP_add},        {"-", 3, TC_OP_sub},         {"*", 4, TC_OP_mul}, {"/", 4, TC_OP_div}};
  enum { COUNT = sizeof operators / sizeof operators[0] };
  int left = operand(p);
  for (;;) {
    int i = 0;
    while (i < COUNT && (operators[i].level < level || !accept(p, operators[i].token))) i++;
    if (i == COUNT) return left;
    left = apply(p, operators[i].op, (int[TC_MAX_ARITY]){left, expression(p, operators[i].level + 1)});
  }
}

/* Begins a program over an operation's operands, y and g. The first `count` are inputs, and others once they are read.
 */
static parser start(tc_program *program, const char *formula, int arity, int count) {
  tc_program_begin(program);
  parser p = parser_of(program, formula, ((1U << arity) - 1) | 1U << TC_VAR_Y | 1U << TC_VAR_G);
  for (int v = 0; v < count; v++) variable(&p, v);
  return p;
}

static bool finish(parser *p, int result) {
  if (*p->at && *p->at != ';') fail(p, "expected an operator");
  if (p->failed) return false;
  p->program->output[p->program->output_count++] = (uint8_t)result;
  tc_program_finish(p->program);
  return true;
}

/* Reads a name, and gives its place among the known ones, which it joins if it is new. */
static int declare(parser *p, names *known) {
  p->at += strspn(p->at, " ");
  size_t length = strspn(p->at, NAME_LETTERS);
  int which = find_name(known, p->at);
  if (length == 0) return fail(p, "expected a name");
  if (which == UNBOUND && known->count == MAX_NAMES) return fail(p, "too many names");
  if (which == UNBOUND) known->at[which = known->count++] = p->at;
  p->at += length;
  return which;
}

bool tc_program_parse_statements(tc_program *program, const char *input_names, int output_count,
                                 const char *statements) {
  names known = {0};
  tc_program_begin(program);
  parser p = parser_of(program, input_names, ~0U);
  p.names = &known;
  while (*p.at && !p.failed) variable(&p, declare(&p, &known));
  p.at = statements;
  p.inputs = 0;
  if (output_count < 1 || output_count > TC_MAX_REWRITTEN || output_count > known.count ||
      output_count + known.count > TC_MAX_OUTPUTS + TC_MAX_INPUTS)
    fail(&p, "a wrong number of outputs");
  do {
    int which = declare(&p, &known);
    p.variable[which] = accept(&p, "=") ? expression(&p, 0) : fail(&p, "expected =");
  } while (accept(&p, ";"));
  /* A misspelt output would otherwise pass for a name of the statements' own. */
  for (int v = program->input_count; v < known.count && !*p.at; v++) {
    if (p.read >> v & 1) continue;
    p.at = known.at[v];
    fail(&p, "a value that nothing reads");
  }
  if (p.failed) return false;
  for (int v = 0; v < output_count - 1; v++) program->output[program->output_count++] = (uint8_t)p.variable[v];
  return finish(&p, p.variable[output_count - 1]);
}

/* The programs of operations.def. One with no outputs stands for none. */
static tc_program copy, forward[TC_OP_COUNT], gradient[TC_OP_COUNT][TC_MAX_ARITY];
static tc_program gradient_without_y[TC_OP_COUNT][TC_MAX_ARITY];
static char table_error[sizeof error + 80];

static bool multiplies(const tc_program *program) {
  for (int i = 0; i < program->step_count; i++)
    if (program->step[i].op == TC_OP_mul || program->step[i].op == TC_OP_div) return true;
  return false;
}

static parser compile_gradient(tc_program *program, tc_op_id op, const char *formula, bool computes_y) {
  int arity = tc_elementwise_ops[op].arity;
  parser p = start(program, formula, arity, computes_y ? arity : 0);
  if (computes_y) p.variable[TC_VAR_Y] = apply(&p, op, p.variable);
  int result = expression(&p, 0);
  bool is_zero = result == TC_FIRST_CONSTANT && program->constant[0] == 0;
  if (!is_zero && p.variable[TC_VAR_G] == UNBOUND) fail(&p, "a gradient without g");
  if (multiplies(program)) result = apply(&p, TC_OP_strong_zero, (int[TC_MAX_ARITY]){variable(&p, TC_VAR_G), result});
  finish(&p, result);
  return p;
}

static bool compile_operation(tc_op_id id) {
  const tc_elementwise_op *op = &tc_elementwise_ops[id];
  parser p = start(&forward[id], "", op->arity, op->arity);
  if (!finish(&p, apply(&p, id, p.variable))) return false;
  if (!op->gradients || (!*op->gradients && op->rules & (TC_RULE_BOOL | TC_RULE_NO_GRADIENT))) return true;
  p.at = op->gradients;
  for (int i = 0; i < op->arity && !p.failed; i++) {
    if (i > 0 && !accept(&p, ";")) fail(&p, "fewer gradients than operands");
    p.at += strspn(p.at, " ");
    if (p.failed || (*op->gradients && (!*p.at || *p.at == ';'))) continue;
    const char *formula = p.at;
    p = compile_gradient(&gradient[id][i], id, formula, false);
    if (!p.failed && p.variable[TC_VAR_Y] != UNBOUND && !(op->rules & TC_RULE_SELECTS))
      p = compile_gradient(&gradient_without_y[id][i], id, formula, true);
  }
  if (*p.at) fail(&p, "more gradients than operands");
  return !p.failed;
}

static void compile_table(void) {
  parser p = start(&copy, "", 1, 1);
  finish(&p, p.variable[TC_VAR_A]);
  for (tc_op_id op = 0; op < TC_OP_COUNT && !*table_error; op++)
    if (!compile_operation(op))
      (void)snprintf(table_error, sizeof table_error, "operations.def, %s: %s", tc_elementwise_ops[op].name, error);
}

const char *tc_programs_prepare(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, compile_table);
  return *table_error ? table_error : NULL;
}

const tc_program *tc_program_copy(void) { return &copy; }
const tc_program *tc_program_forward(tc_op_id op) { return &forward[op]; }

const tc_program *tc_program_gradient(tc_op_id op, int operand, bool rounded) {
  if (rounded && gradient_without_y[op][operand].output_count) return &gradient_without_y[op][operand];
  return gradient[op][operand].output_count ? &gradient[op][operand] : NULL;
}
