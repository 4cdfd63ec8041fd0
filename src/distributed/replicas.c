/* Averages gradients over the ranks while a backward pass runs.

   The ranks agree once, as the pass starts. Parameters are then taken in reverse order, which is roughly that in which
   their gradients come. A bucket starts when the pass has nothing more for any parameter in it, so one that this rank
   has not used holds nothing up, and counts as zeros. NCCL's buckets are queued on a stream of their own. MPI's go one
   at a time, and move on between the pass's nodes. */
#include "distributed/replicas.h"

#include "autograd/listener.h"
#include "backend/compute.h"
#include "core/layout.h"
#include "distributed/buckets.h"
#include "distributed/collectives.h"
#include "distributed/reduction.h"
#include "ops/grad/backward.h"
#include "ops/grad/in_place.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct replica {
  struct replica *next; /* by falling id */
  int64_t id, bucket_bytes, epoch;
  uint64_t end_of_forward; /* a serial number of nodes */
  bool is_averaged;        /* since that forward pass */
  bool is_before_no_sync;  /* a forward pass under no_sync has followed that one */
  bool takes_part;         /* in the pass that is starting */
  int parameter_count, buffer_count;
  tc_tensor *tensors[]; /* owned: the parameters that require grad, and then the buffers */
} replica;

static replica *replicas;

typedef struct bucket {
  int first, count;
  tc_tensor *packed, *on_host; /* owned, and NULL until it starts; the second also when NCCL has it */
} bucket;

/* The pass that is under way. It owns its tensors, because the engine's scopes close between its steps. */
static struct {
  tc_group *group; /* NULL with no such pass */
  bool by_nccl;
  tc_inventory inventory; /* of the replicas, their buckets and their buffers */
  int64_t epoch;
  int parameter_count, buffer_count, bucket_count;
  int ready, started; /* parameters that the pass has finished with, and buckets, from the first */
  tc_tensor **parameters, **buffers, **gradients;
  tc_tensor *used; /* for each parameter, whether it has a gradient */
  bucket *buckets;
  bucket *reducing; /* by MPI, or NULL */
  tc_host_reduction reduction;
} pass;

/* Memory that cannot be written is left as each rank has it. */
static bool can_be_written(const tc_tensor *t) { return !t->storage->read_only && !tc_overlaps_itself(t); }

bool tc_equalize_replicas(tc_call *c, tc_replica_tensors given) {
  tc_group *group = tc_need_group(c);
  if (!group || group->peers.size == 1) return group;
  int total = given.parameter_count + given.buffer_count, count = 0;
  tc_tensor **tensors = tc_workspace(c, TC_CPU, (size_t)(total + 1) * sizeof(tc_tensor *));
  if (!tensors) return false;
  for (int i = 0; i < total; i++) {
    tc_tensor *t = i < given.parameter_count ? given.parameters[i] : given.buffers[i - given.parameter_count];
    if (can_be_written(t)) tensors[count++] = t;
  }
  tc_inventory inventory = {.gpu = TC_CPU};
  tc_add_to_inventory(&inventory, count, tensors);
  bool by_nccl;
  if (!tc_agree(c, group, TC_EVERY_PEER, inventory.gpu, &by_nccl,
                "DistributedDataParallel of %d tensors with %" PRId64 " elements (fingerprint %016" PRIx64 ")", count,
                inventory.elements, inventory.hash))
    return false;
  for (int i = 0; i < count; i++) tensors[i]->storage->version++;
  return tc_conclude(c, group, tc_broadcast_buckets(c, group, count, tensors, by_nccl));
}

static void release_all(int count, tc_tensor *const *tensors) {
  for (int i = 0; i < count; i++) tc_release(tensors[i]);
}

static replica **place_of(int64_t id) {
  replica **link = &replicas;
  while (*link && (*link)->id > id) link = &(*link)->next;
  return link;
}

static void unlink_replica(replica **link) {
  replica *r = *link;
  *link = r->next;
  release_all(r->parameter_count + r->buffer_count, r->tensors);
  free(r);
}

static replica *find_replica(const tc_state *state, int64_t id) {
  replica *r = tc_find_group(state) ? *place_of(id) : NULL;
  return r && r->id == id ? r : NULL;
}

void tc_forget_replica(const tc_state *state, int64_t id) {
  if (find_replica(state, id)) unlink_replica(place_of(id));
}

void tc_keep_gradients_local(const tc_state *state, int64_t id) {
  replica *r = find_replica(state, id);
  if (r && r->is_averaged)
    tc_forget_replica(state, id);
  else if (r)
    r->is_before_no_sync = true;
}

void tc_forget_replicas(void) {
  while (replicas) unlink_replica(&replicas);
}

/* The backward pass right after a forward pass counts. A later one must have nodes at least as old as that forward
   pass, which one of the inner module alone, or of a forward pass under no_sync, has not. */
static bool is_reached(const replica *r, const tc_engine *engine, uint64_t oldest) {
  if ((r->is_averaged || r->is_before_no_sync) && oldest >= r->end_of_forward) return false;
  for (int i = 0; i < r->parameter_count; i++)
    if (tc_pass_awaits(engine, r->tensors[i])) return true;
  return false;
}

static void add_to_pass(const replica *r) {
  int end = pass.parameter_count + r->parameter_count;
  for (int i = r->parameter_count - 1; i >= 0; i--) pass.parameters[pass.parameter_count++] = tc_retain(r->tensors[i]);
  for (int i = 0; i < r->buffer_count; i++)
    pass.buffers[pass.buffer_count++] = tc_retain(r->tensors[r->parameter_count + i]);
  for (int first = end - r->parameter_count, count; first < end; first += count) {
    count = tc_bucket_length(end - first, pass.parameters + first, r->bucket_bytes);
    pass.buckets[pass.bucket_count++] = (bucket){.first = first, .count = count};
    tc_add_to_inventory(&pass.inventory, count, pass.parameters + first);
  }
  tc_add_to_inventory(&pass.inventory, r->buffer_count, r->tensors + r->parameter_count);
  pass.inventory.hash += (uint64_t)r->id; /* two models may have one layout */
  pass.epoch = r->epoch;
}

/* Runs no finalizer, which could free a replica. */
static bool plan_pass(tc_call *c, tc_group *group, size_t tensors) {
  pass = (__typeof__(pass)){.inventory = {.gpu = TC_CPU}};
  pass.parameters = calloc(tensors, 3 * sizeof(tc_tensor *) + sizeof(bucket));
  if (!pass.parameters) return tc_fail_as(c, TC_OUT_OF_MEMORY, "not enough memory");
  pass.group = group;
  pass.buffers = pass.parameters + tensors;
  pass.gradients = pass.buffers + tensors;
  pass.buckets = (bucket *)(pass.gradients + tensors);
  for (replica *r = replicas; r; r = r->next) {
    if (!r->takes_part) continue;
    r->is_averaged = true;
    add_to_pass(r);
  }
  return true;
}

static void stop_reducing(void) {
  if (pass.reducing) release_all(2, (tc_tensor *[]){pass.reduction.received, pass.reduction.total});
  pass.reducing = NULL;
}

static void release_pass(void) {
  stop_reducing();
  for (int i = 0; i < pass.bucket_count; i++)
    release_all(2, (tc_tensor *[]){pass.buckets[i].packed, pass.buckets[i].on_host});
  release_all(pass.parameter_count, pass.parameters);
  release_all(pass.parameter_count, pass.gradients);
  release_all(pass.buffer_count, pass.buffers);
  tc_release(pass.used);
  free((void *)pass.parameters);
  pass.group = NULL;
}

static bool agree_on_pass(tc_call *c) {
  tc_tensor *used = tc_empty(c, 1, (int64_t[]){pass.parameter_count}, TC_BOOL, TC_CPU);
  if (!used) return false;
  pass.used = tc_retain(used);
  return tc_check_not_recorded(c, pass.inventory.gpu) &&
         tc_agree(c, pass.group, TC_EVERY_PEER, pass.inventory.gpu, &pass.by_nccl,
                  "backward in epoch %" PRId64 ", for %d parameters and %d buffers (fingerprint %016" PRIx64 ")",
                  pass.epoch, pass.parameter_count, pass.buffer_count, pass.inventory.hash);
}

static bool begin(tc_call *c, tc_engine *engine) {
  tc_group *group = tc_find_group(c->state);
  if (!group || !replicas) return false;
  uint64_t oldest = pass.group ? 0 : tc_oldest_operation(engine);
  size_t tensors = 0;
  for (replica *r = replicas; r; r = r->next) {
    r->takes_part = is_reached(r, engine, oldest);
    if (r->takes_part) tensors += (size_t)(r->parameter_count + r->buffer_count);
  }
  if (!tensors) return false;
  if (pass.group)
    return tc_fail(c, "a backward pass inside another has reached the parameters of a DistributedDataParallel; to "
                      "compute a part again, use tocha.utils.checkpoint");
  if (c->grad_enabled)
    return tc_fail(c, "a DistributedDataParallel's average has no graph, so create_graph cannot work; take such "
                      "gradients with tocha.autograd.grad");
  if (!plan_pass(c, group, tensors)) return false;
  if (agree_on_pass(c)) return true;
  release_pass();
  return false;
}

/* The tensor that gets a parameter's average: its .grad, a copy where that cannot be written, or zeros. */
static bool take_gradient(tc_call *c, int i) {
  tc_tensor *parameter = pass.parameters[i], *g = parameter->grad ? tc_hold(c, tc_retain(parameter->grad)) : NULL;
  ((bool *)tc_data(pass.used))[i] = g != NULL;
  if (!g) {
    g = tc_empty_like(c, parameter, parameter->dtype, parameter->device);
    if (!g || !tc_fill_elements(c, g, tc_integer(0))) return false;
  } else if (g->history || !can_be_written(g)) {
    g = tc_copy_of(c, g, g->dtype, g->device, TC_MEMORY_ORDER);
  }
  if (!g || !tc_check_writable(c, g)) return false;
  g->storage->version++;
  pass.gradients[i] = tc_retain(g);
  return true;
}

static bool start_bucket(tc_call *c, bucket *b) {
  for (int i = b->first; i < b->first + b->count; i++)
    if (!take_gradient(c, i)) return false;
  tc_tensor *packed = tc_pack_bucket(c, b->count, pass.gradients + b->first, true);
  if (!packed) return false;
  b->packed = tc_retain(packed);
  if (packed->numel == 0) return true;
  tc_collective job = {.kind = TC_ALL_REDUCE, .op = TC_COMBINE_AVG, .input = packed, .output = packed};
  if (pass.by_nccl && packed->device != TC_CPU) return tc_queue_collective(c, pass.group, job);
  tc_tensor *on_host = tc_stage_on_host(c, packed, true);
  if (!on_host || !tc_start_reduction(c, &pass.reduction, &pass.group->background, job.op, on_host, on_host))
    return false;
  b->on_host = tc_retain(on_host);
  tc_retain(pass.reduction.received);
  if (pass.reduction.total) tc_retain(pass.reduction.total);
  pass.reducing = b;
  return true;
}

static bool unpack(tc_call *c, bucket *b) {
  bool done = (!b->on_host || b->on_host == b->packed || tc_copy_elements(c, b->packed, b->on_host)) &&
              tc_unpack_bucket(c, b->count, pass.gradients + b->first, b->packed);
  release_all(2, (tc_tensor *[]){b->packed, b->on_host});
  b->packed = b->on_host = NULL;
  return done;
}

static bool advance(tc_call *c, tc_engine *engine, bool waits) {
  while (pass.ready < pass.parameter_count && (waits || !tc_pass_awaits(engine, pass.parameters[pass.ready])))
    pass.ready++;
  for (;;) {
    bucket *b = pass.reducing;
    if (b && !tc_advance_reduction(c, &pass.reduction, waits)) return false;
    if (b && !tc_is_reduced(&pass.reduction)) return true;
    stop_reducing();
    if (b && !unpack(c, b)) return false;
    b = &pass.buckets[pass.started];
    if (pass.started == pass.bucket_count || b->first + b->count > pass.ready) return true;
    pass.started++;
    tc_scope scope = tc_scope_open(c);
    if (!tc_store_waiting_grads(engine) || !start_bucket(c, b)) return false;
    tc_scope_close(c, scope, NULL);
  }
}

static bool after_node(tc_call *c, tc_engine *engine) { return advance(c, engine, false); }

/* A parameter that no rank has used keeps having no gradient, so that optimizers pass over it. */
static bool finish(tc_call *c, tc_engine *engine) {
  tc_group *group = pass.group;
  tc_collective any_used = {.kind = TC_ALL_REDUCE, .op = TC_COMBINE_MAX, .input = pass.used, .output = pass.used};
  if (!advance(c, engine, true) || !tc_run_collective(c, group, any_used, false)) return false;
  if (pass.by_nccl && !tc_gpu_join_collectives(c, group->peers.communicator)) return false;
  for (int i = 0; i < pass.bucket_count; i++)
    if (pass.buckets[i].packed && !unpack(c, &pass.buckets[i])) return false;
  for (int i = 0; i < pass.parameter_count; i++) {
    tc_tensor *parameter = pass.parameters[i], *g = pass.gradients[i];
    if (((bool *)tc_data(pass.used))[i] && parameter->grad != g && !tc_set_grad(c, parameter, g)) return false;
  }
  return tc_broadcast_buckets(c, group, pass.buffer_count, pass.buffers, pass.by_nccl);
}

/* After a failure the pass's tensors are kept for good, as messages may still be under way. */
static bool end(tc_call *c, tc_engine *engine, bool succeeded) {
  bool done = tc_conclude(c, pass.group, succeeded && finish(c, engine));
  if (done) release_pass();
  pass.group = NULL;
  return done;
}

bool tc_expect_gradients(tc_call *c, int64_t id, tc_replica_tensors given, int64_t bucket_bytes, int64_t epoch) {
  static const tc_pass_listener listener = {.begin = begin, .after_node = after_node, .end = end};
  if (!tc_need_group(c)) return false;
  replica *r = tc_malloc(c, sizeof *r + (size_t)(given.parameter_count + given.buffer_count) * sizeof(tc_tensor *));
  if (!r) return false;
  *r = (replica){.id = id, .bucket_bytes = bucket_bytes, .epoch = epoch, .end_of_forward = tc_next_serial()};
  for (int i = 0; i < given.parameter_count; i++)
    if (tc_requires_grad(given.parameters[i])) r->tensors[r->parameter_count++] = tc_retain(given.parameters[i]);
  for (int i = 0; i < given.buffer_count; i++)
    if (can_be_written(given.buffers[i]))
      r->tensors[r->parameter_count + r->buffer_count++] = tc_retain(given.buffers[i]);
  tc_forget_replica(c->state, id);
  r->next = *place_of(id);
  *place_of(id) = r;
  tc_listener_of_passes = &listener;
  return true;
}
