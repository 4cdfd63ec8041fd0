/* Loads NVIDIA's libraries, and finds CUDA's headers. Each library is asked of the loader, then of the installation
   that NVRTC came from, and then of each other one. */
#include "cuda/runtime/libraries.h"

#include "backend/symbols.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct tc_cuda tc_cuda;

enum { MODE = RTLD_NOW | RTLD_LOCAL, MAX_NEEDS = 3, NAME_SIZE = 64 };

/* In a name, %d is the major version of CUDA, less the lag: libcusolver.so.12 goes with CUDA 13. A library asks for
   what it `needs` by name alone, which finds another installation's copy, or none, unless ours is loaded already. */
static const struct {
  const char *name, *needs[MAX_NEEDS];
  int lag;
} files[] = {
    [TC_DRIVER] = {"libcuda.so.1", {NULL}, 0},
    [TC_NVRTC] = {"libnvrtc.so.%d", {"libnvrtc-builtins.so.%d*"}, 0},
    [TC_CUBLAS] = {"libcublas.so.%d", {"libcublasLt.so.%d"}, 0},
    [TC_CUSOLVER] = {"libcusolver.so.%d", {"libnvJitLink.so.%d", "libcublasLt.so.%d", "libcusparse.so.12"}, 1},
    [TC_CUFFT] = {"libcufft.so.%d", {"libnvJitLink.so.%d"}, 1},
    [TC_CUDNN] = {"libcudnn.so.9", {NULL}, 0},
    [TC_NCCL] = {"libnccl.so.2", {NULL}, 0},
};

static const char *paths[TC_LIBRARIES];
static tc_installation home; /* NVRTC's */

static bool find_functions(void *handle, tc_library library) {
#define FUNCTION(owner, result, symbol, parameters)                                                                    \
  if (TC_##owner == library && !tc_find_symbol(handle, #symbol, (void *)&tc_cuda.symbol)) return false;
#include "cuda/runtime/api.def"
  return true;
}

static bool open_file(tc_library library, const char *path, tc_reason *why) {
  void *handle = dlopen(path, MODE);
  struct link_map *map;
  if (handle && find_functions(handle, library) && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0) {
    paths[library] = map->l_name;
    return true;
  }
  const char *error = dlerror();
  snprintf(why->s, sizeof why->s, "%s", error ? error : path);
  if (handle) dlclose(handle);
  return false;
}

static bool open_by_name(tc_library library, int major, tc_reason *why) {
  char name[NAME_SIZE];
  snprintf(name, sizeof name, files[library].name, major - files[library].lag);
  return open_file(library, name, why);
}

static bool find(const tc_installation *in, const char *name, int major, int lag, char path[PATH_MAX]) {
  char pattern[NAME_SIZE] = "lib*/";
  snprintf(pattern + strlen(pattern), sizeof pattern - strlen(pattern), name, major - lag);
  return tc_gpu_find_file(in, major, pattern, path);
}

static bool find_library(const tc_installation *in, tc_library library, int major, char path[PATH_MAX]) {
  return find(in, files[library].name, major, files[library].lag, path);
}

/* CUDA 12 and 13 give their cuSPARSE one name, so what a library needs is sought from its own folder outwards. */
static void open_needs(const char *path, const char *const needs[MAX_NEEDS], int major) {
  char needed[PATH_MAX];
  tc_installation around = tc_gpu_installation_of(path);
  for (int i = 0; i < MAX_NEEDS && needs[i]; i++)
    if (find(&around, needs[i], major, 0, needed)) dlopen(needed, MODE);
  globfree(&around);
}

static bool open_from(const tc_installation *in, tc_library library, int major, tc_reason *why) {
  char path[PATH_MAX];
  if (!find_library(in, library, major, path)) return false;
  open_needs(path, files[library].needs, major);
  return open_file(library, path, why);
}

/* Whether it has every library that tocha cannot do without, or the loader has those that it lacks. */
static bool is_complete(const tc_installation *in, int major) {
  char path[PATH_MAX];
  tc_reason ignored;
  if (!find_library(in, TC_NVRTC, major, path)) return false;
  for (tc_library library = TC_CUBLAS; library <= TC_CUSOLVER; library++)
    if (!find_library(in, library, major, path) && !open_by_name(library, major, &ignored)) return false;
  return true;
}

/* Tries the major versions from the newest down. With no installation, it asks the loader. */
static int open_nvrtc(const tc_installation *in, bool needs_all, int oldest, int newest, tc_reason *why) {
  for (int major = newest; major >= oldest; major--) {
    tc_reason of_older;
    bool opened = in ? (!needs_all || is_complete(in, major)) && open_from(in, TC_NVRTC, major, why)
                     : open_by_name(TC_NVRTC, major, major == newest ? why : &of_older);
    if (opened) return major;
  }
  return 0;
}

int tc_gpu_load_nvrtc(int oldest, int newest, tc_reason *why) {
  int major = open_nvrtc(NULL, false, oldest, newest, why), seen = 0, chosen = -1;
  tc_installation all[TC_PLACES];
  for (int turn = 0; !major && turn < 2 * TC_PLACES; turn++) {
    bool needs_all = turn < TC_PLACES;
    if (needs_all) all[seen++] = tc_gpu_installation_at(turn);
    major = open_nvrtc(&all[turn % TC_PLACES], needs_all, oldest, newest, why);
    if (major) chosen = turn % TC_PLACES;
  }
  if (major) home = chosen < 0 ? tc_gpu_installation_of(paths[TC_NVRTC]) : all[chosen];
  for (int place = 0; place < seen; place++)
    if (place != chosen) globfree(&all[place]);
  return major;
}

bool tc_gpu_load(tc_library library, int cuda_major, tc_reason *why) {
  bool found = open_by_name(library, cuda_major, why);
  if (found || library == TC_DRIVER) return found;
  found = open_from(&home, library, cuda_major, why);
  for (int place = 0; !found && place < TC_PLACES; place++) {
    tc_installation other = tc_gpu_installation_at(place);
    found = open_from(&other, library, cuda_major, why);
    globfree(&other);
  }
  return found;
}

bool tc_gpu_load_beside(const void *function, const char *name, tc_reason *why) {
  Dl_info library = {0};
  char path[PATH_MAX];
  const char *slash = dladdr(function, &library) ? strrchr(library.dli_fname, '/') : NULL;
  snprintf(path, sizeof path, "%.*s%s", slash ? (int)(slash + 1 - library.dli_fname) : 0, library.dli_fname, name);
  if (dlopen(path, MODE)) return true;
  snprintf(why->s, sizeof why->s, "%s", dlerror());
  return false;
}

bool tc_gpu_load_for_cudnn(int major, tc_reason *why) {
  static const char *const needs[MAX_NEEDS] = {"libnvrtc-builtins.so.%d*", "libnvrtc.so.%d", "libcublasLt.so.%d"};
  open_needs(paths[TC_CUDNN], needs, major);
  for (int i = 1; i < MAX_NEEDS; i++) {
    char name[NAME_SIZE];
    snprintf(name, sizeof name, needs[i], major);
    if (dlopen(name, MODE)) continue;
    snprintf(why->s, sizeof why->s, "it is for CUDA %d, whose %s was not found", major, name);
    return false;
  }
  return true;
}

const char *tc_gpu_library_path(tc_library library) { return paths[library]; }

static tc_installation headers_in(const tc_installation *in, int major) {
  tc_installation headers = {0};
  for (size_t i = 0; i < in->gl_pathc; i++) {
    const char *root = in->gl_pathv[i];
    if (!tc_gpu_root_serves(root, major)) continue;
    tc_gpu_add_matches(&headers, root, "include/");
    tc_gpu_add_matches(&headers, root, "include/cccl/");
  }
  char path[PATH_MAX];
  if (tc_gpu_find_file(&headers, major, "cuda_fp16.h", path)) return headers;
  globfree(&headers);
  return (tc_installation){0};
}

glob_t tc_gpu_header_folders(int cuda_major) {
  tc_installation headers = headers_in(&home, cuda_major);
  for (int place = 0; !headers.gl_pathc && place < TC_PLACES; place++) {
    tc_installation other = tc_gpu_installation_at(place);
    headers = headers_in(&other, cuda_major);
    globfree(&other);
  }
  return headers;
}
