/* What the process may use of the machine: the limits of its container (its control groups), and of ulimit. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct tc_limits {
  int cores;                /* the CPU quota, rounded up; INT_MAX when there is none */
  uint64_t memory;          /* the machine's, or the container's where that is less */
  uint64_t memory_and_swap; /* beyond this the system kills the process */
  bool address_space;       /* whether ulimit -v or ulimit -d is set */
} tc_limits;

/* As they were when the module was loaded. */
const tc_limits *tc_cpu_limits(void);
