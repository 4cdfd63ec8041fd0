/* Compiled kernels on disk. A cache that is missing, corrupt or read-only costs time and nothing else. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A cubin or PTX, in memory from malloc. */
typedef struct tc_image {
  char *bytes;
  size_t size;
} tc_image;

/* Adds more bytes to a checksum, which starts at 0. */
uint64_t tc_gpu_checksum(uint64_t sum, const void *bytes, size_t size);

/* The key is a text that determines the image. */
bool tc_gpu_cache_read(const char *key, tc_image *image);
void tc_gpu_cache_write(const char *key, tc_image image);
