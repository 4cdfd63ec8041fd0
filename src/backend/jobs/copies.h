/* Gathers copies between tensors of one device into jobs. */
#pragma once

#include "backend/backend.h"
#include "portable/copies.h"

/* As tc_copy_elements, but the copy may wait in the job, whose count starts at 0, until tc_finish_copies. No tensor may
   be allocated or freed in between. */
bool tc_add_copy(tc_call *c, tc_copies_job *job, tc_tensor *target, tc_tensor *source);
bool tc_finish_copies(tc_call *c, tc_copies_job *job, tc_device device);
