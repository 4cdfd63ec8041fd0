/* The MPI library of the launcher that started the process, loaded with no header: MPICH's ABI or Open MPI's.
   Only bytes are sent. An error inside MPI ends every rank, with MPI's own message. */
#pragma once

#include "core/call.h"

typedef struct tc_world {
  int rank, size;
} tc_world;

/* Starts MPI, once for the process. With no launcher it loads nothing, and the world has one rank. */
bool tc_mpi_start(tc_call *c, double timeout, tc_world *world);
bool tc_mpi_is_running(void);
void tc_mpi_finish(void);
/* Asks the launcher to end every rank, with that status. */
void tc_mpi_abort(int status);
/* MPICH's launcher overlooks the failure of a rank that has not started MPI, and leaves the others waiting for it. The
   first says whether this is such a rank, and the second is its tc_mpi_abort. */
bool tc_mpi_is_awaited(void);
void tc_mpi_abort_unstarted(int status);

/* MPI counts in an int, so longer data goes in several messages. */
enum { TC_MAX_MESSAGE_BYTES = 1 << 30 };

/* A message that is under way. Its memory must stay until tc_mpi_is_done has said so, which it says once. */
typedef intptr_t tc_request;
tc_request tc_mpi_send(const void *data, size_t bytes, int peer, int tag);
tc_request tc_mpi_receive(void *data, size_t bytes, int peer, int tag);
tc_request tc_mpi_broadcast(void *data, size_t bytes, int root);
bool tc_mpi_is_done(tc_request *request);
