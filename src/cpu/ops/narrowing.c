/* Finds the maps that need not widen their operands, by following what is known of each register. */
#include "cpu/ops/narrowing.h"

#include "cpu/kernels.h"

/* What a narrow register holds, from the most known to the least. */
typedef enum content {
  TRUTH,  /* the value that the compute type would hold, which is 0 or 1 */
  EXACT,  /* that value */
  STORED, /* what a store of that value leaves: its low bits, or its nearest half */
} content;

/* The low bits of these results depend only on the low bits of the operands. */
static bool wraps(tc_op_id op) {
  return op == TC_OP_add || op == TC_OP_sub || op == TC_OP_mul || op == TC_OP_neg || op == TC_OP_add_product;
}

static content result_of(tc_op_id op, content operands) {
  unsigned rules = tc_elementwise_ops[op].rules;
  if (rules & TC_RULE_BOOL) return TRUTH;
  bool keeps = rules & TC_RULE_SELECTS || op == TC_OP_bitwise_and || op == TC_OP_bitwise_or ||
               op == TC_OP_bitwise_xor || op == TC_OP_sign || (op == TC_OP_mul && operands == TRUTH);
  return keeps ? operands : STORED;
}

/* Casts a number of the compute type, and tells whether it has kept its value. */
static bool narrow_number(tc_element *number, tc_dtype compute, tc_dtype narrow) {
  tc_element wide = *number, back;
  tc_cpu_kernels.cast[compute][narrow](1, number, &wide);
  tc_cpu_kernels.cast[narrow][compute](1, &back, number);
  return memcmp(&back, &wide, tc_dtype_size(compute)) == 0;
}

/* The one dtype of the tensors that are read, bools aside; uint8 if there is none; TC_NO_DTYPE if there are several. */
static tc_dtype dtype_of_inputs(const tc_map_job *job) {
  tc_dtype found = TC_NO_DTYPE;
  for (int i = job->program->output_count; i < job->iter.count; i++) {
    const tc_operand *o = &job->iter.operand[i];
    if (!o->data || o->dtype == TC_BOOL) continue;
    if (found != TC_NO_DTYPE && found != o->dtype) return TC_NO_DTYPE;
    found = o->dtype;
  }
  return found == TC_NO_DTYPE ? TC_UINT8 : found;
}

static void copy_job(tc_map_job *to, const tc_map_job *job, tc_dtype compute) {
  memcpy(&to->iter, &job->iter, offsetof(tc_iter, operand) + (size_t)job->iter.count * sizeof(tc_operand));
  to->program = job->program;
  to->guard = job->guard;
  to->compute = compute;
}

/* A fill casts its number once, and a cast goes straight from one dtype to the other. */
static bool narrow_copy(tc_map_job *narrowed, const tc_map_job *job) {
  const tc_operand *out = &job->iter.operand[0], *in = &job->iter.operand[1];
  if (in->dtype == out->dtype || tc_compute_dtype(in->dtype) != job->compute) return false;
  copy_job(narrowed, job, in->data ? in->dtype : out->dtype);
  if (!in->data) tc_cpu_kernels.cast[in->dtype][out->dtype](1, &narrowed->iter.operand[1].value, &in->value);
  narrowed->iter.operand[1].dtype = narrowed->compute;
  return true;
}

static bool narrow_inputs(tc_map_job *job, tc_dtype compute, uint8_t *holds) {
  const tc_program *program = job->program;
  for (int i = 0; i < program->input_count; i++) {
    tc_operand *o = &job->iter.operand[program->output_count + i];
    holds[i] = o->dtype == TC_BOOL ? TRUTH : EXACT;
    if (!o->data && (o->dtype != compute || !narrow_number(&o->value, compute, job->compute))) return false;
    if (!o->data || tc_dtype_size(job->compute) == 1) o->dtype = job->compute;
  }
  for (int i = 0; i < program->constant_count; i++) {
    tc_element constant;
    tc_cpu_kernels.cast[TC_FLOAT64][compute](1, &constant, &program->constant[i]);
    if (!narrow_number(&constant, compute, job->compute)) return false;
    holds[TC_FIRST_CONSTANT + i] = EXACT;
  }
  return true;
}

static bool narrow_steps(tc_map_job *job, tc_dtype compute, uint8_t *holds) {
  const tc_program *program = job->program;
  bool loses = job->compute != compute;
  for (int i = 0; i < program->step_count; i++) {
    const tc_step *s = &program->step[i];
    content operands = TRUTH;
    for (int k = 0; k < tc_elementwise_ops[s->op].arity; k++)
      if (holds[s->operand[k]] > operands) operands = holds[s->operand[k]];
    if (!tc_cpu_kernels.op[s->op][job->compute] || (loses && operands == STORED && !wraps(s->op))) return false;
    holds[TC_FIRST_STEP + i] = result_of(s->op, operands);
  }
  for (int i = 0; i < program->output_count; i++) {
    tc_operand *o = &job->iter.operand[i];
    content result = holds[program->output[i]];
    if (loses && result == STORED && o->dtype != job->compute) return false;
    if (o->dtype == TC_BOOL && result == TRUTH && tc_dtype_size(job->compute) == 1) o->dtype = job->compute;
  }
  return true;
}

bool tc_narrow_job(tc_map_job *narrowed, const tc_map_job *job) {
  const tc_program *program = job->program;
  if (program->step_count == 0)
    return job->iter.count == 2 && program->input_count == 1 && program->output[0] == 0 && narrow_copy(narrowed, job);
  tc_dtype narrow = dtype_of_inputs(job);
  if (narrow == TC_NO_DTYPE || tc_dtype_size(narrow) > 2 || tc_compute_dtype(narrow) != job->compute) return false;
  /* A half is rounded once. */
  if (tc_is_float(narrow) && program->step_count > 1) return false;
  uint8_t holds[TC_REGISTER_COUNT];
  copy_job(narrowed, job, narrow);
  return narrow_inputs(narrowed, job->compute, holds) && narrow_steps(narrowed, job->compute, holds);
}
