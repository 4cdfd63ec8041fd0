/* Matrix products in which one factor is a vector. */
#pragma once

#include "backend/backend.h"

/* Whether the job is one for tc_multiply_vector. */
bool tc_is_vector_product(const tc_matmul_job *job);
bool tc_multiply_vector(tc_call *c, const tc_matmul_job *job);
