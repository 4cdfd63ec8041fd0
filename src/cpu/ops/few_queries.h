/* Attention for so few queries that reading the keys and the values sets the pace, as when a model generates text. */
#pragma once

#include "backend/jobs/attention.h"

bool tc_has_few_queries(const tc_attention_job *job);
bool tc_attend_few_queries(tc_call *c, const tc_attention_job *job);
