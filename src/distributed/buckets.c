/* Divides tensors into buckets, and copies them in and out. */
#include "distributed/buckets.h"

#include "backend/jobs/copies.h"
#include "core/layout.h"
#include "distributed/collectives.h"
#include "ops/grad/in_place.h"

/* On the host a copy costs more than a round of messages from this size on. A GPU's is PyTorch's. */
enum { HOST_BUCKET_BYTES = 256 << 10, GPU_BUCKET_BYTES = 25 << 20 };

int tc_bucket_length(int count, tc_tensor *const *tensors, int64_t limit) {
  const tc_tensor *first = tensors[0];
  if (!limit) limit = first->device == TC_CPU ? HOST_BUCKET_BYTES : GPU_BUCKET_BYTES;
  int64_t room = limit / (int64_t)tc_dtype_size(first->dtype) - first->numel;
  int length = 1;
  for (; length < count; length++) {
    const tc_tensor *next = tensors[length];
    room -= next->numel;
    if (room < 0 || next->dtype != first->dtype || next->device != first->device) break;
  }
  return length;
}

static bool copy_all(tc_call *c, int count, tc_tensor *const *tensors, const tc_tensor *bucket, bool packs) {
  tc_copies_job job;
  job.count = 0;
  tc_tensor part = *bucket;
  for (int i = 0; i < count; i++, part.offset += part.numel) {
    tc_tensor *t = tensors[i];
    part.ndim = t->ndim;
    part.numel = 1;
    for (int d = t->ndim - 1; d >= 0; d--) {
      part.shape[d] = t->shape[d];
      part.stride[d] = part.numel;
      part.numel *= t->shape[d];
    }
    if (!tc_add_copy(c, &job, packs ? &part : t, packs ? t : &part)) return false;
  }
  return tc_finish_copies(c, &job, bucket->device);
}

tc_tensor *tc_pack_bucket(tc_call *c, int count, tc_tensor *const *tensors, bool with_values) {
  if (count == 1 && tc_is_contiguous(tensors[0])) return tensors[0];
  int64_t elements = 0;
  for (int i = 0; i < count; i++) elements += tensors[i]->numel;
  tc_tensor *bucket = tc_empty(c, 1, &elements, tensors[0]->dtype, tensors[0]->device);
  return bucket && (!with_values || copy_all(c, count, tensors, bucket, true)) ? bucket : NULL;
}

bool tc_unpack_bucket(tc_call *c, int count, tc_tensor *const *tensors, tc_tensor *bucket) {
  return bucket == tensors[0] || copy_all(c, count, tensors, bucket, false);
}

static void mix(uint64_t *hash, int64_t value) {
  *hash = (*hash ^ *hash >> 29 ^ (uint64_t)value) * UINT64_C(0x9E3779B97F4A7C15) + 1;
}

void tc_add_to_inventory(tc_inventory *inventory, int count, tc_tensor *const *tensors) {
  mix(&inventory->hash, count);
  for (int i = 0; i < count; i++) {
    const tc_tensor *t = tensors[i];
    mix(&inventory->hash, t->dtype);
    mix(&inventory->hash, 2 * (t->device == TC_CPU) + (i > 0 && t->device == tensors[i - 1]->device));
    for (int d = 0; d < t->ndim; d++) mix(&inventory->hash, t->shape[d]);
    inventory->elements += t->numel;
    if (t->device != TC_CPU && t->device != inventory->gpu)
      inventory->gpu = inventory->gpu == TC_CPU ? t->device : TC_NO_DEVICE;
  }
}

/* A batch norm's counter would otherwise end a bucket after every second tensor. */
static tc_tensor **sorted_by_dtype(tc_call *c, int count, tc_tensor *const *tensors) {
  tc_tensor **sorted = tc_workspace(c, TC_CPU, (size_t)(count + 1) * sizeof(tc_tensor *)), **next = sorted;
  for (tc_dtype dtype = 0; sorted && dtype < TC_DTYPE_COUNT; dtype++)
    for (int i = 0; i < count; i++)
      if (tensors[i]->dtype == dtype) *next++ = tensors[i];
  return sorted;
}

bool tc_broadcast_buckets(tc_call *c, tc_group *group, int count, tc_tensor *const *given, bool by_nccl) {
  tc_tensor **tensors = sorted_by_dtype(c, count, given);
  if (!tensors) return false;
  bool is_source = group->peers.rank == 0;
  for (int first = 0, length; first < count; first += length) {
    length = tc_bucket_length(count - first, tensors + first, 0);
    for (int i = first; i < first + length && !is_source; i++)
      if (!tc_check_writable(c, tensors[i])) return false;
    tc_scope scope = tc_scope_open(c);
    tc_tensor *bucket = tc_pack_bucket(c, length, tensors + first, is_source);
    tc_collective job = {.kind = TC_BROADCAST};
    *(is_source ? &job.input : &job.output) = bucket;
    if (!bucket || !tc_run_collective(c, group, job, by_nccl && bucket->device != TC_CPU)) return false;
    if (!is_source && !tc_unpack_bucket(c, length, tensors + first, bucket)) return false;
    tc_scope_close(c, scope, NULL);
  }
  return true;
}
