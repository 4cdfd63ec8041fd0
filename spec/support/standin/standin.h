/* What the parts of the stand-in GPU share: the driver, the PTX interpreter, the libraries and the Lua module.
 * One lock guards everything. Each entry point takes it, and every si_ function expects it to be held. */
#ifndef STANDIN_H
#define STANDIN_H

#include <cuda.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SI_COUNT(array) (sizeof(array) / sizeof *(array))
#define SI_PRINTF(n) __attribute__((format(printf, n, (n) + 1)))
#define SI_TRY(call)                                                                                                   \
  do {                                                                                                                 \
    CUresult failure = (call);                                                                                         \
    if (failure) return failure;                                                                                       \
  } while (0)

/* Repeated, these bits are a NaN in every float format and a huge value in every wide integer. */
#define SI_POISON UINT64_C(0x7FF77FF77FF77FF7)

enum { SI_MAX_DEVICES = 8, SI_MAX_THREADS = 1024, SI_SHARED_DEFAULT = 48 << 10, SI_SHARED_OPT_IN = 227 << 10 };
enum { SI_BLOCK_REGISTERS = 65536, SI_MAX_BLOCK_Z = 64, SI_MAX_GRID_YZ = 65535 };

/* ---- control.c: settings, counters, injected failures and reports ---- */

/* clang-format off */
/*  name            default            may change after start-up */
#define SI_SETTINGS(X) \
  X(memory,          INT64_C(4) << 30, true) \
  X(devices,         2,                false) \
  X(driver_version,  CUDA_VERSION,     false) \
  X(capability,      90,               false) \
  X(multiprocessors, 4,                false) \
  X(init_result,     0,                false) \
  X(peer_access,     1,                false) \
  X(watchdog,        500000000,        true) \
  X(schedule,        0,                true) \
  X(block_order,     0,                true) \
  X(races,           1,                true) \
  X(quiet,           0,                true)

#define SI_COUNTERS(X) \
  X(launches) X(blas_calls) X(memsets) X(waits) X(modules) X(instructions) X(float64_instructions) X(errors) \
  X(graph_launches) X(graphs) X(graphs_destroyed) \
  X(copies_to_device) X(copies_to_host) X(copies_on_device) X(copies_between_devices) \
  X(dnn_calls) X(dnn_rankings) X(dnn_descriptors) X(dnn_workspace_bytes) X(dnn_nondeterministic_calls) X(dnn_inexact_calls) \
  X(tensor_core_products) \
  X(tensor_core_instructions) X(bank_conflicts) X(bytes_read) X(bytes_written) \
  X(bytes_to_device) X(bytes_to_host) X(allocations) X(frees) X(host_allocations) X(host_frees)

#define SI_SETTING_FIELD(name, initial, changes) int64_t name;
#define SI_COUNTER_FIELD(name) int64_t name;
extern struct si_settings { SI_SETTINGS(SI_SETTING_FIELD) } si_settings;
extern struct si_counters { SI_COUNTERS(SI_COUNTER_FIELD) } si_counters;
/* clang-format on */

enum { SI_MESSAGE_SIZE = 512 };
extern char si_last_report[SI_MESSAGE_SIZE];

/* Takes the lock until the enclosing block ends, and names the caller in reports. */
#define SI_LOCK() __attribute__((cleanup(si_unlock), unused)) int locked = si_lock(__func__)
int si_lock(const char *entry_point);
void si_unlock(const int *locked);

/* Records and prints what the caller did wrong. Returns `code`. */
CUresult si_report(CUresult code, const char *format, ...) SI_PRINTF(2);

/* Makes `times` calls of `function` return `code`, once `after` more have succeeded. Negative times never end. */
bool si_inject(const char *function, int code, int64_t after, int64_t times);
int si_injected(const char *function);
bool si_was_called(const char *function);
void si_clear_injections(void);

/* The most shared memory that a block may opt in to on this architecture. */
static inline int si_shared_opt_in(void) {
  int64_t sm = si_settings.capability;
  if (sm == 80 || sm == 87) return 163 << 10;
  return sm < 80 ? 64 << 10 : sm < 90 || sm >= 120 ? 99 << 10 : SI_SHARED_OPT_IN;
}

/* Zeroed host memory for the stand-in's own use. Aborts when there is none. */
void *si_calloc(size_t size);
void *si_realloc(void *block, size_t size);

/* ---- context.c: handles and contexts ---- */

typedef enum {
  SI_DEAD,
  SI_CONTEXT = 0x51C0,
  SI_STREAM,
  SI_EVENT,
  SI_GRAPH,
  SI_GRAPH_EXEC,
  SI_MODULE,
  SI_FUNCTION,
  SI_BLAS,
  SI_DNN,
  SI_SOLVER,
  SI_COMMUNICATOR,
  SI_SYEVJ_SETTINGS,
  SI_GESVDJ_SETTINGS
} si_kind;

/* The start of every object that a caller holds. None is ever freed, so a stale one is always recognised. */
typedef struct si_handle {
  si_kind kind;
  CUcontext context;
  void (*release)(struct si_handle *); /* optional: runs when the handle dies */
  struct si_handle *next;
} si_handle;

struct CUctx_st {
  si_handle handle;
  CUdevice device;
  int retained;     /* above zero only for a primary context */
  CUresult fault;   /* sticky: every later call returns it */
  CUstream streams; /* the legacy default stream, then the others */
  CUcontext peers[SI_MAX_DEVICES];
};

void *si_new_handle(si_kind kind, CUcontext context, size_t size);
void si_retire(si_handle *handle);
CUresult si_check_handle(const void *handle, si_kind kind);
/* As si_check_handle, and the handle must belong to the current context. */
CUresult si_check_owned(const void *handle, si_kind kind);
CUcontext si_current(void);
void si_each_context(void (*visit)(CUcontext, void *), void *data);

typedef enum { SI_NEEDS_NOTHING, SI_NEEDS_INIT, SI_NEEDS_CONTEXT } si_needs;
CUresult si_check_state(si_needs needs);
CUresult si_check_device(CUdevice device);

/* The first statement of a driver entry point. */
#define SI_ENTER(needs)                                                                                                \
  SI_LOCK();                                                                                                           \
  SI_TRY(si_check_state(needs));                                                                                       \
  SI_TRY((CUresult)si_injected(__func__))

#define SI_REQUIRE(condition)                                                                                          \
  do {                                                                                                                 \
    if (!(condition)) return si_report(CUDA_ERROR_INVALID_VALUE, "needs %s", #condition);                              \
  } while (0)

/* ---- stream.c: deferred work ---- */

/* Runs at a wait. A failure becomes the context's sticky error. */
typedef CUresult (*si_job)(CUcontext context, void *payload);

CUstream si_new_stream(CUcontext context, bool blocking);
bool si_is_blocking(CUstream stream);
/* Checks a caller's stream, and replaces the default stream's aliases by the current context's own. */
CUresult si_resolve_stream(CUstream *stream);
/* Queues a job. Returns `size` bytes, for the caller to fill, that the job will receive. */
void *si_enqueue(CUstream stream, si_job job, size_t size);
/* Later work on `stream` follows all that `other` holds at this moment. */
void si_order_after(CUstream stream, CUstream other);
/* Runs the next job, if there is one, as a GPU would by itself: the host has waited for nothing. */
bool si_run_one(CUstream stream);
CUresult si_wait_stream(CUstream stream);
CUresult si_wait_context(CUcontext context);
int64_t si_pending(CUcontext context);

/* ---- module.c: launches ---- */

/* Gives the size of the job's payload, which the second fills. */
CUresult si_check_launch(const CUDA_KERNEL_NODE_PARAMS *kernel, size_t *size);
void si_write_launch(const CUDA_KERNEL_NODE_PARAMS *kernel, void *payload);

/* ---- graph.c: capture. A graph runs a copy of a job many times, so a payload is plain bytes. ---- */

/* As si_enqueue, but NULL unless the stream is being captured. The second says that the last job is a kernel. */
void *si_capture(CUstream stream, si_job job, size_t size);
void si_capture_kernel(CUstream stream, const CUDA_KERNEL_NODE_PARAMS *kernel);
/* Whether captures leave the stream usable. */
CUresult si_check_capture(CUstream stream);
/* These fail for a call that a capture forbids, and invalidate it: one of the stream, any in the context, or any whose
 * mode forbids allocation. */
CUresult si_refuse_captured(CUstream stream, const char *why);
CUresult si_refuse_captures_in(CUcontext context);
CUresult si_check_capture_modes(void);

/* ---- memory.c: device memory and page-locked host memory ---- */

enum { SI_TOUCHES = 8 };

/* The span of an allocation that one job has read, or may have written. */
typedef struct {
  uint64_t job;
  unsigned slot;
  bool writes;
  size_t begin, end;
  uint8_t *granules; /* a flag for each 256 bytes of the allocation: a span may have other tensors in its gaps */
} si_touch;

typedef struct si_allocation {
  CUdeviceptr base;
  size_t size;
  uint8_t *bytes;
  CUcontext context;
  bool host, mapped, internal;  /* internal: a module's variable */
  bool *poisoned;               /* for each chunk; poisoning on first touch keeps untouched memory uncommitted */
  si_touch touches[SI_TOUCHES]; /* a ring */
  unsigned last_touch;
  bool contested; /* whether the last of them is unordered with any other */
  struct si_allocation *next;
} si_allocation;

extern int64_t si_memory_used[SI_MAX_DEVICES];

si_allocation *si_allocate(CUcontext context, size_t size, bool internal);
void si_free(si_allocation *allocation);
void si_free_all(CUcontext context);
void si_poison(void *bytes, size_t size);
/* The live allocation that holds the whole range, or NULL. */
si_allocation *si_find(CUdeviceptr address, size_t size);
uint8_t *si_bytes(si_allocation *allocation, CUdeviceptr address, size_t size);
/* The bytes of a range if code running in `context` may touch them, or NULL. Counts as writing them. */
uint8_t *si_reach(CUcontext context, CUdeviceptr address, size_t size);
/* Says why a range is out of reach. The text lasts until the next call. */
const char *si_explain(CUdeviceptr address, size_t size);

/* ---- order.c: races between streams ---- */

/* For each stream, the number of the last job there that is known to come first. Streams that share a slot can only
 * hide a race. */
enum { SI_CLOCK_SLOTS = 32 };
typedef struct {
  uint64_t latest[SI_CLOCK_SLOTS];
} si_clock;

void si_join(si_clock *clock, const si_clock *other);
/* What is touched between these two is the job's doing. The second fails if it raced. */
void si_begin_job(const si_clock *clock, unsigned slot);
CUresult si_end_job(void);
void si_note_touch(si_allocation *allocation, CUdeviceptr address, size_t size, bool writes);

#endif
