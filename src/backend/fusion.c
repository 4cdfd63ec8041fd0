/* Builds one program from a chain of deferred elementwise operations, and runs it.

   A chain gives the bits that its steps would give one by one: it has one compute type, and a value that would have
   been stored in a narrower dtype is rounded to that before it is used. Whatever does not fit so is computed first.

   An allocation may run a finalizer, which may compute or write any tensor. So nothing is allocated between building
   a program and running it. */
#include "backend/fusion.h"

#include "backend/compute.h"
#include "core/layout.h"
#include "core/observer.h"

#include <stdlib.h>

/* On the CPU, computing so few elements is cheaper than deferring them. A larger tensor never lies inside its
   storage's header, so take_memory can move its data. */
enum { MAX_EAGER_ELEMENTS = TC_INLINE_BYTES };

/* One operand. It is an alias, in the list of its storage's readers. */
struct tc_reading {
  tc_tensor *tensor;
  tc_reading *next, **link;
};

/* Upper bounds on what a chain takes of a program. Each operation of it counts as a step at least. */
typedef struct size {
  int steps, inputs;
} size;

static const size whole_program = {TC_MAX_STEPS, TC_MAX_INPUTS};
/* A gradient's program repeats the chain's steps, and adds about two of its own for each. */
static const size recorded_program = {TC_MAX_STEPS / 3, TC_MAX_INPUTS - 4};

/* The `owner` of a deferred storage. */
typedef struct deferral {
  const tc_program *program;
  tc_dtype compute;
  size size;
  int count;
  tc_reading operand[TC_VARIABLE_COUNT];
} deferral;

static deferral *deferral_of(const tc_tensor *t) { return tc_is_deferred(t) ? t->storage->owner : NULL; }

/* The alias counts as saved: it is no view of the program's, and stays behind when the elements are moved. */
static void start_reading(tc_reading *r, tc_tensor *alias) {
  tc_storage *s = alias->storage;
  alias->saved = true;
  *r = (tc_reading){tc_retain(alias), s->readers, &s->readers};
  if (r->next) r->next->link = &r->next;
  s->readers = r;
}

static void stop_reading(tc_reading *r) {
  *r->link = r->next;
  if (r->next) r->next->link = r->link;
  tc_release(r->tensor);
}

static void free_deferral(deferral *d) {
  for (int i = 0; i < d->count; i++) stop_reading(&d->operand[i]);
  free(d);
}

static void release(tc_storage *s) { free_deferral(s->owner); }

static bool is_same_view(const tc_tensor *a, const tc_tensor *b) {
  return a->storage == b->storage && a->offset == b->offset && tc_same_layout(a, b);
}

/* Repeated elements are copied once. */
static tc_tensor *snapshot_of(tc_call *c, const tc_tensor *t) {
  int64_t shape[TC_MAX_DIMS];
  for (int d = 0; d < t->ndim; d++) shape[d] = t->stride[d] ? t->shape[d] : 1;
  tc_tensor *distinct = tc_alias_as(c, t, t->ndim, shape, t->stride, t->offset);
  return tc_copy_of(c, distinct, t->dtype, t->device, TC_MEMORY_ORDER);
}

/* Most readers are intermediate results that nothing will use, though only the collector can tell. So copying what
   they read is cheaper than computing them. */
bool tc_spare_readers(tc_call *c, tc_storage *s) {
  while (s->readers && !c->failed) {
    tc_scope scope = tc_scope_open(c);
    tc_tensor *view = tc_hold(c, tc_retain(s->readers->tensor)), *snapshot = view ? snapshot_of(c, view) : NULL;
    for (tc_reading *r = s->readers, *next; snapshot && r; r = next) {
      next = r->next;
      if (!is_same_view(r->tensor, view)) continue;
      stop_reading(r);
      start_reading(r, snapshot);
    }
    tc_scope_close(c, scope, NULL);
  }
  return !c->failed;
}

/* Chains that are being turned into one program. Numbers are inputs too, so that their values are no part of it. */
typedef struct builder {
  tc_program program;
  tc_tensor *input[TC_MAX_INPUTS];
  int link_count;
  struct {
    const deferral *deferral;
    int result;
  } link[TC_MAX_STEPS];
} builder;

static void start_building(builder *b) {
  tc_program_begin(&b->program);
  b->link_count = 0;
}

static int add_input(builder *b, tc_tensor *t) {
  int count = b->program.input_count;
  for (int i = 0; i < count; i++)
    if (is_same_view(b->input[i], t)) return i;
  if (count == TC_MAX_INPUTS) return TC_NO_REGISTER;
  b->input[count] = t;
  return b->program.input_count++;
}

/* What a value comes to when it is stored as `dtype` and read again. */
static int as_stored(tc_program *program, int value, tc_dtype dtype) {
  if (value == TC_NO_REGISTER) return value;
  _Static_assert(TC_FLOAT_DTYPE_COUNT == 4, "each narrow float dtype needs an operation that rounds to it");
  if (dtype == TC_FLOAT16) return tc_program_add_step(program, TC_OP_as_float16, &value);
  if (dtype == TC_BFLOAT16) return tc_program_add_step(program, TC_OP_as_bfloat16, &value);
  if (dtype != TC_BOOL ||
      (value >= TC_FIRST_STEP && tc_elementwise_ops[program->step[value - TC_FIRST_STEP].op].rules & TC_RULE_BOOL))
    return value;
  return tc_program_add_step(program, TC_OP_logical_or, (int[]){value, value});
}

static int add_chain(builder *b, const deferral *d) {
  for (int i = b->link_count - 1; i >= 0; i--)
    if (b->link[i].deferral == d) return b->link[i].result;
  int operands[TC_VARIABLE_COUNT];
  for (int i = 0; i < d->count; i++) {
    tc_tensor *t = d->operand[i].tensor;
    operands[i] = tc_is_deferred(t) ? as_stored(&b->program, add_chain(b, deferral_of(t)), t->dtype) : add_input(b, t);
    if (operands[i] == TC_NO_REGISTER) return TC_NO_REGISTER;
  }
  if (b->link_count == TC_MAX_STEPS) return TC_NO_REGISTER;
  b->link[b->link_count].deferral = d;
  return b->link[b->link_count++].result = tc_program_add_program(&b->program, d->program, operands);
}

/* Leaves the builder as it was when the chain does not fit. */
static bool add_output(builder *b, const deferral *d) {
  tc_program before = b->program;
  int link_count = b->link_count, result = add_chain(b, d);
  if (result != TC_NO_REGISTER) {
    b->program.output[b->program.output_count++] = (uint8_t)result;
    return true;
  }
  b->program = before;
  b->link_count = link_count;
  return false;
}

static bool compute_operands(tc_call *c, const deferral *d) {
  tc_tensor *operands[TC_VARIABLE_COUNT] = {0};
  int count = d->count;
  for (int i = 0; i < count; i++) operands[i] = tc_retain(d->operand[i].tensor);
  bool done = tc_compute_deferred(c, count, operands);
  for (int i = 0; i < count; i++) tc_release(operands[i]);
  return done;
}

/* The storage keeps its identity, and so its version, its aliases and its own readers. */
static void take_memory(tc_storage *s, tc_storage *from) {
  deferral *d = s->owner;
  s->deferred = false;
  s->data = from->data;
  s->bytes = from->bytes;
  s->release = from->release;
  s->owner = from->owner;
  from->data = NULL;
  from->bytes = 0;
  from->release = NULL;
  free_deferral(d);
}

/* Computes as many of the tensors, which are alike, as one program holds; or else the operands of the first. */
static bool compute_some(tc_call *c, int count, tc_tensor *const *tensors) {
  tc_tensor *fresh[TC_MAX_OUTPUTS], *chosen[TC_MAX_OUTPUTS], *operands[TC_MAX_OPERANDS];
  for (int i = 0; i < count; i++)
    if (!(fresh[i] = tc_empty_like(c, tensors[i], tensors[i]->dtype, tensors[i]->device))) return false;
  builder b;
  start_building(&b);
  int outputs = 0;
  for (int i = 0; i < count; i++) {
    if (!tc_is_deferred(tensors[i]) || !add_output(&b, deferral_of(tensors[i]))) continue;
    chosen[outputs] = tensors[i];
    operands[outputs++] = fresh[i];
  }
  if (outputs == 0) return !tc_is_deferred(tensors[0]) || compute_operands(c, deferral_of(tensors[0]));
  for (int i = 0; i < b.program.input_count; i++) operands[outputs + i] = b.input[i];
  tc_program_finish(&b.program);
  if (!tc_map(c, &b.program, deferral_of(chosen[0])->compute, operands, NULL)) return false;
  for (int i = 0; i < outputs; i++) take_memory(chosen[i]->storage, operands[i]->storage);
  return true;
}

static bool can_join(int count, tc_tensor *const *group, const tc_tensor *t) {
  if (!t || !tc_is_deferred(t) || t->device != group[0]->device || !tc_same_shape(t, group[0])) return false;
  for (int i = 0; i < count; i++)
    if (group[i]->storage == t->storage) return false;
  return deferral_of(t)->compute == deferral_of(group[0])->compute;
}

bool tc_compute_deferred(tc_call *c, int count, tc_tensor *const *tensors) {
  for (int first = 0; first < count; first++) {
    while (!c->failed && tensors[first] && tc_is_deferred(tensors[first])) {
      tc_tensor *group[TC_MAX_OUTPUTS] = {tensors[first]};
      int members = 1;
      for (int i = first + 1; i < count && members < TC_MAX_OUTPUTS; i++)
        if (can_join(members, group, tensors[i])) group[members++] = tensors[i];
      tc_scope scope = tc_scope_open(c);
      TC_OBSERVE(c->state, enter, c, "fused chain", false);
      compute_some(c, members, group);
      TC_OBSERVE(c->state, leave, c);
      tc_scope_close(c, scope, NULL);
    }
  }
  return !c->failed;
}

tc_dtype tc_chain_dtype(const tc_tensor *t) {
  const deferral *d = deferral_of(t);
  if (!d) return TC_NO_DTYPE;
  bool rounds = d->compute == TC_FLOAT32 && (t->dtype == TC_FLOAT16 || t->dtype == TC_BFLOAT16);
  return t->dtype == d->compute || t->dtype == TC_BOOL || rounds ? d->compute : TC_NO_DTYPE;
}

tc_tensor *tc_deferred_result(tc_call *c, int ndim, const int64_t *shape, const tc_tensor *like, tc_dtype dtype,
                              tc_device device) {
  int64_t numel = tc_count_elements(c, ndim, shape);
  if (numel > (device == TC_CPU ? MAX_EAGER_ELEMENTS : 0)) return tc_unallocated(c, ndim, shape, like, dtype, device);
  return like ? tc_empty_like(c, like, dtype, device) : tc_empty(c, ndim, shape, dtype, device);
}

static bool is_within(size s, size limit) { return s.steps <= limit.steps && s.inputs <= limit.inputs; }

/* The sum of the operands' sizes counts twice what they share, so a chain that seems too large is built to see. */
static bool measure(deferral *d, size limit) {
  d->size = (size){d->program->step_count + 1, 0};
  for (int i = 0; i < d->count; i++) {
    const deferral *operand = deferral_of(d->operand[i].tensor);
    d->size.steps += operand ? operand->size.steps : 0;
    d->size.inputs += operand ? operand->size.inputs : 1;
  }
  if (is_within(d->size, limit)) return true;
  builder b;
  start_building(&b);
  if (add_chain(&b, d) == TC_NO_REGISTER) return false;
  d->size = (size){b.program.step_count > b.link_count ? b.program.step_count : b.link_count, b.program.input_count};
  return is_within(d->size, limit);
}

/* The CPU would compute a broadcast operand again for each repeat. A GPU has the time, and is spared a launch. */
static bool continues_chain(const tc_tensor *result, tc_dtype compute, const tc_tensor *operand) {
  return tc_chain_dtype(operand) == compute && (result->device != TC_CPU || operand->numel == result->numel);
}

static deferral *new_deferral(tc_call *c, const tc_program *program, tc_dtype compute, tc_tensor *const *inputs) {
  deferral *d = tc_malloc(c, sizeof *d);
  if (!d) return NULL;
  d->program = program;
  d->compute = compute;
  for (d->count = 0; d->count < program->input_count; d->count++) {
    tc_tensor *alias = tc_alias(c, inputs[d->count]);
    if (!alias) {
      free_deferral(d);
      return NULL;
    }
    start_reading(&d->operand[d->count], alias);
  }
  return d;
}

bool tc_defer(tc_call *c, const tc_program *program, tc_dtype compute, tc_tensor *const *operands, bool recorded) {
  tc_tensor *result = operands[0], *const *inputs = operands + 1;
  tc_storage *s = result->storage;
  if (s->data || result->numel == 0)
    return tc_compute_deferred(c, program->input_count, inputs) && tc_map(c, program, compute, operands, NULL);
  bool can_wait = true; /* code outside the library writes with no warning */
  for (int i = 0; i < program->input_count; i++) {
    if (!continues_chain(result, compute, inputs[i]) && !tc_computed(c, inputs[i])) return false;
    can_wait &= !inputs[i]->storage->exposed && !inputs[i]->storage->address_given;
  }
  deferral *d = new_deferral(c, program, compute, inputs);
  if (!d) return false;
  s->deferred = true;
  s->owner = d;
  s->release = release;
  if (!measure(d, recorded ? recorded_program : whole_program)) {
    if (!compute_operands(c, d)) return false;
    measure(d, whole_program);
  }
  return can_wait || tc_computed(c, result);
}
