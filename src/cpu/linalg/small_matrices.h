/* LAPACK's routines for matrices so small that a call to the library would take longer than the work. */
#pragma once

#include "backend/jobs/linalg.h"

bool tc_has_small_matrices(const tc_linalg_job *job);
/* A tc_task over the batch of such a job. */
void tc_run_small_matrices(void *job, int64_t begin, int64_t end);
