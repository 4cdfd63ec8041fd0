/* Rounds of messages between the ranks, and the wait for them: it leaves the core to others, hears Ctrl-C, and after
   the timeout names the ranks that are missing. */
#pragma once

#include "backend/communicator.h"
#include "distributed/mpi.h"

/* What all channels have in common. */
typedef struct tc_peers {
  int rank, size;
  double timeout;                /* in seconds */
  bool share_cores;              /* this machine has more ranks than cores */
  bool are_out_of_step;          /* a failure has left messages under way, so no more may be sent */
  tc_communicator *communicator; /* or NULL; its failures end a wait */
} tc_peers;

enum { TC_EVERY_PEER = -1 };

/* One round at a time: at most a message to each peer, and one from each. Channels with different tags do not mix. */
typedef struct tc_channel {
  tc_peers *peers;
  int tag, count;
  struct tc_message {
    tc_request request;
    int peer;
  } * messages; /* those that are under way */
} tc_channel;

bool tc_open_channel(tc_call *c, tc_channel *channel, tc_peers *peers, int tag);

/* Each starts one message, of at most TC_MAX_MESSAGE_BYTES. With no bytes there is none. */
void tc_post_send(tc_channel *channel, const void *data, size_t bytes, int peer);
void tc_post_receive(tc_channel *channel, void *data, size_t bytes, int peer);
void tc_post_broadcast(tc_channel *channel, void *data, size_t bytes, int root);

/* Moves the messages on, and says whether the round is over. */
bool tc_poll(tc_channel *channel);
/* After a failure the peers are out of step. */
bool tc_wait(tc_call *c, tc_channel *channel);

/* Each rank sends `bytes` to every other, and gets rank r's at all + r * stride. */
bool tc_exchange(tc_call *c, tc_channel *channel, const void *own, size_t bytes, void *all, size_t stride);
