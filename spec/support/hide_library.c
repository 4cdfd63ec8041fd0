/* Preloaded, makes dlopen miss the files that match the ksh pattern in HIDE_LIBRARY, unless they are loaded already. */
#include <dlfcn.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
void *dlopen(const char *file, int mode) {
  void *(*real)(const char *, int) = (void *(*)(const char *, int))dlsym(RTLD_NEXT, "dlopen");
  const char *pattern = getenv("HIDE_LIBRARY");
  if (!file || !pattern || fnmatch(pattern, file, FNM_EXTMATCH) != 0) return real(file, mode);
  void *loaded = real(file, mode | RTLD_NOLOAD);
  char absent[PATH_MAX];
  snprintf(absent, sizeof absent, "/hidden/%s", file);
  return loaded ? loaded : real(absent, mode);
}
