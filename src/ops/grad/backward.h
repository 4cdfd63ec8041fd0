/* Asking for gradients, and the autograd fields of a tensor. */
#pragma once

#include "autograd/engine.h"

/* The caller fills in all of the pass but `math`. Seeds may be NULL, each or all, for roots of one element. */
bool tc_differentiate(tc_call *c, tc_pass pass);

/* A gradient that a pass holds, or a copy when a write to it could reach another, as add gives both its inputs one. */
tc_tensor *tc_writable_gradient(tc_call *c, tc_tensor *g);

bool tc_set_requires_grad(tc_call *c, tc_tensor *t, bool required);
bool tc_retain_grad(tc_call *c, tc_tensor *t);
/* NULL clears it. */
bool tc_set_grad(tc_call *c, tc_tensor *t, tc_tensor *grad);
