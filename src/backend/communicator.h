/* Collectives between the GPUs of several processes. cuda/ implements them with NCCL. */
#pragma once

#include "core/call.h"

typedef enum tc_combine_op {
  TC_COMBINE_SUM,
  TC_COMBINE_AVG,
  TC_COMBINE_MIN,
  TC_COMBINE_MAX,
  TC_COMBINE_PRODUCT
} tc_combine_op;

typedef enum tc_collective_kind {
  TC_ALL_REDUCE,
  TC_REDUCE_SCATTER,
  TC_ALL_GATHER,
  TC_BROADCAST,
  TC_SEND,
  TC_RECEIVE
} tc_collective_kind;

/* The dtype is real, and neither bool nor int16. Where one side has a block for each rank, `count` is that of a block.
 */
typedef struct tc_collective_job {
  tc_collective_kind kind;
  tc_combine_op op;
  int peer;
  tc_dtype dtype;
  size_t count;
  const void *input;
  void *output;
} tc_collective_job;

typedef struct tc_communicator tc_communicator;
enum { TC_COMMUNICATOR_ID_BYTES = 128 };

/* Loads NCCL, unless TOCHA_NCCL is 0. Its absence is no failure. */
bool tc_gpu_has_nccl(tc_call *c);
/* One rank makes the id, and all then open the communicator together. That gives NULL with no failure where NCCL will
   not serve these ranks, as when two share a GPU. */
bool tc_gpu_make_communicator_id(tc_call *c, tc_device device, void *id);
tc_communicator *tc_gpu_open_communicator(tc_call *c, tc_device device, const void *id, int rank, int size);
/* Waits for its work. Takes NULL. */
void tc_gpu_close_communicator(tc_communicator *communicator);

/* A job follows the GPU's work so far, and runs beside later work until the second function. Only then may its memory
   be used or freed. The host does not wait. */
bool tc_gpu_queue_collective(tc_call *c, tc_communicator *communicator, const tc_collective_job *job);
bool tc_gpu_join_collectives(tc_call *c, tc_communicator *communicator);
/* Fails if a job has failed, as when the network does. */
bool tc_gpu_check_communicator(tc_call *c, tc_communicator *communicator);
