/* Sizes OpenMP's thread pool, and divides a loop among its threads. */
#include "core/threads.h"

#include "core/clock.h"
#include "core/integers.h"
#include "core/limits.h"

#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
  MAX_THREADS = 256,
  ARENA_BYTES = 64 << 20 /* of address space, which glibc's malloc takes for each thread */
};

/* OpenMP's threads do not survive a fork, and a child that waits for them hangs. */
static bool forked;
static void note_fork(void) { forked = true; }

static int default_max_threads;
static size_t stack_bytes; /* of OpenMP's threads; 0 for the system's default */

/* A number of kilobytes, unless a unit follows. */
static size_t read_stack_size(const char *text) {
  static const char units[] = "bkmg";
  char *end;
  size_t count = strtoull(text, &end, 10);
  end += strspn(end, " ");
  const char *unit = strchr(units, *end ? tolower((unsigned char)*end) : 'k');
  return unit ? count << 10 * (unit - units) : 0;
}

__attribute__((constructor)) static void prepare(void) {
  pthread_atfork(NULL, NULL, note_fork);
  const char *count = getenv("OMP_NUM_THREADS"), *stack = getenv("OMP_STACKSIZE");
  default_max_threads = count && *count ? INT32_MAX : tc_cpu_limits()->cores;
  if (stack) stack_bytes = read_stack_size(stack);
}

typedef struct trial_thread {
  pthread_t handle;
  long id;
  pthread_mutex_t *gate;
} trial_thread;

static void *wait_at_gate(void *data) {
  trial_thread *thread = data;
  thread->id = syscall(SYS_gettid);
  pthread_mutex_lock(thread->gate);
  pthread_mutex_unlock(thread->gate);
  return NULL;
}

/* A thread counts against limits for a moment after it has been joined. Under a debugger that may be for long. */
static void wait_until_gone(const trial_thread *threads, int count) {
  int naps = 1000;
  for (int i = 0; i < count; i++) {
    pthread_join(threads[i].handle, NULL);
    while (syscall(SYS_tgkill, getpid(), threads[i].id, 0) == 0 && naps-- > 0) usleep(50);
  }
}

/* Limits on processes count those of the user or of the container, which we cannot see. So this starts twice the
   threads that are wanted, counts those that start, and ends them. */
int tc_spare_threads(int wanted) {
  trial_thread threads[2 * MAX_THREADS];
  pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  size_t bytes = stack_bytes;
  if (!bytes) pthread_attr_getstacksize(&attributes, &bytes);
  pthread_attr_setstacksize(&attributes, bytes + (tc_cpu_limits()->address_space ? ARENA_BYTES : 0));
  int count = 0;
  pthread_mutex_lock(&gate);
  for (; count < 2 * tc_int_min(wanted, MAX_THREADS); count++) {
    threads[count].gate = &gate;
    if (pthread_create(&threads[count].handle, &attributes, wait_at_gate, &threads[count]) != 0) break;
  }
  pthread_mutex_unlock(&gate);
  wait_until_gone(threads, count);
  pthread_attr_destroy(&attributes);
  return count / 2;
}

/* The OpenMP team of the calling thread: the size last asked for, and the size that it got. */
static _Thread_local struct { int asked, size; } team = {1, 1};

static int wanted_threads(const tc_state *state) {
  if (forked) return 1;
  return state->threads > 0 ? state->threads : (int)tc_int_min(omp_get_max_threads(), default_max_threads);
}

int tc_cpu_threads(const tc_state *state) {
  int wanted = wanted_threads(state);
  return tc_int_min(wanted, MAX_THREADS) == team.asked && team.size < team.asked ? team.size : wanted;
}

static void do_nothing(void *data) { (void)data; }

/* OpenMP ends the process when it cannot start a thread. So a team grows only by threads that can be had, and at once,
   before another process takes them. OpenBLAS waits for ever on a thread that OpenMP withholds, so OpenMP's own limits
   count too, and it may not vary the team. */
int tc_team_size(const tc_state *state) {
  int wanted = (int)tc_int_min(wanted_threads(state), MAX_THREADS);
  if (wanted == 1) return 1;
  if (wanted != team.asked) {
    team.asked = wanted;
    int allowed = omp_get_max_active_levels() ? (int)tc_int_min(wanted, omp_get_thread_limit()) : 1;
    team.size = allowed <= team.size ? allowed : team.size + tc_spare_threads(allowed - team.size);
    omp_set_dynamic(false);
    GOMP_parallel(do_nothing, NULL, (unsigned)team.size, 0);
  }
  return team.size;
}

/* On a busy machine a thread of the team may have no core, and the others spin until the scheduler gives it one:
   milliseconds, for a job of microseconds. After such a stall, jobs that are shorter than it run on one thread for a
   while, which doubles for as long as stalls keep coming. Times are in nanoseconds. */
enum { MIN_STALL = 500000, MAX_BACKOFF = 64, ADDITIONS_PER_NANOSECOND = 4 };
static _Thread_local struct { int64_t length, until, backoff; } stall;

static void note_stall(int64_t start, int64_t end, int64_t length) {
  bool again = start < stall.until + 2 * length;
  stall.backoff = again ? tc_int_min(2 * stall.backoff + 1, MAX_BACKOFF) : 0;
  stall.length = length;
  stall.until = end + stall.backoff * length;
}

typedef struct shared_task {
  tc_task *task;
  void *context;
  int64_t count, max_shares;
  int64_t alone; /* how long one thread would have taken, going by the first share */
} shared_task;

static void do_share(void *data) {
  shared_task *s = data;
  int64_t shares = tc_int_min(omp_get_num_threads(), s->max_shares), own = omp_get_thread_num();
  if (own >= shares) return;
  int64_t each = s->count / shares, extra = s->count % shares, begin = own * each + tc_int_min(own, extra);
  int64_t start = own == 0 ? tc_nanoseconds() : 0;
  s->task(s->context, begin, begin + each + (own < extra));
  if (own == 0) s->alone = (tc_nanoseconds() - start) * shares;
}

/* The whole team always starts, even if some get no share: the runtime ends the threads that a team leaves out. */
void tc_share(const tc_state *state, int64_t work, int64_t count, tc_task *task, void *context) {
  int threads = tc_team_size(state);
  int64_t start = tc_nanoseconds();
  if (threads == 1 || (start < stall.until && work / ADDITIONS_PER_NANOSECOND < stall.length)) {
    task(context, 0, count);
    return;
  }
  shared_task s = {
      .task = task, .context = context, .count = count, .max_shares = tc_int_min(count, work / (TC_GRAIN / 2))};
  GOMP_parallel(do_share, &s, (unsigned)threads, 0);
  int64_t end = tc_nanoseconds(), lost = end - start - s.alone;
  if (lost > MIN_STALL) note_stall(start, end, lost);
}
