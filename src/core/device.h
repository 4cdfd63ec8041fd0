/* Where a tensor lives. */
#pragma once

#include <stdbool.h>

/* TC_CPU, or the ordinal of a GPU. */
typedef int tc_device;

enum {
  TC_NO_DEVICE = -3,
  TC_CURRENT_GPU = -2, /* "cuda", until the binding resolves it */
  TC_CPU = -1,
  TC_MAX_GPUS = 64 /* backends open no ordinal beyond these */
};
