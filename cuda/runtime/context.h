/* An open GPU, and its primary context, which is current only while we call the driver. */
#pragma once

#include "cuda/runtime/runtime.h"

/* Never changes once it is open. What does change is kept by the file that owns it, under that file's lock. */
typedef struct tc_gpu {
  tc_device device;
  CUdevice handle;
  CUcontext context;
  CUstream stream;   /* the legacy default stream, which orders all our work; or the stream of a capture */
  bool is_capturing; /* this is the copy that tc_gpu_open gives while the state records a graph */
  tc_gpu_properties properties;
} tc_gpu;

/* Opens the device if need be. Fails with the cause when it cannot be used. */
const tc_gpu *tc_gpu_open(tc_call *c, tc_device device);
/* The same before a wait, which fails while a graph is captured. */
const tc_gpu *tc_gpu_open_to_wait(tc_call *c, tc_device device);
/* NULL unless the device is open and this process may use it. */
const tc_gpu *tc_gpu_if_open(tc_device device);

/* Whether products of this dtype may round their factors to TF32, for which tensor cores serve from Ampere on. */
static inline bool tc_gpu_takes_tf32(const tc_call *c, const tc_gpu *gpu, tc_dtype dtype) {
  return dtype == TC_FLOAT32 && c->state->matmul_precision != TC_HIGHEST && gpu->properties.major >= 8;
}

/* Fails unless the result is a success. */
bool tc_gpu_ok(tc_call *c, const tc_gpu *gpu, CUresult result);

/* What entering a context needs of backlog.h. Clearing gives a success or this result of our own, and the last
   function then fails with the cause. */
extern atomic_int tc_gpu_backlog_length;
enum { TC_BACKLOG_IS_STUCK = 1 << 20 };
CUresult tc_gpu_clear_backlog(void);
bool tc_gpu_fail_for_backlog(tc_call *c);

/* Pushing and popping gives a host program back whatever context it had, or none. The first is for calls that neither
   queue work, nor wait for it, nor free what it may use. */
static inline CUresult tc_gpu_enter_ahead(const tc_gpu *gpu) { return tc_cuda.cuCtxPushCurrent_v2(gpu->context); }
static inline CUresult tc_gpu_enter(const tc_gpu *gpu) {
  CUresult result = tc_gpu_backlog_length ? tc_gpu_clear_backlog() : CUDA_SUCCESS;
  return result ? result : tc_gpu_enter_ahead(gpu);
}
/* Passes on the result of what was done inside. */
CUresult tc_gpu_leave(CUresult result);

/* The result of one driver call, made in the GPU's context. */
#define TC_IN_CONTEXT(gpu, call) TC_ONCE_ENTERED(tc_gpu_enter(gpu), call)
#define TC_AHEAD_OF_BACKLOG(gpu, call) TC_ONCE_ENTERED(tc_gpu_enter_ahead(gpu), call)
#define TC_ONCE_ENTERED(enter, call)                                                                                   \
  __extension__({                                                                                                      \
    CUresult entered = enter;                                                                                          \
    entered ? entered : tc_gpu_leave(call);                                                                            \
  })

/* The same, but when the driver is out of memory, runs `make_room` and makes the call once more. */
#define TC_IN_CONTEXT_OR_RETRY(gpu, make_room, call)                                                                   \
  __extension__({                                                                                                      \
    CUresult first_try = TC_IN_CONTEXT(gpu, call);                                                                     \
    if (first_try == CUDA_ERROR_OUT_OF_MEMORY) (make_room);                                                            \
    first_try == CUDA_ERROR_OUT_OF_MEMORY ? TC_IN_CONTEXT(gpu, call) : first_try;                                      \
  })
