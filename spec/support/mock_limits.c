/* Preloaded, shows the files under MOCK_ROOT as the process's control groups, and lets it have only MOCK_THREADS
   threads: a real limit on processes does not bind root. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static const char *redirect(const char *path, char *moved) {
  const char *root = getenv("MOCK_ROOT");
  if (!root || !strstr(path, "/cgroup")) return path;
  snprintf(moved, PATH_MAX, "%s%s", root, path);
  return moved;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
FILE *fopen(const char *path, const char *mode) { return REAL(fopen)(redirect(path, (char[PATH_MAX]){0}), mode); }
int access(const char *path, int mode) { return REAL(access)(redirect(path, (char[PATH_MAX]){0}), mode); }

/* The folder has two links more than the process has threads. */
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *data) {
  const char *most = getenv("MOCK_THREADS");
  struct stat tasks;
  if (most && stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink - 2 >= strtoul(most, NULL, 10)) return EAGAIN;
  return REAL(pthread_create)(thread, attributes, run, data);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
