/* Runs updates: one by one on the CPU, and on a GPU sorted into a few multi-tensor jobs. */
#include "ops/basic/update.h"

#include "backend/compute.h"
#include "backend/gpu.h"
#include "core/layout.h"
#include "ops/basic/operands.h"
#include "ops/grad/in_place.h"

#include <math.h>
#include <stdlib.h>

static bool check_alike(tc_call *c, const tc_tensor *parameter, const tc_tensor *t) {
  if (!tc_same_shape(parameter, t))
    return tc_fail(c, "a parameter of shape %s has a gradient or state of shape %s", tc_shape_text(parameter).s,
                   tc_shape_text(t).s);
  return tc_check_float(c, t) && tc_check_same_device(c, parameter->device, t->device);
}

bool tc_check_update(tc_call *c, tc_update *update) {
  tc_tensor **tensors = update->tensors;
  int written = update->program->output_count;
  update->compute = tc_compute_dtype(tensors[0]->dtype);
  for (int i = 0; i < update->tensor_count; i++) {
    tc_tensor *given = tensors[i];
    if (!check_alike(c, tensors[0], given)) return false;
    for (int k = 0; k < i && k < written && tensors[i]; k++)
      if (tc_share_memory(tensors[i], tensors[k])) tensors[i] = tc_apart_from(c, tensors[i], tensors[k]);
    if (!tensors[i]) return false;
    if (i >= written) continue;
    if (tensors[i] != given || tc_overlaps_itself(given))
      return tc_fail(c, "a parameter and its state must each have memory of their own; :clone() them");
    if (!tc_check_writable(c, given)) return false;
  }
  return true;
}

tc_tensor *tc_replica_on(tc_call *c, tc_replicas *replicas, tc_device device) {
  tc_tensor *source = replicas->source, **copy = &replicas->on[device - TC_CPU];
  if (!source || source->device == device) return source;
  if (!*copy) *copy = tc_copy_of(c, source, source->dtype, device, TC_MEMORY_ORDER);
  return *copy;
}

static tc_device device_of(const tc_update *u) { return u->tensors[0]->device; }

static void add_to_versions(const tc_update *u, int change) {
  for (int i = 0; i < u->program->output_count; i++) u->tensors[i]->storage->version += (uint64_t)change;
}

/* The CPU */

static void add_value(tc_iter *iter, tc_dtype dtype, tc_element value) {
  tc_operand *operand = &iter->operand[iter->count++];
  operand->data = NULL;
  operand->dtype = dtype;
  operand->value = value;
  for (int d = 0; d < iter->ndim; d++) operand->stride[d] = 0;
}

/* It allocates nothing, since it runs between writes. */
static bool note_nonfinite(tc_call *c, tc_tensor *t, tc_tensor *flag) {
  double extreme;
  tc_storage storage = {.data = (char *)&extreme, .bytes = sizeof extreme, .device = TC_CPU};
  tc_tensor out = {.storage = &storage, .numel = 1, .dtype = t->dtype, .device = TC_CPU, .ndim = t->ndim};
  for (int d = 0; d < t->ndim; d++) out.shape[d] = 1;
  for (tc_reducer which = TC_MIN; which <= TC_MAX; which++)
    if (tc_reduce(c, which, t, &out, NULL, 1) && !isfinite(tc_scalar_real(tc_value_of(&out))))
      tc_scalar_store(tc_data(flag), TC_FLOAT32, tc_real(1));
  return !c->failed;
}

static bool run_on_host(tc_call *c, const tc_update *u) {
  const tc_tensor *first = u->tensors[0];
  if (first->numel == 0 || (u->veto && tc_scalar_real(tc_value_of(u->veto)) != 0)) return true;
  tc_tensor *operands[TC_MAX_OPERANDS];
  int count = 0;
  for (int i = 0; i < u->program->output_count; i++) operands[count++] = u->tensors[i];
  for (int i = 0; i < u->tensor_count; i++) operands[count++] = u->tensors[i];
  if (u->factor) operands[count++] = u->factor;
  tc_map_job job;
  job.program = u->program;
  job.compute = u->compute;
  job.guard = NULL;
  tc_iter_build(&job.iter, first->ndim, first->shape, count, operands, TC_MEMORY_ORDER);
  for (int i = 0; i < tc_setting_count(u); i++) add_value(&job.iter, u->compute, tc_setting_of(u, i));
  return tc_launch_map(c, TC_CPU, &job) && (!u->nonfinite || note_nonfinite(c, u->tensors[0], u->nonfinite));
}

/* GPUs */

typedef struct task {
  const tc_update *given;
  const tc_update *dense; /* the same, or with copies in place of tensors of another layout */
  bool overlaps;          /* it shares memory with another, so it needs a launch of its own */
  bool is_placed;
} task;

/* The GPUs' updates in the order of their launches. A job is a run of them. */
typedef struct schedule {
  size_t count, job_count;
  task *tasks, **order;
  const tc_update **updates;
  tc_multi_map_job *jobs;
} schedule;

static bool copy_in(tc_call *c, const task *t) {
  for (int i = 0; t->dense != t->given && i < t->given->tensor_count && !c->failed; i++)
    if (t->dense->tensors[i] != t->given->tensors[i]) tc_copy_elements(c, t->dense->tensors[i], t->given->tensors[i]);
  return !c->failed;
}

static bool copy_out(tc_call *c, const task *t) {
  for (int i = 0; t->dense != t->given && i < t->given->program->output_count && !c->failed; i++)
    if (t->dense->tensors[i] != t->given->tensors[i]) tc_copy_elements(c, t->given->tensors[i], t->dense->tensors[i]);
  return !c->failed;
}

/* Copying out now changes nothing, and loads the kernels that must not fail after the update. */
static bool make_dense(tc_call *c, task *t) {
  const tc_update *u = t->dense = t->given;
  tc_tensor *like = u->tensors[0];
  if (like->numel == 0) return true;
  if (!tc_is_dense(like)) like = tc_empty_like(c, like, like->dtype, like->device);
  tc_update *dense = NULL;
  for (int i = 0; like && i < u->tensor_count; i++) {
    if (tc_same_strides(u->tensors[i], like)) continue;
    if (!dense) {
      if (!(dense = tc_workspace(c, TC_CPU, sizeof *dense))) return false;
      t->dense = memcpy(dense, u, sizeof *dense);
    }
    dense->tensors[i] = i == 0 ? like : tc_empty_like(c, like, u->tensors[i]->dtype, like->device);
  }
  return copy_in(c, t) && copy_out(c, t);
}

typedef struct span {
  task *task;
  const tc_tensor *tensor;
  uint64_t version; /* that its storage would have if no other update wrote to it */
  bool is_written;
} span;

static uintptr_t start_of(const span *s) { return (uintptr_t)tc_data(s->tensor); }
static uintptr_t end_of(const span *s) {
  return start_of(s) + (size_t)tc_extent(s->tensor) * tc_dtype_size(s->tensor->dtype);
}
static int by_start(const void *a, const void *b) { return (start_of(a) > start_of(b)) - (start_of(a) < start_of(b)); }

/* Leaves the spans whose storage another may write. Counting the writes in the storages' versions
   finds those in one pass, and usually there are none. */
static size_t list_suspects(const schedule *s, span *spans) {
  size_t count = 0, suspects = 0;
  for (task *t = s->tasks; t < s->tasks + s->count; t++)
    for (int i = 0; i < t->given->tensor_count; i++) {
      const tc_tensor *tensor = t->given->tensors[i];
      bool is_written = i < t->given->program->output_count;
      spans[count++] = (span){t, tensor, tensor->storage->version + is_written, is_written};
    }
  for (size_t i = 0; i < s->count; i++) add_to_versions(s->tasks[i].given, 1);
  for (size_t i = 0; i < count; i++) {
    const tc_storage *storage = spans[i].tensor->storage;
    if (storage->exposed || storage->version != spans[i].version) spans[suspects++] = spans[i];
  }
  for (size_t i = 0; i < s->count; i++) add_to_versions(s->tasks[i].given, -1);
  return suspects;
}

static bool mark_overlaps(tc_call *c, const schedule *s) {
  size_t count = 0;
  for (size_t i = 0; i < s->count; i++) count += (size_t)s->tasks[i].given->tensor_count;
  span *spans = tc_workspace(c, TC_CPU, count * sizeof *spans);
  if (!spans) return false;
  count = list_suspects(s, spans);
  qsort(spans, count, sizeof *spans, by_start);
  for (size_t first = 0, next; first < count; first = next) {
    uintptr_t end = end_of(&spans[first]);
    bool is_written = spans[first].is_written;
    for (next = first + 1; next < count && start_of(&spans[next]) < end; next++) {
      if (end_of(&spans[next]) > end) end = end_of(&spans[next]);
      is_written |= spans[next].is_written;
    }
    for (size_t i = first; is_written && next > first + 1 && i < next; i++) spans[i].task->overlaps = true;
  }
  return true;
}

static bool can_share_job(const tc_update *a, const tc_update *b) {
  if (a->program != b->program || device_of(a) != device_of(b) || a->compute != b->compute || a->factor != b->factor ||
      a->veto != b->veto || a->nonfinite != b->nonfinite || !a->skips != !b->skips)
    return false;
  for (int i = 0; i < a->tensor_count; i++)
    if (a->tensors[i]->dtype != b->tensors[i]->dtype) return false;
  return true;
}

static void make_jobs(schedule *s) {
  size_t placed = 0;
  for (task *first = s->tasks, *end = first + s->count; first < end; first++) {
    if (first->is_placed) continue;
    tc_multi_map_job *job = &s->jobs[s->job_count++];
    *job = (tc_multi_map_job){.updates = s->updates + placed};
    for (task *t = first; t < (first->overlaps ? first + 1 : end); t++) {
      if (t != first && (t->is_placed || t->overlaps || !can_share_job(first->given, t->given))) continue;
      t->is_placed = true;
      s->order[placed] = t;
      s->updates[placed++] = t->dense;
      job->count++;
    }
  }
}

static bool is_for_gpu(const tc_update *u) { return device_of(u) != TC_CPU && (u->tensors[0]->numel || u->skips); }

/* Makes the jobs and loads their kernels. */
static bool plan(tc_call *c, size_t count, const tc_update *updates, schedule *s) {
  s->tasks = tc_workspace(c, TC_CPU, count * sizeof *s->tasks);
  s->order = tc_workspace(c, TC_CPU, count * sizeof(task *));
  s->updates = tc_workspace(c, TC_CPU, count * sizeof(tc_update *));
  s->jobs = tc_workspace(c, TC_CPU, count * sizeof *s->jobs);
  for (const tc_update *u = updates; u < updates + count && !c->failed; u++) {
    if (!is_for_gpu(u)) continue;
    s->tasks[s->count] = (task){.given = u};
    make_dense(c, &s->tasks[s->count++]);
  }
  if (c->failed || (s->count > 1 && !mark_overlaps(c, s))) return false;
  make_jobs(s);
  for (size_t i = 0; i < s->job_count && !c->failed; i++)
    tc_gpu_load_multi_map(c, device_of(s->jobs[i].updates[0]), &s->jobs[i]);
  return !c->failed;
}

static bool launch(tc_call *c, const schedule *s, tc_multi_map_job *job, const tc_gate *gates) {
  task *const *tasks = s->order + (job->updates - s->updates);
  tc_device device = device_of(job->updates[0]);
  job->gate = gates[device];
  if ((tasks[0]->overlaps && !copy_in(c, tasks[0])) || !tc_launch_multi_map(c, device, job)) return false;
  for (size_t i = 0; i < job->count; i++) copy_out(c, tasks[i]);
  return !c->failed;
}

static bool run(tc_call *c, size_t count, const tc_update *updates, bool is_gated) {
  bool uses_host = false;
  uint64_t gpus = 0;
  for (const tc_update *u = updates; u < updates + count; u++) {
    if (is_for_gpu(u)) gpus |= (uint64_t)1 << device_of(u);
    if (device_of(u) != TC_CPU || u->tensors[0]->numel == 0) continue;
    uses_host = true;
    /* Waits for any download that is on its way. */
    for (int i = 0; i < u->tensor_count; i++) (void)tc_data(u->tensors[i]);
  }
  schedule s = {0};
  if (gpus && !plan(c, count, updates, &s)) return false;
  tc_gate gates[TC_MAX_GPUS];
  for (uint64_t rest = gpus; rest && !c->failed; rest &= rest - 1) {
    tc_device device = __builtin_ctzll(rest);
    gates[device] = (tc_gate){0};
    /* The host can keep in step with a GPU only by asking it. */
    if (is_gated && (!uses_host || tc_gpu_report_checks(c, device)))
      tc_gpu_make_gate(c, device, uses_host ? 0 : gpus, &gates[device]);
  }
  tc_report_waits(c);
  for (const tc_update *u = updates; u < updates + count && !c->failed; u++) {
    if (u->tensors[0]->numel) add_to_versions(u, 1);
    if (device_of(u) == TC_CPU) run_on_host(c, u);
  }
  for (size_t i = 0; i < s.job_count && !c->failed; i++) launch(c, &s, &s.jobs[i], gates);
  return !c->failed;
}

bool tc_apply_updates(tc_call *c, size_t count, const tc_update *updates) { return run(c, count, updates, false); }
bool tc_run_updates(tc_call *c, size_t count, const tc_update *updates) { return run(c, count, updates, true); }
