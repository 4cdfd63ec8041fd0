/* Tells from the environment which launcher started the process, and loads that launcher's MPI. */
#include "distributed/mpi.h"

#include "backend/symbols.h"
#include "core/clock.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* A handle is an int in MPICH and a pointer in Open MPI. A register holds either. */
typedef intptr_t handle;

#define FUNCTIONS(X)                                                                                                   \
  X(Initialized, (int *))                                                                                              \
  X(Finalized, (int *))                                                                                                \
  X(Init_thread, (int *, char ***, int, int *))                                                                        \
  X(Finalize, (void))                                                                                                  \
  X(Abort, (handle, int))                                                                                              \
  X(Comm_rank, (handle, int *))                                                                                        \
  X(Comm_size, (handle, int *))                                                                                        \
  X(Isend, (const void *, int, handle, int, int, handle, tc_request *))                                                \
  X(Irecv, (void *, int, handle, int, int, handle, tc_request *))                                                      \
  X(Ibcast, (void *, int, handle, int, handle, tc_request *))                                                          \
  X(Test, (tc_request *, int *, void *))

static struct {
#define DECLARE(name, parameters) int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
  FUNCTIONS(DECLARE)
  handle world, byte;
  bool is_loaded, is_ours; /* a host program may have started MPI itself */
} mpi;

enum { MPICH_COMM_WORLD = 0x44000000, MPICH_BYTE = 0x4c00010d, THREAD_FUNNELED = 1, MAX_NAMES = 3 };

#define OPEN_MPI "libmpi.so.40"
#define MPICH "libmpich.so.12", "libmpi.so.12"

/* The first whose variable is set counts. That holds the number of ranks, or with `is_rank` this one's. */
static const struct launcher {
  const char *variable;
  bool is_rank;
  const char *package, *libraries[MAX_NAMES];
} launchers[] = {
    {"OMPI_COMM_WORLD_SIZE", false, "Open MPI (Debian's libopenmpi3)", {OPEN_MPI}},
    {"PMI_SIZE", false, "MPICH (Debian's libmpich12)", {MPICH}},
    {"PMIX_RANK", true, "Open MPI (Debian's libopenmpi3)", {OPEN_MPI, MPICH}},
    {"PMI_RANK", true, "MPICH (Debian's libmpich12)", {MPICH}},
    {"PMI_ID", true, "MPICH (Debian's libmpich12)", {MPICH}},
};

static long number_in(const char *variable) {
  const char *text = getenv(variable);
  return text ? strtol(text, NULL, 10) : 0;
}

static const struct launcher *find_launcher(void) {
  for (size_t i = 0; i < sizeof launchers / sizeof launchers[0]; i++)
    if (getenv(launchers[i].variable)) return &launchers[i];
  return NULL;
}

/* Open MPI's plugins look for its symbols in the global scope. */
static bool open_library(const char *name) {
  void *library = dlopen(name, RTLD_NOW | RTLD_GLOBAL);
  if (!library) return false;
#define FIND(name, parameters)                                                                                         \
  if (!tc_find_symbol(library, "MPI_" #name, (void *)&mpi.name)) return false;
  FUNCTIONS(FIND)
  void *world = dlsym(library, "ompi_mpi_comm_world");
  mpi.world = world ? (handle)world : MPICH_COMM_WORLD;
  mpi.byte = world ? (handle)dlsym(library, "ompi_mpi_byte") : MPICH_BYTE;
  return mpi.is_loaded = true;
}

static bool load(tc_call *c, const struct launcher *launcher) {
  const char *chosen[MAX_NAMES] = {getenv("TOCHA_MPI_LIBRARY")};
  const char *const *names = chosen[0] && *chosen[0] ? chosen : launcher->libraries;
  char why[256] = "";
  for (int i = 0; i < MAX_NAMES && names[i]; i++) {
    if (open_library(names[i])) return true;
    if (i == 0) snprintf(why, sizeof why, "%s", dlerror());
  }
  return tc_fail(c,
                 "a launcher has started this process (%s is set), but its MPI library could not be loaded (%s); "
                 "install %s, or name the library in TOCHA_MPI_LIBRARY",
                 launcher->variable, why, launcher->package);
}

static atomic_bool is_starting;

/* MPI_Init waits for every rank and cannot be left, so the process ends when one does not come. */
static void *watch_start(void *data) {
  double timeout = *(const double *)data;
  for (double since = tc_seconds(); is_starting; usleep(5000)) {
    if (tc_seconds() - since < timeout) continue;
    fprintf(stderr, "tocha: init_process_group: timed out after %g s: some rank has not called it\n", timeout);
    _exit(EXIT_FAILURE);
  }
  return NULL;
}

static bool start(double timeout) {
  pthread_t watcher;
  int provided = 0;
  is_starting = true;
  bool is_watched = pthread_create(&watcher, NULL, watch_start, &timeout) == 0;
  mpi.is_ours = mpi.Init_thread(NULL, NULL, THREAD_FUNNELED, &provided) == 0;
  is_starting = false;
  if (is_watched) pthread_join(watcher, NULL);
  return mpi.is_ours;
}

bool tc_mpi_start(tc_call *c, double timeout, tc_world *world) {
  *world = (tc_world){.rank = 0, .size = 1};
  const struct launcher *launcher = find_launcher();
  long tasks = number_in("SLURM_STEP_NUM_TASKS");
  if (!launcher)
    return tasks <= 1 ||
           tc_fail(c, "srun has started %ld tasks with no way to find each other; give it --mpi=pmix or --mpi=pmi2",
                   tasks);
  if (!mpi.is_loaded && !load(c, launcher)) return false;
  int is_started = 0;
  mpi.Initialized(&is_started);
  if (!is_started && !start(timeout)) return tc_fail(c, "MPI did not start");
  mpi.Comm_rank(mpi.world, &world->rank);
  mpi.Comm_size(mpi.world, &world->size);
  /* An MPI that does not understand the launcher takes itself to be alone. */
  long started = number_in(launcher->variable) + launcher->is_rank;
  if (launcher->is_rank && tasks > started) started = tasks;
  return world->size > 1 || started <= 1 ||
         tc_fail(c, "the launcher has started several processes, but the MPI library sees only one, so the two do not "
                    "go together; name the launcher's own library in TOCHA_MPI_LIBRARY");
}

bool tc_mpi_is_running(void) {
  int has_ended = 0;
  if (mpi.is_loaded) mpi.Finalized(&has_ended);
  return mpi.is_loaded && !has_ended;
}

void tc_mpi_finish(void) {
  if (mpi.is_ours) mpi.Finalize();
}

void tc_mpi_abort(int status) { mpi.Abort(mpi.world, status); }

/* Of the launchers that give a rank a socket in PMI_FD, only MPICH's sets MPI_LOCALRANKID. A program that the rank runs
   inherits both, but its parent is not the process at the socket's other end. */
bool tc_mpi_is_awaited(void) {
  struct ucred launcher;
  socklen_t size = sizeof launcher;
  return !mpi.is_loaded && getenv("MPI_LOCALRANKID") && getenv("PMI_FD") &&
         getsockopt((int)number_in("PMI_FD"), SOL_SOCKET, SO_PEERCRED, &launcher, &size) == 0 &&
         launcher.pid == getppid();
}

/* This is the line of the PMI protocol that MPI_Abort sends. */
void tc_mpi_abort_unstarted(int status) { dprintf((int)number_in("PMI_FD"), "cmd=abort exitcode=%d\n", status); }

tc_request tc_mpi_send(const void *data, size_t bytes, int peer, int tag) {
  tc_request request = 0;
  mpi.Isend(data, (int)bytes, mpi.byte, peer, tag, mpi.world, &request);
  return request;
}

tc_request tc_mpi_receive(void *data, size_t bytes, int peer, int tag) {
  tc_request request = 0;
  mpi.Irecv(data, (int)bytes, mpi.byte, peer, tag, mpi.world, &request);
  return request;
}

tc_request tc_mpi_broadcast(void *data, size_t bytes, int root) {
  tc_request request = 0;
  mpi.Ibcast(data, (int)bytes, mpi.byte, root, mpi.world, &request);
  return request;
}

bool tc_mpi_is_done(tc_request *request) {
  int64_t status[8]; /* larger than either library's */
  int is_done = 0;
  mpi.Test(request, &is_done, status);
  return is_done;
}
