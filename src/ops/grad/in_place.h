/* Writes in place, and how they keep the autograd graph true. */
#pragma once

#include "ops/grad/record.h"

/* Must precede every write, since it also calls tc_before_write. Fails for a tensor that is read-only, or in which one
   write would change several elements. */
bool tc_check_writable(tc_call *c, const tc_tensor *t);

/* A write in place has three steps: plan, change the elements, commit. All that can fail, the change aside, is in
   the first. `after` is an alias of the target that stands for its new value, in the recipe too; NULL will do when the
   recipe does not save it. Gives what tc_commit_write needs. */
tc_tensor *tc_plan_write(tc_call *c, tc_tensor *target, tc_tensor *after, const tc_recipe *recipe);
tc_tensor *tc_commit_write(tc_tensor *target, const tc_tensor *plan);

/* The simplest write, and the model for the others. The value must fit the target's dtype. */
tc_tensor *tc_fill_(tc_call *c, tc_tensor *target, tc_scalar value);
/* For a write that replaces every element. Its inputs are the target as it was, and the source if there is one. */
tc_gradient_fn tc_overwrite_gradient;

/* `source`, or a copy of it when writing to `target` could change it before it is read. Nothing is recorded. */
tc_tensor *tc_apart_from(tc_call *c, tc_tensor *source, const tc_tensor *target);

/* Whether g has no history, and nobody but the holder of this one reference can see its memory. */
bool tc_is_private(const tc_tensor *g);
/* Whether a node's gradient function may write to a gradient that it was given, and pass that on. */
bool tc_may_overwrite(const tc_call *c, const tc_tensor *g);
