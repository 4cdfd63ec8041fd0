/* The stand-in for cuDNN's backend interface. Each descriptor wraps one of the real library's, which checks every
   attribute and graph, ranks the engines and makes the execution plans: it needs no GPU for those, given a description
   of one. Only the handles and the execution are ours, so each wrapper also notes what its descriptor says. */
#include "libraries/convolution.h"

#include <cudnn.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct cudnnContext {
  si_handle handle;
  CUstream stream;
};

#define TRY(call)                                                                                                      \
  do {                                                                                                                 \
    cudnnStatus_t outcome = (call);                                                                                    \
    if (outcome) return outcome;                                                                                       \
  } while (0)

#define NEEDS(condition)                                                                                               \
  if (!(condition)) return si_report(CUDA_ERROR_INVALID_VALUE, "needs %s", #condition), CUDNN_STATUS_BAD_PARAM

/* ---- the real library ---- */

#define REAL_FUNCTIONS(X) X(CreateDescriptor) X(DestroyDescriptor) X(SetAttribute) X(Finalize) X(GetAttribute)
#define POINTER(name) __typeof__(&cudnnBackend##name) name;
static struct { REAL_FUNCTIONS(POINTER) } real;

/* The real library asks the driver for its version, and so runs without the stand-in's lock. */
#define REAL(name, ...)                                                                                                \
  __extension__({                                                                                                      \
    si_unlock(NULL);                                                                                                   \
    cudnnStatus_t given_back = real.name(__VA_ARGS__);                                                                 \
    si_lock(__func__);                                                                                                 \
    given_back;                                                                                                        \
  })

static cudnnBackendDescriptor_t device_properties;

/* The figures that differ are from the table of compute capabilities in NVIDIA's programming guide. */
static void describe_device(char *json, size_t size) {
  int capability = (int)si_settings.capability;
  bool is_data_center = capability == 80 || capability == 90 || capability == 100;
  int shared_kb = capability < 80 ? 64 : !is_data_center ? 99 : capability == 80 ? 163 : 227;
  int threads = capability < 80 ? 1024 : is_data_center ? 2048 : 1536;
  snprintf(json, size,
           "{\"deviceName\": \"stand-in\", \"deviceVer\": %d, \"multiProcessorCount\": %d, \"driverVer\": %d,"
           "\"maxSharedMemoryPerBlock\": %d, \"maxSharedMemoryPerBlockOptin\": %d,"
           "\"reservedSharedMemoryPerBlock\": %d, \"maxThreadsPerSM\": %d, \"maxCtasPerSM\": %d,"
           "\"warpSize\": 32, \"maxThreadsPerBlock\": 1024, \"maxRegistersPerSM\": 65536, \"regsPerBlock\": 65536,"
           "\"maxBlockSize\": [1024, 1024, 64], \"maxGridSize\": [2147483647, 65535, 65535],"
           "\"totalGlobalMem\": %lld, \"l2CacheSize\": 4194304, \"smClockRateKHz\": 1500000,"
           "\"memClockRateKHz\": 1500000, \"supportCoopLaunch\": 1, \"pciDeviceId\": 0, \"isTccDriver\": 0,"
           "\"cudaDeviceId\": 0}",
           capability * 10, (int)si_settings.multiprocessors, (int)si_settings.driver_version, SI_SHARED_DEFAULT,
           shared_kb << 10, capability < 80 ? 0 : 1024, threads, is_data_center ? 32 : 16,
           (long long)si_settings.memory);
}

static void start_real(void) {
  void *library = dlopen("libcudnn_graph.so.9", RTLD_NOW | RTLD_NOLOAD);
#define FIND(name) *(void **)&real.name = dlsym(library, "cudnnBackend" #name);
  REAL_FUNCTIONS(FIND)
  char json[1024];
  describe_device(json, sizeof json);
  if (real.CreateDescriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &device_properties) ||
      real.SetAttribute(device_properties, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                        (int64_t)strlen(json), json) ||
      real.Finalize(device_properties))
    si_report(CUDA_ERROR_NOT_SUPPORTED, "the real cuDNN does not take the description of the device");
}

/* ---- handles ---- */

/* A handle works only while the context that it was made in is current. */
static cudnnStatus_t check_handle(cudnnHandle_t handle) {
  if (si_check_handle(handle, SI_DNN)) return CUDNN_STATUS_BAD_PARAM;
  if (si_check_state(SI_NEEDS_CONTEXT) || si_check_owned(handle, SI_DNN)) return CUDNN_STATUS_EXECUTION_FAILED;
  return CUDNN_STATUS_SUCCESS;
}

#define ENTER()                                                                                                        \
  SI_LOCK();                                                                                                           \
  TRY((cudnnStatus_t)si_injected(__func__))

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
  ENTER();
  if (si_check_state(SI_NEEDS_CONTEXT)) return CUDNN_STATUS_NOT_INITIALIZED;
  NEEDS(handle);
  *handle = si_new_handle(SI_DNN, si_current(), sizeof **handle);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
  ENTER();
  TRY(check_handle(handle));
  CUstream resolved = streamId;
  if (si_resolve_stream(&resolved)) return CUDNN_STATUS_BAD_PARAM_STREAM_MISMATCH;
  handle->stream = streamId;
  return CUDNN_STATUS_SUCCESS;
}

/* ---- descriptors ---- */

enum { BIAS = SI_Y + 1, BIASED, TENSORS, MAX_ADDRESSES = 8 };

typedef struct {
  int64_t id, size[4], step[4];
  cudnnDataType_t type;
  bool is_virtual;
} tensor;

typedef struct {
  int64_t padding[2], stride[2], dilation[2];
  cudnnDataType_t compute;
  cudnnConvolutionMode_t mode;
} window;

/* What an operation computes, and so its graph, and the heuristics, configurations and plans that come of that. */
typedef struct {
  tensor tensor[TENSORS];
  window window;
  int result;
  double alpha, beta;
  bool has_bias;
} problem;

/* Each kind uses the fields that it needs. */
typedef struct {
  cudnnBackendDescriptor_t real;
  cudnnBackendDescriptorType_t type;
  bool is_final;
  tensor tensor;
  problem problem;
  CUcontext context; /* of the handle of a graph or a plan */
  unsigned notes;    /* of a plan: a bit for each numerical note of its engine */
  int64_t workspace_size;
  int64_t count, ids[MAX_ADDRESSES]; /* of a variant pack */
  void *addresses[MAX_ADDRESSES], *workspace;
} descriptor;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): NVIDIA's names are long. */
cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t descriptorType,
                                           cudnnBackendDescriptor_t *made) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  ENTER();
  pthread_once(&once, start_real);
  descriptor d = {.type = descriptorType, .problem = {.result = SI_Y, .alpha = 1}};
  if (descriptorType == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR) d.problem.result = SI_X;
  if (descriptorType == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR) d.problem.result = SI_W;
  TRY(REAL(CreateDescriptor, descriptorType, &d.real));
  *made = memcpy(si_calloc(sizeof d), &d, sizeof d);
  si_counters.dnn_descriptors++;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t made) {
  SI_LOCK();
  NEEDS(made);
  TRY(REAL(DestroyDescriptor, ((descriptor *)made)->real));
  free(made);
  si_counters.dnn_descriptors--;
  return CUDNN_STATUS_SUCCESS;
}

/* A graph is a convolution, which a forward one may follow with the sum of its result and a bias. */
static cudnnStatus_t note_operations(problem *p, int64_t count, descriptor *const *operations) {
  *p = operations[0]->problem;
  if (count == 1) return CUDNN_STATUS_SUCCESS;
  const tensor *added = operations[1]->problem.tensor;
  NEEDS(count == 2 && operations[1]->type == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  NEEDS(p->result == SI_Y && p->beta == 0 && added[SI_Y].id == p->tensor[SI_Y].id && added[SI_Y].is_virtual);
  NEEDS(added[SI_Y].type == p->window.compute);
  NEEDS(added[BIAS].size[0] * added[BIAS].size[2] * added[BIAS].size[3] == 1 && added[BIAS].step[1] == 1);
  p->tensor[SI_Y] = added[BIASED];
  p->tensor[BIAS] = added[BIAS];
  p->has_bias = true;
  return CUDNN_STATUS_SUCCESS;
}

static unsigned numerical_notes(cudnnBackendDescriptor_t configuration) {
  cudnnBackendDescriptor_t engine = NULL;
  cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
  int64_t count = 0;
  REAL(CreateDescriptor, CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine);
  REAL(GetAttribute, configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &engine);
  REAL(GetAttribute, engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, SI_COUNT(notes), &count,
       notes);
  REAL(DestroyDescriptor, engine);
  unsigned bits = 0;
  while (count > 0) bits |= 1U << notes[--count];
  return bits;
}

#define CONVOLUTION(name) CUDNN_ATTR_OPERATION_CONVOLUTION_##name
#define EACH_DIRECTION(name)                                                                                           \
  CONVOLUTION(FORWARD_##name) : case CONVOLUTION(BWD_DATA_##name) : case CONVOLUTION(BWD_FILTER_##name)

static cudnnStatus_t note_descriptors(descriptor *d, cudnnBackendAttributeName_t name, int64_t count,
                                      descriptor *const *given) {
  problem *p = &d->problem;
  switch (name) {
  case EACH_DIRECTION(CONV_DESC): p->window = given[0]->problem.window; break;
  case CONVOLUTION(FORWARD_X):
  case CONVOLUTION(BWD_DATA_DX):
  case CONVOLUTION(BWD_FILTER_X): p->tensor[SI_X] = given[0]->tensor; break;
  case CONVOLUTION(FORWARD_W):
  case CONVOLUTION(BWD_DATA_W):
  case CONVOLUTION(BWD_FILTER_DW): p->tensor[SI_W] = given[0]->tensor; break;
  case CONVOLUTION(FORWARD_Y):
  case CONVOLUTION(BWD_DATA_DY):
  case CONVOLUTION(BWD_FILTER_DY):
  case CUDNN_ATTR_OPERATION_POINTWISE_XDESC: p->tensor[SI_Y] = given[0]->tensor; break;
  case CUDNN_ATTR_OPERATION_POINTWISE_BDESC: p->tensor[BIAS] = given[0]->tensor; break;
  case CUDNN_ATTR_OPERATION_POINTWISE_YDESC: p->tensor[BIASED] = given[0]->tensor; break;
  case CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR: break;
  case CUDNN_ATTR_OPERATIONGRAPH_OPS: return note_operations(p, count, given);
  case CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG: d->notes = numerical_notes(given[0]->real); /* fall through */
  case CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH: *p = given[0]->problem; break;
  default: NEEDS(!"an attribute that the stand-in knows");
  }
  return CUDNN_STATUS_SUCCESS;
}

static double factor(cudnnBackendAttributeType_t type, const void *value) {
  return type == CUDNN_TYPE_DOUBLE ? *(const double *)value : *(const float *)value;
}

#define KEEP(field)                                                                                                    \
  NEEDS(count *size == sizeof(field));                                                                                 \
  memcpy((void *)&(field), values, sizeof(field));                                                                     \
  break

static cudnnStatus_t note_values(descriptor *d, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                                 int64_t count, const void *values) {
  size_t size = type == CUDNN_TYPE_BOOLEAN ? 1 : type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR ? 8 : 4;
  window *w = &d->problem.window;
  switch (name) {
  case CUDNN_ATTR_TENSOR_UNIQUE_ID: KEEP(d->tensor.id);
  case CUDNN_ATTR_TENSOR_DIMENSIONS: KEEP(d->tensor.size);
  case CUDNN_ATTR_TENSOR_STRIDES: KEEP(d->tensor.step);
  case CUDNN_ATTR_TENSOR_DATA_TYPE: KEEP(d->tensor.type);
  case CUDNN_ATTR_TENSOR_IS_VIRTUAL: KEEP(d->tensor.is_virtual);
  case CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT: NEEDS(*(const int64_t *)values == SI_DNN_ALIGNMENT); break;
  case CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS: KEEP(w->padding);
  case CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES: KEEP(w->stride);
  case CUDNN_ATTR_CONVOLUTION_DILATIONS: KEEP(w->dilation);
  case CUDNN_ATTR_CONVOLUTION_COMP_TYPE: KEEP(w->compute);
  case CUDNN_ATTR_CONVOLUTION_CONV_MODE: KEEP(w->mode);
  case EACH_DIRECTION(ALPHA): d->problem.alpha = factor(type, values); break;
  case EACH_DIRECTION(BETA): d->problem.beta = factor(type, values); break;
  case CUDNN_ATTR_POINTWISE_MODE: NEEDS(*(const cudnnPointwiseMode_t *)values == CUDNN_POINTWISE_ADD); break;
  case CUDNN_ATTR_VARIANT_PACK_WORKSPACE: KEEP(d->workspace);
  case CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS:
  case CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS:
    NEEDS(count <= MAX_ADDRESSES);
    d->count = count;
    memcpy(type == CUDNN_TYPE_INT64 ? (void *)d->ids : (void *)d->addresses, values, (size_t)count * size);
    break;
  case CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS:
  case CUDNN_ATTR_CONVOLUTION_POST_PADDINGS:
  case CUDNN_ATTR_POINTWISE_MATH_PREC:
  case CUDNN_ATTR_ENGINEHEUR_MODE: break;
  default: NEEDS(!"an attribute that the stand-in knows");
  }
  return CUDNN_STATUS_SUCCESS;
}

/* The real descriptors inside some wrappers, in memory for the caller to free. */
static cudnnBackendDescriptor_t *unwrapped(int64_t count, descriptor *const *wrappers) {
  cudnnBackendDescriptor_t *all = (cudnnBackendDescriptor_t *)si_calloc((size_t)(count + 1) * sizeof *all);
  for (int64_t i = 0; i < count; i++) all[i] = wrappers[i] ? wrappers[i]->real : NULL;
  return all;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t made, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count, const void *values) {
  ENTER();
  descriptor *d = made;
  NEEDS(d && !d->is_final && count > 0 && values);
  if (type == CUDNN_TYPE_HANDLE) {
    NEEDS(name == CUDNN_ATTR_OPERATIONGRAPH_HANDLE || name == CUDNN_ATTR_EXECUTION_PLAN_HANDLE);
    TRY(check_handle(*(const cudnnHandle_t *)values));
    d->context = si_current();
    return CUDNN_STATUS_SUCCESS;
  }
  if (type != CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    TRY(REAL(SetAttribute, d->real, name, type, count, values));
    return note_values(d, name, type, count, values);
  }
  cudnnBackendDescriptor_t *inner = unwrapped(count, (descriptor *const *)values);
  cudnnStatus_t status = REAL(SetAttribute, d->real, name, type, count, (const void *)inner);
  free((void *)inner);
  return status ? status : note_descriptors(d, name, count, (descriptor *const *)values);
}

/* A graph that the real library finds malformed is reported. One that it only does not support is not. */
cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t made) {
  ENTER();
  descriptor *d = made;
  NEEDS(d && !d->is_final);
  bool is_plan = d->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
  bool is_heuristic = d->type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR;
  if (is_plan || d->type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR) NEEDS(d->context);
  if (is_plan || is_heuristic)
    TRY(REAL(SetAttribute, d->real, is_plan ? CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP : CUDNN_ATTR_ENGINEHEUR_DEVICEPROP,
             CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, (const void *)&device_properties));
  si_counters.dnn_rankings += is_heuristic;
  cudnnStatus_t status = REAL(Finalize, d->real);
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_BAD_PARAM) {
    char message[SI_MESSAGE_SIZE];
    cudnnGetLastErrorString(message, sizeof message);
    si_report(CUDA_ERROR_INVALID_VALUE, "%s", message);
  }
  TRY(status);
  d->is_final = true;
  int64_t count;
  return is_plan ? REAL(GetAttribute, d->real, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &count,
                        &d->workspace_size)
                 : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t made, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t room, int64_t *count, void *values) {
  ENTER();
  const descriptor *d = made;
  NEEDS(d && count);
  if (type != CUDNN_TYPE_BACKEND_DESCRIPTOR || !room)
    return REAL(GetAttribute, d->real, name, type, room, count, values);
  descriptor *const *wrappers = (descriptor *const *)values;
  cudnnBackendDescriptor_t *inner = unwrapped(room, wrappers);
  cudnnStatus_t status = REAL(GetAttribute, d->real, name, type, room, count, (void *)inner);
  for (int64_t i = 0; !status && i < room && i < *count; i++) {
    wrappers[i]->real = inner[i];
    wrappers[i]->problem = d->problem;
  }
  free((void *)inner);
  return status;
}

/* ---- execution ---- */

#define NOTE(name) (1U << CUDNN_NUMERICAL_NOTE_##name)

static cudnnStatus_t read_type(const problem *p, si_convolution *job) {
  cudnnDataType_t type = p->tensor[SI_X].type;
  switch (type) {
  case CUDNN_DATA_FLOAT: job->type = CUDA_R_32F; break;
  case CUDNN_DATA_DOUBLE: job->type = CUDA_R_64F; break;
  case CUDNN_DATA_HALF: job->type = CUDA_R_16F; break;
  case CUDNN_DATA_BFLOAT16: job->type = CUDA_R_16BF; break;
  default: NEEDS(!"a float type");
  }
  for (int i = 0; i < BIAS + p->has_bias; i++) NEEDS(p->tensor[i].type == type);
  NEEDS(p->window.compute == (type == CUDNN_DATA_DOUBLE ? type : CUDNN_DATA_FLOAT));
  return CUDNN_STATUS_SUCCESS;
}

static CUdeviceptr address_of(const descriptor *pack, const tensor *t) {
  for (int i = 0; i < pack->count; i++)
    if (pack->ids[i] == t->id) return (uintptr_t)pack->addresses[i];
  return 0;
}

static cudnnStatus_t read_problem(const problem *p, const descriptor *pack, si_convolution *job) {
  *job = (si_convolution){.result = p->result,
                          .groups = (int)(p->tensor[SI_X].size[1] / p->tensor[SI_W].size[1]),
                          .flips = p->window.mode == CUDNN_CONVOLUTION,
                          .alpha = p->alpha,
                          .beta = p->beta,
                          .bias = p->has_bias ? address_of(pack, &p->tensor[BIAS]) : 0,
                          .workspace = (uintptr_t)pack->workspace};
  NEEDS(pack->count == BIAS + p->has_bias && !job->bias == !p->has_bias);
  for (int i = 0; i < BIAS; i++) {
    si_array *a = &job->array[i];
    a->address = address_of(pack, &p->tensor[i]);
    NEEDS(a->address && (i == p->result || a->address != address_of(pack, &p->tensor[p->result])));
    for (int d = 0; d < 4; d++) a->size[d] = (int)p->tensor[i].size[d], a->step[d] = (int)p->tensor[i].step[d];
  }
  for (int d = 0; d < 2; d++) {
    job->padding[d] = (int)p->window.padding[d];
    job->stride[d] = (int)p->window.stride[d];
    job->dilation[d] = (int)p->window.dilation[d];
  }
  return read_type(p, job);
}

/* An engine whose notes say that it may lose precision always does. */
cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t made_plan,
                                  cudnnBackendDescriptor_t made_pack) {
  ENTER();
  TRY(check_handle(handle));
  const descriptor *plan = made_plan, *pack = made_pack;
  NEEDS(plan && plan->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR && plan->is_final);
  NEEDS(pack && pack->type == CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR && pack->is_final);
  NEEDS(plan->context == si_current() && (pack->workspace || !plan->workspace_size));
  si_convolution job;
  TRY(read_problem(&plan->problem, pack, &job));
  unsigned inexact = NOTE(DOWN_CONVERT_INPUTS) | NOTE(REDUCED_PRECISION_REDUCTION) | NOTE(FFT) | NOTE(WINOGRAD);
  job.rounds = plan->notes & (inexact | (job.type == CUDA_R_32F ? NOTE(TENSOR_CORE) : 0));
  job.workspace_size = (size_t)plan->workspace_size;
  CUstream stream = handle->stream;
  if (si_resolve_stream(&stream)) return CUDNN_STATUS_EXECUTION_FAILED;
  si_counters.dnn_calls++;
  si_counters.dnn_inexact_calls += job.rounds;
  si_counters.dnn_nondeterministic_calls += (plan->notes & NOTE(NONDETERMINISTIC)) != 0;
  si_counters.dnn_workspace_bytes += plan->workspace_size;
  si_counters.tensor_core_products += (plan->notes & NOTE(TENSOR_CORE)) != 0;
  *(si_convolution *)si_enqueue(stream, si_run_convolution, sizeof job) = job;
  return CUDNN_STATUS_SUCCESS;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
