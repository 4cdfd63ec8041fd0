/* One call into the library: its failure, its temporaries, and the state of the program that made it.

   Nothing below the binding jumps, prints or exits. A function that fails leaves a message here and returns NULL or
   false. A tensor that a function returns is held by the call until the enclosing scope closes. */
#pragma once

#include "core/device.h"
#include "core/dtype.h"

#include <stdatomic.h>

typedef struct tc_tensor tc_tensor;
typedef struct tc_memory tc_memory;
typedef struct tc_call tc_call;
typedef struct tc_observer tc_observer;

/* A stream of random numbers: the Philox key, and the first counter that has not been used. */
typedef struct tc_generator {
  uint64_t seed, offset;
} tc_generator;

typedef enum tc_urgency {
  TC_COLLECT_IF_DUE, /* the collector's pacing decides */
  TC_COLLECT_ALL     /* an allocation has failed */
} tc_urgency;

/* How exact a float32 product must be. Below the highest, a GPU may round the factors to TF32. */
typedef enum tc_precision { TC_HIGHEST, TC_HIGH, TC_MEDIUM } tc_precision;

/* What belongs to one Lua state. It owns no memory. */
typedef struct tc_state {
  const tc_memory *cpu, *cuda;
  tc_dtype default_dtype;
  tc_device default_device;
  tc_precision matmul_precision;
  bool deterministic; /* every result must have the same bits on every run */
  int threads;        /* 0 until the program sets it */
  tc_generator generator;
  size_t allocated;         /* bytes asked for, on any device, since the collector last looked */
  uint64_t unverified_gpus; /* a bit for each GPU with a check that no wait has yet reported on */
  /* For each GPU, those of the unverified ones whose data has reached it. A wait for it reports on them too. */
  uint64_t gpu_sources[TC_MAX_GPUS];
  uint64_t failed_checks; /* how many waits have found one */
  /* Set by waits for overlapped copies, a bit for each GPU: the copy failed; a check had failed before the copy. */
  _Atomic uint64_t lost_gpus, suspect_gpus;
  struct tc_cached_cast *casts;       /* see autograd/casts.h */
  uint64_t cast_round;                /* likewise */
  const tc_observer *observer;        /* NULL unless a profile is being taken */
  struct tc_recording *recording;     /* NULL unless a CUDA graph is being recorded: see backend/recording.h */
  uint32_t recording_number;          /* which no other recording has; 0 with none */
  struct tc_recording *replaying;     /* the graph whose variables may be set */
  const struct tc_gpu *capturing_gpu; /* the backend's, during a recording */
  const char *refusal;                /* why the recording cannot take what this call has done; or NULL */
  uint64_t gpu_uses;                  /* grows with all work on a GPU */
  tc_device last_gpu;                 /* of that work */
  struct tc_recording *graphs;        /* all that it has */
  /* Gives the memory of a device's graphs back, and says whether there were any. NULL before the first graph. */
  bool (*drop_graphs)(struct tc_state *state, tc_device device);
  /* Frees dead handles. It runs finalizers, which may call the library: never call it under a lock. */
  void (*collect)(tc_call *c, tc_urgency urgency);
  bool (*interrupted)(const struct tc_state *state); /* whether the user has asked to stop */
} tc_state;

/* Why a call failed. Code that treats failures differently looks at this: the message is for people. */
typedef enum tc_failure {
  TC_NO_FAILURE,
  TC_ERROR,         /* any that is not listed below */
  TC_BAD_ARGUMENT,  /* the binding could not read a Lua value, and the message names it */
  TC_OUT_OF_MEMORY, /* on any device */
  TC_INTERRUPTED    /* by Ctrl-C */
} tc_failure;

struct tc_call {
  tc_state *state;
  const char *op; /* the public operation; a static string */
  tc_failure failed;
  bool grad_enabled;
  bool defers; /* elementwise results may be left for later: see fusion.h */
  size_t held_count, held_capacity;
  tc_tensor **held, *first_held[16];
  /* After a failure, which users see as "failed_op: message". A late GPU check blames an earlier operation. */
  const char *failed_op;
  char message[1024];
};

static inline void tc_call_begin(tc_call *c, tc_state *state, const char *op) {
  c->state = state;
  c->op = op;
  c->failed = TC_NO_FAILURE;
  c->grad_enabled = true;
  c->defers = false;
  c->held = c->first_held;
  c->held_count = 0;
  c->held_capacity = sizeof c->first_held / sizeof(tc_tensor *);
}

/* The dtype that a number gets by itself. */
static inline tc_dtype tc_natural_dtype(const tc_call *c, tc_kind kind) {
  if (kind == TC_KIND_COMPLEX) return tc_complex_dtype(c->state->default_dtype);
  return kind == TC_KIND_FLOAT ? c->state->default_dtype : kind == TC_KIND_INTEGER ? TC_INT64 : TC_BOOL;
}

/* Records the failure, unless there is one already. Returns NULL, which is also false. */
void *tc_fail_as(tc_call *c, tc_failure failure, const char *format, ...) __attribute__((format(printf, 3, 4), cold));
#define tc_fail(c, ...) tc_fail_as(c, TC_ERROR, __VA_ARGS__)

/* For a caller that has another way to go on. The message stays until the next failure. */
static inline void tc_clear_failure(tc_call *c) { c->failed = TC_NO_FAILURE; }
