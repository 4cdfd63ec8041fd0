/* The layouts of NVIDIA's installers, conda and pip, as patterns for glob. */
#include "cuda/runtime/installation.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PIP_PACKAGES "/nvidia/*/"

void tc_gpu_add_matches(glob_t *found, const char *folder, const char *pattern) {
  char whole[2 * PATH_MAX], *end = whole;
  if (strlen(folder) + strlen(pattern) >= PATH_MAX) return;
  for (; *folder; folder++) {
    if (strchr("*?[]\\", *folder)) *end++ = '\\';
    *end++ = *folder;
  }
  memcpy(end, pattern, strlen(pattern) + 1);
  glob(whole, found->gl_pathc ? GLOB_APPEND : 0, NULL, found);
}

/* The folder may also be pip's `nvidia`, or one package of it, which then comes before the others. */
static void add_toolkit(tc_installation *found, const char *folder) {
  tc_gpu_add_matches(found, folder, "/");
  tc_gpu_add_matches(found, folder, "/targets/*/");
  char path[PATH_MAX];
  if (!realpath(folder, path)) return;
  for (int level = 0; level < 2; level++) {
    char *slash = strrchr(path, '/');
    if (!slash) return;
    bool is_pips = strcmp(slash, "/nvidia") == 0;
    *slash = 0;
    if (is_pips) tc_gpu_add_matches(found, path, PIP_PACKAGES);
  }
}

static void add_environment(tc_installation *found, const char *folder) {
  tc_gpu_add_matches(found, folder, "/lib/python3*/site-packages" PIP_PACKAGES);
}

static bool is_condas(const char *folder) {
  char path[PATH_MAX];
  return snprintf(path, sizeof path, "%s/conda-meta", folder) < PATH_MAX && access(path, F_OK) == 0;
}

/* Only the program can tell, since it may be a shim of pyenv's or a wrapper. The current folder is left out.
   It prints its search path and then its prefix, which may be a conda environment that nobody has activated. */
static void add_python(tc_installation *found, const char *command) {
  FILE *python = popen(command, "re"); /* NOLINT(cert-env33-c): the command is a constant */
  if (!python) return;
  char folder[PATH_MAX];
  while (fgets(folder, sizeof folder, python)) {
    folder[strcspn(folder, "\n")] = 0;
    if (*folder != '/') continue;
    tc_gpu_add_matches(found, folder, PIP_PACKAGES);
    if (is_condas(folder)) add_toolkit(found, folder);
  }
  pclose(python);
}

tc_installation tc_gpu_installation_at(int place) {
  static const struct {
    void (*add)(tc_installation *found, const char *where);
    const char *variable, *fixed;
  } places[TC_PLACES] = {
      {add_toolkit, "CUDA_HOME", NULL},
      {add_toolkit, "CUDA_PATH", NULL},
      {add_environment, "VIRTUAL_ENV", NULL},
      {add_toolkit, "CONDA_PREFIX", NULL},
      {add_environment, "CONDA_PREFIX", NULL},
      {add_python, NULL,
       "exec 2>/dev/null </dev/null python3 -c 'import sys; print(*sys.path, sys.prefix, sep=chr(10))'"},
      {add_toolkit, NULL, "/usr/local/cuda"},
      {add_toolkit, NULL, "/usr"}, /* for the headers of a distribution's packages */
  };
  const char *where = places[place].variable ? getenv(places[place].variable) : places[place].fixed;
  tc_installation found = {0};
  if (where && *where) places[place].add(&found, where);
  return found;
}

tc_installation tc_gpu_installation_of(const char *library) {
  tc_installation found = {0};
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s", library);
  add_toolkit(&found, dirname(dirname(path)));
  return found;
}

/* pip's packages for CUDA 12 and 13 can share an environment, and only those of 13 are under cu13. */
bool tc_gpu_root_serves(const char *root, int major) { return major >= 13 || !strstr(root, "/nvidia/cu13/"); }

bool tc_gpu_find_file(const tc_installation *in, int major, const char *pattern, char path[PATH_MAX]) {
  glob_t found = {0};
  for (size_t i = 0; i < in->gl_pathc && !found.gl_pathc; i++)
    if (tc_gpu_root_serves(in->gl_pathv[i], major)) tc_gpu_add_matches(&found, in->gl_pathv[i], pattern);
  bool exists = found.gl_pathc > 0;
  if (exists) snprintf(path, PATH_MAX, "%s", found.gl_pathv[0]);
  globfree(&found);
  return exists;
}
