/* What the rest of the backend does differently while a graph is captured. */
#pragma once

#include "cuda/runtime/context.h"

/* An upload, on a GPU that is capturing. The bytes become a constant of the graph, which each replay copies. */
bool tc_gpu_capture_upload(tc_call *c, const tc_gpu *gpu, void *target, const void *source, size_t bytes);
/* The scratch memory of a GPU that is capturing, aligned to 256 bytes. Every call asks for the same size. */
void *tc_gpu_graph_workspace(tc_call *c, const tc_gpu *gpu, size_t bytes);
/* The graph of a GPU that is capturing releases the object when it is freed. A failure releases it at once. */
bool tc_gpu_graph_hold(tc_call *c, const tc_gpu *gpu, void *object, void (*release)(void *object));
