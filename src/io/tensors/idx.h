/* The IDX format of MNIST and its kin. */
#pragma once

#include "core/tensor.h"

/* Reads a plain or gzip file into a tensor on the CPU, with the file's shape and element type. */
tc_tensor *tc_read_idx(tc_call *c, const char *path);
