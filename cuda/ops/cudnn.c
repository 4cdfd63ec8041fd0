/* Loads cuDNN, and runs convolutions with it. A plan holds the descriptors for one shape, and its place in cuDNN's
   ranking of algorithms, which runs nothing on the GPU. An algorithm that fails gives way to the next for good, and
   after the last the caller still has im2col. */
#include "cuda/ops/cudnn.h"

#include "backend/compute.h"
#include "backend/conv/plan_cache.h"
#include "core/switches.h"

#include <pthread.h>
#include <stdio.h>

enum {
  RANKED = 16,         /* each algorithm may be listed twice: with tensor cores and without */
  ALIGNMENT = 16,      /* of the data that cuDNN's kernels load as vectors */
  WORKSPACE_SHARE = 16 /* a workspace takes at most this fraction of a GPU's memory */
};

static bool loaded;
static tc_text description;

/* One handle for each GPU, on the default stream, used by one thread at a time. */
static pthread_mutex_t locks[TC_MAX_GPUS] = {[0 ... TC_MAX_GPUS - 1] = PTHREAD_MUTEX_INITIALIZER};
static _Atomic(cudnnHandle_t) handles[TC_MAX_GPUS];
static _Atomic(cudnnStatus_t) refusals[TC_MAX_GPUS];

/* cuDNN opens its parts when it first needs them, and ends the process if one is missing. Each comes after those that
   it links. The last is only in recent releases. */
static bool load_parts(tc_reason *why) {
  static const char *const parts[] = {"libcudnn_graph.so.9",     "libcudnn_ops.so.9",
                                      "libcudnn_cnn.so.9",       "libcudnn_engines_precompiled.so.9",
                                      "libcudnn_heuristic.so.9", "libcudnn_engines_runtime_compiled.so.9"};
  const void *function = *(void **)&tc_cuda.cudnnCreateTensorDescriptor;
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

typedef struct candidate {
  unsigned algorithm;
  size_t workspace_bytes;
} candidate;

typedef struct plan {
  tc_conv_plan key;
  tc_conv_operand wanted;
  tc_dtype dtype;
  bool tf32;
  bool has_failed; /* since it last ran, and so memory has been given back for it already */
  cudnnTensorDescriptor_t image, output;
  cudnnFilterDescriptor_t filter;
  cudnnConvolutionDescriptor_t window;
  candidate candidates[RANKED];
  int count, current;
  void *data[TC_CONV_OPERANDS], *workspace; /* of the call that has the plan */
  tc_tensor *result, *start;                /* likewise; `start` is NULL, or a bias that the sums start from */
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

static void destroy_plan(tc_conv_plan *key) {
  plan *p = (plan *)key;
  if (p->image) tc_cuda.cudnnDestroyTensorDescriptor(p->image);
  if (p->output) tc_cuda.cudnnDestroyTensorDescriptor(p->output);
  if (p->filter) tc_cuda.cudnnDestroyFilterDescriptor(p->filter);
  if (p->window) tc_cuda.cudnnDestroyConvolutionDescriptor(p->window);
  free(p);
}

static tc_plan_cache plans = {1024, destroy_plan, ATOMIC_FLAG_INIT, NULL};

/* Tensor cores, which only halves may use, want channels last. The kernels for the other floats do not. */
static bool is_half(tc_dtype dtype) { return tc_dtype_size(dtype) == 2; }

static bool describe_operand(plan *p, tc_conv_operand operand) {
  _Static_assert(TC_FLOAT_DTYPE_COUNT == 4, "each float dtype needs its type in cuDNN");
  static const cudnnDataType_t types[] = {[TC_FLOAT16] = CUDNN_DATA_HALF,
                                          [TC_BFLOAT16] = CUDNN_DATA_BFLOAT16,
                                          [TC_FLOAT32] = CUDNN_DATA_FLOAT,
                                          [TC_FLOAT64] = CUDNN_DATA_DOUBLE};
  cudnnTensorFormat_t format = is_half(p->dtype) ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
  tc_ints sizes = tc_conv_sizes(&p->key.shape, operand);
  int n = (int)sizes.at[0], channels = (int)sizes.at[1], h = (int)sizes.at[2], w = (int)sizes.at[3];
  if (operand == TC_FILTER)
    return !tc_cuda.cudnnCreateFilterDescriptor(&p->filter) &&
           !tc_cuda.cudnnSetFilter4dDescriptor(p->filter, types[p->dtype], format, n, channels, h, w);
  cudnnTensorDescriptor_t *tensor = operand == TC_IMAGE ? &p->image : &p->output;
  return !tc_cuda.cudnnCreateTensorDescriptor(tensor) &&
         !tc_cuda.cudnnSetTensor4dDescriptor(*tensor, format, types[p->dtype], n, channels, h, w);
}

/* The default math would allow TF32 unasked. Halves are summed in float32. */
static bool describe(plan *p) {
  const tc_conv_axis *a = p->key.shape.axis;
  cudnnMathType_t math = is_half(p->dtype) || p->tf32 ? CUDNN_TENSOR_OP_MATH
                         : p->dtype == TC_FLOAT32     ? CUDNN_FMA_MATH
                                                      : CUDNN_DEFAULT_MATH;
  return describe_operand(p, TC_IMAGE) && describe_operand(p, TC_FILTER) && describe_operand(p, TC_OUTPUT) &&
         !tc_cuda.cudnnCreateConvolutionDescriptor(&p->window) &&
         !tc_cuda.cudnnSetConvolution2dDescriptor(p->window, (int)a[0].padding, (int)a[1].padding, (int)a[0].stride,
                                                  (int)a[1].stride, (int)a[0].dilation, (int)a[1].dilation,
                                                  CUDNN_CROSS_CORRELATION,
                                                  p->dtype == TC_FLOAT64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT) &&
         !tc_cuda.cudnnSetConvolutionGroupCount(p->window, (int)p->key.shape.groups) &&
         !tc_cuda.cudnnSetConvolutionMathType(p->window, math);
}

/* The layout that cuDNN's three structures for an algorithm's performance share. */
typedef struct ranking { /* NOLINT(clang-analyzer-optin.performance.Padding): the order is NVIDIA's */
  unsigned algorithm;
  cudnnStatus_t status;
  float time;
  size_t memory;
  int unused[5];
} ranking;

/* Calls the function, of a family of three, for the operand that the plan wants. Each takes what it reads first. */
#define QUERY(handle, p, suffix, ...)                                                                                   \
  ((p)->wanted == TC_OUTPUT  ? tc_cuda.cudnnGetConvolutionForward##suffix(handle, (p)->image, (p)->filter, (p)->window, \
                                                                          (p)->output, __VA_ARGS__)                     \
   : (p)->wanted == TC_IMAGE ? tc_cuda.cudnnGetConvolutionBackwardData##suffix(handle, (p)->filter, (p)->output,        \
                                                                               (p)->window, (p)->image, __VA_ARGS__)    \
                             : tc_cuda.cudnnGetConvolutionBackwardFilter##suffix(                                       \
                                   handle, (p)->image, (p)->output, (p)->window, (p)->filter, __VA_ARGS__))

/* An entry's own workspace may be for other math than the descriptor's, so it is asked for again. */
static cudnnStatus_t choose(const tc_gpu *gpu, plan *p) {
  cudnnHandle_t handle = handles[gpu->device];
  ranking ranked[RANKED];
  int count = 0;
  cudnnStatus_t status = QUERY(handle, p, Algorithm_v7, RANKED, &count, (void *)ranked);
  uint32_t taken = 0; /* a bit for each algorithm */
  for (int i = 0; !status && i < count; i++) {
    candidate next = {ranked[i].algorithm, 0};
    uint32_t bit = UINT32_C(1) << next.algorithm % 32;
    if (ranked[i].status || taken & bit || QUERY(handle, p, WorkspaceSize, next.algorithm, &next.workspace_bytes) ||
        next.workspace_bytes > gpu->properties.total_memory / WORKSPACE_SHARE)
      continue;
    taken |= bit;
    p->candidates[p->count++] = next;
  }
  return status;
}

static cudnnStatus_t execute(const tc_gpu *gpu, plan *p) {
  cudnnHandle_t handle = handles[gpu->device];
  candidate chosen = p->candidates[p->current];
  tc_element one, zero;
  tc_scalar_store(&one, tc_compute_dtype(p->dtype), tc_integer(1));
  tc_scalar_store(&zero, tc_compute_dtype(p->dtype), tc_integer(0));
  void *x = p->data[TC_IMAGE], *w = p->data[TC_FILTER], *y = p->data[TC_OUTPUT];
  if (p->wanted == TC_OUTPUT)
    return tc_cuda.cudnnConvolutionForward(handle, &one, p->image, x, p->filter, w, p->window, chosen.algorithm,
                                           p->workspace, chosen.workspace_bytes, p->start ? &one : &zero, p->output, y);
  if (p->wanted == TC_IMAGE)
    return tc_cuda.cudnnConvolutionBackwardData(handle, &one, p->filter, w, p->output, y, p->window, chosen.algorithm,
                                                p->workspace, chosen.workspace_bytes, &zero, p->image, x);
  return tc_cuda.cudnnConvolutionBackwardFilter(handle, &one, p->image, x, p->output, y, p->window, chosen.algorithm,
                                                p->workspace, chosen.workspace_bytes, &zero, p->filter, w);
}

static bool add_bias(tc_call *c, const tc_conv_job *job, tc_tensor *output) {
  tc_tensor *operands[] = {output, output, tc_conv_bias(c, job)};
  return operands[2] && tc_map(c, tc_program_forward(TC_OP_add), tc_compute_dtype(output->dtype), operands, NULL);
}

/* False with no failure means that the algorithm is no use: cuDNN refuses it, or its workspace does not fit. */
static bool run_current(tc_call *c, const tc_gpu *gpu, plan *p) {
  size_t bytes = p->candidates[p->current].workspace_bytes;
  tc_scope scope = tc_scope_open(c);
  p->workspace = bytes ? tc_workspace(c, gpu->device, bytes) : NULL;
  if (c->failed) {
    if (c->failed == TC_OUT_OF_MEMORY) tc_clear_failure(c);
    return false;
  }
  p->has_failed = (p->has_failed ? take_step : attempt)(c, gpu, execute, p) != CUDNN_STATUS_SUCCESS;
  tc_scope_close(c, scope, NULL);
  return !p->has_failed;
}

static tc_tensor *run(tc_call *c, const tc_gpu *gpu, const tc_conv_job *job, plan *p) {
  tc_tensor *operand[TC_CONV_OPERANDS];
  if (!tc_conv_operands(c, job, is_half(p->dtype), is_half(p->dtype), operand)) return NULL;
  for (int i = 0; i < TC_CONV_OPERANDS; i++) {
    if ((uintptr_t)tc_data(operand[i]) % ALIGNMENT)
      operand[i] = tc_copy_of(c, operand[i], p->dtype, gpu->device, TC_MEMORY_ORDER);
    if (!operand[i]) return NULL;
    p->data[i] = tc_data(operand[i]);
  }
  /* A half's bias is part of its sum, which is then rounded once. */
  p->result = operand[job->wanted];
  p->start = job->bias && is_half(p->dtype) ? tc_conv_bias(c, job) : NULL;
  if (c->failed) return NULL;
  while (!run_current(c, gpu, p)) {
    if (c->failed || ++p->current == p->count) return NULL;
  }
  if (job->bias && !p->start && !add_bias(c, job, p->result)) return NULL;
  return job->wanted == TC_FILTER ? tc_conv_laid_out(c, p->result, false) : p->result;
}

static plan *new_plan(tc_call *c, const tc_gpu *gpu, const tc_conv_job *job, int64_t variant) {
  plan *p = tc_malloc(c, sizeof *p);
  if (!p) return NULL;
  *p = (plan){.key = {job->shape, variant, NULL}, .wanted = job->wanted, .dtype = tc_conv_known(job)->dtype};
  p->tf32 = tc_gpu_takes_tf32(c, gpu, p->dtype);
  if (describe(p)) attempt(c, gpu, choose, p);
  return p;
}

/* cuDNN pads both sides alike. */
static bool is_symmetric(const tc_conv_axis *a) { return tc_conv_overhang(a) <= a->padding; }

tc_tensor *tc_gpu_dnn_convolve(tc_call *c, const tc_gpu *gpu, const tc_conv_job *job) {
  const tc_conv_shape *s = &job->shape;
  tc_dtype dtype = tc_conv_known(job)->dtype;
  if (!tc_conv_is_ordinary(s, INT32_MAX) || !is_symmetric(&s->axis[0]) || !is_symmetric(&s->axis[1]) ||
      (dtype == TC_BFLOAT16 && gpu->properties.major < 8) || !has_handle(c, gpu))
    return NULL;
  int64_t variant = ((int64_t)gpu->device * TC_DTYPE_COUNT + dtype) * TC_CONV_OPERANDS + job->wanted;
  variant = 2 * variant + tc_gpu_takes_tf32(c, gpu, dtype);
  plan *p = (plan *)tc_take_plan(&plans, s, variant);
  if (!p) p = new_plan(c, gpu, job, variant);
  if (!p) return NULL;
  tc_tensor *result = p->current < p->count && !c->failed ? run(c, gpu, job, p) : NULL;
  tc_keep_plan(&plans, &p->key);
  return result;
}
