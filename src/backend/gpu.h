/* What the GPU backend offers beside its primitives. cuda/ implements it. No CUDA type appears here, and nothing is
   loaded until a GPU is asked for. */
#pragma once

#include "backend/backend.h"

extern const tc_memory tc_cuda_memory;

typedef struct tc_gpu_properties {
  char name[256];
  int major, minor, multi_processor_count;
  size_t total_memory;
} tc_gpu_properties;

/* The number of usable GPUs. With none, fails with the cause (which mentions CUDA) and the cure, and gives 0. */
int tc_gpu_count(tc_call *c);

typedef struct tc_gpu_library {
  const char *name, *path; /* no path when it was not found */
  char version[1024];      /* or "none", and why */
} tc_gpu_library;

/* Loads the library with that index, from 0, and describes it; false after the last. Only once tc_gpu_count has
   found a GPU. */
bool tc_gpu_describe_library(tc_call *c, int index, tc_gpu_library *library);

/* These open the device if need be. */
bool tc_gpu_describe(tc_call *c, tc_device device, tc_gpu_properties *properties);
/* Waits, and reports a check that has failed since the last wait. */
bool tc_gpu_synchronize(tc_call *c, tc_device device);
bool tc_gpu_memory_info(tc_call *c, tc_device device, size_t *free_bytes, size_t *total_bytes);

/* Downloads as tc_transfer does, but reports no check. */
bool tc_gpu_peek(tc_call *c, tc_device device, void *target, const void *source, size_t bytes);
/* For a state that is closing: reports on the checks of one GPU that no wait has reported on, and lets go of them. */
bool tc_gpu_finish_checks(tc_call *c, tc_device device);
/* Reports a failed check of that GPU, or of one whose data has reached it. It waits only if there are checks. */
bool tc_gpu_report_checks(tc_call *c, tc_device device);
/* Gives `device` a gate for the checks so far that would be reported for any of `gpus`, which has a bit for each.
   It does not wait, and the gate lasts until the scope closes. */
bool tc_gpu_make_gate(tc_call *c, tc_device device, uint64_t gpus, tc_gate *gate);
/* Compiles the kernel of a multi-tensor map, after which only the driver can fail its launch. */
bool tc_gpu_load_multi_map(tc_call *c, tc_device device, const tc_multi_map_job *job);

/* The GPU through which to pin memory: any that is open already, or else `current`. */
tc_device tc_gpu_for_pinning(tc_device current);

/* Fails unless the GPU's kernels can use both ends of a host program's memory. */
bool tc_gpu_check_reach(tc_call *c, tc_device device, const void *data, size_t bytes);
/* Waits for the device if it is an open GPU, on any thread, and reports nothing. */
void tc_gpu_drain(tc_device device);

/* While a kernel is compiled, its launch and all later work are postponed. The first of these starts all that. The
   second also postpones nothing again, which must precede other code's use of an address: that code expects our work
   to be in the default stream. */
bool tc_gpu_start_postponed(tc_call *c);
bool tc_gpu_stop_postponing(tc_call *c);
/* With 0, each kernel is compiled by the call that needs it. Gives the old count. */
int tc_gpu_set_compile_threads(int count);

/* An event: a point in a GPU's work, after all that was queued before it, overlapped copies included. */
typedef struct tc_gpu_event tc_gpu_event;
/* Makes the event if there is none yet; the last two arguments count only then. */
bool tc_gpu_event_record(tc_call *c, tc_gpu_event **event, tc_device device, bool timing, bool blocking);
/* Whether the GPU has reached it; false on failure too. */
bool tc_gpu_event_query(tc_call *c, const tc_gpu_event *event);
/* These two wait, and report a check that failed before the event. */
bool tc_gpu_event_wait(tc_call *c, const tc_gpu_event *event);
bool tc_gpu_event_elapsed(tc_call *c, const tc_gpu_event *start, const tc_gpu_event *end, float *milliseconds);
void tc_gpu_event_free(tc_gpu_event *event);

/* All 0 for a device that was never opened. */
typedef struct tc_gpu_memory_stats {
  size_t reserved, peak_reserved; /* bytes taken from the driver, in use or cached */
  size_t allocations, frees;      /* of segments, by the driver */
} tc_gpu_memory_stats;
tc_gpu_memory_stats tc_gpu_memory_stats_of(tc_device device);
void tc_gpu_reset_peak_reserved(tc_device device);
/* Whether each later tensor gets an allocation of the driver's, of its own size. Gives the old setting. */
bool tc_gpu_use_exact_blocks(bool exact);

/* Captured work. Between the first two, the state's work on the device is captured and does not run, and any wait or
   work on another GPU fails. The second is called even after a failure. */
typedef struct tc_gpu_graph tc_gpu_graph;
tc_gpu_graph *tc_gpu_begin_capture(tc_call *c, tc_device device);
bool tc_gpu_end_capture(tc_call *c, tc_gpu_graph *graph);
bool tc_gpu_launch_graph(tc_call *c, tc_gpu_graph *graph);
void tc_gpu_graph_free(tc_gpu_graph *graph);
/* As in backend/recording.h. The second gives false for an unknown variable. */
const void *tc_gpu_add_variable(tc_call *c, tc_gpu_graph *graph, const void *values, size_t bytes, int *id);
bool tc_gpu_set_variable(tc_gpu_graph *graph, int id, const void *values, size_t bytes);
