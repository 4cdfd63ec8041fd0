/* tocha.Generator: a userdata that holds a tc_generator. */
#ifndef TC_BINDING_VALUES_GENERATOR_H
#define TC_BINDING_VALUES_GENERATOR_H

#include "binding/read.h"

tc_reader tc_read_generator;

/* The generator that argument i gives, or else the Lua state's own. */
static inline tc_generator *tc_generator_or_default(tc_frame *f, int i) {
  return tc_given(f, i) ? f->arg[i].generator : &f->module->state.generator;
}

#endif
