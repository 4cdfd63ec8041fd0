/* Stream capture and graphs. A graph is a chain of jobs, copied as they were queued, and a launch queues them again.
 * So its parameters are frozen, and memory that has been freed since is a fault when the job runs. */
#include "standin.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct CUgraphNode_st {
  si_job job;
  size_t size;
  void *payload;
  CUDA_KERNEL_NODE_PARAMS kernel; /* with no function in a node of another kind */
  CUgraphNode origin;             /* in an instantiated graph, the node that it is a copy of */
  CUgraphNode next;
};

struct CUgraph_st {
  si_handle handle;
  CUgraphNode first, last;
  /* These serve while it is captured. */
  CUstream stream;
  CUstreamCaptureMode mode;
  pthread_t thread;
  bool blocking, invalidated;
  CUgraph next;
  CUgraph origin; /* of an instantiated graph */
};

struct CUgraphExec_st {
  struct CUgraph_st copy;
};

static CUgraph captures;

static CUgraph *capture_of(CUstream stream) {
  CUgraph *link = &captures;
  while (*link && (*link)->stream != stream) link = &(*link)->next;
  return link;
}

static void release_graph(si_handle *handle) {
  CUgraph graph = (CUgraph)handle;
  if (graph->stream) *capture_of(graph->stream) = graph->next;
  for (CUgraphNode node = graph->first, next; node; node = next) {
    next = node->next;
    free(node->payload);
    free(node);
  }
}

static CUgraph new_graph(si_kind kind) {
  CUgraph graph = si_new_handle(kind, si_current(), sizeof *graph);
  graph->handle.release = release_graph;
  return graph;
}

static CUgraphNode add_node(CUgraph graph, si_job job, size_t size) {
  CUgraphNode node = si_calloc(sizeof *node);
  *node = (struct CUgraphNode_st){.job = job, .size = size, .payload = si_calloc(size)};
  *(graph->first ? &graph->last->next : &graph->first) = node;
  return graph->last = node;
}

static CUresult invalidate(CUgraph graph, CUresult code, const char *why) {
  graph->invalidated = true;
  return si_report(code, "%s", why);
}

void *si_capture(CUstream stream, si_job job, size_t size) {
  CUgraph graph = *capture_of(stream);
  return graph ? add_node(graph, job, size)->payload : NULL;
}

void si_capture_kernel(CUstream stream, const CUDA_KERNEL_NODE_PARAMS *kernel) {
  CUgraph graph = *capture_of(stream);
  if (!graph) return;
  graph->last->kernel = *kernel;
  graph->last->kernel.kernelParams = NULL;
}

CUresult si_check_capture(CUstream stream) {
  for (CUgraph graph = captures; graph; graph = graph->next) {
    if (graph->stream == stream && graph->invalidated)
      return si_report(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error has invalidated the capture");
    if (graph->blocking && stream == graph->handle.context->streams)
      return invalidate(graph, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                        "the legacy stream would depend on a blocking stream that is being captured");
  }
  return CUDA_SUCCESS;
}

CUresult si_refuse_captured(CUstream stream, const char *why) {
  CUgraph graph = *capture_of(stream);
  return graph ? invalidate(graph, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, why) : CUDA_SUCCESS;
}

CUresult si_refuse_captures_in(CUcontext context) {
  CUresult result = CUDA_SUCCESS;
  for (CUgraph graph = captures; graph; graph = graph->next)
    if (graph->handle.context == context)
      result = invalidate(graph, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "cannot wait for a context during a capture");
  return result;
}

CUresult si_check_capture_modes(void) {
  for (CUgraph graph = captures; graph; graph = graph->next) {
    bool is_own = pthread_equal(graph->thread, pthread_self());
    if (is_own ? graph->mode != CU_STREAM_CAPTURE_MODE_RELAXED : graph->mode == CU_STREAM_CAPTURE_MODE_GLOBAL)
      return invalidate(graph, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "only a relaxed capture allows this call");
  }
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  SI_REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  SI_TRY(si_resolve_stream(&hStream));
  if (hStream == si_current()->streams)
    return si_report(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured");
  if (*capture_of(hStream)) return si_report(CUDA_ERROR_ILLEGAL_STATE, "the stream is being captured already");
  CUgraph graph = new_graph(SI_GRAPH);
  graph->stream = hStream;
  graph->mode = mode;
  graph->thread = pthread_self();
  graph->blocking = si_is_blocking(hStream);
  graph->next = captures;
  captures = graph;
  return CUDA_SUCCESS;
}

/* An injected failure ends the capture too, as a real one does. */
CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
  SI_LOCK();
  SI_TRY(si_check_state(SI_NEEDS_CONTEXT));
  SI_REQUIRE(phGraph);
  CUgraph graph = *capture_of(hStream);
  *phGraph = NULL;
  if (!graph) return si_report(CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
  if (graph->mode != CU_STREAM_CAPTURE_MODE_RELAXED && !pthread_equal(graph->thread, pthread_self()))
    return si_report(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture");
  CUresult result = (CUresult)si_injected(__func__);
  if (!result) result = si_check_capture(hStream);
  *capture_of(hStream) = graph->next;
  graph->stream = NULL;
  if (result)
    si_retire(&graph->handle);
  else
    *phGraph = graph;
  return result;
}

/* The form that drivers of CUDA 12 and 13 all have. */
CUresult cuStreamGetCaptureInfo_v2(CUstream hStream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph_out,
                                   const CUgraphNode **dependencies, size_t *count) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  SI_REQUIRE(status);
  CUgraph graph = *capture_of(hStream);
  *status = !graph               ? CU_STREAM_CAPTURE_STATUS_NONE
            : graph->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                 : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return CUDA_SUCCESS;
  if (id) *id = (uintptr_t)graph;
  if (graph_out) *graph_out = graph;
  if (dependencies) *dependencies = &graph->last;
  if (count) *count = graph->last != NULL;
  return CUDA_SUCCESS;
}

static CUresult check_finished(CUgraph graph) {
  SI_TRY(si_check_handle(graph, SI_GRAPH));
  return graph->stream ? si_report(CUDA_ERROR_ILLEGAL_STATE, "the graph is still being captured") : CUDA_SUCCESS;
}

CUresult cuGraphInstantiate(CUgraphExec *phGraphExec, CUgraph hGraph, unsigned long long flags) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  SI_REQUIRE(phGraphExec && flags == 0);
  SI_TRY(check_finished(hGraph));
  SI_TRY(si_check_owned(hGraph, SI_GRAPH));
  CUgraph copy = new_graph(SI_GRAPH_EXEC);
  for (CUgraphNode node = hGraph->first; node; node = node->next) {
    memcpy(add_node(copy, node->job, node->size)->payload, node->payload, node->size);
    copy->last->origin = node;
  }
  copy->origin = hGraph;
  si_counters.graphs++;
  *phGraphExec = (CUgraphExec)copy;
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  SI_TRY(si_check_owned(hGraphExec, SI_GRAPH_EXEC));
  SI_TRY(si_resolve_stream(&hStream));
  SI_TRY(si_refuse_captured(hStream, "a graph's launch cannot be captured"));
  for (CUgraphNode node = hGraphExec->copy.first; node; node = node->next)
    memcpy(si_enqueue(hStream, node->job, node->size), node->payload, node->size);
  si_counters.graph_launches++;
  return CUDA_SUCCESS;
}

/* The values of the parameters are not given back. */
CUresult cuGraphKernelNodeGetParams(CUgraphNode hNode, CUDA_KERNEL_NODE_PARAMS *nodeParams) {
  SI_ENTER(SI_NEEDS_INIT);
  SI_REQUIRE(hNode && hNode->kernel.func && nodeParams);
  *nodeParams = hNode->kernel;
  return CUDA_SUCCESS;
}

/* Launches that are queued already keep their parameters. */
CUresult cuGraphExecKernelNodeSetParams(CUgraphExec hGraphExec, CUgraphNode hNode,
                                        const CUDA_KERNEL_NODE_PARAMS *nodeParams) {
  SI_ENTER(SI_NEEDS_CONTEXT);
  SI_TRY(si_check_owned(hGraphExec, SI_GRAPH_EXEC));
  SI_TRY(si_check_handle(hGraphExec->copy.origin, SI_GRAPH)); /* whose node names the one to change */
  CUgraphNode node = hGraphExec->copy.first;
  while (node && node->origin != hNode) node = node->next;
  SI_REQUIRE(node && hNode->kernel.func && nodeParams);
  size_t size;
  SI_TRY(si_check_launch(nodeParams, &size));
  node->size = size;
  node->payload = si_realloc(node->payload, size);
  si_write_launch(nodeParams, node->payload);
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph hGraph) {
  SI_ENTER(SI_NEEDS_INIT);
  SI_TRY(check_finished(hGraph));
  si_retire(&hGraph->handle);
  return CUDA_SUCCESS;
}

/* Launches that are queued still run. */
CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) {
  SI_ENTER(SI_NEEDS_INIT);
  SI_TRY(si_check_handle(hGraphExec, SI_GRAPH_EXEC));
  si_retire(&hGraphExec->copy.handle);
  si_counters.graphs_destroyed++;
  return CUDA_SUCCESS;
}
