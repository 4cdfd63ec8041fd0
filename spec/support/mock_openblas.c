/* Plays an OpenBLAS of the kind that MOCK_CONFIG, MOCK_CORE and MOCK_PARALLEL describe. It computes nothing: its
   configuration ends with its file's name, and a product says that it was called. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static char core[64], config[512];
static int threads = 1;

static const char *variable(const char *name, const char *otherwise) {
  const char *value = getenv(name);
  return value ? value : otherwise;
}

__attribute__((constructor)) static void start(void) {
  Dl_info self;
  dladdr(core, &self);
  snprintf(core, sizeof core, "%s", variable("OPENBLAS_CORETYPE", variable("MOCK_CORE", "Future")));
  snprintf(config, sizeof config, "OpenBLAS %s %s %s", variable("MOCK_CONFIG", "plain"), core, self.dli_fname);
}

char *openblas_get_config(void) { return config; }
char *openblas_get_corename(void) { return core; }
int openblas_get_parallel(void) { return (int)strtol(variable("MOCK_PARALLEL", "1"), NULL, 10); }
int openblas_get_num_threads(void) { return threads; }
void openblas_set_num_threads(int count) { threads = count; }

#define PRODUCT(name)                                                                                                  \
  void cblas_##name(void) { printf(#name " on %d threads\n", threads); }
PRODUCT(sgemm)
PRODUCT(dgemm)
PRODUCT(sgemv)
PRODUCT(dgemv)
PRODUCT(ssyrk)
PRODUCT(dsyrk)
PRODUCT(dsdot)
PRODUCT(ddot)
