/* The scans that are neither sums nor products. */
#pragma once

#include "backend/jobs/along_dimension.h"

void tc_scan_in_order(const tc_state *state, const tc_scan_job *job);
