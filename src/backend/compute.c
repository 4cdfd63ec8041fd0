/* Turns tensors into the basic jobs, and copies tensors between devices. */
#include "backend/compute.h"

#include "backend/complex.h"
#include "backend/cpu.h"
#include "core/layout.h"

#include <inttypes.h>

void *tc_fail_check(tc_call *c, tc_condition condition, int64_t value, int64_t limit) {
  if (condition == TC_NONZERO) return tc_fail(c, "integer division by zero");
  if (condition == TC_PROBABILITY)
    return tc_fail(c, "inputs and targets must be from 0 to 1; for raw scores use binary_cross_entropy_with_logits");
  if (condition == TC_CHANCE) return tc_fail(c, "a probability must be from 0 to 1");
  if (condition == TC_NOISE) return tc_fail(c, "var must not be negative");
  if (condition == TC_SPREAD) return tc_fail(c, "a standard deviation or a rate must be 0 or more");
  if (condition == TC_WEIGHTS)
    return tc_fail(c, "weights must be finite and not negative, and a row needs one above 0, or without replacement "
                      "one for each draw");
  const char *what = condition == TC_INDEX ? "index" : "label";
  if (value == 0)
    return tc_fail(c, "%s 0 is out of range: positions start at 1, so data counted from 0 needs + 1", what);
  return tc_fail(c, "%s %" PRId64 " is out of range (1 to %" PRId64 ")", what, value, limit);
}

static void describe_check(tc_check_job *job, tc_tensor *t, tc_condition condition, int64_t limit) {
  int64_t shape[TC_MAX_DIMS];
  for (int d = 0; d < t->ndim; d++) shape[d] = t->stride[d] ? t->shape[d] : 1;
  tc_iter_build(&job->iter, t->ndim, shape, 1, &t, TC_MEMORY_ORDER);
  job->condition = condition;
  job->limit = limit;
}

/* Known without a look at the positions, so a GPU is left with no fault to report a second time. */
static bool indexes_empty_dimension(tc_call *c, tc_condition condition, int64_t limit) {
  if (limit != 0 || (condition != TC_INDEX && condition != TC_LABEL)) return false;
  tc_fail(c, "every index is out of range for a size of 0");
  return true;
}

bool tc_check(tc_call *c, tc_tensor *t, tc_condition condition, int64_t limit) {
  if (t->numel == 0) return true;
  if (indexes_empty_dimension(c, condition, limit)) return false;
  tc_check_job job;
  describe_check(&job, t, condition, limit);
  return tc_launch_check(c, t->device, &job);
}

static void pass_by_value(tc_operand *operand, tc_dtype compute, tc_scalar value) {
  operand->data = NULL;
  operand->dtype = compute;
  operand->value.i64 = 0;
  operand->stride[0] = 0;
  tc_scalar_store(&operand->value, compute, value);
}

/* Taking the addresses may have waited for a download that brought a failed check's results. */
static bool inputs_are_valid(tc_call *c) { return !c->state->suspect_gpus || tc_report_waits(c); }

bool tc_map(tc_call *c, const tc_program *program, tc_dtype compute, tc_tensor *const *operands, tc_tensor *divisor) {
  const tc_tensor *out = operands[0];
  if (tc_is_complex(compute)) return tc_map_complex(c, program, compute, operands, 0);
  if (out->numel == 0) return true;
  tc_map_job job;
  job.program = program;
  job.compute = compute;
  job.guard = NULL;
  tc_check_job guard;
  if (divisor && tc_is_host_scalar(divisor)) {
    if (!tc_check(c, divisor, TC_NONZERO, 0)) return false;
  } else if (divisor) {
    describe_check(&guard, divisor, TC_NONZERO, 0);
    job.guard = &guard;
  }
  int count = program->output_count + program->input_count;
  tc_iter_build(&job.iter, out->ndim, out->shape, count, operands, TC_MEMORY_ORDER);
  for (int k = program->output_count; k < count; k++) {
    tc_operand *input = &job.iter.operand[k];
    if (tc_is_host_scalar(operands[k])) pass_by_value(input, compute, tc_scalar_load(input->data, input->dtype));
  }
  return inputs_are_valid(c) && tc_launch_map(c, out->device, &job);
}

bool tc_map_complex(tc_call *c, const tc_program *program, tc_dtype compute, tc_tensor *const *operands,
                    unsigned conjugated) {
  tc_real_map map;
  if (!tc_split_map(&map, program, operands, conjugated)) return tc_fail(c, "not defined for complex numbers");
  return tc_map(c, map.program, tc_real_dtype(compute), map.operands, NULL);
}

typedef union repeated {
  float f32[TC_SMALL_COUNT];
  double f64[TC_SMALL_COUNT];
} repeated;

static const void *repeat(repeated *buffer, const tc_tensor *number, const tc_tensor *like) {
  tc_element value;
  tc_scalar_store(&value, like->dtype, tc_scalar_load(tc_data(number), number->dtype));
  for (int64_t i = 0; like->dtype == TC_FLOAT32 && i < like->numel; i++) buffer->f32[i] = value.f32;
  for (int64_t i = 0; like->dtype == TC_FLOAT64 && i < like->numel; i++) buffer->f64[i] = value.f64;
  return buffer;
}

bool tc_map_alike(tc_call *c, tc_op_id op, tc_tensor *const *operands) {
  const tc_tensor *out = operands[0];
  bool is_small = tc_offers_small_map(out->device) && out->numel <= TC_SMALL_COUNT && tc_elementwise_ops[op].real &&
                  tc_is_one_run(out);
  repeated numbers[3];
  tc_small_map_job job = {.op = op, .dtype = out->dtype, .count = out->numel};
  for (int k = 0; is_small && k < tc_elementwise_ops[op].arity; k++) {
    const tc_tensor *t = operands[1 + k];
    job.input[k] = t->is_number ? repeat(&numbers[k], t, out) : tc_data(t);
    is_small = tc_is_one_run(t);
  }
  if (is_small) {
    job.out = tc_data(out);
    tc_outcome outcome = inputs_are_valid(c) ? tc_launch_small_map(c, out->device, &job) : TC_FAILED;
    if (outcome != TC_DECLINED) return outcome == TC_DONE;
  }
  return tc_map(c, tc_program_forward(op), out->dtype, operands, NULL);
}

static bool fill_complex(tc_call *c, tc_tensor *target, tc_scalar value) {
  if (target->dtype == TC_COMPLEX64) {
    int64_t bits;
    float parts[2];
    tc_scalar_store(parts, TC_COMPLEX64, value);
    memcpy(&bits, parts, sizeof bits);
    tc_tensor whole = tc_bits_header(target);
    return tc_fill_elements(c, &whole, tc_integer(bits));
  }
  tc_scope scope = tc_scope_open(c);
  tc_tensor *number = tc_number(c, value);
  bool done = number && tc_map_complex(c, tc_program_copy(), target->dtype, (tc_tensor *[]){target, number}, 0);
  tc_scope_close(c, scope, NULL);
  return done;
}

bool tc_fill_elements(tc_call *c, tc_tensor *target, tc_scalar value) {
  if (target->numel == 0) return true;
  if (tc_is_complex(target->dtype)) return fill_complex(c, target, value);
  tc_element rounded;
  tc_scalar_store(&rounded, target->dtype, value);
  tc_map_job job;
  job.program = tc_program_copy();
  job.compute = tc_compute_dtype(target->dtype);
  job.guard = NULL;
  tc_iter_build(&job.iter, target->ndim, target->shape, 2, (tc_tensor *[]){target, target}, TC_MEMORY_ORDER);
  memset(job.iter.operand[1].stride, 0, (size_t)job.iter.ndim * sizeof(int64_t));
  pass_by_value(&job.iter.operand[1], job.compute, tc_scalar_load(&rounded, target->dtype));
  return tc_launch_map(c, target->device, &job);
}

/* Whether a copy between devices may overlap other work, and if so whether its target is from new_transfer_buffer. */
typedef enum timing { BLOCKING, OVERLAPPED, OVERLAPPED_FRESH } timing;

static bool transfer(tc_call *c, tc_tensor *target, tc_tensor *source, timing when) {
  bool is_pageable = target->device == TC_CPU && !target->storage->pinned;
  if (when != BLOCKING && !is_pageable) return tc_transfer_later(c, target, source, when == OVERLAPPED_FRESH);
  tc_copy_bytes *copy = target->storage->pinned || source->storage->pinned ? tc_transfer_pinned : tc_transfer;
  size_t bytes = (size_t)source->numel * tc_dtype_size(source->dtype);
  return copy(c, target->device, tc_data(target), source->device, tc_data(source), bytes);
}

static bool allocate_pinned_if_possible(tc_call *c, tc_storage *s) {
  return tc_allocate_pinned(c, s) || tc_allocator_of(c, TC_CPU)(c, s);
}

static tc_tensor *new_transfer_buffer(tc_call *c, const tc_tensor *like, tc_dtype dtype, tc_device device) {
  return tc_empty_from(c, like, dtype, device, device == TC_CPU ? allocate_pinned_if_possible : tc_allocate_upload);
}

/* Only dense bytes cross between devices. The source's device makes them dense, and the target's casts, broadcasts
   or strides them. For an overlapped download the GPU does that too if it can, since the host would have to wait. */
static bool copy_across(tc_call *c, tc_tensor *target, tc_tensor *source, timing when) {
  if (when != BLOCKING && target->storage->pinned && tc_is_dense(target) && !tc_same_layout(target, source)) {
    tc_tensor *shaped = tc_empty_like(c, target, target->dtype, source->device);
    source = shaped && tc_copy_elements(c, shaped, source) ? shaped : NULL;
  } else if (!tc_is_dense(source)) {
    source = tc_copy_of(c, source, source->dtype, source->device, TC_MEMORY_ORDER);
  }
  if (!source) return false;
  if (tc_same_layout(target, source)) return transfer(c, target, source, when);
  bool overlaps = when != BLOCKING && target->device != TC_CPU;
  tc_tensor *buffer = (overlaps ? new_transfer_buffer : tc_empty_like)(c, source, source->dtype, target->device);
  return buffer && transfer(c, buffer, source, overlaps ? OVERLAPPED_FRESH : BLOCKING) &&
         tc_copy_elements(c, target, buffer);
}

static bool copy_in_scope(tc_call *c, tc_tensor *target, tc_tensor *source, timing when) {
  tc_scope scope = tc_scope_open(c);
  bool copied = copy_across(c, target, source, when);
  tc_scope_close(c, scope, NULL);
  return copied;
}

static bool copy_complex(tc_call *c, tc_tensor *target, tc_tensor *source) {
  if (!tc_check_keeps_imaginary(c, source->dtype, target->dtype)) return false;
  if (target->dtype == source->dtype && target->device == source->device && target->ndim < TC_MAX_DIMS) {
    tc_tensor (*header)(const tc_tensor *) = target->dtype == TC_COMPLEX64 ? tc_bits_header : tc_pairs_header;
    tc_tensor to = header(target), from = header(source);
    return tc_copy_elements(c, &to, &from);
  }
  tc_dtype compute = target->dtype == TC_BOOL ? source->dtype : target->dtype;
  return tc_map_complex(c, tc_program_copy(), compute, (tc_tensor *[]){target, source}, 0);
}

bool tc_copy_elements(tc_call *c, tc_tensor *target, tc_tensor *source) {
  if ((tc_is_complex(target->dtype) || tc_is_complex(source->dtype)) &&
      (target->device == source->device || tc_is_host_scalar(source)))
    return copy_complex(c, target, source);
  if (target->numel == 0) return true;
  if (target->device == source->device)
    return tc_map(c, tc_program_copy(), tc_compute_dtype(source->dtype), (tc_tensor *[]){target, source}, NULL);
  if (tc_is_host_scalar(source)) return tc_fill_elements(c, target, tc_scalar_load(tc_data(source), source->dtype));
  return copy_in_scope(c, target, source, BLOCKING);
}

/* In a graph no copy overlaps. */
static bool crosses(const tc_call *c, const tc_tensor *source, tc_device device) {
  return !c->state->recording && source->numel && source->device != device && !tc_is_host_scalar(source);
}

bool tc_copy_elements_later(tc_call *c, tc_tensor *target, tc_tensor *source) {
  return target->numel && crosses(c, source, target->device) ? copy_in_scope(c, target, source, OVERLAPPED)
                                                             : tc_copy_elements(c, target, source);
}

/* A cast on the GPU is written by the compute stream, so its result cannot lie in an upload buffer. */
tc_tensor *tc_copy_later(tc_call *c, tc_tensor *t, tc_dtype dtype, tc_device device) {
  if (!crosses(c, t, device)) return tc_copy_of(c, t, dtype, device, TC_MEMORY_ORDER);
  bool fresh = device == TC_CPU || dtype == t->dtype;
  tc_tensor *copy = (fresh ? new_transfer_buffer : tc_empty_like)(c, t, dtype, device);
  return copy && copy_in_scope(c, copy, t, fresh ? OVERLAPPED_FRESH : OVERLAPPED) ? copy : NULL;
}

tc_tensor *tc_copy_of(tc_call *c, tc_tensor *t, tc_dtype dtype, tc_device device, tc_order order) {
  if (!t) return NULL;
  tc_tensor *copy =
      order == TC_MEMORY_ORDER ? tc_empty_like(c, t, dtype, device) : tc_empty(c, t->ndim, t->shape, dtype, device);
  return copy && tc_copy_elements(c, copy, t) ? copy : NULL;
}

tc_tensor *tc_on_host(tc_call *c, tc_tensor *t) {
  if (t && !tc_is_contiguous(t)) t = tc_copy_of(c, t, t->dtype, t->device, TC_LOGICAL_ORDER);
  return !t || t->device == TC_CPU ? t : tc_copy_of(c, t, t->dtype, TC_CPU, TC_LOGICAL_ORDER);
}

bool tc_read_element(tc_call *c, const tc_tensor *t, int64_t offset, tc_scalar *value) {
  size_t size = tc_dtype_size(t->dtype);
  const void *element = tc_data(t) + (size_t)offset * size;
  tc_element copy[2];
  if (t->device != TC_CPU && !tc_transfer(c, TC_CPU, copy, t->device, element, size)) return false;
  *value = tc_scalar_load(t->device == TC_CPU ? element : copy, t->dtype);
  return true;
}

static bool sum_complex(tc_call *c, tc_tensor *input, tc_tensor *out, int64_t divisor) {
  if (input->ndim == TC_MAX_DIMS) return tc_fail(c, "takes complex tensors of at most %d dimensions", TC_MAX_DIMS - 1);
  tc_tensor terms = tc_pairs_header(input), sums = tc_pairs_header(out);
  return tc_reduce(c, TC_SUM, &terms, &sums, NULL, divisor);
}

static bool reduce(tc_call *c, tc_reducer reducer, tc_op_id prologue, tc_tensor *input, tc_tensor *out,
                   tc_tensor *positions, int64_t divisor) {
  if (tc_is_complex(input->dtype))
    return reducer == TC_SUM ? sum_complex(c, input, out, divisor) : !!tc_fail(c, "not defined for complex numbers");
  tc_reduce_job job;
  job.prologue = prologue;
  job.reducer = reducer;
  job.divisor = divisor;
  job.compute = tc_compute_dtype(input->dtype);
  if (reducer == TC_SUM || reducer == TC_PROD)
    job.compute = tc_is_float(out->dtype) ? tc_compute_dtype(out->dtype) : TC_INT64;
  int64_t reduced[TC_MAX_DIMS];
  for (int d = 0; d < input->ndim; d++) reduced[d] = out->shape[d] == 1 ? input->shape[d] : 1;
  tc_iter_build(&job.kept, out->ndim, out->shape, positions ? 3 : 2, (tc_tensor *[]){input, out, positions},
                TC_MEMORY_ORDER);
  tc_iter_build(&job.reduced, input->ndim, reduced, 1, &input, positions ? TC_LOGICAL_ORDER : TC_MEMORY_ORDER);
  return tc_launch_reduce(c, input->device, &job);
}

bool tc_reduce(tc_call *c, tc_reducer reducer, tc_tensor *input, tc_tensor *out, tc_tensor *positions,
               int64_t divisor) {
  return reduce(c, reducer, TC_NO_PROLOGUE, input, out, positions, divisor);
}

bool tc_reduce_mapped(tc_call *c, tc_reducer reducer, tc_op_id op, tc_tensor *input, tc_tensor *out) {
  return reduce(c, reducer, op, input, out, NULL, 1);
}

static bool select_complex(tc_call *c, const tc_selection *s, tc_tensor *dense, bool scatter, bool accumulate) {
  bool whole = dense->dtype == TC_COMPLEX64 && !accumulate;
  for (int part = 0; part < (whole ? 1 : 2); part++) {
    tc_tensor values = whole ? tc_bits_header(dense) : tc_part_header(dense, part);
    tc_tensor first = whole ? tc_bits_header(s->first) : tc_part_header(s->first, part);
    tc_selection places = {&first, s->positions, s->condition, s->limit, whole ? s->step : 2 * s->step};
    if (!(scatter ? tc_scatter_elements(c, &places, &values, accumulate) : tc_gather_elements(c, &values, &places)))
      return false;
  }
  return true;
}

static bool run_selection(tc_call *c, const tc_selection *s, tc_tensor *dense, bool scatter, bool accumulate,
                          tc_reducer reducer) {
  if (tc_is_complex(dense->dtype)) return select_complex(c, s, dense, scatter, accumulate);
  if (s->positions->numel && indexes_empty_dimension(c, s->condition, s->limit)) return false;
  if (dense->numel == 0) return tc_check(c, s->positions, s->condition, s->limit);
  tc_index_job job;
  job.step = s->step;
  job.accumulate = accumulate;
  job.reducer = reducer;
  describe_check(&job.positions, s->positions, s->condition, s->limit);
  tc_iter_build(&job.iter, dense->ndim, dense->shape, 3, (tc_tensor *[]){dense, s->first, s->positions},
                TC_MEMORY_ORDER);
  return scatter ? tc_launch_scatter(c, dense->device, &job) : tc_launch_gather(c, dense->device, &job);
}

bool tc_gather_elements(tc_call *c, tc_tensor *dense, const tc_selection *from) {
  return run_selection(c, from, dense, false, false, TC_SUM);
}

bool tc_scatter_elements(tc_call *c, const tc_selection *to, tc_tensor *dense, bool accumulate) {
  return run_selection(c, to, dense, true, accumulate, TC_SUM);
}

bool tc_reduce_into_elements(tc_call *c, tc_reducer reducer, const tc_selection *to, tc_tensor *dense) {
  return run_selection(c, to, dense, true, true, reducer);
}

bool tc_generate(tc_call *c, tc_tensor *out, const tc_generate_params *params) {
  if (!c->state->recording && tc_cpu_generate_later(out, params)) return true;
  tc_generate_job job = {.params = *params, .dtype = out->dtype, .count = out->numel, .out = tc_data(out)};
  return out->numel == 0 || tc_launch_generate(c, out->device, &job);
}
