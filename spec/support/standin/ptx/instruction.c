/* Decodes one instruction. Types, rounding, state spaces and hints are taken out of its opcode; what is left, such as
 * "mul.wide", must be in the instruction set, so a modifier that the stand-in does not know is never ignored. */
#include "ptx/decoder.h"

#include <fenv.h>

enum { NAME_SIZE = 64 };

const si_operation *si_find_operation(const char *name) {
  static const si_operation *const lists[] = {si_move_operations, si_memory_operations, si_integer_operations,
                                              si_warp_operations, NULL};
  for (size_t i = 0; lists[i]; i++)
    for (const si_operation *row = lists[i]; row->name; row++)
      if (row->name[0] == name[0] && strcmp(row->name, name) == 0) return row;
  return NULL;
}

/* Floats have their own rows for the names that they share with integers. */
static const si_operation *find_typed(const char *name, si_type type) {
  for (const si_operation *row = si_float_operations; si_is_float(type) && row->name; row++)
    if (strcmp(row->name, name) == 0) return row;
  return si_find_operation(name);
}

/* ---- Opcodes ---- */

/* Threads take turns and there are no caches, so memory orders, scopes and cache hints change nothing. */
static bool is_hint(si_token word) {
  static const char *const hints[] = {".sync",    ".aligned", ".to",      ".nc", ".volatile", ".relaxed",
                                      ".acquire", ".release", ".acq_rel", ".sc", ".weak",     ".cta",
                                      ".gpu",     ".gl",      ".sys",     ".ca", ".cg",       ".cs",
                                      ".lu",      ".cv",      ".wb",      ".wt", ".noftz"};
  for (size_t i = 0; i < SI_COUNT(hints); i++)
    if (si_is(word, hints[i])) return true;
  return strncmp(word.start, ".L1::", 5) == 0 || strncmp(word.start, ".L2::", 5) == 0;
}

static bool read_rounding(si_instruction *in, si_token word) {
  static const char letters[] = "nzmp";
  static const int directions[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  bool integral = word.length == 4 && word.start[3] == 'i';
  if ((word.length != 3 && !integral) || word.start[1] != 'r') return false;
  const char *letter = strchr(letters, word.start[2]);
  if (!letter) return false;
  in->rounding = directions[letter - letters];
  in->integral = integral;
  return true;
}

/* False for a word that belongs in the operation's name. */
static bool read_modifier(si_instruction *in, si_token word) {
  si_type type = si_type_named(word);
  if (type) {
    in->from = type;
    if (!in->type) in->type = type;
  } else if (si_space_named(word)) {
    in->space = si_space_named(word);
  } else if (si_is(word, ".v2") || si_is(word, ".v4")) {
    in->width = (uint8_t)(word.start[2] - '0');
  } else if (si_is(word, ".ftz")) {
    in->ftz = true;
  } else if (si_is(word, ".sat")) {
    in->sat = true;
  } else {
    return read_rounding(in, word) || is_hint(word);
  }
  return true;
}

static void read_opcode(si_parser *p, si_instruction *in, char *name) {
  si_token opcode = si_take(p);
  if (opcode.length >= NAME_SIZE) si_reject(p, "unknown instruction");
  const char *end = opcode.start + opcode.length;
  for (si_token word = {opcode.start, 0}; word.start < end; word.start += word.length) {
    for (word.length = 1; word.start + word.length < end && word.start[word.length] != '.';) word.length++;
    if (word.start == opcode.start || !read_modifier(in, word)) strncat(name, word.start, word.length);
  }
}

/* ---- Operands ---- */

int32_t si_constant(si_decoder *d, uint64_t value) {
  si_kernel *kernel = d->kernel;
  size_t index = 0;
  while (index < kernel->constant_count && kernel->constants[index][0] != value) index++;
  if (index == kernel->constant_count) {
    uint64_t *row = *SI_PUSH(kernel->constants, kernel->constant_count);
    for (int l = 0; l < SI_LANES; l++) row[l] = value;
  }
  return ~(int32_t)index;
}

int32_t si_register(si_decoder *d) {
  if (si_accept(&d->parser, "_")) return SI_SINK;
  si_variable v = si_lookup(d, si_take(&d->parser));
  if (v.space != SI_REGISTER) si_reject(&d->parser, "a register is missing");
  return (int32_t)v.address;
}

/* A register, a literal, or a variable's address. */
static int32_t read_value(si_decoder *d, si_type type) {
  si_parser *p = &d->parser;
  if (si_at_number(p)) {
    uint64_t value = si_number(p, type);
    return si_constant(d, type == SI_PRED ? value != 0 : value);
  }
  if (si_accept(p, "_")) return SI_SINK;
  if (si_accept(p, "WARP_SZ")) return si_constant(d, SI_LANES);
  si_variable v = si_lookup(d, si_take(p));
  if (v.space == SI_REGISTER) return (int32_t)v.address;
  return si_constant(d, v.address + (si_accept(p, "+") ? si_number(p, SI_S64) : 0));
}

static void add_operand(si_parser *p, si_instruction *in, int32_t row) {
  if (in->operand_count == SI_MAX_OPERANDS) si_reject(p, "too many operands");
  in->operands[in->operand_count++] = row;
}

/* How the operands were written. */
typedef struct {
  int count;
  int vector_at, vector_length;
  bool special;
  char spelling[SI_MAX_OPERANDS + 1]; /* as in si_form */
} layout;

static void read_operand(si_decoder *d, si_instruction *in, layout *form) {
  si_parser *p = &d->parser;
  int special = si_find_special(p->token), first = in->operand_count;
  if (form->count == SI_MAX_OPERANDS) si_reject(p, "too many operands");
  char letter = 's';
  if (special >= 0) {
    si_take(p);
    in->offset = special;
    form->special = true;
  } else if (si_accept(p, "[")) {
    add_operand(p, in, read_value(d, SI_U64));
    int64_t *offset = strchr(form->spelling, 'a') ? &in->source_offset : &in->offset;
    if (si_accept(p, "+")) *offset = (int64_t)si_number(p, SI_S64);
    si_expect(p, "]");
    letter = 'a';
  } else if (si_accept(p, "{")) {
    form->vector_at = form->count;
    do {
      add_operand(p, in, read_value(d, in->from));
      form->vector_length++;
    } while (si_accept(p, ","));
    si_expect(p, "}");
    letter = (char)('0' + in->operand_count - first);
  } else {
    in->inverted |= si_accept(p, "!");
    letter = si_at_number(p) ? 'n' : *p->token.start == '%' && si_lookup(d, p->token).type == SI_PRED ? 'p' : 'r';
    add_operand(p, in, read_value(d, in->from));
    if (form->count == 0 && si_accept(p, "|")) in->predicate = si_register(d);
  }
  form->spelling[form->count++] = letter;
}

static layout read_operands(si_decoder *d, si_instruction *in) {
  layout form = {0};
  if (!si_is(d->parser.token, ";"))
    for (read_operand(d, in, &form); si_accept(&d->parser, ",");) read_operand(d, in, &form);
  return form;
}

static void need_target(si_decoder *d, int target) {
  if (d->program->target < target) si_reject(&d->parser, "an instruction of a later architecture");
}

/* ---- Instructions that are known by their whole opcode ---- */

/* With no `operands`, any will do. */
static const si_form *find_form(si_token opcode, const char *operands) {
  static const si_form *const lists[] = {si_tensor_core_forms, si_async_copy_forms, NULL};
  for (size_t i = 0; lists[i]; i++)
    for (const si_form *row = lists[i]; row->opcode; row++)
      if (*row->opcode == *opcode.start && si_is(opcode, row->opcode) &&
          (!operands || strcmp(row->operands, operands) == 0))
        return row;
  return NULL;
}

/* What a lane of one of them touches in shared memory: a row of ldmatrix, or the size that cp.async names. */
static size_t shared_bytes(si_decoder *d, const si_instruction *in, const si_form *row) {
  if (strncmp(row->operands, "aan", 3) != 0) return strchr(row->operands, 'a') ? 16 : 0;
  uint64_t size = d->kernel->constants[~in->operands[2]][0];
  if (size != 16 && ((size != 4 && size != 8) || strstr(row->opcode, ".cg")))
    si_reject(&d->parser, "a size that cp.async does not have");
  return size;
}

static void decode_form(si_decoder *d, si_instruction *in) {
  si_token opcode = si_take(&d->parser);
  layout form = read_operands(d, in);
  const si_form *row = find_form(opcode, form.spelling);
  if (!row || in->inverted || in->predicate) si_reject(&d->parser, "unsupported form of instruction");
  need_target(d, row->target);
  in->run = row->run;
  in->flow = row->flow;
  if (in->flow == SI_COLLECTIVE) add_operand(&d->parser, in, si_constant(d, UINT32_MAX));
  size_t size = shared_bytes(d, in, row);
  in->space = SI_SHARED;
  in->type = SI_U8;
  in->width = (uint8_t)size;
  if (size && size < d->kernel->shared_grain) d->kernel->shared_grain = size;
}

/* ---- Choosing the handler ---- */

static bool reads_fixed_parameter(const si_kernel *kernel, const si_instruction *in) {
  if (in->width > 1 || in->operands[1] >= 0 || !in->type) return false;
  uint64_t offset = kernel->constants[~in->operands[1]][0] + (uint64_t)in->offset - SI_PARAM_BASE;
  return offset < kernel->parameter_size && offset + si_size_of(in->type) <= kernel->parameter_size &&
         offset % si_size_of(in->type) == 0;
}

/* Some opcodes stand for several operations. Those have rows whose names no opcode can have. */
static const char *specialize(const si_kernel *kernel, si_instruction *in, const char *name, const layout *form) {
  if (strcmp(name, "mov") == 0) {
    if (form->special) return "(special)";
    if (!form->vector_length || in->width > 1) return name;
    in->width = (uint8_t)form->vector_length;
    return form->vector_at == 0 ? "(unpack)" : "(pack)";
  }
  if (strcmp(name, "ld") == 0) return reads_fixed_parameter(kernel, in) ? "(parameter)" : name;
  if (strcmp(name, "cvt") != 0 || !in->type) return name;
  if (in->type == SI_F16X2 || in->type == SI_BF16X2) return "(floats to pair)";
  if (si_is_float(in->from)) return si_is_float(in->type) ? "(float to float)" : "(float to integer)";
  if (si_is_float(in->type)) return "(integer to float)";
  bool clamps = in->sat;
  in->sat = false;
  return clamps ? "(clamp integer)" : "(resize integer)";
}

static bool accesses_memory(const si_operation *operation) {
  for (const si_operation *row = si_memory_operations; row->name; row++)
    if (row == operation) return true;
  return false;
}

static bool takes_vector(const char *name) {
  static const char names[][sizeof "(unpack)"] = {"ld", "ldu", "st", "(pack)", "(unpack)"};
  for (size_t i = 0; i < SI_COUNT(names); i++)
    if (strcmp(name, names[i]) == 0) return true;
  return false;
}

/* Whether the handler honours everything that was written. */
static bool is_supported(const si_instruction *in, const si_operation *operation, const layout *form) {
  if (!in->run) return false;
  if (form->count != operation->operand_count || form->special != (strcmp(operation->name, "(special)") == 0))
    return false;
  if (in->width != (form->vector_length ? form->vector_length : 1)) return false;
  if (in->width > 1 && !takes_vector(operation->name)) return false;
  if ((in->inverted || in->predicate) && operation->flow == SI_PLAIN) return false;
  if (accesses_memory(operation) && !in->type) return false;
  return !in->sat || si_is_float(in->type) || si_is_float(in->from);
}

void si_decode_instruction(si_decoder *d, si_instruction *in) {
  si_parser *p = &d->parser;
  si_kernel *kernel = d->kernel;
  char name[NAME_SIZE] = "";
  if (find_form(p->token, NULL)) {
    decode_form(d, in);
    return;
  }
  in->width = 1;
  in->rounding = FE_TONEAREST;
  read_opcode(p, in, name);
  if (!find_typed(name, in->type)) si_reject(p, "unknown instruction");
  layout form = read_operands(d, in);
  bool converts_to_pair = in->type == SI_F16X2 && in->from == SI_F32;
  if (converts_to_pair || in->type == SI_BF16 || in->type == SI_BF16X2 || in->from == SI_BF16) need_target(d, 80);

  const si_operation *operation = find_typed(specialize(kernel, in, name, &form), in->type);
  in->flow = operation->flow;
  in->run = operation->typed[operation->typed[SI_NO_TYPE] ? SI_NO_TYPE : in->type];
  if (!is_supported(in, operation, &form)) si_reject(p, "unsupported form of instruction");
  bool only_moves = accesses_memory(operation) || !strcmp(name, "ld") || !strcmp(name, "mov") || !strcmp(name, "selp");
  in->takes_float64_unit = (in->type == SI_F64 || in->from == SI_F64) && !only_moves;
  if (strncmp(name, "setp", 4) == 0) in->type = SI_PRED;
  if (in->rounding != FE_TONEAREST || in->ftz || in->sat) {
    in->inner = in->run;
    in->run = si_run_modified;
  }
  kernel->has_barrier |= in->flow == SI_BARRIER;
  size_t size = (size_t)si_size_of(in->type) * in->width;
  if (accesses_memory(operation) && (in->space == SI_SHARED || in->space == SI_GENERIC) && size < kernel->shared_grain)
    kernel->shared_grain = size;
}
