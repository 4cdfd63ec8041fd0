/* Loads, stores and atomics. Every address is checked for alignment, state space, bounds and owner. */
#include "ptx/access.h"

#include "ptx/parser.h"

/* Lanes this close together are checked as one range. */
enum { NEARBY = 64 << 10 };

static uint8_t *within(uint8_t *bytes, size_t extent, uint64_t offset, size_t size) {
  return offset + size <= extent ? bytes + offset : NULL;
}

static uint8_t *reach_shared(const si_block *block, uint64_t offset, size_t size) {
  const si_kernel *kernel = block->launch->kernel;
  size_t slot = offset / SI_SHARED_SLOT;
  if (slot >= kernel->shared_count) return NULL;
  si_extent dynamic = {si_align_up(kernel->shared_size, 16), block->launch->dynamic_shared};
  si_extent variable = slot ? kernel->shared[slot] : dynamic;
  return within(block->shared + variable.offset, variable.size, offset % SI_SHARED_SLOT, size);
}

static uint8_t *reach_local(si_warp *w, unsigned lane, uint64_t offset, size_t size) {
  size_t frame = w->block->launch->kernel->local_size;
  if (!w->local_ready) si_poison(w->local, frame * SI_LANES);
  w->local_ready = true;
  return within(w->local + lane * frame, frame, offset, size);
}

/* The parameters of device functions are in local memory, and constants in global memory. */
static bool space_allows(const si_instruction *in, si_space actual, bool writes) {
  if (writes && (actual == SI_PARAM || in->space == SI_CONST)) return false;
  return in->space == SI_GENERIC || in->space == actual || (in->space == SI_PARAM && actual == SI_LOCAL) ||
         (in->space == SI_CONST && actual == SI_GLOBAL);
}

static uint8_t *reach(si_warp *w, unsigned lane, uint64_t address, size_t size) {
  const si_launch *launch = w->block->launch;
  switch (si_space_of(address)) {
  case SI_SHARED: return reach_shared(w->block, address - SI_SHARED_BASE, size);
  case SI_LOCAL: return reach_local(w, lane, address - SI_LOCAL_BASE, size);
  case SI_PARAM:
    return within((uint8_t *)launch->parameters, launch->kernel->parameter_size, address - SI_PARAM_BASE, size);
  default: return si_reach(w->block->context, address, size);
  }
}

static uint8_t *locate_lane(si_warp *w, const si_instruction *in, unsigned lane, uint64_t address, bool writes) {
  static const char *const names[] = {[SI_SHARED] = "shared", [SI_LOCAL] = "local", [SI_PARAM] = "parameter"};
  size_t size = si_access_size(in);
  si_space space = si_space_of(address);
  if (!space_allows(in, space, writes))
    si_fault(w, in, lane, CUDA_ERROR_ILLEGAL_ADDRESS, "0x%llx is outside the state space", (CUdeviceptr)address);
  uint8_t *bytes = reach(w, lane, address, size);
  if (!bytes && space == SI_GLOBAL) si_fault(w, in, lane, CUDA_ERROR_ILLEGAL_ADDRESS, "%s", si_explain(address, size));
  if (!bytes) si_fault(w, in, lane, CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds of %s memory", names[space]);
  if (address & (size - 1))
    si_fault(w, in, lane, CUDA_ERROR_MISALIGNED_ADDRESS, "0x%llx is not aligned to %zu", (CUdeviceptr)address, size);
  return bytes;
}

/* The common case, in one check: aligned addresses that lie together in one allocation or variable. */
static bool locate_together(si_warp *w, const si_instruction *in, uint32_t mask, const uint64_t *base, bool writes,
                            si_targets *t) {
  uint64_t first = base[si_first_lane(mask)], bits = 0;
  int64_t below = 0, above = 0;
  for (unsigned l = 0; l < SI_LANES; l++) {
    int64_t distance = si_has_lane(mask, l) ? (int64_t)(base[l] - first) : 0;
    below = distance < below ? distance : below;
    above = distance > above ? distance : above;
    bits |= (uint64_t)distance;
  }
  size_t size = si_access_size(in);
  uint64_t lowest = first + (uint64_t)below + (uint64_t)in->offset;
  si_space space = si_space_of(lowest);
  if (below < -NEARBY || above > NEARBY || (bits | lowest) & (size - 1) || !space_allows(in, space, writes))
    return false;
  uint8_t *bytes = reach(w, 0, lowest, (size_t)(above - below) + size);
  if (!bytes) return false;
  size_t frame = space == SI_LOCAL ? w->block->launch->kernel->local_size : 0;
  for (unsigned l = 0; l < SI_LANES; l++)
    t->at[l] = bytes + (si_has_lane(mask, l) ? base[l] - first - (uint64_t)below + l * frame : 0);
  t->shared = space == SI_SHARED ? mask : 0;
  t->global = space == SI_GLOBAL ? mask : 0;
  return true;
}

static void locate_apart(si_warp *w, const si_instruction *in, uint32_t mask, const uint64_t *base, bool writes,
                         si_targets *t) {
  *t = (si_targets){0};
  SI_EACH_LANE(l, mask) {
    uint64_t address = base[l] + (uint64_t)in->offset;
    t->at[l] = locate_lane(w, in, l, address, writes);
    t->shared |= (uint32_t)(si_space_of(address) == SI_SHARED) << l;
    t->global |= (uint32_t)(si_space_of(address) == SI_GLOBAL) << l;
  }
}

/* Shared memory serves 128 bytes at a time, to as many lanes as ask for that much. Different words of one bank take
 * a turn each. Gives the turns beyond the first. */
static int bank_conflicts(const si_block *block, size_t size, const si_targets *t) {
  unsigned shift = size < 4 ? 2 : (unsigned)__builtin_ctzll(size), together = 128 >> shift;
  int conflicts = 0;
  for (unsigned first = 0; first < SI_LANES; first += together) {
    uint32_t words[SI_LANES][SI_LANES];
    uint8_t counts[SI_LANES] = {0}, turns = 1;
    SI_EACH_LANE(l, t->shared & UINT32_MAX >> (SI_LANES - together) << first) {
      uint32_t word = (uint32_t)(t->at[l] - block->shared) >> shift, bank = word & (together - 1), i = 0;
      while (i < counts[bank] && words[bank][i] != word) i++;
      if (i == counts[bank]) words[bank][counts[bank]++] = word;
      if (counts[bank] > turns) turns = counts[bank];
    }
    conflicts += turns - 1;
  }
  return conflicts;
}

void si_locate(si_warp *w, const si_instruction *in, uint32_t mask, int operand, bool writes, si_targets *t) {
  const uint64_t *base = si_operand(w, in, operand);
  if (!locate_together(w, in, mask, base, writes, t)) locate_apart(w, in, mask, base, writes, t);
  if (t->shared) si_counters.bank_conflicts += bank_conflicts(w->block, si_access_size(in), t);
}

int64_t si_global_bytes(const si_instruction *in, const si_targets *t) {
  if (!t->global) return 0;
  uint32_t repeats = 0;
  for (unsigned l = 1; l < SI_LANES; l++) repeats |= (uint32_t)(t->at[l] == t->at[l - 1]) << l;
  return __builtin_popcount(t->global & ~(repeats & t->global << 1)) * (int64_t)si_access_size(in);
}

#define GATHER(T)                                                                                                      \
  SI_EACH_LANE(l, mask) {                                                                                              \
    T value;                                                                                                           \
    memcpy(&value, t.at[l] + i * sizeof value, sizeof value);                                                          \
    out[l] = (uint64_t)value;                                                                                          \
  }

static void load(si_warp *w, const si_instruction *in, uint32_t mask) {
  si_targets t;
  si_locate(w, in, mask, in->width, false, &t);
  si_counters.bytes_read += si_global_bytes(in, &t);
  SI_EACH_LANE(l, t.shared) si_note_shared(w, in, l, t.at[l], SI_READ);
  for (size_t i = 0; i < in->width; i++) {
    uint64_t *out = si_operand(w, in, (int)i);
    switch (si_size_of(in->type)) {
    case 1: GATHER(uint8_t) break;
    case 2: GATHER(uint16_t) break;
    case 4: GATHER(uint32_t) break;
    default: GATHER(uint64_t) break;
    }
    if (si_is_signed(in->type)) SI_EACH_LANE(l, mask) out[l] = si_extend(out[l], in->type);
  }
}

static void store_shared(si_warp *w, const si_instruction *in, unsigned lane, uint8_t *at) {
  uint8_t bytes[4 * sizeof(uint64_t)];
  size_t size = si_size_of(in->type);
  for (size_t i = 0; i < in->width; i++) memcpy(bytes + i * size, &si_operand(w, in, (int)i + 1)[lane], size);
  si_note_shared(w, in, lane, at, memcmp(at, bytes, si_access_size(in)) == 0 ? SI_REWRITE : SI_WRITE);
  memcpy(at, bytes, si_access_size(in));
}

#define SCATTER(size) SI_EACH_LANE(l, mask & ~t.shared) memcpy(t.at[l] + i * (size), &values[l], size);

static void store(si_warp *w, const si_instruction *in, uint32_t mask) {
  si_targets t;
  si_locate(w, in, mask, 0, true, &t);
  si_counters.bytes_written += si_global_bytes(in, &t);
  SI_EACH_LANE(l, t.shared) store_shared(w, in, l, t.at[l]);
  for (size_t i = 0; i < in->width; i++) {
    const uint64_t *values = si_operand(w, in, (int)i + 1);
    switch (si_size_of(in->type)) {
    case 1: SCATTER(1) break;
    case 2: SCATTER(2) break;
    case 4: SCATTER(4) break;
    default: SCATTER(8) break;
    }
  }
}

/* ---- Atomics ---- */

typedef enum { ADD, MIN, MAX, AND, OR, XOR, INC, DEC, EXCH, CAS } update;

static uint64_t add_narrow(uint64_t a, uint64_t b, si_format format) {
  return si_narrow((double)si_widen((uint16_t)a, format) + si_widen((uint16_t)b, format), format);
}

/* In global memory, and only there, a single-precision atomic sum flushes subnormals. */
static uint64_t add(si_type type, uint64_t a, uint64_t b, bool shared) {
  si_format format = si_format_of(type);
  switch (type) {
  case SI_F64: return si_f64_bits(si_f64(a) + si_f64(b));
  case SI_F32:
    if (shared) return si_f32_bits(si_f32(a) + si_f32(b));
    return si_flush_f32(si_f32_bits(si_f32(si_flush_f32(a)) + si_f32(si_flush_f32(b))));
  case SI_F16:
  case SI_BF16: return add_narrow(a, b, format);
  case SI_F16X2:
  case SI_BF16X2: return add_narrow(a, b, format) | add_narrow(a >> 16, b >> 16, format) << 16;
  default: return a + b;
  }
}

static uint64_t updated(update kind, si_type type, uint64_t old, uint64_t b, uint64_t c, bool shared) {
  bool less = si_is_signed(type) ? (int64_t)b < (int64_t)old : b < old;
  switch (kind) {
  case ADD: return add(type, old, b, shared);
  case MIN: return less ? b : old;
  case MAX: return less ? old : b;
  case AND: return old & b;
  case OR: return old | b;
  case XOR: return old ^ b;
  case INC: return old >= b ? 0 : old + 1;
  case DEC: return old == 0 || old > b ? b : old - 1;
  case EXCH: return b;
  default: return old == b ? c : old;
  }
}

/* `address` is the place of that operand: 1 in atom, and 0 in red, which returns nothing. */
static void run_atomic(si_warp *w, const si_instruction *in, uint32_t mask, update kind, int address) {
  si_targets t;
  si_locate(w, in, mask, address, true, &t);
  si_counters.bytes_read += si_global_bytes(in, &t);
  si_counters.bytes_written += si_global_bytes(in, &t);
  const uint64_t *b = si_operand(w, in, address + 1), *c = si_operand(w, in, address + 2);
  uint64_t *out = address ? si_operand(w, in, 0) : w->rows[SI_SINK];
  SI_EACH_LANE(l, mask) {
    bool shared = si_has_lane(t.shared, l);
    if (shared) si_note_shared(w, in, l, t.at[l], kind == CAS ? SI_COMPARE_SWAP : SI_ATOMIC);
    uint64_t old = 0;
    memcpy(&old, t.at[l], si_access_size(in));
    uint64_t value = updated(kind, in->type, si_extend(old, in->type), si_extend(b[l], in->type), c[l], shared);
    memcpy(t.at[l], &value, si_access_size(in));
    out[l] = old;
  }
}

#define ATOMIC(name, kind, address)                                                                                    \
  static void name(si_warp *w, const si_instruction *in, uint32_t mask) { run_atomic(w, in, mask, kind, address); }
#define BOTH(kind) ATOMIC(atom_##kind, kind, 1) ATOMIC(red_##kind, kind, 0)
BOTH(ADD)
BOTH(MIN)
BOTH(MAX)
BOTH(AND)
BOTH(OR)
BOTH(XOR)
BOTH(INC)
BOTH(DEC)
ATOMIC(exchange, EXCH, 1)
ATOMIC(compare_and_swap, CAS, 1)

/* clang-format off */
#define ROWS(name, kind) SI_ROW("atom." name, 3, {atom_##kind}), SI_ROW("red." name, 2, {red_##kind})

const si_operation si_memory_operations[] = {
  SI_ROW("ld", 2, {load}),
  SI_ROW("ldu", 2, {load}),
  SI_ROW("st", 2, {store}),
  SI_ROW("atom.exch", 3, {exchange}),
  SI_ROW("atom.cas", 4, {compare_and_swap}),
  ROWS("add", ADD), ROWS("min", MIN), ROWS("max", MAX), ROWS("inc", INC), ROWS("dec", DEC),
  ROWS("and", AND), ROWS("or", OR), ROWS("xor", XOR),
  {0},
};
/* clang-format on */
