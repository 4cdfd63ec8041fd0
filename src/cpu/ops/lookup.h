/* Costly maps of one tensor with few distinct elements, through a table of results. */
#pragma once

#include "backend/backend.h"

enum { TC_LOOKUP_COST = 6 }; /* for each element, in additions */

/* Stores the bits that running the program on every element would. False, with nothing written, if the job does not
   suit a table. */
bool tc_map_by_lookup(tc_call *c, const tc_map_job *job);
