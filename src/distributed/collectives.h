/* The collectives, on tensors of any dtype, layout and device. They write in place, and record no gradient. */
#pragma once

#include "core/tensor.h"
#include "distributed/group.h"

/* By tc_combine_op, and then NULL. */
extern const char *const tc_combine_op_names[];

bool tc_barrier(tc_call *c);
bool tc_all_reduce(tc_call *c, tc_tensor *t, tc_combine_op op);
bool tc_broadcast_from(tc_call *c, tc_tensor *t, int64_t source);
bool tc_all_gather(tc_call *c, tc_tensor *out, tc_tensor *t);
bool tc_reduce_scatter(tc_call *c, tc_tensor *out, tc_tensor *t, tc_combine_op op);
bool tc_send(tc_call *c, tc_tensor *t, int64_t target);
bool tc_receive(tc_call *c, tc_tensor *t, int64_t source);

/* One collective. `input` and `output` are one tensor where it works in place, and NULL where this rank has none. */
typedef struct tc_collective {
  tc_collective_kind kind;
  tc_combine_op op;
  int peer; /* the root, the target or the source */
  tc_tensor *input, *output;
} tc_collective;

/* For a collective that the ranks have agreed on, among two or more. */
bool tc_run_collective(tc_call *c, tc_group *group, tc_collective job, bool by_nccl);
/* Queues one of contiguous tensors on the communicator's stream. */
bool tc_queue_collective(tc_call *c, tc_group *group, tc_collective job);
/* t, if it is contiguous and on the host. Otherwise such a tensor, pinned for a GPU's, which may get t's values. */
tc_tensor *tc_stage_on_host(tc_call *c, tc_tensor *t, bool with_values);
/* Fails for work on a GPU while a CUDA graph is recorded. */
bool tc_check_not_recorded(tc_call *c, tc_device device);
