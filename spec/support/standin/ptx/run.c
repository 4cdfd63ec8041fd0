/* Runs a launch: one block at a time, each warp up to the next barrier in turn. Lanes that branch apart keep their own
 * program counters; the lowest goes first, which brings them together again. */
#include "ptx/parser.h"

#include <stdarg.h>
#include <stdio.h>

unsigned si_thread_index(const si_warp *w, unsigned lane, int axis) {
  const unsigned *block = w->block->launch->block;
  unsigned thread = w->first_thread + lane;
  return axis == 0 ? thread % block[0] : axis == 1 ? thread / block[0] % block[1] : thread / block[0] / block[1];
}

void si_fault(si_warp *w, const si_instruction *in, unsigned lane, CUresult code, const char *format, ...) {
  char problem[SI_MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(problem, sizeof problem, format, arguments);
  va_end(arguments);
  si_block *block = w->block;
  block->fault = si_report(code, "kernel %s, block (%u,%u,%u), thread (%u,%u,%u): %s, at `%.*s`",
                           block->launch->kernel->name, block->index[0], block->index[1], block->index[2],
                           si_thread_index(w, lane, 0), si_thread_index(w, lane, 1), si_thread_index(w, lane, 2),
                           problem, si_statement_length(in->text), in->text);
  longjmp(block->escape, 1);
}

static const si_instruction *instruction_of(const si_warp *w, unsigned lane) {
  return &w->block->launch->kernel->code[w->pc[lane]];
}

static void park(si_warp *w, uint32_t lanes, uint32_t pc) {
  for (unsigned l = 0; l < SI_LANES; l++) w->pc[l] = si_has_lane(lanes, l) ? pc : w->pc[l];
}

static uint32_t lanes_at(const si_warp *w, uint32_t pc) {
  uint32_t lanes = 0;
  for (unsigned l = 0; l < SI_LANES; l++) lanes |= (uint32_t)(w->pc[l] == pc) << l;
  return lanes;
}

static uint32_t lowest_pc(const si_warp *w, uint32_t lanes) {
  uint32_t lowest = UINT32_MAX;
  for (unsigned l = 0; l < SI_LANES; l++) {
    uint32_t pc = w->pc[l] | ((lanes >> l & 1) - 1);
    lowest = pc < lowest ? pc : lowest;
  }
  return lowest;
}

static uint32_t guarded(const si_warp *w, const si_instruction *in) {
  const uint64_t *predicate = w->rows[in->guard];
  uint64_t lanes = 0;
  for (uint64_t l = 0; l < SI_LANES; l++) lanes |= (predicate[l] & 1) << l;
  return (uint32_t)(in->unless ? ~lanes : lanes);
}

/* Lanes reach a collective. Those whose partners are all here, or have exited, go on; the others wait.
 * Partners may meet at different __syncwarp instructions, but must share any other. */
static void arrive(si_warp *w, const si_instruction *in, uint32_t lanes) {
  uint32_t here = lanes, ready = 0;
  SI_EACH_LANE(l, w->waiting) {
    const si_instruction *other = instruction_of(w, l);
    if (other == in || (in->run == si_sync_warp && other->run == si_sync_warp)) here |= UINT32_C(1) << l;
  }
  SI_EACH_LANE(l, here) {
    const si_instruction *own = instruction_of(w, l);
    uint32_t members = (uint32_t)si_operand(w, own, own->operand_count - 1)[l];
    if (!si_has_lane(members, l))
      si_fault(w, own, l, CUDA_ERROR_ILLEGAL_INSTRUCTION, "the lane is not in its own mask");
    if (!(members & w->live & ~here)) ready |= UINT32_C(1) << l;
  }
  w->waiting = (w->waiting | lanes) & ~ready;
  if (ready) in->run(w, in, ready);
  SI_EACH_LANE(l, ready) w->pc[l]++;
}

/* An instruction that takes `lanes` away from the rest of their group. */
static void divert(si_warp *w, const si_instruction *in, uint32_t lanes, uint32_t pc) {
  park(w, lanes, in->flow == SI_BRANCH ? (uint32_t)in->offset : pc);
  if (in->flow == SI_COLLECTIVE) arrive(w, in, lanes);
  if (in->flow == SI_BARRIER) w->at_barrier |= lanes;
  if (in->flow == SI_EXIT) {
    w->live &= ~lanes;
    w->waiting = 0; /* They look again, with fewer partners to wait for. */
  }
}

/* Whether the whole warp has reached a collective that names it all, which then need not be scheduled. */
static bool meets_at_once(const si_warp *w, const si_instruction *in, uint32_t mask) {
  if (in->flow != SI_COLLECTIVE) return false;
  const uint64_t *members = si_operand(w, in, in->operand_count - 1);
  for (unsigned l = 0; l < SI_LANES; l++) mask &= (uint32_t)members[l];
  return mask == UINT32_MAX;
}

/* Runs lanes that share a program counter until they part, stop, or catch up with those at `next`. */
static void run_group(si_warp *w, uint32_t group, uint32_t pc, uint32_t next) {
  const si_instruction *code = w->block->launch->kernel->code;
  int lane_count = __builtin_popcount(group);
  while (pc < next) {
    const si_instruction *in = &code[pc];
    uint32_t mask = in->guard ? guarded(w, in) & group : group;
    si_counters.instructions += lane_count;
    if (in->takes_float64_unit && mask) si_counters.float64_instructions += SI_LANES;
    if (!mask || in->flow == SI_PLAIN || meets_at_once(w, in, mask)) {
      if (mask) in->run(w, in, mask);
      pc++;
      continue;
    }
    if (in->flow == SI_BRANCH && ++w->block->branches > si_settings.watchdog)
      si_fault(w, in, si_first_lane(mask), CUDA_ERROR_LAUNCH_TIMEOUT, "the watchdog ended an endless loop");
    if (in->flow != SI_BRANCH || mask != group) {
      park(w, group & ~mask, pc + 1);
      divert(w, in, mask, pc);
      return;
    }
    pc = (uint32_t)in->offset;
  }
  park(w, group, pc);
}

static void run_warp(si_warp *w) {
  for (uint32_t runnable; (runnable = w->live & ~(w->at_barrier | w->waiting));) {
    uint32_t pc = lowest_pc(w, runnable), group = lanes_at(w, pc) & runnable;
    run_group(w, group, pc, lowest_pc(w, runnable & ~group));
  }
  if (!w->waiting) return;
  unsigned lane = si_first_lane(w->waiting);
  si_fault(w, instruction_of(w, lane), lane, CUDA_ERROR_LAUNCH_FAILED,
           "divergent warp: lanes in the mask never arrive");
}

/* Lets the block through the barrier that it waits at. False if every thread has exited. */
static bool pass_barrier(si_block *block) {
  si_warp *first = block->warps, *end = first + block->warp_count;
  while (first < end && !first->at_barrier) first++;
  if (first == end) return false;
  unsigned lane = si_first_lane(first->at_barrier);
  uint32_t pc = first->pc[lane];
  const si_instruction *in = instruction_of(first, lane);
  for (const si_warp *w = block->warps; w < end; w++) {
    uint32_t absent = w->all & ~(w->at_barrier & lanes_at(w, pc));
    if (absent)
      si_fault(first, in, lane, CUDA_ERROR_LAUNCH_FAILED, "divergent barrier: thread %u %s",
               w->first_thread + si_first_lane(absent),
               si_has_lane(w->live, si_first_lane(absent)) ? "waits at another" : "has exited");
  }
  for (si_warp *w = block->warps; w < end; w++) {
    in->run(w, in, w->all);
    park(w, w->all, pc + 1);
    w->at_barrier = 0;
  }
  block->fence = si_tick();
  return true;
}

static void run_block(si_block *block) {
  si_prepare_shared(block);
  block->branches = 0;
  si_warp *end = block->warps + block->warp_count;
  for (si_warp *w = block->warps; w < end; w++) {
    w->live = w->all;
    w->at_barrier = w->waiting = 0;
    w->local_ready = false;
    w->flight_count = 0;
    memset(w->pc, 0, sizeof w->pc);
  }
  do {
    for (si_warp *w = block->warps; w < end; w++)
      run_warp(si_settings.block_order % 2 ? end - 1 - (w - block->warps) : w);
  } while (pass_barrier(block));
}

/* Memory for registers and local variables, which lasts from launch to launch. */
static uint8_t *workspace(size_t size) {
  enum { CACHE_LINE = 64 };
  static uint8_t *bytes;
  static size_t capacity;
  if (size > capacity) {
    bytes = si_realloc(bytes, size + CACHE_LINE);
    si_poison(bytes, size + CACHE_LINE);
    capacity = size;
  }
  return bytes + -(uintptr_t)bytes % CACHE_LINE;
}

/* Without a barrier each warp ends before the next starts, so all can use the same memory. */
static void prepare_warps(si_block *block) {
  static si_warp warps[SI_MAX_THREADS / SI_LANES];
  const si_launch *launch = block->launch;
  const si_kernel *kernel = launch->kernel;
  unsigned threads = launch->block[0] * launch->block[1] * launch->block[2];
  block->warps = warps;
  block->warp_count = (threads + SI_LANES - 1) / SI_LANES;
  size_t registers = kernel->rows * sizeof(si_row);
  size_t size = registers + si_align_up(kernel->local_size * SI_LANES, sizeof(si_row));
  size_t stride = kernel->has_barrier ? size : 0;
  uint8_t *memory = workspace(size + stride * (block->warp_count - 1));
  for (unsigned i = 0; i < block->warp_count; i++, memory += stride) {
    si_warp *w = &warps[i];
    w->rows = (si_row *)(void *)memory;
    w->local = memory + registers;
    w->constants = kernel->constants;
    w->block = block;
    w->first_thread = i * SI_LANES;
    w->all = threads - w->first_thread >= SI_LANES ? UINT32_MAX : (UINT32_C(1) << threads % SI_LANES) - 1;
  }
}

/* Blocks have no promised order. Last to first shows up a kernel that assumes the obvious one. Any other is made by
   steps of a prime that is larger than any side of a grid. */
static uint64_t nth_block(uint64_t n, uint64_t count) {
  uint64_t seed = (uint64_t)si_settings.block_order;
  return seed ? (uint64_t)(((unsigned __int128)n * UINT64_C(4294967311) + seed) % count) : count - 1 - n;
}

CUresult si_run(CUcontext context, const si_launch *launch) {
  static si_block block;
  block.context = context;
  block.launch = launch;
  prepare_warps(&block);
  if (setjmp(block.escape)) return block.fault;
  const unsigned *grid = launch->grid;
  uint64_t count = (uint64_t)grid[0] * grid[1] * grid[2];
  for (uint64_t n = 0; n < count; n++) {
    uint64_t place = nth_block(n, count);
    for (int d = 0; d < 3; place /= grid[d++]) block.index[d] = (unsigned)(place % grid[d]);
    run_block(&block);
  }
  return CUDA_SUCCESS;
}
