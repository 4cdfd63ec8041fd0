/* Describes a convolution to cuDNN's backend interface, and walks its ranking of engines to the first whose numerical
   notes fit. Every object of that interface is a descriptor: it is made, given attributes, finalized and then read. */
#include "cuda/ops/cudnn_graph.h"

#include "core/integers.h"

enum {
  MAX_RANKED = 256, /* by one heuristic; they give some 40 */
  MAX_NOTES = 32,
  SUM = TC_DNN_TENSORS /* the id of the convolution before its bias, which is never in memory */
};

typedef cudnnBackendDescriptor_t descriptor;

/* Holds descriptors until they are destroyed together. After a failure its functions do nothing. */
typedef struct builder {
  cudnnStatus_t status;
  int count;
  descriptor made[MAX_RANKED + 2];
} builder;

static descriptor make(builder *b, cudnnBackendDescriptorType_t type) {
  descriptor d = NULL;
  if (!b->status) b->status = tc_cuda.cudnnBackendCreateDescriptor(type, &d);
  return b->status ? NULL : (b->made[b->count++] = d);
}

static void start(builder *b) { b->status = b->count = 0; }

static cudnnStatus_t destroy_all(builder *b) {
  while (b->count) tc_cuda.cudnnBackendDestroyDescriptor(b->made[--b->count]);
  return b->status;
}

static void set(builder *b, descriptor d, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                int64_t count, const void *values) {
  if (!b->status) b->status = tc_cuda.cudnnBackendSetAttribute(d, name, type, count, values);
}

static void set_enum(builder *b, descriptor d, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                     unsigned value) {
  set(b, d, name, type, 1, &value);
}

static void set_integer(builder *b, descriptor d, cudnnBackendAttributeName_t name, int64_t value) {
  set(b, d, name, CUDNN_TYPE_INT64, 1, &value);
}

static void set_pair(builder *b, descriptor d, cudnnBackendAttributeName_t name, int64_t down, int64_t across) {
  set(b, d, name, CUDNN_TYPE_INT64, 2, (int64_t[]){down, across});
}

static void set_descriptor(builder *b, descriptor d, cudnnBackendAttributeName_t name, descriptor value) {
  set(b, d, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, (const void *)&value);
}

static descriptor finalized(builder *b, descriptor d) {
  if (!b->status) b->status = tc_cuda.cudnnBackendFinalize(d);
  return d;
}

/* Gives how many values there are. Descriptors are read into ones that were made for that. */
static int get(builder *b, descriptor d, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int room,
               void *values) {
  int64_t count = 0;
  if (!b->status) b->status = tc_cuda.cudnnBackendGetAttribute(d, name, type, room, &count, values);
  return b->status ? 0 : (int)count;
}

static cudnnDataType_t data_type(tc_dtype dtype) {
  _Static_assert(TC_FLOAT_DTYPE_COUNT == 4, "each float dtype needs its type in cuDNN");
  static const cudnnDataType_t types[] = {[TC_FLOAT16] = CUDNN_DATA_HALF,
                                          [TC_BFLOAT16] = CUDNN_DATA_BFLOAT16,
                                          [TC_FLOAT32] = CUDNN_DATA_FLOAT,
                                          [TC_FLOAT64] = CUDNN_DATA_DOUBLE};
  return types[dtype];
}

static cudnnDataType_t compute_type(const tc_dnn_problem *p) { return data_type(tc_compute_dtype(p->dtype)); }

/* The id is an operand, TC_DNN_BIAS or SUM. cuDNN infers the groups from the operands' sizes. */
static descriptor describe_tensor(builder *b, const tc_dnn_problem *p, int id) {
  tc_ints sizes = tc_conv_sizes(&p->shape, id < TC_CONV_OPERANDS ? (tc_conv_operand)id : TC_OUTPUT);
  int64_t *n = sizes.at;
  if (id == TC_DNN_BIAS) n[0] = n[2] = n[3] = 1;
  int64_t first[] = {n[1] * n[2] * n[3], n[2] * n[3], n[3], 1}, last[] = {first[0], 1, n[3] * n[1], n[1]};
  descriptor d = make(b, CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  set_enum(b, d, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, id == SUM ? compute_type(p) : data_type(p->dtype));
  set(b, d, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, n);
  set(b, d, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, 4, p->channels_last ? last : first);
  set_integer(b, d, CUDNN_ATTR_TENSOR_UNIQUE_ID, id + 1);
  set_integer(b, d, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, TC_DNN_ALIGNMENT);
  set(b, d, CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, 1, &(bool){id == SUM});
  return finalized(b, d);
}

/* More engines take even padding, so that is what they are told wherever it gives the same windows. */
static int64_t padding_after(const tc_conv_axis *a) { return tc_int_max(a->padding, tc_conv_overhang(a)); }

static descriptor describe_window(builder *b, const tc_dnn_problem *p) {
  const tc_conv_axis *down = &p->shape.axis[0], *across = &p->shape.axis[1];
  descriptor d = make(b, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  set_enum(b, d, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, compute_type(p));
  set_enum(b, d, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION);
  set_integer(b, d, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 2);
  set_pair(b, d, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, down->padding, across->padding);
  set_pair(b, d, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, padding_after(down), padding_after(across));
  set_pair(b, d, CUDNN_ATTR_CONVOLUTION_DILATIONS, down->dilation, across->dilation);
  set_pair(b, d, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, down->stride, across->stride);
  return finalized(b, d);
}

/* cuDNN has an operation for each operand that may be wanted, with its own names for the same attributes. */
static const struct direction {
  cudnnBackendDescriptorType_t type;
  cudnnBackendAttributeName_t alpha, beta, window, image, filter, output;
} directions[] = {
#define ATTRIBUTES(name, ...) NAMES(CUDNN_ATTR_OPERATION_CONVOLUTION_##name, __VA_ARGS__)
#define NAMES(of, x, w, y) of##_ALPHA, of##_BETA, of##_CONV_DESC, of##_##x, of##_##w, of##_##y
    [TC_OUTPUT] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, ATTRIBUTES(FORWARD, X, W, Y)},
    [TC_IMAGE] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, ATTRIBUTES(BWD_DATA, DX, W, DY)},
    [TC_FILTER] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, ATTRIBUTES(BWD_FILTER, X, DW, DY)},
};

static void set_factor(builder *b, descriptor d, cudnnBackendAttributeName_t name, tc_dtype dtype, float value) {
  if (dtype == TC_FLOAT64)
    set(b, d, name, CUDNN_TYPE_DOUBLE, 1, &(double){value});
  else
    set(b, d, name, CUDNN_TYPE_FLOAT, 1, &value);
}

static descriptor describe_convolution(builder *b, const tc_dnn_problem *p, descriptor output) {
  const struct direction *names = &directions[p->wanted];
  descriptor d = make(b, names->type);
  set_descriptor(b, d, names->image, describe_tensor(b, p, TC_IMAGE));
  set_descriptor(b, d, names->filter, describe_tensor(b, p, TC_FILTER));
  set_descriptor(b, d, names->output, output);
  set_descriptor(b, d, names->window, describe_window(b, p));
  set_factor(b, d, names->alpha, p->dtype, 1);
  set_factor(b, d, names->beta, p->dtype, p->epilogue == TC_DNN_ACCUMULATE);
  return finalized(b, d);
}

static descriptor describe_bias(builder *b, const tc_dnn_problem *p, descriptor sum) {
  descriptor add = make(b, CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  set_enum(b, add, CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, CUDNN_POINTWISE_ADD);
  set_enum(b, add, CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, compute_type(p));
  descriptor d = make(b, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  set_descriptor(b, d, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, finalized(b, add));
  set_descriptor(b, d, CUDNN_ATTR_OPERATION_POINTWISE_XDESC, sum);
  set_descriptor(b, d, CUDNN_ATTR_OPERATION_POINTWISE_BDESC, describe_tensor(b, p, TC_DNN_BIAS));
  set_descriptor(b, d, CUDNN_ATTR_OPERATION_POINTWISE_YDESC, describe_tensor(b, p, TC_OUTPUT));
  return finalized(b, d);
}

/* Releases from 9.8 on could do without the handle, here and in a plan; earlier ones cannot. */
static descriptor describe_graph(builder *b, cudnnHandle_t handle, const tc_dnn_problem *p) {
  bool has_bias = p->epilogue == TC_DNN_ADD_BIAS;
  descriptor result = describe_tensor(b, p, has_bias ? SUM : TC_OUTPUT);
  descriptor operations[] = {describe_convolution(b, p, result), has_bias ? describe_bias(b, p, result) : NULL};
  descriptor d = make(b, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  set(b, d, CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1 + has_bias, (const void *)operations);
  set(b, d, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1, (const void *)&handle);
  return finalized(b, d);
}

/* On float32, tensor cores mean TF32. A transform's error is relative to the largest element of a tile, over which it
   also spreads an infinity. */
static bool allows_note(const tc_dnn_problem *p, unsigned note) {
  switch (note) {
  case CUDNN_NUMERICAL_NOTE_TENSOR_CORE: return p->dtype != TC_FLOAT32 || p->may_round;
  case CUDNN_NUMERICAL_NOTE_FFT:
  case CUDNN_NUMERICAL_NOTE_WINOGRAD: return p->may_round;
  case CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS:
  case CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION: return false;
  case CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC: return !p->deterministic;
  default: return true;
  }
}

/* An engine that compiles its kernel would take seconds to start, for each shape. */
static bool allows_engine(builder *b, const tc_dnn_problem *p, descriptor configuration) {
  descriptor engine = make(b, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  get(b, configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, (void *)&engine);
  unsigned notes[MAX_NOTES];
  int count = get(b, engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, MAX_NOTES, notes);
  for (int i = 0; i < count; i++)
    if (!allows_note(p, notes[i])) return false;
  count = get(b, engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, MAX_NOTES, notes);
  for (int i = 0; i < count; i++)
    if (notes[i] == CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) return false;
  return true;
}

/* Gives the engine an execution plan, if that configuration will do. A plan needs no other descriptor to stay. */
static cudnnStatus_t try_configuration(cudnnHandle_t handle, const tc_dnn_problem *p, descriptor configuration,
                                       tc_dnn_engine *engine) {
  builder b;
  start(&b);
  if (!allows_engine(&b, p, configuration)) return destroy_all(&b);
  descriptor plan = make(&b, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  set(&b, plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1, (const void *)&handle);
  set_descriptor(&b, plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
  int64_t bytes = 0;
  get(&b, finalized(&b, plan), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &bytes);
  if (!b.status && (size_t)bytes <= engine->max_workspace_bytes) {
    engine->execution_plan = b.made[--b.count];
    engine->workspace_bytes = (size_t)bytes;
  }
  return destroy_all(&b);
}

/* Keeps a failure that more memory may cure. The others say that cuDNN does not take the request. */
static void note_failure(cudnnStatus_t *failure, cudnnStatus_t status) {
  if (status >= CUDNN_STATUS_INTERNAL_ERROR) *failure = status;
}

/* Tries the configurations that one heuristic ranks, the best of which has the rank `first`. */
static cudnnStatus_t try_heuristic(cudnnHandle_t handle, const tc_dnn_problem *p, descriptor graph, unsigned mode,
                                   int first, tc_dnn_engine *engine) {
  builder b;
  start(&b);
  descriptor heuristic = make(&b, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR), ranked[MAX_RANKED];
  set_descriptor(&b, heuristic, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
  set_enum(&b, heuristic, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
  int count = get(&b, finalized(&b, heuristic), CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, NULL);
  count = (int)tc_int_min(count, MAX_RANKED);
  for (int i = 0; i < count; i++) ranked[i] = make(&b, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  if (count) {
    int room = count;
    count = get(&b, heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, room, (void *)ranked);
    count = (int)tc_int_min(count, room);
  }
  cudnnStatus_t failure = CUDNN_STATUS_SUCCESS;
  for (int i = (int)tc_int_max(engine->next_rank - first, 0); i < count && !engine->execution_plan; i++) {
    note_failure(&failure, try_configuration(handle, p, ranked[i], engine));
    if (engine->execution_plan) engine->next_rank = first + i + 1;
  }
  note_failure(&failure, destroy_all(&b));
  return failure;
}

/* The first heuristic ranks by expected speed, and the second lists engines that take nearly any problem. */
cudnnStatus_t tc_dnn_next_engine(cudnnHandle_t handle, const tc_dnn_problem *problem, tc_dnn_engine *engine) {
  static const unsigned modes[] = {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK};
  tc_dnn_drop_engine(engine);
  builder b;
  start(&b);
  descriptor graph = describe_graph(&b, handle, problem);
  cudnnStatus_t failure = CUDNN_STATUS_SUCCESS;
  for (int i = engine->next_rank / MAX_RANKED; i < 2 && !b.status && !engine->execution_plan; i++)
    note_failure(&failure, try_heuristic(handle, problem, graph, modes[i], i * MAX_RANKED, engine));
  note_failure(&failure, destroy_all(&b));
  return engine->execution_plan ? CUDNN_STATUS_SUCCESS : failure;
}

void tc_dnn_drop_engine(tc_dnn_engine *engine) {
  if (engine->execution_plan && !engine->is_captured) tc_cuda.cudnnBackendDestroyDescriptor(engine->execution_plan);
  engine->execution_plan = NULL;
  engine->is_captured = false;
}

cudnnStatus_t tc_dnn_execute(cudnnHandle_t handle, const tc_dnn_engine *engine, void *const data[TC_DNN_TENSORS],
                             void *workspace) {
  static const int64_t ids[TC_DNN_TENSORS] = {1, 2, 3, 4};
  int count = TC_CONV_OPERANDS + (data[TC_DNN_BIAS] != NULL);
  builder b;
  start(&b);
  descriptor pack = make(&b, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  set(&b, pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count, (const void *)data);
  set(&b, pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, count, ids);
  set(&b, pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, (const void *)&workspace);
  finalized(&b, pack);
  if (!b.status) b.status = tc_cuda.cudnnBackendExecute(handle, engine->execution_plan, pack);
  return destroy_all(&b);
}
