/* cp.async, from global to shared memory. A copy may land at any time between its start and the wait that covers it, so
 * it counts as a write at both ends, and touching its target in between is a fault. */
#include "ptx/access.h"
#include "ptx/parser.h"

/* One instruction's copies that have not been waited for. */
typedef struct si_flight {
  const si_instruction *in;
  uint32_t lanes, group[SI_LANES];
  uint8_t *target[SI_LANES];
} flight;

/* The operands are the target, the source, the size and, optionally, how many bytes to read. The rest become zeros. */
static void start(si_warp *w, const si_instruction *in, uint32_t mask) {
  size_t size = si_access_size(in);
  const uint64_t *lengths = si_operand(w, in, in->operand_count - 1);
  si_instruction source = *in;
  source.space = SI_GLOBAL;
  source.offset = in->source_offset;
  uint32_t whole = 0;
  SI_EACH_LANE(l, mask) whole |= (uint32_t)((uint32_t)lengths[l] == size) << l;
  si_targets to, from = {0};
  si_locate(w, in, mask, 0, true, &to);
  if (whole) si_locate(w, &source, whole, 1, false, &from);
  si_counters.bytes_read += si_global_bytes(in, &from);

  flight *f = SI_PUSH(w->flights, w->flight_count);
  *f = (flight){.in = in, .lanes = mask};
  SI_EACH_LANE(l, mask) {
    uint32_t length = (uint32_t)lengths[l];
    if (length > size) si_fault(w, in, l, CUDA_ERROR_ILLEGAL_INSTRUCTION, "the source is longer than the copy");
    if (length && length < size) {
      CUdeviceptr address = si_operand(w, in, 1)[l] + (uint64_t)source.offset;
      if (address % size)
        si_fault(w, in, l, CUDA_ERROR_MISALIGNED_ADDRESS, "0x%llx is not aligned to %zu", address, size);
      from.at[l] = si_reach(w->block->context, address, length);
      if (!from.at[l]) si_fault(w, in, l, CUDA_ERROR_ILLEGAL_ADDRESS, "%s", si_explain(address, length));
      si_counters.bytes_read += length;
    }
    si_note_shared(w, in, l, to.at[l], SI_IN_FLIGHT);
    if (length < size) memset(to.at[l], 0, size);
    if (length) memcpy(to.at[l], from.at[l], length);
    f->group[l] = w->commits[l];
    f->target[l] = to.at[l];
  }
}

static void commit(si_warp *w, const si_instruction *in, uint32_t mask) {
  (void)in;
  SI_EACH_LANE(l, mask) w->commits[l]++;
}

/* Lands each thread's committed groups, but for the latest few. */
static void land(si_warp *w, uint32_t mask, uint64_t latest) {
  size_t kept = 0;
  for (size_t i = 0; i < w->flight_count; i++) {
    flight *f = &w->flights[i];
    SI_EACH_LANE(l, f->lanes & mask) {
      if (f->group[l] + latest >= w->commits[l]) continue;
      si_note_shared(w, f->in, l, f->target[l], SI_LANDING);
      f->lanes &= ~(UINT32_C(1) << l);
    }
    if (f->lanes) w->flights[kept++] = *f;
  }
  w->flight_count = kept;
}

static void wait_group(si_warp *w, const si_instruction *in, uint32_t mask) { land(w, mask, si_operand(w, in, 0)[0]); }

static void wait_all(si_warp *w, const si_instruction *in, uint32_t mask) {
  commit(w, in, mask);
  land(w, mask, 0);
}

/* clang-format off */
#define COPIES(opcode) \
  {opcode, "aan", 80, SI_PLAIN, start}, {opcode, "aann", 80, SI_PLAIN, start}, {opcode, "aanr", 80, SI_PLAIN, start}

const si_form si_async_copy_forms[] = {
  COPIES("cp.async.ca.shared.global"),
  COPIES("cp.async.cg.shared.global"),
  {"cp.async.commit_group", "",  80, SI_PLAIN, commit},
  {"cp.async.wait_group",   "n", 80, SI_PLAIN, wait_group},
  {"cp.async.wait_all",     "",  80, SI_PLAIN, wait_all},
  {0},
};
/* clang-format on */
