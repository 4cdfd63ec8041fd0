/* Searches for OpenBLAS, loads it with settings that suit the machine, and describes it. */
#include "cpu/linalg/openblas.h"

#include "backend/cpu.h"
#include "backend/symbols.h"
#include "core/limits.h"
#include "core/threads.h"
#include "cpu/memory.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef TC_OPENBLAS_PATH
#define TC_OPENBLAS_PATH ""
#endif

/* Fedora has the first three, and there the third is serial. Alpine has the fourth. */
static const char *const NAMES[] = {"libopenblaso.so.0", "libopenblasp.so.0", "libopenblas.so.0",
                                    "libopenblas.so.3",  "libopenblas.so",    NULL};

struct tc_openblas tc_openblas;
static char path[PATH_MAX], refusal[512], description[1024];
static atomic_bool tried;

/* Only the first reason is kept. */
static bool refuse(const char *reason) {
  if (!*refusal) (void)snprintf(refusal, sizeof refusal, "%s", reason);
  if (tc_openblas.library) dlclose(tc_openblas.library);
  tc_openblas.library = NULL;
  return false;
}

static bool open_path(void) {
  void *library = tc_openblas.library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  if (!library) {
    const char *reason = dlerror();
    bool is_absent = strstr(reason, path) && access(path, F_OK) != 0;
    return !is_absent && refuse(reason);
  }
#define FIND(result, name, parameters)                                                                                 \
  if (!tc_find_symbol(library, #name, (void *)&tc_openblas.name)) return refuse(dlerror());
  TC_OPENBLAS_FUNCTIONS(FIND)
  if (!strstr(tc_openblas.openblas_get_config(), "USE64BITINT")) return true;
  char reason[sizeof refusal];
  (void)snprintf(reason, sizeof reason, "%.400s is built with 64-bit integers, and tocha needs 32-bit ones", path);
  return refuse(reason);
}

/* With no folder, the loader searches. */
static bool open_in(const char *folder, int length) {
  for (const char *const *name = NAMES; *name; name++) {
    (void)snprintf(path, sizeof path, "%.*s%s%s", length, folder, length ? "/" : "", *name);
    if (open_path()) return true;
  }
  return false;
}

static bool open_along(const char *folders) {
  for (int length; folders && *folders; folders += length + (folders[length] == ':')) {
    length = (int)strcspn(folders, ":");
    if (length && open_in(folders, length)) return true;
  }
  return false;
}

/* OpenBLAS reads its settings from the environment as it loads. setenv could free a list that another thread is
   reading, so `environ` is pointed at a longer copy, which is never freed. */
enum { MAX_SETTINGS = 3 };
static char **copy, **original;

static void prepend_setting(char *setting) {
  if (!copy) {
    size_t count = 0;
    while (environ && environ[count]) count++;
    char **list = calloc(MAX_SETTINGS + count + 1, sizeof *list);
    if (!list) return;
    copy = list + MAX_SETTINGS;
    for (size_t i = 0; i < count; i++) copy[i] = environ[i];
    original = environ;
  }
  *--copy = setting;
  environ = copy;
}

typedef enum instructions { BEFORE_AVX2, AVX2, AVX512 } instructions;

static instructions our_instructions(void) {
  if (strcmp(tc_cpu_instructions(), "avx512") == 0) return AVX512;
  return strcmp(tc_cpu_instructions(), "avx2") == 0 ? AVX2 : BEFORE_AVX2;
}

/* Kernels that we have not heard of are taken to be new. */
static instructions its_instructions(void) {
  char name[64];
  (void)snprintf(name, sizeof name, " %s ", tc_openblas.openblas_get_corename());
  if (strcasestr(" Unknown Generic Katmai Coppermine Northwood Prescott Banias Atom Core2 Penryn Dunnington Nehalem "
                 "Athlon Opteron Opteron_SSE3 Barcelona Nano Sandybridge Bobcat Bulldozer Piledriver Steamroller ",
                 name))
    return BEFORE_AVX2;
  return strcasestr(" Haswell Zen Excavator ", name) ? AVX2 : AVX512;
}

/* OpenBLAS gives a processor that is younger than itself the kernels of 2004. Loaded again, it takes those that it is
   told to, which makes its LAPACK fast too. */
static bool correct_kernels(void) {
  if (its_instructions() != BEFORE_AVX2 || our_instructions() == BEFORE_AVX2 || getenv("OPENBLAS_CORETYPE") ||
      tc_cpu_limits()->address_space || !strstr(tc_openblas.openblas_get_config(), "DYNAMIC_ARCH"))
    return true;
  dlclose(tc_openblas.library);
  prepend_setting(our_instructions() == AVX512 ? "OPENBLAS_CORETYPE=SkylakeX" : "OPENBLAS_CORETYPE=Haswell");
  return open_path();
}

static void find_thread_setting(void) {
  struct tc_openblas *blas = &tc_openblas;
  blas->threading = (tc_threading)blas->openblas_get_parallel();
  if (blas->threading == TC_OPENMP && tc_find_openmp(blas->library, &blas->get_threads, &blas->set_threads)) return;
  blas->get_threads = blas->openblas_get_num_threads;
  blas->set_threads = blas->openblas_set_num_threads;
}

/* A buffer stays mapped once it has been used, so one thread can work however little room is left later. */
static bool map_buffer(void) {
  void *(*take)(int), (*give_back)(void *);
  if (!tc_find_symbol(tc_openblas.library, "blas_memory_alloc", (void *)&take) ||
      !tc_find_symbol(tc_openblas.library, "blas_memory_free", (void *)&give_back) ||
      !tc_cpu_has_room(TC_OPENBLAS_BUFFER_BYTES))
    return false;
  give_back(take(0));
  return true;
}

static void describe(void) {
  const struct tc_openblas *blas = &tc_openblas;
  if (!blas->library) {
    (void)snprintf(description, sizeof description, "none (%s)", *refusal ? refusal : "libopenblas was not found");
    return;
  }
  (void)snprintf(description, sizeof description, "%.200s%s%s%s%s%s", blas->openblas_get_config(),
                 blas->is_outdated ? "; its kernels are for older processors, so tocha multiplies with its own" : "",
                 blas->threading == TC_SERIAL ? "; it has one thread, so a threaded build would be faster" : "",
                 tc_cpu_limits()->address_space ? "; ulimit -v may leave it fewer threads" : "",
                 *refusal ? "; another was refused: " : "", refusal);
}

/* As it loads, OpenBLAS prepares a thread for each core, and hangs or raises SIGINT if the system refuses. Loaded for
   one thread, it can be given more later. */
static void load(void) {
  int others = (int)sysconf(_SC_NPROCESSORS_ONLN) - 1;
  if (tc_cpu_limits()->address_space || tc_spare_threads(others) < others) {
    prepend_setting("OPENBLAS_NUM_THREADS=1");
    prepend_setting("OMP_NUM_THREADS=1");
  }
  bool found = open_along(secure_getenv("LD_LIBRARY_PATH")) || open_along(TC_OPENBLAS_PATH) || open_in("", 0);
  if (found && correct_kernels()) {
    find_thread_setting();
    tc_openblas.is_outdated = its_instructions() < our_instructions();
    tc_openblas.has_buffer = tc_cpu_limits()->address_space && map_buffer();
  }
  if (copy && environ == copy) environ = original;
  describe();
  tried = true;
}

/* Loading takes room for the code, for one thread's buffer and for one caller's. */
bool tc_openblas_ready(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!tried && !tc_cpu_has_room(3 * (size_t)TC_OPENBLAS_BUFFER_BYTES)) return false;
  pthread_once(&once, load);
  return tc_openblas.library != NULL;
}

const char *tc_cpu_blas(void) {
  bool has_room = tc_openblas_ready() ? tc_openblas.has_buffer || tc_cpu_has_room(TC_OPENBLAS_BUFFER_BYTES) : tried;
  return has_room ? description : "none (the limit on address space leaves no room for it; raise ulimit -v)";
}
