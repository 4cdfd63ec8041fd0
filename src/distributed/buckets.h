/* Buckets: many small tensors that travel as one. */
#pragma once

#include "core/tensor.h"
#include "distributed/group.h"

/* How many of the first tensors share a bucket. They have one dtype and device, and at most `limit` bytes, but a larger
   one has a bucket to itself. With no limit it is the device's default. */
int tc_bucket_length(int count, tc_tensor *const *tensors, int64_t limit);
/* A contiguous tensor with all their elements, which may be the one tensor itself. */
tc_tensor *tc_pack_bucket(tc_call *c, int count, tc_tensor *const *tensors, bool with_values);
bool tc_unpack_bucket(tc_call *c, int count, tc_tensor *const *tensors, tc_tensor *bucket);

/* What ranks compare of a list of tensors: their dtypes and shapes, and which lie together. */
typedef struct tc_inventory {
  uint64_t hash;
  int64_t elements;
  tc_device gpu; /* the one that has all of those on GPUs; TC_CPU if none is, TC_NO_DEVICE if they are on several */
} tc_inventory;
void tc_add_to_inventory(tc_inventory *inventory, int count, tc_tensor *const *tensors);

/* Gives every rank the values of rank 0, once they have agreed. It counts no write. */
bool tc_broadcast_buckets(tc_call *c, tc_group *group, int count, tc_tensor *const *tensors, bool by_nccl);
