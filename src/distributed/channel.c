/* Keeps the messages of a round, and waits for them. MPI's own waits spin, and have no timeout, so none is used. */
#include "distributed/channel.h"

#include "core/clock.h"
#include "core/integers.h"
#include "core/memory.h"

#include <sched.h>
#include <stdio.h>

/* With nothing arriving, a wait spins, then yields, and then sleeps for a share of its length. In nanoseconds. */
enum { SPIN = 20000, YIELD = 1000000, MAX_NAP = 1000000, NAPS_PER_WAIT = 32 };
enum { MAX_NAMED = 8 };

bool tc_open_channel(tc_call *c, tc_channel *channel, tc_peers *peers, int tag) {
  *channel = (tc_channel){.peers = peers, .tag = tag};
  channel->messages = tc_malloc(c, 2 * (size_t)peers->size * sizeof *channel->messages);
  return channel->messages;
}

static void add(tc_channel *channel, tc_request request, int peer) {
  channel->messages[channel->count++] = (struct tc_message){request, peer};
}

void tc_post_send(tc_channel *channel, const void *data, size_t bytes, int peer) {
  if (bytes) add(channel, tc_mpi_send(data, bytes, peer, channel->tag), peer);
}

void tc_post_receive(tc_channel *channel, void *data, size_t bytes, int peer) {
  if (bytes) add(channel, tc_mpi_receive(data, bytes, peer, channel->tag), peer);
}

void tc_post_broadcast(tc_channel *channel, void *data, size_t bytes, int root) {
  if (bytes) add(channel, tc_mpi_broadcast(data, bytes, root), TC_EVERY_PEER);
}

bool tc_poll(tc_channel *channel) {
  int left = 0;
  for (int i = 0; i < channel->count; i++)
    if (!tc_mpi_is_done(&channel->messages[i].request)) channel->messages[left++] = channel->messages[i];
  channel->count = left;
  return left == 0;
}

static bool awaits(const tc_channel *channel, int peer) {
  for (int i = 0; i < channel->count; i++)
    if (channel->messages[i].peer == peer) return true;
  return false;
}

static bool fail_for_timeout(tc_call *c, const tc_channel *channel) {
  const tc_peers *peers = channel->peers;
  char names[16 * MAX_NAMED] = "the other ranks";
  int missing = 0, length = 0;
  for (int peer = 0; peer < peers->size; peer++)
    if (awaits(channel, peer) && ++missing <= MAX_NAMED)
      length += snprintf(names + length, sizeof names - (size_t)length, "%srank %d", length ? ", " : "", peer);
  return tc_fail(c,
                 "timed out after %g s: rank %d is still waiting for %s%s; if nothing hangs there, give "
                 "init_process_group a longer timeout",
                 peers->timeout, peers->rank, names, missing > MAX_NAMED ? " and more" : "");
}

static bool nap(tc_call *c, const tc_channel *channel, int64_t idle) {
  const tc_peers *peers = channel->peers;
  if ((double)idle * 1e-9 > peers->timeout) return fail_for_timeout(c, channel);
  nanosleep(&(struct timespec){.tv_nsec = tc_int_min(idle / NAPS_PER_WAIT, MAX_NAP)}, NULL);
  return tc_may_go_on(c) && (!peers->communicator || tc_gpu_check_communicator(c, peers->communicator));
}

bool tc_wait(tc_call *c, tc_channel *channel) {
  int64_t since = 0, spin = channel->peers->share_cores ? 0 : SPIN;
  for (int left = 0; !tc_poll(channel); left = channel->count) {
    int64_t now = tc_nanoseconds();
    if (channel->count != left) since = now;
    if (now - since < spin) continue;
    if (now - since < YIELD) {
      sched_yield();
    } else if (!nap(c, channel, now - since)) {
      channel->peers->are_out_of_step = true;
      return false;
    }
  }
  return true;
}

bool tc_exchange(tc_call *c, tc_channel *channel, const void *own, size_t bytes, void *all, size_t stride) {
  int rank = channel->peers->rank, size = channel->peers->size;
  for (int step = 1; step < size; step++) {
    int from = (rank + size - step) % size;
    tc_post_receive(channel, (char *)all + (size_t)from * stride, bytes, from);
    tc_post_send(channel, own, bytes, (rank + step) % size);
  }
  return tc_wait(c, channel);
}
