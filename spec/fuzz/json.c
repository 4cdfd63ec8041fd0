/* Seeds: spec/io/config.json */
#include "io/tensors/json.h"
#include "spec/fuzz/support/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz_trial trial;
  fuzz_open(&trial, data, size, ".json");
  tc_input in;
  fuzz_require(tc_input_open(&in, &trial.call, trial.path), "the file can be opened");
  json_t *value = tc_read_json(&in);
  bool succeeded = value != NULL;
  json_decref(value);
  tc_input_close(&in);
  return fuzz_close(&trial, succeeded);
}
