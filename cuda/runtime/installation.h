/* Where NVIDIA's libraries and headers lie on disk: in a toolkit, in a conda environment, or in pip's packages. */
#pragma once

#include <glob.h>
#include <limits.h>
#include <stdbool.h>

/* Folders that were installed together. Each ends with a slash, and may have `lib` and `include`. A toolkit is one such
   root, and pip makes one for each package. Release it with globfree. */
typedef glob_t tc_installation;

/* The places that are searched after the loader's path, in order. */
enum { TC_PLACES = 8 };

/* It has no roots when nothing is there. One place runs `python3`, to ask where its packages are. */
tc_installation tc_gpu_installation_at(int place);
/* The one that holds a library. */
tc_installation tc_gpu_installation_of(const char *library);

/* Adds the matches of a pattern that follows a folder, whose own name is taken literally. */
void tc_gpu_add_matches(glob_t *found, const char *folder, const char *pattern);
/* Whether a root may hold files for a major version of CUDA. */
bool tc_gpu_root_serves(const char *root, int major);
/* The first file whose path from such a root matches the pattern, such as "lib64/libnvrtc*". */
bool tc_gpu_find_file(const tc_installation *in, int major, const char *pattern, char path[PATH_MAX]);
