/* Notes what the work of a graph uses, while the graph is being recorded. */
#include "backend/recording.h"

const void *tc_add_variable(tc_call *c, tc_device device, const void *values, size_t bytes, int *id) {
  (void)c, (void)device, (void)values, (void)bytes;
  *id = 0;
  return NULL;
}

bool tc_set_variable(tc_call *c, int id, const void *values, size_t bytes) {
  (void)values, (void)bytes;
  return tc_fail(c, "no graph has the variable %d", id);
}

tc_philox_key tc_take_counters(tc_call *c, tc_generator *generator, tc_device device, uint64_t count) {
  (void)c, (void)device;
  tc_philox_key key = {.seed = generator->seed, .offset = generator->offset};
  generator->offset += count;
  return key;
}
