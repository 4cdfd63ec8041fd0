/* Decoded instructions, and the state that they act on. An instruction runs for all the active lanes of a warp. */
#ifndef STANDIN_MACHINE_H
#define STANDIN_MACHINE_H

#include "floats.h"
#include "ptx/ptx.h"

#include <setjmp.h>

/* Each state space has its own window of addresses, so a generic address is the same number as a specific one.
 * Within the shared window each variable has its own slot, so an overrun reaches no neighbour. */
enum { SI_WINDOW = 1 << 28, SI_SHARED_SLOT = 1 << 20 };
enum { SI_SHARED_BASE = SI_WINDOW, SI_LOCAL_BASE = 2 * SI_WINDOW, SI_PARAM_BASE = 3 * SI_WINDOW };

static inline si_space si_space_of(uint64_t address) {
  switch (address / SI_WINDOW) {
  case SI_SHARED_BASE / SI_WINDOW: return SI_SHARED;
  case SI_LOCAL_BASE / SI_WINDOW: return SI_LOCAL;
  case SI_PARAM_BASE / SI_WINDOW: return SI_PARAM;
  default: return SI_GLOBAL;
  }
}

/* The rows that every kernel has. An operand that is absent or ignored names the sink. */
enum { SI_SINK, SI_CARRY, SI_SCRATCH, SI_FIRST_ROW = SI_SCRATCH + 3 };
enum { SI_MAX_OPERANDS = 15 };

typedef enum { SI_PLAIN, SI_BRANCH, SI_EXIT, SI_BARRIER, SI_COLLECTIVE } si_flow;

typedef struct si_warp si_warp;
typedef struct si_instruction si_instruction;
typedef void (*si_handler)(si_warp *w, const si_instruction *in, uint32_t mask);

struct si_instruction {
  si_handler run;
  si_handler inner; /* what si_run_modified wraps */
  si_flow flow;
  int32_t guard;                     /* a predicate's row, or the sink for none */
  int32_t operands[SI_MAX_OPERANDS]; /* a row, or the complement of a constant's index */
  int32_t predicate;                 /* the p of a destination written d|p */
  int64_t offset;                    /* of an address; a branch's target; a special register's number */
  int64_t source_offset;             /* of a second address */
  si_type type, from;                /* the first and the last type in the opcode */
  si_space space;
  int rounding; /* as fenv.h names it */
  uint8_t operand_count, width;
  bool unless, inverted, integral, ftz, sat; /* @!p; an operand !p; rounding to an integer */
  bool takes_float64_unit;
  const char *text;
};

/* One row of the instruction set. */
typedef struct {
  const char *name;
  int operand_count;          /* a vector counts once */
  si_handler typed[SI_TYPES]; /* typed[SI_NO_TYPE] serves every type */
  si_flow flow;
} si_operation;

#define SI_ROW(opcode, count, ...)                                                                                     \
  { .name = (opcode), .operand_count = (count), .typed = __VA_ARGS__ }

/* Each list ends with an unnamed row. */
extern const si_operation si_integer_operations[], si_float_operations[], si_move_operations[], si_memory_operations[],
    si_warp_operations[];

/* An instruction that is known by its whole opcode. A collective one is given a member mask of the whole warp. */
typedef struct {
  const char *opcode;
  const char *operands; /* for each: a vector's length, or a for an address, n for a number, r for a register */
  int target;           /* the first architecture that has it */
  si_flow flow;
  si_handler run;
} si_form;

extern const si_form si_tensor_core_forms[], si_async_copy_forms[];

typedef struct {
  CUcontext context;
  const si_launch *launch;
  unsigned index[3];
  si_warp *warps;
  size_t warp_count;
  uint8_t *shared;
  struct si_cell *cells;
  uint64_t start, fence; /* the times of the block's start, and of its last barrier */
  int64_t branches;      /* for the watchdog */
  CUresult fault;
  jmp_buf escape;
} si_block;

struct si_warp {
  si_row *rows, *constants;
  si_block *block;
  unsigned first_thread;
  uint32_t all, live, at_barrier, waiting; /* waiting: at a warp-wide instruction, for other lanes */
  uint32_t pc[SI_LANES];
  uint64_t synced[SI_LANES];  /* the time of each lane's last __syncwarp */
  uint32_t commits[SI_LANES]; /* each lane's count of cp.async.commit_group */
  struct si_flight *flights;
  size_t flight_count;
  uint8_t *local;
  bool local_ready;
};

static inline uint64_t *si_operand(const si_warp *w, const si_instruction *in, int i) {
  int32_t row = in->operands[i];
  return row < 0 ? w->constants[~row] : w->rows[row];
}

static inline unsigned si_size_of(si_type type) {
  static const uint8_t sizes[SI_TYPES] = {0, 1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 4, 4, 8};
  return sizes[type];
}

static inline bool si_is_float(si_type type) { return type >= SI_F16; }
static inline bool si_is_signed(si_type t) { return t == SI_S8 || t == SI_S16 || t == SI_S32 || t == SI_S64; }
static inline si_format si_format_of(si_type t) { return t == SI_F16 || t == SI_F16X2 ? SI_HALF : SI_BFLOAT; }

/* Extends the low bits of `value` to 64, as its type says. */
static inline uint64_t si_extend(uint64_t value, si_type type) {
  unsigned spare = 64 - 8 * si_size_of(type);
  return si_is_signed(type) ? (uint64_t)((int64_t)(value << spare) >> spare) : value << spare >> spare;
}

static inline unsigned si_first_lane(uint32_t mask) { return (unsigned)__builtin_ctz(mask); }
static inline bool si_has_lane(uint32_t mask, unsigned lane) { return mask >> lane & 1; }

#define SI_EACH_LANE(lane, mask)                                                                                       \
  for (uint32_t lane##_rest = (mask), lane; lane##_rest && (lane = si_first_lane(lane##_rest), 1);                     \
       lane##_rest &= lane##_rest - 1)

/* Defines a handler that sets its first operand to `expression` of the next four: a, b, c and d, each of type T,
 * read from a register by `read`. A full warp takes a loop that compilers vectorise. */
#define SI_LANEWISE(name, T, read, expression)                                                                         \
  static inline uint64_t name##_lane(const si_instruction *in, T a, T b, T c, T d) {                                   \
    (void)in, (void)a, (void)b, (void)c, (void)d;                                                                      \
    return (expression);                                                                                               \
  }                                                                                                                    \
  static void name(si_warp *w, const si_instruction *in, uint32_t mask) {                                              \
    uint64_t *out = si_operand(w, in, 0);                                                                              \
    const uint64_t *a = si_operand(w, in, 1), *b = si_operand(w, in, 2);                                               \
    const uint64_t *c = si_operand(w, in, 3), *d = si_operand(w, in, 4);                                               \
    if (mask != UINT32_MAX) {                                                                                          \
      SI_EACH_LANE(l, mask) out[l] = name##_lane(in, read(a[l]), read(b[l]), read(c[l]), read(d[l]));                  \
      return;                                                                                                          \
    }                                                                                                                  \
    si_row result;                                                                                                     \
    for (int l = 0; l < SI_LANES; l++) result[l] = name##_lane(in, read(a[l]), read(b[l]), read(c[l]), read(d[l]));    \
    memcpy(out, result, sizeof result);                                                                                \
  }

/* run.c: reports what a thread did wrong, and ends the launch. */
_Noreturn void si_fault(si_warp *w, const si_instruction *in, unsigned lane, CUresult code, const char *format, ...)
    SI_PRINTF(5);
/* A thread's coordinate in its block. */
unsigned si_thread_index(const si_warp *w, unsigned lane, int axis);

/* float.c: applies a rounding direction, .ftz and .sat around in->inner. */
void si_run_modified(si_warp *w, const si_instruction *in, uint32_t mask);

/* move.c: the number of a special register, such as %tid.x, or -1. */
int si_find_special(si_token name);

/* race.c. A rewrite stores the bytes that were there already. A warp's read hands them to other lanes.
 * An asynchronous copy is in flight from its start, and lands at its wait. */
typedef enum {
  SI_READ,
  SI_WARP_READ,
  SI_WRITE,
  SI_REWRITE,
  SI_IN_FLIGHT,
  SI_LANDING,
  SI_ATOMIC,
  SI_COMPARE_SWAP
} si_access;
void si_prepare_shared(si_block *block);
void si_note_shared(si_warp *w, const si_instruction *in, unsigned lane, const uint8_t *bytes, si_access access);
/* A time later than every access so far. */
uint64_t si_tick(void);

/* warp.c */
void si_sync_warp(si_warp *w, const si_instruction *in, uint32_t mask);

#endif
