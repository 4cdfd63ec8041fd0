/* Fault records: who holds each, reading them at a wait, and snapshots of their error flags. */
#include "cuda/runtime/fault.h"

#include "backend/gpu.h"
#include "cuda/jit/kernel.h"
#include "cuda/jobs.h"
#include "cuda/memory/pinned.h"
#include "cuda/ops/layout.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* A state holds a record from its first check until its next wait, or until it closes, and while it has graphs.
   The lock covers the first four members; the rest belongs to the holder. */
typedef struct tc_fault_record {
  struct tc_fault_record *next;
  const tc_state *holder;
  int graphs;
  bool is_unverified;
  CUdeviceptr address; /* of a tc_gpu_fault */
  uint64_t tickets;
  bool is_clear;
  bool is_first_in_graph; /* of the next check */
} record;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static record *records[TC_MAX_GPUS];

static uint64_t bit_of(const tc_gpu *gpu) { return (uint64_t)1 << gpu->device; }

/* The state's record, or else a spare one, or else NULL. */
static record *claim(const tc_gpu *gpu, const tc_state *state) {
  pthread_mutex_lock(&lock);
  record *found = NULL;
  for (record *r = records[gpu->device]; r; r = r->next)
    if (r->holder == state || (!r->holder && !found)) found = r;
  if (found) found->holder = state;
  pthread_mutex_unlock(&lock);
  return found;
}

static bool report(tc_call *c, const tc_gpu *gpu, const tc_gpu_fault *fault);

/* os.exit closes no Lua state. This runs before the driver's own handler, which was registered earlier. */
static void report_at_exit(void) {
  if (tc_gpu_forked) return;
  pthread_mutex_lock(&lock);
  for (tc_device device = 0; device < TC_MAX_GPUS; device++) {
    const tc_gpu *gpu = tc_gpu_if_open(device);
    for (const record *r = gpu ? records[device] : NULL; r; r = r->next) {
      tc_gpu_fault fault = {0};
      if (!r->is_unverified || TC_IN_CONTEXT(gpu, tc_cuda.cuMemcpyDtoH_v2(&fault, r->address, sizeof fault))) continue;
      tc_state nobody = {0};
      tc_call c;
      tc_call_begin(&c, &nobody, "the end of the program");
      if (fault.first && !report(&c, gpu, &fault)) fprintf(stderr, "tocha: %s: %s\n", c.failed_op, c.message);
    }
  }
  pthread_mutex_unlock(&lock);
}

/* No earlier work knows a new record, so this need not wait for the backlog. */
static CUresult make_record(const tc_gpu *gpu, record *r) {
  CUresult result = TC_AHEAD_OF_BACKLOG(gpu, tc_cuda.cuMemAlloc_v2(&r->address, sizeof(tc_gpu_fault)));
  if (!result && tc_gpu_backlog_length)
    r->is_clear = !TC_AHEAD_OF_BACKLOG(gpu, tc_cuda.cuMemsetD8Async(r->address, 0, sizeof(tc_gpu_fault), NULL));
  return result;
}

static bool add_spare(tc_call *c, const tc_gpu *gpu) {
  record *r = tc_malloc(c, sizeof *r);
  if (!r) return false;
  *r = (record){0};
  CUresult result = make_record(gpu, r);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    tc_reclaim(c);
    result = make_record(gpu, r);
  }
  if (!tc_gpu_ok(c, gpu, result)) {
    free(r);
    return false;
  }
  static atomic_flag is_registered = ATOMIC_FLAG_INIT;
  if (!atomic_flag_test_and_set(&is_registered)) (void)atexit(report_at_exit);
  pthread_mutex_lock(&lock);
  r->next = records[gpu->device];
  records[gpu->device] = r;
  pthread_mutex_unlock(&lock);
  return true;
}

static CUresult clear(const tc_gpu *gpu, const record *r, size_t bytes) {
  return TC_IN_CONTEXT(gpu, tc_cuda.cuMemsetD8Async(r->address, 0, bytes, gpu->stream));
}

/* The state's record, with the GPU marked as unverified. */
static record *open_record(tc_call *c, const tc_gpu *gpu) {
  record *r;
  while (!(r = claim(gpu, c->state)))
    if (!add_spare(c, gpu)) return NULL;
  if (c->state->unverified_gpus & bit_of(gpu)) return r;
  if (!r->is_clear && !tc_gpu_ok(c, gpu, clear(gpu, r, sizeof(tc_gpu_fault)))) return NULL;
  c->state->unverified_gpus |= bit_of(gpu);
  pthread_mutex_lock(&lock);
  r->is_unverified = true;
  pthread_mutex_unlock(&lock);
  return r;
}

/* A replay repeats its tickets, so it starts by forgetting which of them failed last. */
bool tc_gpu_prepare_check(tc_call *c, const tc_gpu *gpu, const tc_check_job *job, tc_gpu_test *test) {
  _Static_assert(offsetof(tc_gpu_fault, latest) == 0, "the latest ticket comes first");
  record *r = open_record(c, gpu);
  if (!r || (r->is_first_in_graph && !tc_gpu_ok(c, gpu, clear(gpu, r, sizeof(uint64_t))))) return false;
  r->is_first_in_graph = false;
  *test = (tc_gpu_test){.guard = {tc_gpu_pointer(r->address), ++r->tickets},
                        .op = c->op,
                        .limit = job->limit,
                        .condition = job->condition};
  return true;
}

/* The GPUs with unreported checks that bear on the data of `gpus`. Both sets have a bit for each GPU. */
static uint64_t unverified_for(const tc_state *state, uint64_t gpus) {
  uint64_t all = gpus;
  for (uint64_t rest = gpus; rest; rest &= rest - 1) all |= state->gpu_sources[__builtin_ctzll(rest)];
  return all & state->unverified_gpus;
}

/* The lowest of some GPUs that have been opened; NULL in a forked child. */
static const tc_gpu *lowest(uint64_t gpus) { return tc_gpu_if_open(__builtin_ctzll(gpus)); }

void tc_gpu_inherit_checks(tc_state *state, tc_device to, tc_device from) {
  state->gpu_sources[to] |= unverified_for(state, (uint64_t)1 << from) & ~((uint64_t)1 << to);
}

static bool report(tc_call *c, const tc_gpu *gpu, const tc_gpu_fault *fault) {
  c->state->failed_checks++;
  if (c->failed) return false;
  const char *waiter = c->op;
  c->op = fault->op;
  tc_fail_check(c, (tc_condition)fault->condition, fault->value, fault->limit);
  c->op = waiter;
  size_t length = strlen(c->message);
  snprintf(c->message + length, sizeof c->message - length, " (found when %s waited for cuda:%d)", waiter, gpu->device);
  return false;
}

static void release_record(tc_state *state, const tc_gpu *gpu, bool is_clear) {
  record *r = claim(gpu, state);
  state->unverified_gpus &= ~bit_of(gpu);
  for (tc_device device = 0; device < TC_MAX_GPUS; device++) state->gpu_sources[device] &= ~bit_of(gpu);
  r->is_clear = is_clear;
  pthread_mutex_lock(&lock);
  r->is_unverified = false;
  if (!r->graphs) r->holder = NULL;
  pthread_mutex_unlock(&lock);
}

bool tc_gpu_begin_graph_checks(tc_call *c, const tc_gpu *gpu, tc_graph_checks *checks) {
  checks->was_unverified = c->state->unverified_gpus & bit_of(gpu);
  record *r = checks->record = open_record(c, gpu);
  if (!r) return false;
  r->is_first_in_graph = true;
  pthread_mutex_lock(&lock);
  r->graphs++;
  pthread_mutex_unlock(&lock);
  return true;
}

void tc_gpu_end_graph_checks(tc_state *state, const tc_gpu *gpu, tc_graph_checks *checks) {
  checks->has_checks = !checks->record->is_first_in_graph;
  checks->record->is_first_in_graph = false;
  if (!checks->was_unverified) release_record(state, gpu, true);
}

/* Gates read the flag even in a graph that has no checks, so a failure that has been reported must be cleared. */
bool tc_gpu_renew_graph_checks(tc_call *c, const tc_gpu *gpu, const tc_graph_checks *checks) {
  if (c->state->unverified_gpus & bit_of(gpu) || (checks->record->is_clear && !checks->has_checks)) return true;
  if (!open_record(c, gpu)) return false;
  if (!checks->has_checks) release_record(c->state, gpu, true);
  return true;
}

void tc_gpu_free_graph_checks(tc_graph_checks *checks) {
  record *r = checks->record;
  if (!r || tc_gpu_forked) return;
  pthread_mutex_lock(&lock);
  if (--r->graphs == 0 && !r->is_unverified) r->holder = NULL;
  pthread_mutex_unlock(&lock);
}

static CUresult read_record(const tc_state *state, const tc_gpu *gpu, tc_gpu_fault *fault) {
  return TC_IN_CONTEXT(gpu, tc_cuda.cuMemcpyDtoH_v2(fault, claim(gpu, state)->address, sizeof *fault));
}

/* Among failures on several GPUs, one whose results reached another GPU may be the cause of that one's. */
bool tc_gpu_verify(tc_call *c, const tc_gpu *gpu) {
  uint64_t unverified = unverified_for(c->state, bit_of(gpu)), failed = 0;
  const tc_gpu *culprit = NULL;
  tc_gpu_fault cause = {0};
  for (uint64_t rest = unverified; rest; rest &= rest - 1) {
    const tc_gpu *each = lowest(rest);
    tc_gpu_fault fault = {0};
    if (!tc_gpu_ok(c, each, read_record(c->state, each, &fault))) return false;
    if (!fault.first) continue;
    failed |= bit_of(each);
    if (culprit && !(c->state->gpu_sources[culprit->device] & bit_of(each))) continue;
    culprit = each;
    cause = fault;
  }
  for (uint64_t rest = unverified; rest; rest &= rest - 1)
    release_record(c->state, lowest(rest), !(failed & bit_of(lowest(rest))));
  return !culprit || report(c, culprit, &cause);
}

/* For a closing state. The driver may have shut down already, so its errors are ignored. */
bool tc_gpu_finish_checks(tc_call *c, tc_device device) {
  const tc_gpu *gpu = c->state->unverified_gpus >> device & 1 ? tc_gpu_if_open(device) : NULL;
  if (!gpu) return true;
  tc_gpu_fault fault = {0};
  bool has_failed = read_record(c->state, gpu, &fault) == CUDA_SUCCESS && fault.first;
  release_record(c->state, gpu, false);
  return !has_failed || report(c, gpu, &fault);
}

/* The address of a record's error flag, which is not 0 once any check has failed. */
static CUdeviceptr flag_of(const tc_state *state, const tc_gpu *gpu) {
  return claim(gpu, state)->address + offsetof(tc_gpu_fault, first);
}

/* A kernel reads its own GPU's flag in place, and copies of any others. */
bool tc_gpu_make_gate(tc_call *c, tc_device device, uint64_t gpus, tc_gate *gate) {
  *gate = (tc_gate){0};
  uint64_t unverified = unverified_for(c->state, gpus);
  if (!unverified) return true;
  if (unverified == (uint64_t)1 << device) {
    *gate = (tc_gate){.flags = tc_gpu_pointer(flag_of(c->state, lowest(unverified))), .flag_count = 1};
    return true;
  }
  uint64_t *flags = tc_workspace(c, device, (size_t)__builtin_popcountll(unverified) * sizeof *flags);
  gate->flags = flags;
  /* The allocation may have run a finalizer that waited, which verifies checks. */
  for (uint64_t rest = unverified & c->state->unverified_gpus; rest && !c->failed; rest &= rest - 1) {
    const tc_gpu *each = lowest(rest);
    tc_gpu_transfer(c, device, &flags[gate->flag_count++], each->device, tc_gpu_pointer(flag_of(c->state, each)),
                    sizeof *flags);
  }
  return !c->failed;
}

/* An event keeps its pinned buffer until it is destroyed. Only the compute stream writes this buffer, so the last
   copy to finish holds the newest error flag. */
static CUresult snapshot_flag(tc_call *c, const tc_gpu *gpu, tc_event **snapshot) {
  tc_event *e;
  CUresult result = tc_event_new(gpu, &e);
  if (result) return result;
  e->snapshot = *snapshot;
  *snapshot = e;
  if (!e->flag_copy) e->flag_copy = tc_pinned_take(gpu, sizeof(uint64_t));
  CUdeviceptr flag = flag_of(c->state, gpu);
  if (e->flag_copy)
    result = TC_IN_CONTEXT(gpu, tc_cuda.cuMemcpyDtoHAsync_v2(e->flag_copy->data, flag, sizeof(uint64_t), gpu->stream));
  return result ? result : tc_event_record(e, TC_COMPUTE_STREAM);
}

CUresult tc_gpu_snapshot_faults(tc_call *c, const tc_gpu *gpu, tc_event **snapshot) {
  *snapshot = NULL;
  CUresult result = CUDA_SUCCESS;
  for (uint64_t rest = unverified_for(c->state, bit_of(gpu)); rest && !result; rest &= rest - 1)
    result = snapshot_flag(c, lowest(rest), snapshot);
  if (!result) return CUDA_SUCCESS;
  tc_event_release(*snapshot);
  *snapshot = NULL;
  return result;
}

/* With no pinned memory for its copy, a flag counts as set, and tc_gpu_verify finds out. */
uint64_t tc_gpu_flagged(const tc_event *snapshot, const tc_gpu *reached) {
  uint64_t gpus = 0;
  for (const tc_event *e = snapshot; e; e = e->snapshot) {
    uint64_t first = 1;
    if (e->flag_copy && (e->gpu == reached || !tc_event_wait(e))) memcpy(&first, e->flag_copy->data, sizeof first);
    if (first) gpus |= bit_of(e->gpu);
  }
  return gpus;
}

bool tc_gpu_start_check(tc_call *c, const tc_gpu *gpu, const tc_check_job *job, tc_gpu_guard *guard) {
  static const tc_kernel_family family = {.name = "check"};
  tc_check_arguments arguments;
  if (!tc_gpu_prepare_check(c, gpu, job, &arguments.test)) return false;
  *guard = arguments.test.guard;
  tc_kernel kernel = {.family = &family, .wide = tc_gpu_is_wide(&job->iter)};
  tc_gpu_lay_out(&job->iter, kernel.wide, &arguments.shape, &arguments.operand);
  return tc_gpu_launch(c, gpu, &kernel, tc_gpu_cover(gpu, job->iter.numel), &arguments);
}

bool tc_gpu_check(tc_call *c, tc_device device, const tc_check_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  tc_gpu_guard guard;
  return gpu && tc_gpu_start_check(c, gpu, job, &guard);
}
