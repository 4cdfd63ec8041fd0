/* A ring of image files, which threads decode in order. Each thread has a state of its own, and so no Lua behind it. */
#include "io/image/queue.h"

#include "core/integers.h"
#include "core/threads.h"
#include "io/image/image.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
  MAX_THREADS = 64,
  MAX_CAPACITY = 1 << 14,
  MAX_READY_BYTES = 256 << 20, /* no file is begun while the decoded images hold more */
  NAP_NANOSECONDS = 20000000   /* between two looks for Ctrl-C */
};

typedef struct slot {
  char *path;
  tc_tensor *image;
  bool done;
} slot;

typedef struct worker {
  tc_state state; /* first, so that `is_stopping` can find the rest */
  tc_image_queue *queue;
  pthread_t thread;
} worker;

/* Positions from `first` up to `begun` are being decoded or are done, and those from there up to `end` wait. */
struct tc_image_queue {
  pthread_mutex_t lock;
  pthread_cond_t has_work, has_image;
  int64_t first, begun, end, capacity, ready_bytes;
  atomic_bool stopping;
  pid_t process; /* a forked child has none of the threads, and may find the lock taken */
  tc_dtype dtype;
  int threads;
  worker workers[MAX_THREADS];
  slot slots[];
};

static bool is_stopping(const tc_state *state) { return ((const worker *)state)->queue->stopping; }
static void collect_nothing(tc_call *c, tc_urgency urgency) { (void)c, (void)urgency; }

static int64_t bytes_of(const tc_tensor *image) { return image ? (int64_t)image->storage->bytes : 0; }

/* Only a regular file is opened, because a pipe could keep the thread waiting for ever. */
static tc_tensor *decode(worker *w, const char *path) {
  struct stat status;
  if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return NULL;
  tc_call c;
  tc_call_begin(&c, &w->state, "read_image");
  tc_tensor *image = tc_read_image(&c, path, 3, w->queue->dtype);
  if (image) tc_retain(image);
  tc_call_end(&c);
  return image;
}

static void *work(void *data) {
  worker *w = data;
  tc_image_queue *q = w->queue;
  pthread_mutex_lock(&q->lock);
  while (!q->stopping) {
    if (q->begun == q->end || q->ready_bytes > MAX_READY_BYTES) {
      pthread_cond_wait(&q->has_work, &q->lock);
      continue;
    }
    int64_t position = q->begun++;
    slot *s = &q->slots[position % q->capacity];
    char *path = s->path;
    s->path = NULL;
    pthread_mutex_unlock(&q->lock);
    tc_tensor *image = decode(w, path);
    free(path);
    pthread_mutex_lock(&q->lock);
    if (position >= q->first) {
      *s = (slot){.image = image, .done = true};
      q->ready_bytes += bytes_of(image);
    } else if (image) {
      tc_release(image);
    }
    if (position == q->first) pthread_cond_signal(&q->has_image);
  }
  pthread_mutex_unlock(&q->lock);
  return NULL;
}

/* Signals are left to the program's own threads. */
static void start_threads(tc_image_queue *q, const tc_state *owner, int count) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (; q->threads < count; q->threads++) {
    worker *w = &q->workers[q->threads];
    *w = (worker){.queue = q,
                  .state = {.cpu = owner->cpu,
                            .cuda = owner->cpu,
                            .default_device = TC_CPU,
                            .threads = 1,
                            .collect = collect_nothing,
                            .interrupted = is_stopping}};
    if (pthread_create(&w->thread, NULL, work, w) != 0) break;
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

tc_image_queue *tc_image_queue_new(const tc_call *c, int64_t threads, int64_t capacity, tc_dtype dtype) {
  capacity = tc_int_max(1, tc_int_min(capacity, MAX_CAPACITY));
  tc_image_queue *q = calloc(1, sizeof *q + (size_t)capacity * sizeof(slot));
  if (!q) return NULL;
  pthread_mutex_init(&q->lock, NULL);
  pthread_cond_init(&q->has_work, NULL);
  pthread_condattr_t monotonic;
  pthread_condattr_init(&monotonic);
  pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
  pthread_cond_init(&q->has_image, &monotonic);
  pthread_condattr_destroy(&monotonic);
  q->capacity = capacity;
  q->process = getpid();
  q->dtype = dtype;
  start_threads(q, c->state, tc_spare_threads((int)tc_int_max(0, tc_int_min(threads, MAX_THREADS))));
  if (q->threads) return q;
  tc_image_queue_free(q);
  return NULL;
}

/* Under the lock. The caller owns the image. */
static tc_tensor *pop(tc_image_queue *q) {
  slot *s = &q->slots[q->first++ % q->capacity];
  tc_tensor *image = s->image;
  free(s->path);
  *s = (slot){0};
  q->begun = tc_int_max(q->begun, q->first);
  if (image && q->ready_bytes > MAX_READY_BYTES) pthread_cond_broadcast(&q->has_work);
  q->ready_bytes -= bytes_of(image);
  return image;
}

static void drop_before(tc_image_queue *q, int64_t position) {
  while (q->first < tc_int_min(position, q->end)) {
    tc_tensor *image = pop(q);
    if (image) tc_release(image);
  }
  if (position > q->end) q->first = q->begun = q->end = position;
}

void tc_image_queue_free(tc_image_queue *q) {
  if (!q || q->process != getpid()) return;
  pthread_mutex_lock(&q->lock);
  q->stopping = true;
  drop_before(q, q->end);
  pthread_cond_broadcast(&q->has_work);
  pthread_mutex_unlock(&q->lock);
  for (int i = 0; i < q->threads; i++) pthread_join(q->workers[i].thread, NULL);
  pthread_cond_destroy(&q->has_image);
  pthread_cond_destroy(&q->has_work);
  pthread_mutex_destroy(&q->lock);
  free(q);
}

int64_t tc_image_queue_wanted(tc_image_queue *q, int64_t position) {
  if (q->process != getpid()) return -1;
  pthread_mutex_lock(&q->lock);
  drop_before(q, position);
  pthread_mutex_unlock(&q->lock);
  return q->end - q->first < q->capacity ? q->end : -1;
}

void tc_image_queue_add(tc_image_queue *q, const char *path) {
  char *copy = strdup(path);
  pthread_mutex_lock(&q->lock);
  q->slots[q->end++ % q->capacity].path = copy;
  pthread_cond_signal(&q->has_work);
  pthread_mutex_unlock(&q->lock);
}

static void nap(tc_image_queue *q) {
  struct timespec until;
  clock_gettime(CLOCK_MONOTONIC, &until);
  until.tv_sec += (until.tv_nsec + NAP_NANOSECONDS) / 1000000000;
  until.tv_nsec = (until.tv_nsec + NAP_NANOSECONDS) % 1000000000;
  pthread_cond_timedwait(&q->has_image, &q->lock, &until);
}

tc_tensor *tc_image_queue_take(tc_call *c, tc_image_queue *q, int64_t position) {
  if (q->process != getpid() || position != q->first || position == q->end) return NULL;
  pthread_mutex_lock(&q->lock);
  while (!q->slots[position % q->capacity].done && tc_may_go_on(c)) nap(q);
  tc_tensor *image = c->failed ? NULL : pop(q);
  pthread_mutex_unlock(&q->lock);
  if (!image) return NULL;
  c->state->allocated += (size_t)bytes_of(image);
  return tc_hold(c, image);
}
