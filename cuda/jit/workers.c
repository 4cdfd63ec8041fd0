/* A worker starts when there is a kernel to compile, and ends when there is none. */
#include "cuda/jit/workers.h"

#include "backend/gpu.h"
#include "core/integers.h"
#include "core/limits.h"
#include "cuda/runtime/backlog.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>

enum { MAX_WORKERS = 16, STACK_BYTES = 16 << 20, BYTES_PER_WORKER = 1 << 30 };

struct tc_compilation {
  tc_compilation *next;
  const tc_gpu *gpu;
  char *source;
  tc_image image;
  enum { QUEUED, RUNNING, FINISHED } stage;
};

typedef struct worker {
  pthread_t thread;
  bool is_joinable, is_busy;
} worker;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static tc_compilation *queue;
static worker workers[MAX_WORKERS];
static atomic_int worker_limit;

/* With one core there is nothing to gain, and under ulimit -v the threads' stacks and heaps might not fit. */
static int64_t default_limit(void) {
  const tc_limits *limits = tc_cpu_limits();
  cpu_set_t allowed;
  if (limits->address_space || sched_getaffinity(0, sizeof allowed, &allowed)) return 0;
  int64_t count = tc_int_min(CPU_COUNT(&allowed), limits->cores);
  count = tc_int_min(count, (int64_t)(limits->memory / BYTES_PER_WORKER));
  return count > 1 ? count : 0;
}

static void read_limit(void) {
  const char *text = getenv("TOCHA_COMPILE_THREADS");
  worker_limit = (int)tc_int_min(text && *text ? tc_int_max(strtol(text, NULL, 10), 0) : default_limit(), MAX_WORKERS);
}

static pthread_once_t has_limit = PTHREAD_ONCE_INIT;

int tc_gpu_set_compile_threads(int count) {
  pthread_once(&has_limit, read_limit);
  return atomic_exchange(&worker_limit, (int)tc_int_min(count, MAX_WORKERS));
}

static void *work(void *self) {
  pthread_mutex_lock(&lock);
  for (tc_compilation *job; (job = queue);) {
    queue = job->next;
    job->stage = RUNNING;
    pthread_mutex_unlock(&lock);
    job->image = tc_gpu_compile_quietly(job->gpu, job->source);
    pthread_mutex_lock(&lock);
    job->stage = FINISHED;
    pthread_cond_broadcast(&progress);
  }
  ((worker *)self)->is_busy = false;
  pthread_cond_broadcast(&progress);
  pthread_mutex_unlock(&lock);
  return NULL;
}

static void join_if_idle(worker *w) {
  if (w->is_busy || !w->is_joinable) return;
  pthread_join(w->thread, NULL);
  w->is_joinable = false;
}

/* Signals, such as Ctrl-C's, are left to the program's own threads. */
static void start_worker(worker *w) {
  join_if_idle(w);
  pthread_attr_t attributes;
  sigset_t all, before;
  if (pthread_attr_init(&attributes)) return;
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  w->is_busy = w->is_joinable = pthread_create(&w->thread, &attributes, work, w) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
}

/* No worker may be inside NVRTC when exit destroys its globals, in this process or in a child that is forked now. */
static void wait_for_workers(void) {
  if (tc_gpu_forked) return;
  pthread_mutex_lock(&lock);
  for (worker *w = workers; w < workers + MAX_WORKERS; w++) {
    while (w->is_busy) pthread_cond_wait(&progress, &lock);
    join_if_idle(w);
  }
  pthread_mutex_unlock(&lock);
}

/* A backlog is started while the driver still works. */
static void finish_all(void *unused) {
  (void)unused;
  (void)tc_gpu_clear_backlog();
  wait_for_workers();
}

static void finish_at_exit(void) { finish_all(NULL); }

static void register_exit(void) {
  (void)atexit(finish_at_exit);
  pthread_atfork(wait_for_workers, NULL, NULL);
}

/* NVRTC registers destructors as it goes, and exit runs the latest first. But before any, it runs those of its own
   thread, which glibc lets us add to. atexit is for an exit on a thread that has started no compilation. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
extern int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *library) __attribute__((weak));
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static bool watch_exit(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static _Thread_local bool is_watching;
  pthread_once(&once, register_exit);
  if (!is_watching && __cxa_thread_atexit_impl) is_watching = __cxa_thread_atexit_impl(finish_all, NULL, &queue) == 0;
  return is_watching;
}

static tc_compilation **link_to(const tc_compilation *job) {
  tc_compilation **link = &queue;
  while (*link != job) link = &(*link)->next;
  return link;
}

tc_compilation *tc_gpu_start_compiling(const tc_gpu *gpu, char *source) {
  pthread_once(&has_limit, read_limit);
  int limit = worker_limit;
  bool is_wanted = limit && tc_gpu_compiler_works() && tc_gpu_may_postpone(gpu);
  tc_compilation *job = is_wanted && watch_exit() ? malloc(sizeof *job) : NULL;
  if (!job) return NULL;
  *job = (tc_compilation){.gpu = gpu, .source = source};
  pthread_mutex_lock(&lock);
  *link_to(NULL) = job;
  worker *w = workers;
  while (w < workers + limit && w->is_busy) w++;
  if (w < workers + limit) start_worker(w);
  pthread_mutex_unlock(&lock);
  return job;
}

tc_image tc_gpu_finish_compiling(tc_compilation *job) {
  pthread_mutex_lock(&lock);
  if (job->stage == QUEUED) *link_to(job) = job->next;
  while (job->stage == RUNNING) pthread_cond_wait(&progress, &lock);
  pthread_mutex_unlock(&lock);
  tc_image image = job->image;
  free(job->source);
  free(job);
  return image;
}
