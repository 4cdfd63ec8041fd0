/* On a GPU, a weight that must be cast takes along those that followed it when it was last used. */
#include "ops/basic/weight_casts.h"

#include "autograd/casts.h"
#include "backend/jobs/copies.h"
#include "ops/grad/record.h"

bool tc_copy_each(tc_call *c, int count, tc_tensor *const *sources, tc_tensor *const *models, tc_dtype dtype,
                  tc_tensor **copies) {
  for (int i = 0; i < count; i++) {
    copies[i] = tc_empty_like(c, models[i], dtype == TC_NO_DTYPE ? models[i]->dtype : dtype, sources[i]->device);
    if (!copies[i]) return false;
  }
  tc_copies_job job;
  job.count = 0;
  for (int i = 0; i < count; i++)
    if (!tc_add_copy(c, &job, copies[i], sources[i])) return false;
  return count == 0 || tc_finish_copies(c, &job, sources[0]->device);
}

static tc_tensor *cast_anew(tc_call *c, tc_tensor *weight, tc_dtype dtype) {
  tc_tensor *weights[TC_MAX_COPIES] = {weight}, *casts[TC_MAX_COPIES] = {0};
  int count = 1;
  if (tc_offers_copies(weight->device)) count += tc_list_due_weights(c, weight, dtype, TC_MAX_COPIES - 1, weights + 1);
  bool done = tc_copy_each(c, count, weights, weights, dtype, casts);
  for (int i = 0; done && i < count; i++) done = tc_keep_cast(c, weights[i], casts[i]);
  for (int i = 1; i < count; i++) tc_release(weights[i]);
  return done ? casts[0] : NULL;
}

/* Each use has a node of its own, so the gradients of a weight that is used twice are summed in its own dtype. */
tc_tensor *tc_cast_weight(tc_call *c, tc_tensor *weight, tc_dtype dtype) {
  tc_tensor *cast = tc_find_cast(c, weight, dtype);
  cast = cast ? tc_hold(c, tc_retain(cast)) : cast_anew(c, weight, dtype);
  if (!cast) return NULL;
  tc_note_cast_used(c, weight);
  tc_recipe recipe = {.gradient = tc_pass_gradient, TC_INPUTS(weight), .casts_leaf = tc_offers_copies(weight->device)};
  return tc_record(c, tc_alias(c, cast), &recipe);
}
