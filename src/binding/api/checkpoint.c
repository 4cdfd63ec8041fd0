/* What lua/tocha/autograd/checkpoint.lua is built from. A segment is the part of a graph from some serial number on. */
#include "binding/api/api.h"
#include "ops/grad/backward.h"
#include "ops/grad/record.h"

static bool refresh_all(tc_call *c, tc_tensors tensors) {
  for (int i = 0; i < tensors.count; i++)
    if (!tc_refresh(c, tensors.at[i])) return false;
  return true;
}

/* The arguments' histories are brought up to date first, so that they lie before the segment. */
static int start_segment(tc_frame *f) {
  return refresh_all(&f->call, f->arg[0].tensors) ? tc_return_integer(f, (int64_t)tc_next_serial()) : 0;
}

/* A tensor whose history is the edge. That of a leaf has the leaf's elements, so that a write to them shows. */
static tc_tensor *stand_in(tc_call *c, tc_edge edge) {
  const tc_slot *slot = &edge.node->outputs[edge.output];
  tc_tensor *leaf = slot->sink && !edge.node->input_count ? tc_hold(c, tc_retain(slot->sink)) : NULL;
  tc_tensor *element = leaf ? NULL : tc_empty(c, 0, NULL, slot->dtype, slot->device);
  if (c->failed) return NULL;
  tc_tensor *t = leaf ? tc_alias(c, leaf) : tc_alias_as(c, element, slot->ndim, slot->shape, (tc_ints){0}.at, 0);
  if (t) tc_set_history(t, edge);
  return t;
}

static int segment_inputs(tc_frame *f) {
  tc_call *c = &f->call;
  tc_tensors roots = f->arg[0].tensors;
  tc_pass pass = {.root_count = roots.count, .roots = roots.at, .since = (uint64_t)f->arg[1].integer};
  int count = 0;
  tc_tensor **inputs = refresh_all(c, roots) ? tc_segment_inputs(c, &pass, stand_in, &count) : NULL;
  return inputs ? tc_return_tensors(f, count, inputs) : 0;
}

static int segment_gradients(tc_frame *f) {
  tc_call *c = &f->call;
  tc_tensors roots = f->arg[0].tensors, inputs = f->arg[2].tensors;
  tc_pass pass = {.root_count = roots.count,
                  .roots = roots.at,
                  .seeds = f->arg[1].tensors.at,
                  .target_count = inputs.count,
                  .targets = inputs.at,
                  .results = tc_workspace(c, TC_CPU, (size_t)inputs.count * sizeof(tc_tensor *)),
                  .since = (uint64_t)f->arg[3].integer,
                  .retain_graph = f->arg[4].flag,
                  .create_graph = f->arg[4].flag,
                  .allow_unused = true};
  return pass.results && tc_differentiate(c, pass) ? tc_return_tensors(f, inputs.count, pass.results) : 0;
}

/* Gives the default generator's state, and sets it if another is given. Unlike set_rng_state this is no seeding, so
   the draws in a CUDA graph still count from where each replay begins. */
static int exchange_draws(tc_frame *f) {
  tc_generator *generator = &f->call.state->generator, old = *generator;
  if (tc_given(f, 1)) *generator = (tc_generator){(uint64_t)f->arg[0].integer, (uint64_t)f->arg[1].integer};
  int count = tc_return_integer(f, (int64_t)old.seed);
  return count + tc_return_integer(f, (int64_t)old.offset);
}

static const tc_function functions[] = {
    {"start_segment", "_arguments:tensors @complex -> integer", start_segment, 0},
    {"segment_inputs", "_outputs:tensors _since:integer @complex -> tensors", segment_inputs, 0},
    {"segment_gradients",
     "_outputs:tensors _gradients:tensors _inputs:tensors _since:integer _create_graph:boolean @complex -> tensors",
     segment_gradients, 0},
    {"exchange_draws", "_seed:integer? _offset:integer? -> integers", exchange_draws, 0},
    {0},
};

tc_exports tc_checkpoint_api = {{functions, TC_IN_CORE}, {0}};
