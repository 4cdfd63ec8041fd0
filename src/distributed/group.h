/* The process group: which rank this is, the check that all ranks mean the same, and the end of the process. */
#pragma once

#include "distributed/channel.h"

/* What a rank is about to do, in words. Ranks compare these before any data moves. */
typedef struct tc_intent {
  uint32_t queued; /* as in its group */
  bool is_pairwise;
  bool suits_nccl; /* the data is on a GPU that the communicator has, or could be made for */
  char text[246];
} tc_intent;

typedef struct tc_group {
  tc_peers peers;
  int local_rank;
  tc_state *state;              /* that started it; NULL when there is no group */
  tc_channel calls, background; /* for collectives that are waited for, and for gradients */
  tc_intent *intents;           /* of each rank */
  int threads;                  /* that it has given the state, or 0 */
  uint32_t queued;              /* how many collectives of all ranks it has given the communicator */
  tc_device gpu; /* of the communicator; TC_NO_DEVICE until one is tried, and TC_CPU if none can be had */
} tc_group;

/* From now on, a failing exit before the group has started ends the other ranks too. */
void tc_watch_for_early_failure(void);
bool tc_start_group(tc_call *c, double timeout);
bool tc_end_group(tc_call *c);
/* The state's group. With none, the first gives NULL, and the second fails. */
tc_group *tc_find_group(const tc_state *state);
tc_group *tc_need_group(tc_call *c);

/* Waits until `peer`, or TC_EVERY_PEER, has come as far, and fails unless the texts are the same. `device` is where the
   data is. Afterwards `*by_nccl` says whether all will use the communicator. */
__attribute__((format(printf, 6, 7))) bool tc_agree(tc_call *c, tc_group *group, int peer, tc_device device,
                                                    bool *by_nccl, const char *format, ...);

/* Ends what an agreement began, and passes `done` on. After a failure no more is sent, and the call's tensors are never
   freed, since MPI may yet write to them. */
bool tc_conclude(tc_call *c, tc_group *group, bool done);
