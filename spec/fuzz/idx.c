/* Seeds: spec/io/two-by-three.idx */
#include "io/tensors/idx.h"
#include "spec/fuzz/support/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz_trial trial;
  fuzz_open(&trial, data, size, ".idx");
  return fuzz_close(&trial, tc_read_idx(&trial.call, trial.path) != NULL);
}
