/* Private pools of GPU memory, for the tensors of a captured graph. A block returns to the pool that it came from,
   whenever it is freed, and the pool's memory serves nothing else until the pool is released. */
#pragma once

#include "cuda/runtime/context.h"

typedef struct tc_memory_pool tc_memory_pool;

/* NULL when the host's memory is short. */
tc_memory_pool *tc_memory_pool_new(const tc_gpu *gpu);
/* Makes this thread's allocations on the pool's GPU come from it, until it is called with NULL. */
void tc_memory_pool_use(tc_memory_pool *pool);
/* Its memory joins the GPU's common pool, and its live tensors stay valid. Calls no driver function. Takes NULL. */
void tc_memory_pool_release(tc_memory_pool *pool);
