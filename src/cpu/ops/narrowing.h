/* Runs a map at the width of its operands, where that gives the same result as its compute type. */
#pragma once

#include "backend/backend.h"

/* Makes `narrowed` a job that stores what `job` does, with fewer casts. Its compute type may be any dtype for which
   its steps have kernels. False if there is no such job. */
bool tc_narrow_job(tc_map_job *narrowed, const tc_map_job *job);
