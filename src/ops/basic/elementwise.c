/* The one path of every elementwise operation: promote, allocate, run or defer, and record. */
#include "ops/basic/elementwise.h"

#include "backend/compute.h"
#include "backend/fusion.h"
#include "core/layout.h"
#include "ops/basic/complex_parts.h"
#include "ops/basic/copy.h"
#include "ops/basic/factories.h"
#include "ops/basic/operands.h"
#include "ops/grad/in_place.h"
#include "ops/shape/views.h"

/* An operation, with the dtype that its operands promote to and the one it is computed in. It is its node's data. */
typedef struct application {
  tc_op_id op;
  tc_dtype common, compute;
} application;

static bool check_dtypes(tc_call *c, const tc_elementwise_op *op, tc_dtype common, tc_tensor *const *operands) {
  bool refuses = common == TC_BOOL && op->rules & TC_RULE_NO_BOOL;
  for (int k = 0; op->rules & TC_RULE_NO_BOOL_OPERAND && k < op->arity; k++) refuses |= operands[k]->dtype == TC_BOOL;
  if (refuses) return tc_fail(c, "not defined for bool; convert with :long(), or use a logical_ operation");
  if (tc_is_float(common) && op->integer && !op->real)
    return tc_fail(c, "needs integers or bool, not %s; convert with :long()", tc_dtype_name(common));
  if (!tc_is_inexact(common) && op->real && !op->integer)
    return tc_fail(c, "needs floats, not %s; convert with :float()", tc_dtype_name(common));
  return true;
}

/* Backends cast straight to the compute type. That shows only where the common dtype is narrower than it and than
   the operand; a number is spared the rounding unless it is compared or divided by. */
static bool needs_rounding(const application *a, const tc_tensor *t) {
  if (a->common == tc_compute_dtype(a->common) || t->dtype == TC_BOOL) return false;
  if (tc_dtype_kind(t->dtype) == tc_dtype_kind(a->common) && tc_promote(t->dtype, a->common) == a->common) return false;
  return !tc_is_host_scalar(t) || tc_elementwise_ops[a->op].rules & (TC_RULE_BOOL | TC_RULE_DIVIDES);
}

/* Chooses the dtypes, and rounds the operands that need it. A number that an integer dtype cannot hold widens the
   computation, so that uint8 values are all below 300. */
static bool promote(tc_call *c, application *a, tc_tensor **operands, bool widens) {
  const tc_elementwise_op *op = &tc_elementwise_ops[a->op];
  int first = op->rules & TC_RULE_CONDITION ? 1 : 0;
  a->common = tc_common_dtype(c, op->arity - first, operands + first);
  if (op->rules & TC_RULE_FLOAT && !tc_is_inexact(a->common)) a->common = c->state->default_dtype;
  if (widens) a->common = tc_compute_dtype(a->common);
  if (!check_dtypes(c, op, a->common, operands)) return false;
  a->compute = tc_compute_dtype(a->common);
  /* A complex power is exp(b log a), which magnifies the rounding of the logarithm. */
  if (a->op == TC_OP_real_pow && tc_is_complex(a->common)) a->compute = TC_COMPLEX128;
  for (int k = first; k < op->arity; k++) {
    tc_tensor *t = operands[k];
    if (t->dtype == a->common) continue;
    if (t->is_number && !tc_scalar_fits(tc_value_of(t), a->common)) {
      if (op->rules & TC_RULE_SELECTS) return tc_check_fits(c, tc_value_of(t), a->common);
      a->compute = TC_INT64;
    } else if (needs_rounding(a, t)) {
      operands[k] = tc_cast(c, t, a->common);
    }
  }
  return !c->failed;
}

static tc_tensor *result_like(tc_call *c, const tc_tensor *like, tc_dtype dtype, tc_device device) {
  return c->defers ? tc_deferred_result(c, like->ndim, like->shape, like, dtype, device)
                   : tc_empty_like(c, like, dtype, device);
}

/* The result takes the order of strides of the first operand that has its whole shape. */
static tc_tensor *new_result(tc_call *c, int count, tc_tensor *const *operands, tc_dtype dtype, tc_device device) {
  const tc_tensor *first = operands[0];
  bool alike = true;
  for (int k = 1; k < count; k++) alike &= operands[k]->ndim == 0 || tc_same_shape(operands[k], first);
  if (alike && !tc_is_expanded(first)) return result_like(c, first, dtype, device);
  tc_ints shape = tc_shape_of(first);
  for (int k = 1; k < count; k++)
    if (!tc_broadcast_with(&shape, operands[k]->ndim, operands[k]->shape))
      return tc_fail(c, "shapes %s and %s do not broadcast", tc_sizes_text(shape.count, shape.at).s,
                     tc_shape_text(operands[k]).s);
  for (int k = 0; k < count; k++)
    if (tc_has_shape(operands[k], shape.count, shape.at) && !tc_is_expanded(operands[k]))
      return result_like(c, operands[k], dtype, device);
  return c->defers ? tc_deferred_result(c, shape.count, shape.at, NULL, dtype, device)
                   : tc_empty(c, shape.count, shape.at, dtype, device);
}

/* A Lua number stops being one, since a step among numbers alone would be taken in the default dtype. */
static tc_tensor *as_register(tc_call *c, tc_tensor *t, tc_dtype dtype) {
  t = tc_cast(c, t, dtype);
  return t && t->is_number ? tc_alias_as(c, t, 0, NULL, NULL, 0) : t;
}

/* Runs a program as recorded operations, one for each step. */
static tc_tensor *replay(tc_call *c, const tc_program *program, tc_tensor *const *inputs, tc_dtype dtype) {
  tc_tensor *registers[TC_REGISTER_COUNT] = {0};
  if (!tc_compute_deferred(c, program->input_count, inputs)) return NULL;
  for (int i = 0; i < program->input_count; i++) registers[i] = as_register(c, inputs[i], dtype);
  for (int i = 0; i < program->constant_count; i++)
    registers[TC_FIRST_CONSTANT + i] = as_register(c, tc_float(c, program->constant[i]), dtype);
  for (int i = 0; i < program->step_count; i++) {
    const uint8_t *from = program->step[i].operand;
    tc_tensor *operands[TC_MAX_ARITY] = {registers[from[0]], registers[from[1]], registers[from[2]]};
    registers[TC_FIRST_STEP + i] = tc_cast(c, tc_apply(c, program->step[i].op, operands, false), dtype);
  }
  return c->failed ? NULL : registers[program->output[0]];
}

static const tc_program *gradient_program(const application *a, int operand) {
  return tc_program_gradient(a->op, operand, a->common != a->compute);
}

static tc_tensor *elementwise_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  const application *a = node->data;
  const tc_program *program = gradient_program(a, input);
  if (!program && tc_elementwise_ops[a->op].rules & TC_RULE_NO_GRADIENT)
    return tc_fail(c, "the derivative of %s%s is not implemented", tc_elementwise_ops[a->op].name,
                   tc_elementwise_ops[a->op].gradients[0] ? " by its first operand" : "");
  /* A comparison is recorded only in place, where it leaves floats. */
  if (!program)
    return tc_elementwise_ops[a->op].rules & TC_RULE_BOOL ? tc_zeros_for(c, tc_input_slot(node, input)) : NULL;
  if (program->step_count == 0 && program->input_count == 1 && program->variable[0] == TC_VAR_G) return g[0];
  tc_tensor *operands[1 + TC_VARIABLE_COUNT] = {g[0]}, **inputs = operands + 1;
  /* A complex gradient is g times the conjugate of the derivative, which is the derivative at the conjugates. */
  unsigned conjugated = 0;
  for (int i = 0; i < program->input_count; i++) {
    inputs[i] = program->variable[i] == TC_VAR_G ? g[0] : tc_saved_tensor(c, node, program->variable[i]);
    conjugated |= (unsigned)(program->variable[i] != TC_VAR_G) << i;
  }
  if (c->failed) return NULL;
  if (c->grad_enabled) {
    for (int i = 0; i < program->input_count; i++) inputs[i] = conjugated >> i & 1 ? tc_conj(c, inputs[i]) : inputs[i];
    if (c->failed) return NULL;
    tc_ints shape = tc_shape_of(g[0]);
    return tc_expand(c, tc_to(c, replay(c, program, inputs, a->compute), g[0]->device, TC_NO_DTYPE), &shape);
  }
  /* Halves are kept wide until the engine has summed them. */
  const tc_slot *slot = tc_input_slot(node, input);
  bool is_summed = !tc_has_shape(g[0], slot->ndim, slot->shape) || node->inputs[input].node->sums;
  tc_dtype dtype = is_summed ? a->compute : slot->dtype;
  operands[0] = new_result(c, 1 + program->input_count, operands, dtype, g[0]->device);
  if (!operands[0]) return NULL;
  if (tc_is_complex(a->compute))
    return tc_map_complex(c, program, a->compute, operands, conjugated) ? operands[0] : NULL;
  bool done =
      c->defers ? tc_defer(c, program, a->compute, operands, false) : tc_map(c, program, a->compute, operands, NULL);
  return done ? operands[0] : NULL;
}

/* Saves only the variables of the gradients that will be asked for. */
static tc_recipe recipe_for(const application *a, tc_tensor *const *operands, tc_tensor *result, tc_tensor **saved) {
  int arity = tc_elementwise_ops[a->op].arity;
  for (int k = 0; k < arity; k++) {
    const tc_program *program = tc_requires_grad(operands[k]) ? gradient_program(a, k) : NULL;
    for (int i = 0; program && i < program->input_count; i++) {
      int v = program->variable[i];
      if (v != TC_VAR_G) saved[v] = v == TC_VAR_Y ? result : operands[v];
    }
  }
  int saved_count = TC_VAR_G;
  while (saved_count && !saved[saved_count - 1]) saved_count--;
  return (tc_recipe){.gradient = elementwise_gradient,
                     .input_count = arity,
                     .inputs = operands,
                     .saved_count = saved_count,
                     .saved = saved,
                     TC_DATA(*a)};
}

static bool checks_divisor(const application *a) {
  return tc_elementwise_ops[a->op].rules & TC_RULE_DIVIDES && !tc_is_inexact(a->common);
}

/* `all` is the result, then the operands. */
static bool run(tc_call *c, const application *a, tc_tensor *const *all) {
  return tc_map(c, tc_program_forward(a->op), a->compute, all, checks_divisor(a) ? all[2] : NULL);
}

/* The operation that does to truth values, in any compute type, what this one does to bools; or TC_OP_COUNT. */
static tc_op_id logical_form(tc_op_id op) {
  switch (op) {
  case TC_OP_bitwise_and: return TC_OP_logical_and;
  case TC_OP_bitwise_or: return TC_OP_logical_or;
  case TC_OP_bitwise_xor: return TC_OP_logical_xor;
  default: return tc_elementwise_ops[op].rules & TC_RULE_BOOL && tc_elementwise_ops[op].real ? op : TC_OP_COUNT;
  }
}

/* Logic on bools is fused with the deferred chain that made one of them. */
static bool defer(tc_call *c, const application *a, tc_tensor *const *all, bool recorded) {
  tc_op_id logical = a->common == TC_BOOL ? logical_form(a->op) : TC_OP_COUNT;
  for (int k = 0; logical != TC_OP_COUNT && k < tc_elementwise_ops[logical].arity; k++) {
    tc_dtype compute = tc_chain_dtype(all[1 + k]);
    if (compute != TC_NO_DTYPE) return tc_defer(c, tc_program_forward(logical), compute, all, false);
  }
  return tc_defer(c, tc_program_forward(a->op), a->compute, all, recorded);
}

static bool check_in_place(tc_call *c, const tc_tensor *target, tc_device device, int count, tc_tensor *const *operands,
                           tc_dtype dtype) {
  if (!tc_check_same_device(c, target->device, device)) return false;
  if (tc_dtype_kind(dtype) > tc_dtype_kind(target->dtype))
    return tc_fail(c, "the result is %s, which cannot be stored in place in %s", tc_dtype_name(dtype),
                   tc_dtype_name(target->dtype));
  for (int k = 1; k < count; k++)
    if (!tc_broadcasts_to(operands[k], target->ndim, target->shape))
      return tc_fail(c, "shape %s does not broadcast to the receiver's %s", tc_shape_text(operands[k]).s,
                     tc_shape_text(target).s);
  return true;
}

static tc_tensor *apply_in_place(tc_call *c, const application *a, tc_tensor **all, bool recorded) {
  tc_tensor *target = all[0], **operands = all + 1, *saved[TC_VAR_G] = {0};
  tc_tensor *after = recorded ? tc_alias(c, target) : NULL;
  tc_recipe recipe = recorded ? recipe_for(a, operands, after, saved) : (tc_recipe){0};
  /* The write raises the version of the whole storage, even of the parts that it leaves alone. */
  for (int v = 0; v < TC_VAR_Y; v++)
    if (saved[v] && tc_share_memory(saved[v], target)) saved[v] = tc_clone(c, saved[v]);
  tc_tensor *plan = tc_plan_write(c, target, after, &recipe);
  for (int k = 0; plan && k < tc_elementwise_ops[a->op].arity; k++)
    if (operands[k] != target && !tc_same_elements(operands[k], target))
      operands[k] = tc_apart_from(c, operands[k], target);
  return plan && !c->failed && run(c, a, all) ? tc_commit_write(target, plan) : NULL;
}

/* The commonest case, in which there is nothing to promote, broadcast or record: float tensors that are alike in
   dtype, device and shape, and numbers after the first of them. */
static bool is_plain(const tc_call *c, const tc_elementwise_op *op, tc_tensor *const *operands) {
  const tc_tensor *first = operands[0];
  if (!first || (first->dtype != TC_FLOAT32 && first->dtype != TC_FLOAT64) || first->is_number ||
      tc_is_recorded(c, first))
    return false;
  for (int k = 1; k < op->arity; k++) {
    const tc_tensor *t = operands[k];
    if (t && t->is_number && !tc_is_complex(t->dtype) && !(op->rules & TC_RULE_NO_BOOL_OPERAND && t->dtype == TC_BOOL))
      continue;
    if (!t || t->dtype != first->dtype || t->device != first->device || !tc_same_shape(t, first) ||
        tc_is_recorded(c, t))
      return false;
  }
  return (op->real || op->formula) && !(op->rules & (TC_RULE_CONDITION | TC_RULE_BOOL)) &&
         (first->ndim == 1 ? first->stride[0] : !tc_is_expanded(first));
}

static tc_tensor *apply_plainly(tc_call *c, tc_op_id op, tc_tensor *const *operands) {
  const tc_tensor *first = operands[0];
  tc_tensor *all[1 + TC_MAX_ARITY];
  all[0] = tc_empty_like(c, first, first->dtype, first->device);
  for (int k = 0; k < tc_elementwise_ops[op].arity; k++) all[1 + k] = operands[k];
  return all[0] && tc_map_alike(c, op, all) ? all[0] : NULL;
}

static tc_tensor *divisor_gradient(tc_call *c, const tc_node *node, tc_tensor *const *g, int input) {
  return TC_APPLY(c, over_tiny_square, g[0], tc_saved_tensor(c, node, input));
}

/* The gradient of a broadcast divisor b is -sum(g a) / b^2. Where b is tiny its terms could be infinities of both
   signs, so broadcast_div leaves them undivided, and sends them through this node, which divides their sum. */
static tc_tensor *as_divisor(tc_call *c, tc_tensor *b) {
  tc_recipe recipe = {.gradient = divisor_gradient, TC_INPUTS(b), TC_SAVE(b), .defers = c->defers, .sums = true};
  return tc_record(c, tc_alias(c, b), &recipe);
}

static tc_tensor *record(tc_call *c, application a, tc_tensor *const *all, tc_tensor *const *given) {
  tc_tensor *saved[TC_VAR_G] = {0}, *divided[2] = {given[0]};
  if (a.op == TC_OP_div && !tc_is_complex(a.common) && tc_requires_grad(given[1]) && given[1]->numel < all[0]->numel) {
    a.op = TC_OP_broadcast_div;
    divided[1] = as_divisor(c, given[1]);
    if (!divided[1]) return NULL;
  }
  tc_recipe recipe = recipe_for(&a, all + 1, all[0], saved);
  recipe.defers = c->defers;
  /* An operand that was rounded to a half gets its gradient unrounded. */
  recipe.inputs = divided[1] ? divided : given;
  return tc_record(c, all[0], &recipe);
}

static tc_tensor *apply(tc_call *c, tc_op_id op, tc_tensor *const *given, bool in_place, bool widens) {
  int count = tc_elementwise_ops[op].arity;
  tc_tensor *all[1 + TC_MAX_ARITY] = {given[0]}, **operands = all + 1;
  bool recorded = false;
  for (int k = 0; k < count; k++) {
    operands[k] = given[k];
    if (!operands[k]) return NULL;
    recorded |= tc_is_recorded(c, operands[k]);
  }
  application a = {.op = op};
  tc_device device = tc_common_device(c, count, operands);
  if (!all[0] || device == TC_NO_DEVICE || !promote(c, &a, operands, widens)) return NULL;
  tc_dtype dtype = tc_elementwise_ops[op].rules & TC_RULE_BOOL ? TC_BOOL : a.common;
  /* A zero divisor is an error of this call, not of a later one. */
  if (c->defers && (in_place || checks_divisor(&a) || tc_is_complex(a.common)) &&
      !(tc_stop_deferring(c, count, operands) && tc_computed(c, all[0])))
    return NULL;
  if (op == TC_OP_abs && tc_is_complex(a.common))
    return in_place ? tc_fail(c, "the magnitudes of complex numbers are real; use :abs()")
                    : TC_APPLY(c, hypot, tc_real_part(c, given[0]), tc_imag_part(c, given[0]));
  if (in_place)
    return check_in_place(c, all[0], device, count, operands, dtype) ? apply_in_place(c, &a, all, recorded) : NULL;
  all[0] = new_result(c, count, operands, dtype, device);
  if (!all[0] || !(c->defers ? defer(c, &a, all, recorded) : run(c, &a, all))) return NULL;
  return recorded ? record(c, a, all, given) : all[0];
}

tc_tensor *tc_apply(tc_call *c, tc_op_id op, tc_tensor *const *given, bool in_place) {
  if (!in_place && !c->defers && is_plain(c, &tc_elementwise_ops[op], given)) return apply_plainly(c, op, given);
  return apply(c, op, given, in_place, false);
}

tc_tensor *tc_apply_wide(tc_call *c, tc_op_id op, tc_tensor *const *given) {
  if (!c->defers && is_plain(c, &tc_elementwise_ops[op], given)) return apply_plainly(c, op, given);
  return apply(c, op, given, false, true);
}
