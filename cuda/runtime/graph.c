/* Captures and launches CUDA graphs. The legacy stream cannot be captured, so work is captured from a stream on which
   nothing ever runs; the graph is launched on the legacy stream, in order with all other work. */
#include "cuda/runtime/graph.h"

#include "backend/recording.h"
#include "cuda/jit/kernel.h"
#include "cuda/kernels/include/variables.h"
#include "cuda/memory/pool.h"
#include "cuda/runtime/fault.h"
#include "cuda/runtime/kernel_node.h"

#include <pthread.h>
#include <stdlib.h>

enum { BLOCK_BYTES = TC_VARIABLE_WORDS * sizeof(uint64_t), VARIABLE_ALIGNMENT = 16, WRITING_THREADS = 128 };
_Static_assert((int)TC_MAX_VARIABLE_BYTES <= (int)BLOCK_BYTES, "a variable fits in a block");

struct CUDA_KERNEL_NODE_PARAMS_v2_st {
  TC_KERNEL_NODE_MEMBERS(TC_DECLARE_MEMBER)
};

/* Variables, and the node that writes them before the first kernel that reads one. A variable's id is the block's
   `first_id` plus its offset. */
typedef struct block {
  struct block *next;
  int first_id;
  bool has_changed;
  CUgraphNode node;
  CUDA_KERNEL_NODE_PARAMS launch;
  tc_variables_arguments arguments;
} block;

typedef struct held {
  struct held *next;
  void *object;
  void (*release)(void *object);
} held;

struct tc_gpu_graph {
  tc_gpu gpu; /* with the stream of the capture */
  tc_memory_pool *pool;
  tc_graph_checks checks;
  CUgraph graph; /* whose nodes name those of `instance` */
  CUgraphExec instance;
  block *blocks; /* the newest first */
  held *held;    /* the memory of constants and variables, and libraries' plans */
  bool has_workspace;
};

/* Graphs run one after another, so all those of a GPU share one workspace. The lock covers its references. */
static pthread_mutex_t workspace_lock = PTHREAD_MUTEX_INITIALIZER;
static tc_storage *workspaces[TC_MAX_GPUS];

static void leave_workspace(tc_device device) {
  pthread_mutex_lock(&workspace_lock);
  tc_storage *workspace = workspaces[device];
  if (workspace->references == 1) workspaces[device] = NULL;
  tc_storage_release(workspace);
  pthread_mutex_unlock(&workspace_lock);
}

void tc_gpu_graph_free(tc_gpu_graph *g) {
  if (!g) return;
  if (g->instance && !tc_gpu_forked) (void)TC_IN_CONTEXT(&g->gpu, tc_cuda.cuGraphExecDestroy(g->instance));
  if (g->graph && !tc_gpu_forked) (void)TC_IN_CONTEXT(&g->gpu, tc_cuda.cuGraphDestroy(g->graph));
  for (block *b = g->blocks, *next; b; b = next) {
    next = b->next;
    free(b);
  }
  for (held *h = g->held, *next; h; h = next) {
    next = h->next;
    h->release(h->object);
    free(h);
  }
  if (g->has_workspace && !tc_gpu_forked) leave_workspace(g->gpu.device);
  tc_gpu_free_graph_checks(&g->checks);
  tc_memory_pool_release(g->pool);
  free(g);
}

/* The relaxed mode lets any thread allocate meanwhile. */
static bool begin(tc_call *c, tc_gpu_graph *g) {
  tc_gpu *gpu = &g->gpu;
  if (!tc_gpu_ok(c, gpu, tc_gpu_take_capture_stream(gpu, &gpu->stream))) return false;
  CUresult result = TC_IN_CONTEXT(gpu, tc_cuda.cuStreamBeginCapture_v2(gpu->stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  if (result) tc_gpu_give_capture_stream(gpu, gpu->stream);
  return tc_gpu_ok(c, gpu, result);
}

/* During a capture the cache cannot give memory back, so it does that first if it has more than the driver. */
static void make_room(tc_call *c, const tc_gpu *gpu) {
  size_t room = 0, total;
  (void)TC_IN_CONTEXT(gpu, tc_cuda.cuMemGetInfo_v2(&room, &total));
  if (room + tc_memory_allocated(gpu->device) < tc_gpu_memory_stats_of(gpu->device).reserved) tc_trim_gpu_memory(c);
}

tc_gpu_graph *tc_gpu_begin_capture(tc_call *c, tc_device device) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (gpu) make_room(c, gpu);
  tc_gpu_graph *g = gpu ? tc_malloc(c, sizeof *g) : NULL;
  if (!g) return NULL;
  *g = (tc_gpu_graph){.gpu = *gpu, .pool = tc_memory_pool_new(gpu)};
  g->gpu.is_capturing = true;
  if (!g->pool) tc_fail_as(c, TC_OUT_OF_MEMORY, "out of memory on cpu");
  if (g->pool && tc_gpu_begin_graph_checks(c, gpu, &g->checks)) {
    tc_memory_pool_use(g->pool);
    if (begin(c, g)) {
      c->state->capturing_gpu = &g->gpu;
      return g;
    }
    tc_memory_pool_use(NULL);
    tc_gpu_end_graph_checks(c->state, gpu, &g->checks);
  }
  tc_gpu_graph_free(g);
  return NULL;
}

bool tc_gpu_end_capture(tc_call *c, tc_gpu_graph *g) {
  const tc_gpu *gpu = &g->gpu;
  c->state->capturing_gpu = NULL;
  CUresult result = TC_IN_CONTEXT(gpu, tc_cuda.cuStreamEndCapture(gpu->stream, &g->graph));
  tc_gpu_give_capture_stream(gpu, gpu->stream);
  tc_memory_pool_use(NULL);
  tc_gpu_end_graph_checks(c->state, gpu, &g->checks);
  if (!result)
    result = TC_IN_CONTEXT_OR_RETRY(gpu, tc_trim_gpu_memory(c),
                                    tc_cuda.cuGraphInstantiateWithFlags(&g->instance, g->graph, 0));
  if (result) g->instance = NULL;
  return tc_gpu_ok(c, gpu, result);
}

/* Outside the pool, where the graph's earlier kernels may have had a temporary, and unknown to the recording. */
static tc_storage *new_common_storage(tc_call *c, const tc_gpu_graph *g, size_t bytes) {
  uint32_t number = c->state->recording_number;
  c->state->recording_number = 0;
  tc_memory_pool_use(NULL);
  tc_storage *storage = tc_storage_new(c, g->gpu.device, bytes);
  tc_memory_pool_use(g->pool);
  c->state->recording_number = number;
  return storage;
}

bool tc_gpu_graph_hold(tc_call *c, const tc_gpu *gpu, void *object, void (*release)(void *object)) {
  tc_gpu_graph *g = (tc_gpu_graph *)gpu;
  held *h = tc_malloc(c, sizeof *h);
  if (!h) {
    release(object);
    return false;
  }
  *h = (held){g->held, object, release};
  g->held = h;
  return true;
}

static void release_storage(void *storage) { tc_storage_release(storage); }

/* Memory that lasts as long as the graph. */
static void *hold_memory(tc_call *c, tc_gpu_graph *g, size_t bytes) {
  tc_storage *storage = new_common_storage(c, g, bytes);
  return storage && tc_gpu_graph_hold(c, &g->gpu, storage, release_storage) ? storage->data : NULL;
}

bool tc_gpu_capture_upload(tc_call *c, const tc_gpu *gpu, void *target, const void *source, size_t bytes) {
  CUdeviceptr constant = tc_gpu_address(hold_memory(c, (tc_gpu_graph *)gpu, bytes));
  if (!constant) return false;
  CUresult result = TC_IN_CONTEXT(gpu, tc_cuda.cuMemcpyHtoD_v2(constant, source, bytes));
  if (!result)
    result = TC_IN_CONTEXT(gpu, tc_cuda.cuMemcpyDtoDAsync_v2(tc_gpu_address(target), constant, bytes, gpu->stream));
  return tc_gpu_ok(c, gpu, result);
}

/* Takes a reference to the GPU's workspace. If there is none, `made` becomes it, unless that is NULL. */
static tc_storage *join_workspace(tc_device device, tc_storage *made) {
  pthread_mutex_lock(&workspace_lock);
  tc_storage *workspace = workspaces[device] ? workspaces[device] : made;
  if (workspace && workspace != made) workspace->references++;
  workspaces[device] = workspace;
  pthread_mutex_unlock(&workspace_lock);
  if (made && made != workspace) tc_storage_release(made);
  return workspace;
}

void *tc_gpu_graph_workspace(tc_call *c, const tc_gpu *gpu, size_t bytes) {
  tc_gpu_graph *g = (tc_gpu_graph *)gpu;
  if (!g->has_workspace) g->has_workspace = join_workspace(gpu->device, NULL);
  if (!g->has_workspace) g->has_workspace = join_workspace(gpu->device, new_common_storage(c, g, bytes));
  return g->has_workspace ? workspaces[gpu->device]->data : NULL;
}

static CUresult find_last_node(const tc_gpu *gpu, block *b) {
  CUstreamCaptureStatus status;
  const CUgraphNode *last = NULL;
  size_t count = 0;
  CUresult result = tc_cuda.cuStreamGetCaptureInfo_v2(gpu->stream, &status, NULL, NULL, &last, &count);
  if (result || count != 1) return result ? result : CUDA_ERROR_INVALID_VALUE;
  b->node = last[0];
  return tc_cuda.cuGraphKernelNodeGetParams_v2(b->node, &b->launch);
}

static block *add_block(tc_call *c, tc_gpu_graph *g) {
  static const tc_kernel_family family = {.name = "variables"};
  const tc_gpu *gpu = &g->gpu;
  uint64_t *target = hold_memory(c, g, BLOCK_BYTES);
  block *b = target ? tc_malloc(c, sizeof *b) : NULL;
  if (!b) return NULL;
  *b = (block){.next = g->blocks, .first_id = g->blocks ? g->blocks->first_id + BLOCK_BYTES : 0};
  b->arguments.target = target;
  tc_grid grid = {.x = 1, .y = 1, .threads = WRITING_THREADS};
  if (tc_gpu_launch(c, gpu, &(tc_kernel){.family = &family}, grid, &b->arguments) &&
      tc_gpu_ok(c, gpu, TC_IN_CONTEXT(gpu, find_last_node(gpu, b))))
    return g->blocks = b;
  free(b);
  return NULL;
}

static size_t bytes_in(const block *b) { return b->arguments.count * sizeof(uint64_t); }

const void *tc_gpu_add_variable(tc_call *c, tc_gpu_graph *g, const void *values, size_t bytes, int *id) {
  if (bytes > BLOCK_BYTES) return tc_fail(c, "a graph's variable cannot have %zu bytes", bytes);
  block *b = g->blocks && bytes_in(g->blocks) + bytes <= BLOCK_BYTES ? g->blocks : add_block(c, g);
  if (!b) return NULL;
  size_t offset = bytes_in(b);
  b->arguments.count += (uint64_t)tc_ceil_div((int64_t)bytes, VARIABLE_ALIGNMENT) * 2;
  *id = b->first_id + (int)offset;
  tc_gpu_set_variable(g, *id, values, bytes);
  b->has_changed = true;
  return (char *)b->arguments.target + offset;
}

bool tc_gpu_set_variable(tc_gpu_graph *g, int id, const void *values, size_t bytes) {
  block *b = g->blocks;
  while (b && b->first_id > id) b = b->next;
  if (!b || (size_t)(id - b->first_id) + bytes > bytes_in(b)) return false;
  char *variable = (char *)b->arguments.words + (id - b->first_id);
  b->has_changed |= memcmp(variable, values, bytes) != 0;
  memcpy(variable, values, bytes);
  return true;
}

/* A change to a node's parameters leaves the launches that are queued already as they are. */
static CUresult launch(const tc_gpu *gpu, tc_gpu_graph *g) {
  for (block *b = g->blocks; b; b = b->next) {
    if (!b->has_changed) continue;
    CUDA_KERNEL_NODE_PARAMS changed = b->launch;
    changed.kernelParams = (void *[]){&b->arguments};
    changed.extra = NULL;
    CUresult result = tc_cuda.cuGraphExecKernelNodeSetParams_v2(g->instance, b->node, &changed);
    if (result) return result;
    b->has_changed = false;
  }
  return tc_cuda.cuGraphLaunch(g->instance, gpu->stream);
}

bool tc_gpu_launch_graph(tc_call *c, tc_gpu_graph *g) {
  const tc_gpu *gpu = tc_gpu_open(c, g->gpu.device);
  return gpu && tc_gpu_renew_graph_checks(c, gpu, &g->checks) &&
         tc_gpu_ok(c, gpu, TC_IN_CONTEXT_OR_RETRY(gpu, tc_trim_gpu_memory(c), launch(gpu, g)));
}
