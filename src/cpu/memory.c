/* The caching allocator for host memory. Fresh pages cost more than most operations on them, so freed blocks are
   kept. The most recently freed block of a size class is reused first, while it is still in the processor's caches,
   and the oldest of all is dropped first. Large blocks start at varied offsets from a huge page (cache colouring): a
   loop over several of them would otherwise find them all in the same sets of the cache. */
#include "cpu/memory.h"

#include "core/limits.h"

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

/* These do nothing unless AddressSanitizer is on. With it, only the bytes of a live storage may be touched. */
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#endif

enum {
  ALIGNMENT = 64,
  HUGE_PAGE = 2 << 20,
  MARGIN = 64 << 10,  /* mapped on both sides of a large block, and never touched; a multiple of any page size */
  COLOURS = 64 << 10, /* the span of a large block's offsets; likewise a multiple */
  COLOUR_STEP = 89 * ALIGNMENT, /* keeps successive blocks apart within 4 KB too */
  STEP_BITS = 3,                /* eight size classes to each doubling */
  CLASS_COUNT = 64 << STEP_BITS,
  MAX_CACHED = 1 << 30,
  SLACK = 16 << 20
};

/* A cached block is in two lists, each from the newest to the oldest. */
enum { OF_CLASS, OF_ALL, LIST_COUNT };

typedef struct block {
  char *data;
  size_t capacity;
  int size_class;
  struct block *newer[LIST_COUNT], *older[LIST_COUNT];
} block;

typedef struct list {
  block *newest, *oldest;
} list;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static list classes[CLASS_COUNT], all;
static size_t cached, live, peak; /* capacities, under the mutex */
static size_t in_use; /* bytes asked for, likewise. What a host lends is left out: it may be a mapped file */
static size_t max_cached;
static size_t max_held; /* in blocks, live and cached, while there are cached ones to drop */
static size_t max_in_use;

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

static size_t smaller(uint64_t a, size_t b) { return a < b ? (size_t)a : b; }

/* A system that overcommits would grant more than its memory, or a container's, and kill the process that fills it. */
__attribute__((constructor)) static void prepare(void) {
  pthread_atfork(lock, unlock, unlock);
  const tc_limits *limits = tc_cpu_limits();
  max_cached = smaller(limits->memory / 8, MAX_CACHED);
  max_held = smaller(limits->memory / 4 * 3, SIZE_MAX / 4);
  max_in_use = smaller(limits->memory_and_swap, SIZE_MAX / 4);
}

static char *map_pages(size_t bytes, int flags) {
  void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  return pages == MAP_FAILED ? NULL : pages;
}

bool tc_cpu_has_room(size_t bytes) {
  char *pages = map_pages(bytes, MAP_NORESERVE);
  if (pages) munmap(pages, bytes);
  return pages != NULL;
}

static size_t mapped_size(size_t capacity) { return MARGIN + COLOURS + capacity + MARGIN; }

/* Maps more than is needed, and cuts off what lies around an aligned block and its margins. */
static char *map_huge(size_t capacity) {
  static atomic_size_t colour;
  size_t kept = mapped_size(capacity);
  char *pages = map_pages(kept + HUGE_PAGE, 0);
  if (!pages) return NULL;
  size_t before = -(uintptr_t)(pages + MARGIN) % HUGE_PAGE;
  if (before) munmap(pages, before);
  munmap(pages + before + kept, HUGE_PAGE - before);
  madvise(pages + before, kept, MADV_HUGEPAGE);
  ASAN_POISON_MEMORY_REGION(pages + before, kept);
  return pages + before + MARGIN + (colour += COLOUR_STEP) % COLOURS;
}

static block *new_block(size_t capacity, int size_class) {
  block *b = malloc(sizeof *b);
  if (!b) return NULL;
  *b = (block){.capacity = capacity, .size_class = size_class};
  b->data = capacity >= HUGE_PAGE ? map_huge(capacity) : aligned_alloc(ALIGNMENT, capacity);
  if (!b->data) {
    free(b);
    return NULL;
  }
  ASAN_POISON_MEMORY_REGION(b->data, capacity);
  return b;
}

/* Frees the blocks that `evict` gave. */
static void free_blocks(block *b) {
  for (block *next; b; b = next) {
    next = b->older[OF_ALL]; /* NOLINT(clang-analyzer-unix.Malloc): no block is in the chain twice */
    if (b->capacity >= HUGE_PAGE) {
      char *pages = b->data - (uintptr_t)b->data % COLOURS - MARGIN;
      ASAN_UNPOISON_MEMORY_REGION(pages, mapped_size(b->capacity));
      munmap(pages, mapped_size(b->capacity));
    } else {
      free(b->data);
    }
    free(b);
  }
}

static list *list_of(const block *b, int which) { return which == OF_ALL ? &all : &classes[b->size_class]; }

static void enter(block *b) {
  for (int i = 0; i < LIST_COUNT; i++) {
    list *l = list_of(b, i);
    b->newer[i] = NULL;
    b->older[i] = l->newest;
    *(l->newest ? &l->newest->newer[i] : &l->oldest) = b;
    l->newest = b;
  }
  cached += b->capacity;
}

static void leave(block *b) {
  for (int i = 0; i < LIST_COUNT; i++) {
    list *l = list_of(b, i);
    *(b->newer[i] ? &b->newer[i]->older[i] : &l->newest) = b->older[i];
    *(b->older[i] ? &b->older[i]->newer[i] : &l->oldest) = b->newer[i];
  }
  cached -= b->capacity;
}

/* Takes the oldest blocks out until no more than `limit` is cached, to be freed outside the lock. */
static block *evict(size_t limit) {
  block *evicted = NULL;
  while (cached > limit) {
    block *b = all.oldest;
    leave(b);
    b->older[OF_ALL] = evicted;
    evicted = b;
  }
  return evicted;
}

static void release(tc_storage *s) {
  block *b = s->owner, *evicted = b;
  ASAN_POISON_MEMORY_REGION(b->data, b->capacity);
  free(s->pending); /* see tc_cpu_leave_blank */
  b->older[OF_ALL] = NULL;
  lock();
  live -= b->capacity;
  in_use -= s->bytes;
  if (b->capacity <= max_cached) {
    enter(b);
    evicted = evict(max_cached);
  }
  unlock();
  free_blocks(evicted);
}

static void count_live(size_t capacity, size_t bytes) {
  in_use += bytes;
  live += capacity;
  if (live > peak) peak = live;
}

/* The cache gives way first, so that it never takes the process far beyond the most that it has had in use, nor
   near the end of memory. */
static block *grow(size_t bytes, size_t capacity, int size_class) {
  lock();
  bool fits = in_use + bytes <= max_in_use;
  size_t needed = live + capacity, max = needed > peak ? needed : peak;
  size_t held = smaller(max + max / 8 + SLACK, max_held);
  block *evicted = evict(held > needed ? held - needed : 0);
  unlock();
  free_blocks(evicted);
  block *b = fits ? new_block(capacity, size_class) : NULL;
  if (!b) return NULL;
  lock();
  count_live(capacity, bytes);
  unlock();
  return b;
}

static block *reuse(size_t bytes, int size_class) {
  lock();
  block *b = classes[size_class].newest;
  if (b) {
    leave(b);
    count_live(b->capacity, bytes);
  }
  unlock();
  return b;
}

bool tc_cpu_allocate(tc_call *c, tc_storage *s) {
  (void)c;
  if (s->bytes > max_in_use) return false;
  size_t last = (s->bytes - 1) | (s->bytes <= ALIGNMENT << STEP_BITS ? ALIGNMENT << STEP_BITS : 0);
  int shift = 63 - __builtin_clzll(last) - STEP_BITS;
  size_t steps = last >> shift;
  int size_class = (shift << STEP_BITS) + (int)steps;
  block *b = reuse(s->bytes, size_class);
  if (!b) b = grow(s->bytes, (steps + 1) << shift, size_class);
  if (!b) return false;
  ASAN_UNPOISON_MEMORY_REGION(b->data, s->bytes);
  s->data = b->data;
  s->owner = b;
  s->release = release;
  return true;
}

void tc_cpu_trim(void) {
  lock();
  block *evicted = evict(0);
  peak = live;
  unlock();
  free_blocks(evicted);
#ifdef __GLIBC__
  malloc_trim(0); /* it would keep the pages of small blocks that lie between live ones */
#endif
}
