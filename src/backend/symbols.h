/* How a backend fills its table of functions from a library that it has opened with dlopen. */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

/* Sets the function pointer at `slot`. False if the library lacks the symbol, and dlerror then says why. */
static inline bool tc_find_symbol(void *library, const char *name, void *slot) {
  void *address = dlsym(library, name);
  memcpy(slot, &address, sizeof address);
  return address != NULL;
}

/* The thread count of the OpenMP runtime that the library is linked to, which need not be ours. */
static inline bool tc_find_openmp(void *library, int (**get_threads)(void), void (**set_threads)(int)) {
  return tc_find_symbol(library, "omp_get_max_threads", (void *)get_threads) &&
         tc_find_symbol(library, "omp_set_num_threads", (void *)set_threads);
}
