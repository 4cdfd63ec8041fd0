/* Loads cuDNN, and runs convolutions with it. A plan holds the engine that was chosen for one problem. An engine that
   fails gives way to the next for good, and after the last the caller still has im2col. */
#include "cuda/ops/cudnn.h"

#include "backend/compute.h"
#include "backend/plan_cache.h"
#include "core/layout.h"
#include "core/switches.h"
#include "cuda/ops/cudnn_graph.h"

#include <pthread.h>
#include <stdio.h>

enum { WORKSPACE_SHARE = 16 }; /* a workspace takes at most this fraction of a GPU's memory */

static bool loaded;
static tc_text description;

/* One handle for each GPU, used by one thread at a time, and the stream that it was last given. */
static pthread_mutex_t locks[TC_MAX_GPUS] = {[0 ... TC_MAX_GPUS - 1] = PTHREAD_MUTEX_INITIALIZER};
static _Atomic(cudnnHandle_t) handles[TC_MAX_GPUS];
static CUstream streams[TC_MAX_GPUS];
static _Atomic(cudnnStatus_t) refusals[TC_MAX_GPUS];

/* cuDNN opens its parts when it first needs them, and ends the process if one is missing. Each comes after those that
   it links. The last is only in recent releases. */
static bool load_parts(tc_reason *why) {
  static const char *const parts[] = {"libcudnn_graph.so.9",     "libcudnn_ops.so.9",
                                      "libcudnn_cnn.so.9",       "libcudnn_engines_precompiled.so.9",
                                      "libcudnn_heuristic.so.9", "libcudnn_engines_runtime_compiled.so.9"};
  const void *function = *(void **)&tc_cuda.cudnnGetVersion;
  for (size_t i = 0; i < sizeof parts / sizeof parts[0]; i++)
    if (!tc_gpu_load_beside(function, parts[i], why)) return false;
  tc_gpu_load_beside(function, "libcudnn_engines_tensor_ir.so.9", why);
  return true;
}

/* cuDNN has one name for every version of CUDA, and cannot be unloaded, so the first that is found has to do. */
static bool can_run(int ours, tc_reason *why) {
  int theirs = (int)tc_cuda.cudnnGetCudartVersion() / 1000;
  if (theirs <= tc_gpu_driver_version() / 1000) return theirs == ours || tc_gpu_load_for_cudnn(theirs, why);
  snprintf(why->s, sizeof why->s, "it is for CUDA %d, which the driver does not run", theirs);
  return false;
}

static void load(void) {
  if (tc_switched_off("TOCHA_CUDNN")) {
    snprintf(description.s, sizeof description.s, "none (TOCHA_CUDNN is 0)");
    return;
  }
  tc_reason why;
  int ours = tc_gpu_nvrtc_version() / 1000;
  loaded = tc_gpu_load(TC_CUDNN, ours, &why) && load_parts(&why) && can_run(ours, &why);
  size_t version = loaded ? tc_cuda.cudnnGetVersion() : 0;
  if (loaded)
    snprintf(description.s, sizeof description.s, "%zu.%zu.%zu", version / 10000, version / 100 % 100, version % 100);
  else
    snprintf(description.s, sizeof description.s, "none (%s); run: pip install %s", why.s, tc_gpu_package(TC_CUDNN));
}

static bool is_loaded(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return loaded;
}

tc_text tc_gpu_cudnn(void) {
  is_loaded();
  tc_text text = description;
  for (tc_device device = 0; device < TC_MAX_GPUS; device++)
    if (refusals[device])
      snprintf(text.s, sizeof text.s, "%.99s, but not on cuda:%d (%s)", description.s, device,
               tc_cuda.cudnnGetErrorString(refusals[device]));
  return text;
}

typedef struct plan {
  tc_cache_entry entry;
  tc_conv_key key;
  tc_dnn_problem problem;
  tc_dnn_engine engine;
  bool has_failed;                        /* since it last ran, and so memory has been given back for it already */
  void *data[TC_DNN_TENSORS], *workspace; /* of the call that has the plan */
  tc_tensor *result, *start;              /* likewise; `start` is NULL, or a bias that the sums start from */
} plan;

typedef cudnnStatus_t step(const tc_gpu *gpu, plan *p);

static cudnnStatus_t take_step(tc_call *c, const tc_gpu *gpu, step *work, plan *p) {
  if (p && p->start && !tc_copy_elements(c, p->result, p->start)) return CUDNN_STATUS_EXECUTION_FAILED;
  if (!tc_gpu_ok(c, gpu, tc_gpu_enter(gpu))) return CUDNN_STATUS_EXECUTION_FAILED;
  pthread_mutex_lock(&locks[gpu->device]);
  cudnnStatus_t status = work(gpu, p);
  pthread_mutex_unlock(&locks[gpu->device]);
  return tc_gpu_ok(c, gpu, tc_gpu_leave(CUDA_SUCCESS)) ? status : CUDNN_STATUS_EXECUTION_FAILED;
}

/* cuDNN takes memory of its own, so a step that fails is tried once more after we have given back what we can. */
static cudnnStatus_t attempt(tc_call *c, const tc_gpu *gpu, step *work, plan *p) {
  cudnnStatus_t status = take_step(c, gpu, work, p);
  if (!status || c->failed) return status;
  tc_reclaim(c);
  return take_step(c, gpu, work, p);
}

static cudnnStatus_t create_handle(const tc_gpu *gpu, plan *p) {
  (void)p;
  cudnnHandle_t handle = handles[gpu->device];
  cudnnStatus_t status = handle ? CUDNN_STATUS_SUCCESS : tc_cuda.cudnnCreate(&handle);
  if (!status) handles[gpu->device] = handle;
  return status;
}

static bool has_handle(tc_call *c, const tc_gpu *gpu) {
  if (handles[gpu->device]) return true;
  if (refusals[gpu->device] || !is_loaded() || !tc_gpu_require(c, TC_CUBLAS)) return false;
  cudnnStatus_t status = attempt(c, gpu, create_handle, NULL);
  if (!c->failed) refusals[gpu->device] = status;
  return !status;
}

static void destroy_plan(tc_cache_entry *entry) {
  plan *p = (plan *)entry;
  tc_dnn_drop_engine(&p->engine);
  free(p);
}

static tc_plan_cache plans = {
    .capacity = 1024, .key_size = sizeof(tc_conv_key), .destroy = destroy_plan, .busy = ATOMIC_FLAG_INIT};

static cudnnStatus_t next_engine(const tc_gpu *gpu, plan *p) {
  return tc_dnn_next_engine(handles[gpu->device], &p->problem, &p->engine);
}

static cudnnStatus_t execute(const tc_gpu *gpu, plan *p) {
  cudnnHandle_t handle = handles[gpu->device];
  if (streams[gpu->device] != gpu->stream) {
    cudnnStatus_t status = tc_cuda.cudnnSetStream(handle, gpu->stream);
    if (status) return status;
    streams[gpu->device] = gpu->stream;
  }
  p->engine.is_captured |= gpu->is_capturing;
  return tc_dnn_execute(handle, &p->engine, p->data, p->workspace);
}

/* False with no failure means that the engine is no use: cuDNN refuses it, or its workspace does not fit. */
static bool run_engine(tc_call *c, const tc_gpu *gpu, plan *p) {
  size_t bytes = p->engine.workspace_bytes;
  tc_scope scope = tc_scope_open(c);
  p->workspace = bytes ? tc_workspace(c, gpu->device, bytes) : NULL;
  if (c->failed) {
    if (c->failed != TC_OUT_OF_MEMORY) return false;
    tc_clear_failure(c);
    p->engine.max_workspace_bytes = bytes / 2;
    return false;
  }
  p->has_failed = (p->has_failed ? take_step : attempt)(c, gpu, execute, p) != CUDNN_STATUS_SUCCESS;
  tc_scope_close(c, scope, NULL);
  return !p->has_failed;
}

static tc_tensor *aligned(tc_call *c, tc_tensor *t) {
  if (tc_is_dense(t) && (uintptr_t)tc_data(t) % TC_DNN_ALIGNMENT == 0) return t;
  return tc_copy_of(c, t, t->dtype, t->device, TC_MEMORY_ORDER);
}

static tc_tensor *run(tc_call *c, const tc_gpu *gpu, const tc_conv_job *job, plan *p) {
  tc_tensor *tensors[TC_DNN_TENSORS] = {[TC_DNN_BIAS] = p->problem.epilogue == TC_DNN_ADD_BIAS ? job->bias : NULL};
  if (!tc_conv_operands(c, job, p->problem.channels_last, p->problem.channels_last, tensors)) return NULL;
  for (int i = 0; i < TC_DNN_TENSORS && tensors[i]; i++) {
    tensors[i] = aligned(c, tensors[i]);
    if (!tensors[i]) return NULL;
    p->data[i] = tc_data(tensors[i]);
  }
  p->result = tensors[job->wanted];
  p->start = p->problem.epilogue == TC_DNN_ACCUMULATE ? tc_conv_bias(c, job) : NULL;
  while (!c->failed && p->engine.execution_plan) {
    if (run_engine(c, gpu, p)) return p->result;
    if (!c->failed) take_step(c, gpu, next_engine, p);
  }
  return NULL;
}

/* All of a problem but its shape, as one number. */
static int64_t variant_of(const tc_gpu *gpu, const tc_dnn_problem *p) {
  int flags = p->channels_last | p->may_round << 1 | p->deterministic << 2;
  return (int64_t)gpu->device << 32 | p->dtype << 24 | p->wanted << 16 | p->epilogue << 8 | flags;
}

static plan *new_plan(tc_call *c, const tc_gpu *gpu, const tc_dnn_problem *problem) {
  plan *p = tc_malloc(c, sizeof *p);
  if (!p) return NULL;
  *p = (plan){.entry = {.key = &p->key},
              .key = {.shape = problem->shape, .variant = variant_of(gpu, problem)},
              .problem = *problem,
              .engine.max_workspace_bytes = gpu->properties.total_memory / WORKSPACE_SHARE};
  attempt(c, gpu, next_engine, p);
  if (!c->failed) return p;
  destroy_plan(&p->entry);
  return NULL;
}

static tc_tensor *convolve(tc_call *c, const tc_gpu *gpu, const tc_conv_job *job, tc_dnn_epilogue epilogue) {
  tc_dtype dtype = tc_conv_known(job)->dtype;
  tc_dnn_problem problem = {.shape = job->shape,
                            .wanted = job->wanted,
                            .dtype = dtype,
                            .epilogue = epilogue,
                            .channels_last = tc_gpu_convolves_channels_last(c, gpu->device, dtype),
                            .may_round = tc_gpu_takes_tf32(c, gpu, dtype),
                            .deterministic = c->state->deterministic};
  plan *p = tc_take_plan(&plans, &(tc_conv_key){job->shape, variant_of(gpu, &problem)});
  if (!p) p = new_plan(c, gpu, &problem);
  if (!p) return NULL;
  tc_scope scope = tc_scope_open(c);
  tc_tensor *result = p->engine.execution_plan ? run(c, gpu, job, p) : NULL;
  p->start = NULL;
  tc_keep_plan(&plans, &p->entry);
  return tc_scope_close(c, scope, result);
}

/* cuDNN's engines for a graph with a bias are those for one without, less its depthwise ones and all for float64. */
static bool fuses_bias(const tc_conv_job *job) {
  bool is_depthwise = job->shape.groups > 1 && job->shape.channels == 1;
  return job->wanted == TC_OUTPUT && !is_depthwise && job->bias->dtype != TC_FLOAT64;
}

tc_tensor *tc_gpu_dnn_convolve(tc_call *c, const tc_gpu *gpu, const tc_conv_job *job) {
  tc_dtype dtype = tc_conv_known(job)->dtype;
  if (!tc_conv_is_ordinary(&job->shape, INT32_MAX) || (dtype == TC_BFLOAT16 && gpu->properties.major < 8) ||
      !has_handle(c, gpu))
    return NULL;
  if (!job->bias) return convolve(c, gpu, job, TC_DNN_OVERWRITE);
  tc_tensor *result = fuses_bias(job) ? convolve(c, gpu, job, TC_DNN_ADD_BIAS) : NULL;
  if (result || c->failed) return result;
  /* A half's bias is part of its sum, which is then rounded once. */
  if (dtype != tc_compute_dtype(dtype)) return convolve(c, gpu, job, TC_DNN_ACCUMULATE);
  return tc_conv_add_bias(c, job, convolve(c, gpu, job, TC_DNN_OVERWRITE));
}
