/* Shared memory, and races on it. Two accesses race when different threads make them, one writes, and neither a
 * barrier nor a __syncwarp of both comes between. Each cell remembers its last write and the reads since a barrier. */
#include "ptx/machine.h"

typedef struct si_cell {
  uint64_t written, read; /* times */
  uint32_t readers;       /* lanes of the first warp to read */
  uint16_t writer, reader_base;
  uint16_t outsider; /* one more than a reading thread of another warp, or zero */
  uint8_t access;
} cell;

/* Never reset, so what earlier blocks left in the cells is older than this block's first fence. */
static uint64_t now = 1;

uint64_t si_tick(void) { return ++now; }

void si_prepare_shared(si_block *block) {
  enum { CAPACITY = SI_SHARED_OPT_IN + 16 };
  static uint8_t bytes[CAPACITY];
  static cell cells[CAPACITY];
  block->shared = bytes;
  block->cells = cells;
  block->start = block->fence = si_tick();
  si_poison(bytes, block->launch->kernel->shared_size + 16 + block->launch->dynamic_shared);
}

static bool ordered(const si_warp *w, unsigned lane, unsigned other, uint64_t time) {
  unsigned other_lane = other - w->first_thread;
  if (time < w->block->fence || other_lane == lane) return true;
  return other_lane < SI_LANES && w->synced[lane] > time && w->synced[other_lane] > time;
}

/* Two kinds of race are harmless and let through: writing the value that is there, and the plain read that starts a
 * compare-and-swap loop. */
static bool conflicts(si_access earlier, si_access later) {
  if (later <= SI_WARP_READ) return earlier != SI_COMPARE_SWAP;
  return later != SI_REWRITE && (earlier < SI_ATOMIC || later < SI_ATOMIC);
}

static _Noreturn void race(si_warp *w, const si_instruction *in, unsigned lane, const char *what, unsigned other) {
  si_fault(w, in, lane, CUDA_ERROR_LAUNCH_FAILED, "race on shared memory with a %s by thread %u", what, other);
}

static void note_read(const si_warp *w, unsigned lane, cell *c) {
  if (c->read < w->block->fence) {
    c->reader_base = (uint16_t)w->first_thread;
    c->readers = c->outsider = 0;
  }
  if (c->reader_base != w->first_thread)
    c->outsider = (uint16_t)(w->first_thread + lane + 1);
  else
    c->readers = (w->synced[lane] > c->read ? 0 : c->readers) | UINT32_C(1) << lane;
  c->read = now;
}

static void check_readers(si_warp *w, const si_instruction *in, unsigned lane, const cell *c) {
  if (c->read < w->block->fence) return;
  SI_EACH_LANE(reader, c->readers) {
    unsigned thread = c->reader_base + reader;
    if (!ordered(w, lane, thread, c->read)) race(w, in, lane, "read", thread);
  }
  if (c->outsider) race(w, in, lane, "read", c->outsider - 1U);
}

void si_note_shared(si_warp *w, const si_instruction *in, unsigned lane, const uint8_t *bytes, si_access access) {
  const si_block *block = w->block;
  int shift = __builtin_ctzll(block->launch->kernel->shared_grain);
  unsigned partner = access == SI_WARP_READ ? lane ^ 1 : lane; /* stands for the other lanes that read */
  cell *c = block->cells + ((bytes - block->shared) >> shift);
  for (const cell *end = c + (si_size_of(in->type) * in->width >> shift); c < end; c++) {
    if (c->access == SI_IN_FLIGHT && c->written >= block->start && access != SI_LANDING)
      race(w, in, lane, "cp.async that was not waited for", c->writer);
    bool is_ordered = ordered(w, lane, c->writer, c->written) && ordered(w, partner, c->writer, c->written);
    if (!is_ordered && conflicts(c->access, access)) race(w, in, lane, "write", c->writer);
    if (access <= SI_WARP_READ) {
      note_read(w, lane, c);
      if (partner != lane) note_read(w, partner, c);
      continue;
    }
    if (access != SI_COMPARE_SWAP) check_readers(w, in, lane, c);
    c->written = now;
    c->writer = (uint16_t)(w->first_thread + lane);
    c->access = (uint8_t)access;
  }
}
