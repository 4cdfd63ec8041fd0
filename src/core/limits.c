/* Reads the limits from control groups, sysinfo and getrlimit.

   A control group is a folder under /sys/fs/cgroup, and its ancestors' limits bind it too. In version 2 there is one
   tree. In version 1 each controller has its own, with other names for the files. */
#include "core/limits.h"

#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

/* The tightest limit of each kind so far. */
typedef struct bounds {
  double cores, memory, throttled, swap, memory_and_swap;
} bounds;

/* The file's first or second number. No file, "max" and -1 all mean no limit. */
static double number_in(const char *folder, const char *name, int index) {
  char path[PATH_MAX + 64], text[64], *next = text;
  (void)snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "re");
  if (!file) return INFINITY;
  if (!fgets(text, sizeof text, file)) *text = 0;
  (void)fclose(file);
  long long number = -1;
  for (int i = 0; i <= index; i++) {
    const char *start = next;
    number = strtoll(start, &next, 10);
    if (next == start) return INFINITY;
  }
  return number < 0 ? INFINITY : (double)number;
}

static void lower(double *bound, double limit) { *bound = fmin(*bound, limit); }

static void lower_cores(bounds *b, double quota, double period) {
  if (isfinite(period)) lower(&b->cores, quota / period);
}

static void read_v2(bounds *b, const char *folder) {
  lower_cores(b, number_in(folder, "cpu.max", 0), number_in(folder, "cpu.max", 1));
  lower(&b->memory, number_in(folder, "memory.max", 0));
  lower(&b->throttled, number_in(folder, "memory.high", 0));
  lower(&b->swap, number_in(folder, "memory.swap.max", 0));
}

static void read_v1_cpu(bounds *b, const char *folder) {
  lower_cores(b, number_in(folder, "cpu.cfs_quota_us", 0), number_in(folder, "cpu.cfs_period_us", 0));
}

static void read_v1_memory(bounds *b, const char *folder) {
  lower(&b->memory, number_in(folder, "memory.limit_in_bytes", 0));
  lower(&b->memory_and_swap, number_in(folder, "memory.memsw.limit_in_bytes", 0));
}

/* A container may be shown only its own part of the tree, while `group` is a path from the host's root. */
static void read_ancestry(bounds *b, const char *tree, const char *group, void (*read_group)(bounds *, const char *)) {
  char folder[PATH_MAX];
  for (;; group = strchrnul(group + 1, '/')) {
    (void)snprintf(folder, sizeof folder, "%s%s", tree, group);
    if (!*group || access(folder, F_OK) == 0) break;
  }
  for (; strlen(folder) >= strlen(tree); *strrchr(folder, '/') = 0) read_group(b, folder);
}

/* Each line is "number:controller,controller:path", with no controller in version 2. */
static void read_groups(bounds *b) {
  FILE *file = fopen("/proc/self/cgroup", "re");
  if (!file) return;
  for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
    char *rest = line;
    strsep(&rest, ":");
    char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
    for (const char *name; group && (name = strsep(&controllers, ",")) != NULL;) {
      if (!*name) read_ancestry(b, "/sys/fs/cgroup", group, read_v2);
      if (strcmp(name, "cpu") == 0) read_ancestry(b, "/sys/fs/cgroup/cpu", group, read_v1_cpu);
      if (strcmp(name, "memory") == 0) read_ancestry(b, "/sys/fs/cgroup/memory", group, read_v1_memory);
    }
  }
  (void)fclose(file);
}

static bool is_limited(int resource) {
  struct rlimit limit;
  return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

static tc_limits limits;

static void read_limits(void) {
  const double none = 0x1p62;
  bounds b = {.cores = INT_MAX, .memory = none, .throttled = none, .swap = none, .memory_and_swap = none};
  struct sysinfo system;
  if (sysinfo(&system) == 0) {
    b.memory = (double)system.totalram * system.mem_unit;
    b.swap = (double)system.totalswap * system.mem_unit;
  }
  read_groups(&b);
  limits = (tc_limits){.cores = (int)fmax(1, ceil(b.cores)),
                       .memory = (uint64_t)fmin(b.memory, b.throttled),
                       .memory_and_swap = (uint64_t)fmin(b.memory + b.swap, b.memory_and_swap),
                       .address_space = is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA)};
}

const tc_limits *tc_cpu_limits(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_limits);
  return &limits;
}
