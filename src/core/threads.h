/* Work shared among OpenMP's threads. */
#pragma once

#include "core/call.h"

/* Work is counted in additions of float32 elements. Less than this is done before a second thread could start. */
enum { TC_GRAIN = 32768 };

/* Does items begin to end - 1, which are at least one. What it computes must not depend on how items are divided. */
typedef void tc_task(void *context, int64_t begin, int64_t end);

/* How many threads the state's operations use: what it has set, else OpenMP's default within the CPU quota. Fewer once
   the system has refused some, and one in a forked child. */
int tc_cpu_threads(const tc_state *state);

/* Starts the state's OpenMP team, and gives its size: what was asked for, or fewer if the system has not that many. */
int tc_team_size(const tc_state *state);

/* How many of `wanted` further threads may be started: half of those that the system would allow, at most, so that
   the program can still start others. Takes tens of microseconds for each. */
int tc_spare_threads(int wanted);

void tc_share(const tc_state *state, int64_t work, int64_t count, tc_task *task, void *context);

/* Does `count` items, which are `work` in all, on as many threads as that is worth. */
static inline void tc_parallel(const tc_state *state, int64_t work, int64_t count, tc_task *task, void *context) {
  if (work < TC_GRAIN || count == 1)
    task(context, 0, count);
  else
    tc_share(state, work, count, task, context);
}

/* The entry points of GNU's OpenMP runtime. Pragmas would bring Clang's own runtime, and a second pool of threads
   beside the one that OpenBLAS uses. */
void GOMP_parallel(void (*function)(void *), void *data, unsigned threads, unsigned flags);
int omp_get_max_active_levels(void);
int omp_get_max_threads(void);
int omp_get_num_threads(void);
int omp_get_thread_limit(void);
int omp_get_thread_num(void);
void omp_set_dynamic(int may_vary);
void omp_set_num_threads(int threads);
