/* The version and the path of each library, for tocha.info. */
#include "cuda/ops/cudnn.h"

#include <stdio.h>
#include <string.h>

static tc_text version_of(tc_library library) {
  tc_text text;
  int number[3] = {0}, packed = library == TC_DRIVER ? tc_gpu_driver_version() : tc_gpu_nvrtc_version();
  for (libraryPropertyType part = MAJOR_VERSION; part <= PATCH_LEVEL; part++) {
    if (library == TC_CUBLAS) tc_cuda.cublasGetProperty(part, &number[part]);
    if (library == TC_CUSOLVER) tc_cuda.cusolverGetProperty(part, &number[part]);
    if (library == TC_CUFFT) tc_cuda.cufftGetProperty(part, &number[part]);
  }
  if (library <= TC_NVRTC)
    snprintf(text.s, sizeof text.s, "%d.%d", packed / 1000, packed % 1000 / 10);
  else
    snprintf(text.s, sizeof text.s, "%d.%d.%d", number[0], number[1], number[2]);
  return text;
}

bool tc_gpu_describe_library(tc_call *c, int index, tc_gpu_library *library) {
  /* NCCL is large, and only a process group has a use for it. */
  if (index >= TC_NCCL) return false;
  tc_library which = (tc_library)index;
  *library = (tc_gpu_library){.name = tc_gpu_title(which)};
  if (which == TC_CUDNN) {
    snprintf(library->version, sizeof library->version, "%s", tc_gpu_cudnn().s);
  } else if (which <= TC_NVRTC || tc_gpu_require(c, which)) {
    snprintf(library->version, sizeof library->version, "%s", version_of(which).s);
  } else {
    snprintf(library->version, sizeof library->version, "none: %.1000s", c->message);
    tc_clear_failure(c);
    return true;
  }
  library->path = tc_gpu_library_path(which);
  return true;
}
