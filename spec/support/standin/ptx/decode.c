/* Turns a kernel's text into one flat list of instructions. Every call is inlined, with its parameters in local
 * memory, so a running thread needs only a program counter. */
#include "ptx/decoder.h"

#include <ctype.h>
#include <stdlib.h>

enum { MAX_CALL_DEPTH = 32, MAX_ARGUMENTS = 64, MAX_PARAMETER_BYTES = 32764 };

static const char RETURN_LABEL[] = "(return)";

static void decode_block(si_decoder *d);

/* ---- Variables ---- */

/* Shared variables are told apart by where they are declared, so a routine inlined twice has one copy. */
static uint64_t shared_address(si_decoder *d, const si_variable *v) {
  si_kernel *kernel = d->kernel;
  size_t slot = 0;
  if (v->size)
    for (slot = 1; slot < d->shared_count && d->shared[slot].name.start != v->name.start;) slot++;
  if (slot == d->shared_count) {
    size_t offset = si_align_up(kernel->shared_size, v->align);
    *SI_PUSH(d->shared, d->shared_count) = *v;
    *SI_PUSH(kernel->shared, kernel->shared_count) = (si_extent){offset, v->size};
    kernel->shared_size = offset + v->size;
    if (kernel->shared_size > SI_SHARED_DEFAULT || slot >= SI_WINDOW / SI_SHARED_SLOT)
      si_reject(&d->parser, "too much static shared memory");
  }
  return SI_SHARED_BASE + slot * SI_SHARED_SLOT;
}

/* Whether `v` declares `name`; if so, which of its range that is. */
static bool declares(const si_variable *v, si_token name, size_t *index) {
  *index = 0;
  if (!v->range) return si_same(v->name, name);
  if (name.length <= v->name.length || memcmp(name.start, v->name.start, v->name.length) != 0) return false;
  for (size_t i = v->name.length; i < name.length; i++) {
    if (!isdigit((unsigned char)name.start[i])) return false;
    *index = *index * 10 + (size_t)(name.start[i] - '0');
  }
  return *index < v->range;
}

si_variable si_lookup(si_decoder *d, si_token name) {
  for (size_t i = d->variable_count, index; i-- > 0;) {
    if (!declares(&d->variables[i], name, &index)) continue;
    si_variable v = d->variables[i];
    v.address = v.space == SI_SHARED ? shared_address(d, &v) : v.address + index;
    return v;
  }
  si_reject(&d->parser, "unknown name");
}

static void bind(si_decoder *d, si_variable v) { *SI_PUSH(d->variables, d->variable_count) = v; }

static size_t reserve_rows(si_decoder *d, size_t count) {
  d->rows += count;
  if (d->rows > d->kernel->rows) d->kernel->rows = d->rows;
  return d->rows - count;
}

static void declare(si_decoder *d, si_variable v) {
  if (v.space == SI_REGISTER) {
    v.address = reserve_rows(d, v.range ? v.range : 1);
  } else if (v.space == SI_LOCAL || v.space == SI_PARAM) {
    size_t offset = si_align_up(d->local_size, v.align);
    v.address = SI_LOCAL_BASE + offset;
    d->local_size = offset + v.size;
    if (d->local_size > d->kernel->local_size) d->kernel->local_size = d->local_size;
  } else if (v.space != SI_SHARED) {
    si_reject(&d->parser, "unsupported declaration");
  }
  bind(d, v);
}

/* ---- Branches ---- */

static void emit(si_decoder *d, si_instruction in) { *SI_PUSH(d->kernel->code, d->kernel->code_count) = in; }

static void emit_branch(si_decoder *d, si_instruction in, si_token label) {
  *SI_PUSH(d->branches, d->branch_count) = (si_label){label, d->kernel->code_count, in.text};
  in.flow = SI_BRANCH;
  emit(d, in);
}

static void define_label(si_decoder *d, si_token name) {
  *SI_PUSH(d->labels, d->label_count) = (si_label){name, d->kernel->code_count, d->parser.token.start};
}

static const si_label *find_label(const si_decoder *d, size_t first, si_token name) {
  for (size_t i = d->label_count; i-- > first;)
    if (si_same(d->labels[i].name, name)) return &d->labels[i];
  return NULL;
}

/* The sizes of the decoder's stacks when a scope opened. */
typedef struct {
  size_t variables, labels, branches, rows, local_size;
} scope;

static scope open_scope(const si_decoder *d) {
  return (scope){d->variable_count, d->label_count, d->branch_count, d->rows, d->local_size};
}

/* Branches to labels that the scope does not define are left for the scopes around it. */
static void close_scope(si_decoder *d, scope s) {
  size_t kept = s.branches;
  for (size_t i = s.branches; i < d->branch_count; i++) {
    const si_label *label = find_label(d, s.labels, d->branches[i].name);
    if (label)
      d->kernel->code[d->branches[i].pc].offset = (int64_t)label->pc;
    else
      d->branches[kept++] = d->branches[i];
  }
  d->branch_count = kept;
  d->variable_count = s.variables;
  d->label_count = s.labels;
  d->rows = s.rows;
  d->local_size = s.local_size;
}

/* brx.idx becomes a comparison and a branch for each target, then a trap. */
static void decode_indexed_branch(si_decoder *d, si_instruction in) {
  si_parser *p = &d->parser;
  if (in.guard) si_reject(p, "unsupported guard");
  si_instruction compare = in, jump = in;
  compare.run = si_find_operation("setp.eq")->typed[SI_U32];
  compare.operands[0] = jump.guard = SI_SCRATCH;
  compare.operands[1] = si_register(d);
  si_expect(p, ",");
  const si_label *list = find_label(d, 0, si_take(p));
  if (!list) si_reject(p, "unknown list of targets");
  const char *resume = p->token.start;
  si_seek(p, list->text);
  si_expect(p, ".branchtargets");
  uint64_t index = 0;
  do {
    compare.operands[2] = si_constant(d, index++);
    emit(d, compare);
    emit_branch(d, jump, si_take(p));
  } while (si_accept(p, ","));
  in.run = si_find_operation("trap")->typed[SI_NO_TYPE];
  emit(d, in);
  si_seek(p, resume);
}

/* ---- Calls ---- */

typedef struct {
  si_variable items[MAX_ARGUMENTS];
  size_t count, bound;
} arguments;

/* Steps through a list in parentheses, which may be absent: true while there is an item to read. */
static bool next_item(si_parser *p, size_t index) {
  if (index == 0) return si_accept(p, "(") && !si_accept(p, ")");
  if (si_accept(p, ",")) return true;
  si_expect(p, ")");
  return false;
}

static void read_arguments(si_decoder *d, arguments *list) {
  for (size_t i = 0; next_item(&d->parser, i); i++) {
    if (list->count == MAX_ARGUMENTS) si_reject(&d->parser, "too many arguments");
    list->items[list->count++] = si_lookup(d, si_take(&d->parser));
  }
}

/* Each formal parameter becomes another name for the caller's variable. */
static void bind_arguments(si_decoder *d, arguments *list) {
  for (size_t i = 0; next_item(&d->parser, i); i++) {
    si_variable formal = si_declaration(&d->parser);
    if (list->bound == list->count || formal.space != SI_PARAM || list->items[list->bound].space != SI_PARAM)
      si_reject(&d->parser, "unsupported arguments");
    formal.address = list->items[list->bound++].address;
    bind(d, formal);
  }
}

static const si_routine *find_routine(si_decoder *d, si_token name) {
  for (size_t i = 0; i < d->program->routine_count; i++)
    if (si_is(name, d->program->routines[i].name)) return &d->program->routines[i];
  si_reject(&d->parser, "a call of a function that the module does not define");
}

static void decode_call(si_decoder *d, si_instruction in) {
  si_parser *p = &d->parser;
  if (++d->call_depth > MAX_CALL_DEPTH) si_reject(p, "unsupported recursion");
  arguments list = {0};
  read_arguments(d, &list);
  si_accept(p, ",");
  const si_routine *callee = find_routine(d, si_take(p));
  si_accept(p, ",");
  read_arguments(d, &list);
  const char *resume = p->token.start;

  scope s = open_scope(d);
  in.unless = !in.unless;
  if (in.guard) emit_branch(d, in, si_word(RETURN_LABEL));
  si_seek(p, callee->header);
  bind_arguments(d, &list);
  si_take(p);
  bind_arguments(d, &list);
  si_accept(p, ".noreturn");
  decode_block(d);
  define_label(d, si_word(RETURN_LABEL));
  close_scope(d, s);
  si_seek(p, resume);
  d->call_depth--;
}

/* ---- Statements ---- */

static void decode_operation(si_decoder *d) {
  si_parser *p = &d->parser;
  si_instruction in = {.text = p->statement};
  if (si_accept(p, "@")) {
    in.unless = si_accept(p, "!");
    in.guard = si_register(d);
  }
  if (si_accept(p, "bra") || si_accept(p, "bra.uni")) {
    emit_branch(d, in, si_take(p));
  } else if (si_accept(p, "ret") || si_accept(p, "ret.uni")) {
    in.flow = SI_EXIT;
    d->call_depth ? emit_branch(d, in, si_word(RETURN_LABEL)) : emit(d, in);
  } else if (si_accept(p, "call") || si_accept(p, "call.uni")) {
    decode_call(d, in);
  } else if (si_accept(p, "brx.idx") || si_accept(p, "brx.idx.uni")) {
    decode_indexed_branch(d, in);
  } else {
    si_decode_instruction(d, &in);
    emit(d, in);
  }
  si_expect(p, ";");
}

static bool at_label(const si_parser *p) {
  const char *after = p->token.start + p->token.length;
  return after[strspn(after, " \t")] == ':';
}

static void decode_statement(si_decoder *d) {
  si_parser *p = &d->parser;
  p->statement = p->token.start;
  if (si_is(p->token, "{")) {
    decode_block(d);
  } else if (si_is(p->token, ".loc")) {
    si_skip_line(p);
  } else if (si_is(p->token, ".pragma") || si_is(p->token, ".branchtargets") || si_is(p->token, ";")) {
    while (!si_is(si_take(p), ";")) continue;
  } else if (*p->token.start == '.') {
    si_variable v = si_declaration(p);
    for (declare(d, v); si_accept(p, ",");) declare(d, si_declarator(p, v));
    si_expect(p, ";");
  } else if (at_label(p)) {
    si_token name = si_take(p);
    si_expect(p, ":");
    define_label(d, name);
  } else {
    decode_operation(d);
  }
}

static void decode_block(si_decoder *d) {
  scope s = open_scope(d);
  si_expect(&d->parser, "{");
  while (!si_accept(&d->parser, "}")) decode_statement(d);
  close_scope(d, s);
}

/* ---- Kernels ---- */

static void decode_parameters(si_decoder *d) {
  si_kernel *kernel = d->kernel;
  for (size_t i = 0; next_item(&d->parser, i); i++) {
    si_variable v = si_declaration(&d->parser);
    size_t offset = si_align_up(kernel->parameter_size, v.align);
    *SI_PUSH(kernel->parameters, kernel->parameter_count) = (si_extent){offset, v.size};
    kernel->parameter_size = offset + v.size;
    v.address = SI_PARAM_BASE + offset;
    bind(d, v);
  }
  if (kernel->parameter_size > MAX_PARAMETER_BYTES) si_reject(&d->parser, "too many bytes of parameters");
}

static void decode_launch_bounds(si_decoder *d) {
  si_parser *p = &d->parser;
  while (!si_is(p->token, "{")) {
    p->statement = p->token.start;
    bool is_exact = si_accept(p, ".reqntid");
    if (is_exact || si_accept(p, ".maxntid")) {
      uint64_t threads = si_number(p, SI_U32);
      while (si_accept(p, ",")) threads *= si_number(p, SI_U32);
      if (threads < SI_MAX_THREADS) d->kernel->max_threads = (unsigned)threads;
      if (is_exact) d->kernel->min_threads = (unsigned)threads;
    } else if (si_accept(p, ".minnctapersm") || si_accept(p, ".maxnreg")) {
      si_number(p, SI_U32);
    } else {
      si_reject(p, "unsupported directive");
    }
  }
}

static bool decode_kernel(si_decoder *d, const si_routine *routine) {
  si_parser *p = &d->parser;
  if (setjmp(p->escape)) return false;
  for (size_t i = 0; i < d->program->variable_count; i++) bind(d, d->program->variables[i]);
  reserve_rows(d, SI_FIRST_ROW);
  shared_address(d, &(si_variable){.align = 1}); /* the dynamic part takes slot 0 */
  si_seek(p, p->statement = routine->header);
  si_take(p);
  decode_parameters(d);
  decode_launch_bounds(d);
  decode_block(d);
  emit(d, (si_instruction){.flow = SI_EXIT, .text = "ret"});
  if (d->branch_count == 0) return true;
  p->statement = d->branches[0].text;
  si_reject(p, "unknown label");
}

si_kernel *si_decode(const si_program *program, const si_routine *routine) {
  si_kernel *kernel = si_calloc(sizeof *kernel);
  *kernel = (si_kernel){.name = routine->name, .max_threads = SI_MAX_THREADS, .shared_grain = 16};
  si_decoder d = {.program = program, .kernel = kernel};
  bool decoded = decode_kernel(&d, routine);
  free(d.variables);
  free(d.shared);
  free(d.labels);
  free(d.branches);
  if (decoded) return kernel;
  si_free_kernel(kernel);
  return NULL;
}

void si_free_kernel(si_kernel *kernel) {
  if (!kernel) return;
  free(kernel->code);
  free(kernel->constants);
  free(kernel->parameters);
  free(kernel->shared);
  free(kernel);
}
