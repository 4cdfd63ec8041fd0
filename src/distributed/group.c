/* Starts and ends the process group. A handler sees the process's exit status, and after a failure ends every rank. */
#include "distributed/group.h"

#include "core/integers.h"
#include "core/limits.h"
#include "core/tensor.h"
#include "core/threads.h"

#include <math.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { CALLS_TAG = 0x7C0, BACKGROUND_TAG };

static tc_group the_group;
static pid_t owner; /* the process that started MPI, until that has ended; a forked child has no part in it */

tc_group *tc_find_group(const tc_state *state) { return the_group.state == state ? &the_group : NULL; }

tc_group *tc_need_group(tc_call *c) {
  tc_group *group = tc_find_group(c->state);
  return group ? group : tc_fail(c, "there is no process group; call tocha.distributed.init_process_group() first");
}

bool tc_conclude(tc_call *c, tc_group *group, bool done) {
  if (done || group->peers.size == 1) return done;
  group->peers.are_out_of_step = true;
  for (size_t i = 0; i < c->held_count; i++) tc_retain(c->held[i]);
  return false;
}

static void at_exit(int status, void *unused);

/* Whether every rank says yes. */
static bool all_say(tc_call *c, tc_group *group, bool yes) {
  bool *answers = tc_workspace(c, TC_CPU, (size_t)group->peers.size);
  if (!answers) return false;
  answers[group->peers.rank] = yes;
  if (!tc_exchange(c, &group->calls, &answers[group->peers.rank], 1, answers, 1)) return false;
  return !memchr(answers, false, (size_t)group->peers.size);
}

/* Some rank may lack NCCL, or share its GPU. Then none uses it, and that is no failure. */
static bool start_communicator(tc_call *c, tc_group *group, tc_device gpu) {
  tc_peers *peers = &group->peers;
  group->gpu = TC_CPU;
  char *id = tc_workspace(c, TC_CPU, TC_COMMUNICATOR_ID_BYTES);
  if (!id || !all_say(c, group, tc_gpu_has_nccl(c))) return !c->failed;
  if (peers->rank == 0 && !tc_gpu_make_communicator_id(c, gpu, id)) return false;
  tc_post_broadcast(&group->calls, id, TC_COMMUNICATOR_ID_BYTES, 0);
  if (!tc_wait(c, &group->calls)) return false;
  tc_communicator *made = tc_gpu_open_communicator(c, gpu, id, peers->rank, peers->size);
  if (c->failed || !all_say(c, group, made)) {
    tc_gpu_close_communicator(made);
    return !c->failed;
  }
  peers->communicator = made;
  group->gpu = gpu;
  /* Handlers run from the newest, and NCCL's must not end work that other ranks still need. */
  on_exit(at_exit, NULL);
  return true;
}

static bool compare_intents(tc_call *c, tc_group *group, int first, int last, bool *all_suit_nccl) {
  int rank = group->peers.rank, other = -1;
  const tc_intent *intents = group->intents;
  bool has_pair = intents[rank].is_pairwise;
  *all_suit_nccl = intents[rank].suits_nccl;
  for (int peer = last; peer >= first; peer--) {
    if (strcmp(intents[peer].text, intents[rank].text) != 0) other = peer;
    has_pair |= intents[peer].is_pairwise;
    *all_suit_nccl &= intents[peer].suits_nccl;
  }
  if (other < 0) return true;
  /* A third rank is still waiting for the one that spoke to a single peer. */
  if (has_pair && group->peers.size > 2) group->peers.are_out_of_step = true;
  return tc_fail(c,
                 "the ranks disagree: rank %d is at %s, but rank %d is at %s; all must make the same calls in the same "
                 "order, and so have as many batches",
                 rank, intents[rank].text, other, intents[other].text);
}

/* NCCL pairs calls by their order, and inside a backward pass one rank may have queued more buckets than another. */
static bool check_queues(tc_call *c, const tc_group *group, int first, int last) {
  for (int peer = first; peer <= last; peer++)
    if (group->intents[peer].queued != group->queued)
      return tc_fail(c,
                     "rank %d and rank %d have averaged different gradients so far; a collective on a GPU inside "
                     "backward needs all ranks to use the same parameters",
                     group->peers.rank, peer);
  return true;
}

bool tc_agree(tc_call *c, tc_group *group, int peer, tc_device device, bool *by_nccl, const char *format, ...) {
  tc_peers *peers = &group->peers;
  if (by_nccl) *by_nccl = false;
  if (peers->size == 1) return true;
  if (peers->are_out_of_step)
    return tc_fail(c, "an earlier failure has left the ranks out of step, so the program can only end");
  tc_intent *own = &group->intents[peers->rank];
  own->queued = group->queued;
  own->is_pairwise = peer != TC_EVERY_PEER;
  /* Making a communicator takes every rank. */
  own->suits_nccl = device >= 0 && (device == group->gpu || (group->gpu == TC_NO_DEVICE && !own->is_pairwise));
  va_list values;
  va_start(values, format);
  vsnprintf(own->text, sizeof own->text, format, values);
  va_end(values);
  int first = own->is_pairwise ? peer : 0, last = own->is_pairwise ? peer : peers->size - 1;
  for (int other = first; other <= last; other++) {
    if (other == peers->rank) continue;
    tc_post_receive(&group->calls, &group->intents[other], sizeof *own, other);
    tc_post_send(&group->calls, own, offsetof(tc_intent, text) + strlen(own->text) + 1, other);
  }
  bool all_suit_nccl;
  if (!tc_wait(c, &group->calls) || !compare_intents(c, group, first, last, &all_suit_nccl)) return false;
  if (device != TC_CPU && !check_queues(c, group, first, last)) return false;
  if (!by_nccl || !all_suit_nccl) return true;
  if (group->gpu == TC_NO_DEVICE && !tc_conclude(c, group, start_communicator(c, group, device))) return false;
  *by_nccl = peers->communicator;
  return true;
}

typedef struct place {
  char host[72];
  cpu_set_t cores;
} place;

/* Counts the ranks of this machine, and divides its cores among those that may run on the same ones. */
static bool find_neighbours(tc_call *c, tc_group *group) {
  int rank = group->peers.rank, size = group->peers.size, neighbours = 0, rivals = 0;
  place *all = tc_workspace(c, TC_CPU, (size_t)size * sizeof *all);
  if (!all) return false;
  place *own = memset(&all[rank], 0, sizeof *own);
  gethostname(own->host, sizeof own->host - 1);
  if (sched_getaffinity(0, sizeof own->cores, &own->cores) != 0) memset(&own->cores, 0xFF, sizeof own->cores);
  if (!tc_exchange(c, &group->calls, own, sizeof *own, all, sizeof *own)) return false;
  group->local_rank = 0;
  for (int peer = 0; peer < size; peer++) {
    if (strcmp(all[peer].host, own->host) != 0) continue;
    cpu_set_t common;
    CPU_AND(&common, &all[peer].cores, &own->cores);
    neighbours++;
    rivals += CPU_COUNT(&common) > 0;
    group->local_rank += peer < rank;
  }
  int64_t cores =
      tc_int_min(CPU_COUNT(&own->cores) / tc_int_max(rivals, 1), tc_cpu_limits()->cores / tc_int_max(neighbours, 1));
  group->peers.share_cores = cores == 0;
  const char *chosen = getenv("OMP_NUM_THREADS");
  if (c->state->threads == 0 && !(chosen && *chosen))
    c->state->threads = group->threads = (int)tc_int_max(tc_int_min(cores, tc_cpu_threads(c->state)), 1);
  return true;
}

bool tc_start_group(tc_call *c, double timeout) {
  tc_group *group = &the_group;
  if (group->state) return tc_fail(c, "there is a process group already; destroy_process_group ends it");
  tc_world world;
  if (!tc_mpi_start(c, timeout, &world)) return false;
  group->peers.rank = world.rank;
  group->peers.size = world.size;
  group->peers.timeout = timeout;
  group->threads = 0;
  group->gpu = TC_NO_DEVICE;
  if (tc_mpi_is_running() && !owner) {
    group->intents = tc_malloc(c, (size_t)world.size * sizeof *group->intents);
    if (!group->intents || !tc_open_channel(c, &group->calls, &group->peers, CALLS_TAG) ||
        !tc_open_channel(c, &group->background, &group->peers, BACKGROUND_TAG))
      return false;
    owner = getpid();
    on_exit(at_exit, NULL);
  }
  if (!tc_agree(c, group, TC_EVERY_PEER, TC_CPU, NULL, "init_process_group")) return false;
  if (world.size > 1 && !tc_conclude(c, group, find_neighbours(c, group))) return false;
  group->state = c->state;
  return true;
}

#define THE_END "its end (destroy_process_group, or the end of the program)"

bool tc_end_group(tc_call *c) {
  tc_group *group = tc_need_group(c);
  if (!group) return false;
  /* After a failure this may be clean-up, which must not hide that failure. The exit then ends the others. */
  if (!group->peers.are_out_of_step) {
    if (!tc_agree(c, group, TC_EVERY_PEER, TC_CPU, NULL, THE_END)) return false;
    tc_gpu_close_communicator(group->peers.communicator);
  }
  group->peers.communicator = NULL;
  if (c->state->threads == group->threads) c->state->threads = 0;
  group->state = NULL;
  return true;
}

static bool never(const tc_state *state) {
  (void)state;
  return false;
}

/* A rank that has left its group may go on by itself for as long as it likes. The Lua state is gone by now. */
static bool wait_for_all_to_exit(tc_group *group) {
  tc_state state = {.interrupted = never};
  tc_call c;
  tc_call_begin(&c, &state, "the end of the program");
  group->peers.communicator = NULL;
  bool done = !group->state || tc_agree(&c, group, TC_EVERY_PEER, TC_CPU, NULL, THE_END);
  group->peers.timeout = INFINITY;
  done = done && tc_agree(&c, group, TC_EVERY_PEER, TC_CPU, NULL, "its exit");
  if (!done) fprintf(stderr, "tocha: %s: %s\n", c.failed_op, c.message);
  return done;
}

/* A launcher that is told to abort drops the output that it has not passed on. */
static void let_output_drain(void) {
  enum { NAP = 10000, MAX_NAPS = 200, NAPS_TO_PASS_ON = 10 };
  int unread = 0;
  for (int naps = 0; naps < MAX_NAPS && ioctl(STDERR_FILENO, FIONREAD, &unread) == 0 && unread > 0; naps++) usleep(NAP);
  usleep(NAPS_TO_PASS_ON * NAP);
}

static void at_exit(int status, void *unused) {
  (void)unused;
  if (owner != getpid() || !tc_mpi_is_running()) return;
  owner = 0;
  (void)fflush(NULL);
  if (the_group.peers.size == 1 || (status == 0 && wait_for_all_to_exit(&the_group))) {
    tc_mpi_finish();
    return;
  }
  fprintf(stderr, "tocha: rank %d has failed, which ends all %d ranks\n", the_group.peers.rank, the_group.peers.size);
  let_output_drain();
  tc_mpi_abort(status ? status : EXIT_FAILURE);
}

static void at_early_exit(int status, void *unused) {
  (void)unused;
  if (status == 0 || !tc_mpi_is_awaited()) return;
  (void)fflush(NULL);
  let_output_drain();
  tc_mpi_abort_unstarted(status);
}

void tc_watch_for_early_failure(void) {
  if (tc_mpi_is_awaited()) on_exit(at_early_exit, NULL);
}
