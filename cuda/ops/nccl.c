/* Collectives by NCCL, on a stream of their own that events order with the compute stream. */
#include "backend/communicator.h"
#include "core/memory.h"
#include "cuda/runtime/stream.h"

#include <stdlib.h>
#include <string.h>

struct tc_communicator {
  const tc_gpu *gpu;
  ncclComm_t handle;
  CUstream stream;
  CUevent event;
};

_Static_assert(sizeof(ncclUniqueId) == TC_COMMUNICATOR_ID_BYTES, "the id's size differs");

static bool ok(tc_call *c, ncclResult_t result) {
  return result == ncclSuccess ||
         tc_fail(c, "NCCL failed: %s; with TOCHA_NCCL=0, tensors go through the host and MPI instead",
                 tc_cuda.ncclGetErrorString(result));
}

/* Leaves a GPU's context, and passes on the result of the call to NCCL that was made there. */
static ncclResult_t leave(ncclResult_t result) {
  (void)tc_gpu_leave(CUDA_SUCCESS);
  return result;
}

static bool enter(tc_call *c, const tc_gpu *gpu) { return gpu && tc_gpu_ok(c, gpu, tc_gpu_enter(gpu)); }

bool tc_gpu_has_nccl(tc_call *c) {
  enum { FIRST_WITH_AVG = 21000 };
  const char *setting = getenv("TOCHA_NCCL");
  int version = 0;
  if (!(setting && strcmp(setting, "0") == 0) && tc_gpu_require(c, TC_NCCL)) tc_cuda.ncclGetVersion(&version);
  tc_clear_failure(c);
  return version >= FIRST_WITH_AVG;
}

bool tc_gpu_make_communicator_id(tc_call *c, tc_device device, void *id) {
  return enter(c, tc_gpu_open(c, device)) && ok(c, leave(tc_cuda.ncclGetUniqueId(id)));
}

void tc_gpu_close_communicator(tc_communicator *communicator) {
  if (communicator && tc_gpu_enter(communicator->gpu) == CUDA_SUCCESS) {
    if (communicator->stream) tc_cuda.cuStreamSynchronize(communicator->stream);
    if (communicator->handle) tc_cuda.ncclCommDestroy(communicator->handle);
    if (communicator->stream) tc_cuda.cuStreamDestroy_v2(communicator->stream);
    if (communicator->event) tc_cuda.cuEventDestroy_v2(communicator->event);
    (void)tc_gpu_leave(CUDA_SUCCESS);
  }
  free(communicator);
}

tc_communicator *tc_gpu_open_communicator(tc_call *c, tc_device device, const void *id, int rank, int size) {
  const tc_gpu *gpu = tc_gpu_open_to_wait(c, device);
  tc_communicator *made = gpu ? tc_malloc(c, sizeof *made) : NULL;
  if (!made) return NULL;
  *made = (tc_communicator){.gpu = gpu};
  if (tc_gpu_ok(c, gpu, TC_IN_CONTEXT(gpu, tc_cuda.cuStreamCreate(&made->stream, CU_STREAM_NON_BLOCKING))) &&
      tc_gpu_ok(c, gpu, TC_IN_CONTEXT(gpu, tc_cuda.cuEventCreate(&made->event, CU_EVENT_DISABLE_TIMING))) &&
      enter(c, gpu)) {
    ncclResult_t result = leave(tc_cuda.ncclCommInitRank(&made->handle, size, *(const ncclUniqueId *)id, rank));
    if (result != ncclInvalidUsage && ok(c, result)) return made;
    made->handle = NULL;
  }
  tc_gpu_close_communicator(made);
  return NULL;
}

/* Later work on one stream follows all that the other holds now. */
static bool order(tc_call *c, const tc_communicator *communicator, CUstream later, CUstream earlier) {
  const tc_gpu *gpu = communicator->gpu;
  return tc_gpu_ok(c, gpu, TC_IN_CONTEXT(gpu, tc_cuda.cuEventRecord(communicator->event, earlier))) &&
         tc_gpu_ok(c, gpu, TC_IN_CONTEXT(gpu, tc_cuda.cuStreamWaitEvent(later, communicator->event, 0)));
}

static ncclResult_t start(ncclComm_t comm, CUstream stream, const tc_collective_job *job) {
  static const ncclDataType_t types[TC_DTYPE_COUNT] = {
      [TC_INT8] = ncclInt8,       [TC_UINT8] = ncclUint8,       [TC_INT32] = ncclInt32,     [TC_INT64] = ncclInt64,
      [TC_FLOAT16] = ncclFloat16, [TC_BFLOAT16] = ncclBfloat16, [TC_FLOAT32] = ncclFloat32, [TC_FLOAT64] = ncclFloat64};
  _Static_assert(TC_FLOAT_DTYPE_COUNT == 4, "a float dtype needs NCCL's name for it");
  static const ncclRedOp_t ops[] = {[TC_COMBINE_SUM] = ncclSum,
                                    [TC_COMBINE_AVG] = ncclAvg,
                                    [TC_COMBINE_MIN] = ncclMin,
                                    [TC_COMBINE_MAX] = ncclMax,
                                    [TC_COMBINE_PRODUCT] = ncclProd};
  ncclDataType_t type = types[job->dtype];
  ncclRedOp_t op = ops[job->op];
  switch (job->kind) {
  case TC_ALL_REDUCE: return tc_cuda.ncclAllReduce(job->input, job->output, job->count, type, op, comm, stream);
  case TC_REDUCE_SCATTER: return tc_cuda.ncclReduceScatter(job->input, job->output, job->count, type, op, comm, stream);
  case TC_ALL_GATHER: return tc_cuda.ncclAllGather(job->input, job->output, job->count, type, comm, stream);
  case TC_BROADCAST: return tc_cuda.ncclBroadcast(job->input, job->output, job->count, type, job->peer, comm, stream);
  case TC_SEND: return tc_cuda.ncclSend(job->input, job->count, type, job->peer, comm, stream);
  case TC_RECEIVE: break;
  }
  return tc_cuda.ncclRecv(job->output, job->count, type, job->peer, comm, stream);
}

bool tc_gpu_queue_collective(tc_call *c, tc_communicator *communicator, const tc_collective_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, communicator->gpu->device);
  return gpu && order(c, communicator, communicator->stream, gpu->stream) && enter(c, gpu) &&
         ok(c, leave(start(communicator->handle, communicator->stream, job)));
}

bool tc_gpu_join_collectives(tc_call *c, tc_communicator *communicator) {
  return order(c, communicator, communicator->gpu->stream, communicator->stream);
}

bool tc_gpu_check_communicator(tc_call *c, tc_communicator *communicator) {
  ncclResult_t failure = ncclSuccess;
  return ok(c, tc_cuda.ncclCommGetAsyncError(communicator->handle, &failure)) && ok(c, failure);
}
