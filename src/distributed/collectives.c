/* Checks a collective, has the ranks agree on it, and gives contiguous memory to NCCL, or else to MPI. */
#include "distributed/collectives.h"

#include "backend/compute.h"
#include "core/integers.h"
#include "core/layout.h"
#include "distributed/reduction.h"
#include "ops/grad/in_place.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *const tc_combine_op_names[] = {
    [TC_COMBINE_SUM] = "sum", [TC_COMBINE_AVG] = "avg",         [TC_COMBINE_MIN] = "min",
    [TC_COMBINE_MAX] = "max", [TC_COMBINE_PRODUCT] = "product", NULL};

static size_t bytes_of(const tc_tensor *t) { return (size_t)t->numel * tc_dtype_size(t->dtype); }

static tc_tensor *stage(tc_call *c, tc_tensor *t, tc_device device, bool with_values) {
  if (t->device == device && tc_is_contiguous(t)) return t;
  tc_tensor *shape = t->device == device ? NULL : tc_unallocated(c, t->ndim, t->shape, NULL, t->dtype, TC_CPU);
  tc_tensor *staged = shape ? tc_empty_from(c, shape, t->dtype, TC_CPU, tc_allocate_pinned)
                            : tc_empty(c, t->ndim, t->shape, t->dtype, device);
  return staged && (!with_values || tc_copy_elements(c, staged, t)) ? staged : NULL;
}

tc_tensor *tc_stage_on_host(tc_call *c, tc_tensor *t, bool with_values) { return stage(c, t, TC_CPU, with_values); }

static bool move_bytes(tc_call *c, tc_channel *channel, tc_collective job) {
  size_t total = bytes_of(job.input ? job.input : job.output);
  char *data = tc_data(job.input ? job.input : job.output);
  if (job.kind == TC_ALL_GATHER) memcpy(tc_data(job.output) + (size_t)channel->peers->rank * total, data, total);
  for (size_t at = 0; at < total; at += TC_MAX_MESSAGE_BYTES) {
    size_t bytes = (size_t)tc_int_min((int64_t)(total - at), TC_MAX_MESSAGE_BYTES);
    if (job.kind == TC_BROADCAST) tc_post_broadcast(channel, data + at, bytes, job.peer);
    if (job.kind == TC_SEND) tc_post_send(channel, data + at, bytes, job.peer);
    if (job.kind == TC_RECEIVE) tc_post_receive(channel, data + at, bytes, job.peer);
    bool done = job.kind == TC_ALL_GATHER ? tc_exchange(c, channel, data + at, bytes, tc_data(job.output) + at, total)
                                          : tc_wait(c, channel);
    if (!done) return false;
  }
  return true;
}

static bool reduces(tc_collective job) { return job.kind == TC_ALL_REDUCE || job.kind == TC_REDUCE_SCATTER; }

static bool run_on_host(tc_call *c, tc_channel *channel, tc_collective job) {
  if (!reduces(job)) return move_bytes(c, channel, job);
  tc_host_reduction reduction;
  return tc_start_reduction(c, &reduction, channel, job.op, job.input, job.output) &&
         tc_advance_reduction(c, &reduction, true);
}

bool tc_queue_collective(tc_call *c, tc_group *group, tc_collective job) {
  const tc_tensor *counted = job.input && job.kind != TC_REDUCE_SCATTER ? job.input : job.output;
  tc_dtype dtype = reduces(job) && counted->dtype != TC_BOOL ? tc_real_dtype(counted->dtype) : TC_UINT8;
  tc_collective_job raw = {.kind = job.kind,
                           .op = job.op,
                           .peer = job.peer,
                           .dtype = dtype,
                           .count = bytes_of(counted) / tc_dtype_size(dtype),
                           .input = tc_data(job.input ? job.input : job.output),
                           .output = tc_data(job.output ? job.output : job.input)};
  group->queued += job.kind != TC_SEND && job.kind != TC_RECEIVE;
  return tc_gpu_queue_collective(c, group->peers.communicator, &raw);
}

static bool nccl_can_do(tc_collective job) {
  if (!reduces(job)) return true;
  return job.input->dtype != TC_INT16 && !(tc_is_complex(job.input->dtype) && job.op == TC_COMBINE_PRODUCT);
}

bool tc_run_collective(tc_call *c, tc_group *group, tc_collective job, bool by_nccl) {
  if ((job.input ? job.input : job.output)->numel == 0) return true;
  by_nccl = by_nccl && nccl_can_do(job);
  tc_device device = by_nccl ? group->gpu : TC_CPU;
  tc_collective staged = job;
  if (job.input && !(staged.input = stage(c, job.input, device, true))) return false;
  if (job.output) {
    staged.output = job.output == job.input ? staged.input : stage(c, job.output, device, false);
    if (!staged.output) return false;
  }
  bool done = by_nccl ? tc_queue_collective(c, group, staged) && tc_gpu_join_collectives(c, group->peers.communicator)
                      : run_on_host(c, &group->calls, staged);
  return done && (staged.output == job.output || tc_copy_elements(c, job.output, staged.output));
}

bool tc_check_not_recorded(tc_call *c, tc_device device) {
  return device == TC_CPU || !c->state->recording ||
         tc_fail(c, "a CUDA graph cannot repeat what ranks do together; keep this outside cuda.graphed");
}

/* A world of one only copies. The ranks agree on `what` is done to the job's tensor t. */
static bool run(tc_call *c, tc_group *group, tc_collective job, const char *what, const tc_tensor *t) {
  if (!t || (job.output && !tc_check_writable(c, job.output))) return false;
  bool by_nccl, is_pairwise = job.kind == TC_SEND || job.kind == TC_RECEIVE;
  if (job.input && job.output && (job.kind == TC_ALL_GATHER || job.kind == TC_REDUCE_SCATTER)) {
    job.input = tc_apart_from(c, job.input, job.output);
    if (!job.input) return false;
  }
  if (group->peers.size > 1 && !tc_check_not_recorded(c, t->device)) return false;
  if (!tc_agree(c, group, is_pairwise ? job.peer : TC_EVERY_PEER, t->device, &by_nccl, "%s of %s %s", what,
                tc_dtype_name(t->dtype), tc_shape_text(t).s))
    return false;
  if (job.output) job.output->storage->version++;
  if (reduces(job) && t->dtype == TC_BOOL)
    job.op = job.op == TC_COMBINE_SUM ? TC_COMBINE_MAX : job.op == TC_COMBINE_PRODUCT ? TC_COMBINE_MIN : job.op;
  if (group->peers.size > 1) return tc_conclude(c, group, tc_run_collective(c, group, job, by_nccl));
  if (!job.input || !job.output || job.output == job.input) return true;
  tc_tensor *dense = stage(c, job.input, t->device, true);
  tc_tensor *shaped = dense ? tc_unallocated(c, job.output->ndim, job.output->shape, NULL, t->dtype, t->device) : NULL;
  shaped = shaped ? tc_alias_as(c, dense, shaped->ndim, shaped->shape, shaped->stride, dense->offset) : NULL;
  return shaped && tc_copy_elements(c, job.output, shaped);
}

static bool check_op(tc_call *c, const tc_tensor *t, tc_combine_op op) {
  if (op == TC_COMBINE_AVG && !tc_is_inexact(t->dtype))
    return tc_fail(c, "\"avg\" needs floats, not %s; take the \"sum\" and divide it", tc_dtype_name(t->dtype));
  return !tc_is_complex(t->dtype) || (op != TC_COMBINE_MIN && op != TC_COMBINE_MAX) ||
         tc_fail(c, "complex numbers have no \"%s\"", tc_combine_op_names[op]);
}

static bool check_rank(tc_call *c, const tc_group *group, const char *name, int64_t rank) {
  return (rank >= 0 && rank < group->peers.size) ||
         tc_fail(c, "%s is %" PRId64 ", but the ranks are 0 to %d", name, rank, group->peers.size - 1);
}

/* `whole` must be a block like `part` for each rank: joined along the first dimension, stacked, or flat. */
static bool check_blocks(tc_call *c, const tc_group *group, const tc_tensor *whole, const tc_tensor *part) {
  if (whole->dtype != part->dtype || whole->device != part->device)
    return tc_fail(c, "the tensors must have one dtype and device, not %s on %s and %s on %s",
                   tc_dtype_name(whole->dtype), tc_device_text(whole->device).s, tc_dtype_name(part->dtype),
                   tc_device_text(part->device).s);
  bool fits = whole->numel % group->peers.size == 0 && whole->numel / group->peers.size == part->numel;
  for (int d = 1; d < whole->ndim && d < part->ndim; d++)
    fits = fits && whole->shape[whole->ndim - d] == part->shape[part->ndim - d];
  return fits || tc_fail(c, "shape %s is not one of shape %s for each of %d ranks, joined along the first dimension",
                         tc_shape_text(whole).s, tc_shape_text(part).s, group->peers.size);
}

bool tc_barrier(tc_call *c) {
  tc_group *group = tc_need_group(c);
  return group && tc_agree(c, group, TC_EVERY_PEER, TC_CPU, NULL, "barrier");
}

static bool reduce(tc_call *c, tc_group *group, tc_collective job) {
  char what[64];
  snprintf(what, sizeof what, "%s (%s)", c->op, tc_combine_op_names[job.op]);
  return check_op(c, job.input, job.op) && run(c, group, job, what, job.input);
}

bool tc_all_reduce(tc_call *c, tc_tensor *t, tc_combine_op op) {
  tc_group *group = tc_need_group(c);
  return group && reduce(c, group, (tc_collective){.kind = TC_ALL_REDUCE, .op = op, .input = t, .output = t});
}

bool tc_reduce_scatter(tc_call *c, tc_tensor *out, tc_tensor *t, tc_combine_op op) {
  tc_group *group = tc_need_group(c);
  return group && check_blocks(c, group, t, out) &&
         reduce(c, group, (tc_collective){.kind = TC_REDUCE_SCATTER, .op = op, .input = t, .output = out});
}

bool tc_all_gather(tc_call *c, tc_tensor *out, tc_tensor *t) {
  tc_group *group = tc_need_group(c);
  return group && check_blocks(c, group, out, t) &&
         run(c, group, (tc_collective){.kind = TC_ALL_GATHER, .input = t, .output = out}, c->op, t);
}

bool tc_broadcast_from(tc_call *c, tc_tensor *t, int64_t source) {
  tc_group *group = tc_need_group(c);
  if (!group || !check_rank(c, group, "src", source)) return false;
  tc_collective job = {.kind = TC_BROADCAST, .peer = (int)source};
  *(source == group->peers.rank ? &job.input : &job.output) = t;
  char what[64];
  snprintf(what, sizeof what, "broadcast from rank %d", job.peer);
  return run(c, group, job, what, t);
}

static bool transfer(tc_call *c, tc_collective job, int64_t peer) {
  tc_group *group = tc_need_group(c);
  bool sends = job.kind == TC_SEND;
  const char *name = sends ? "dst" : "src";
  if (!group || !check_rank(c, group, name, peer)) return false;
  int rank = group->peers.rank;
  if (peer == rank) return tc_fail(c, "%s is %d, which is this rank itself", name, rank);
  job.peer = (int)peer;
  char what[80];
  snprintf(what, sizeof what, "the send and recv from rank %d to rank %d", sends ? rank : job.peer,
           sends ? job.peer : rank);
  return run(c, group, job, what, sends ? job.input : job.output);
}

bool tc_send(tc_call *c, tc_tensor *t, int64_t target) {
  return transfer(c, (tc_collective){.kind = TC_SEND, .input = t}, target);
}

bool tc_receive(tc_call *c, tc_tensor *t, int64_t source) {
  return transfer(c, (tc_collective){.kind = TC_RECEIVE, .output = t}, source);
}
