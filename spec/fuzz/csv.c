/* Seeds: spec/io/readings.csv spec/io/passengers.csv */
#include "io/csv/csv.h"
#include "spec/fuzz/support/harness.h"

#include <string.h>
#include <unistd.h>

/* The options come from the size, so that an input is a plain file. */
static tc_csv_options options_for(size_t size) {
  static const tc_csv_column last[] = {{.position = -1}}, named[] = {{.name = "speed"}};
  static const char *const markers[] = {"?", "-9"};
  static const tc_csv_options choices[] = {
      {.dtype = TC_FLOAT64, .exact = true},
      {.dtype = TC_BFLOAT16, .keep_empty_rows = true, .na_count = 2, .na_values = markers},
      {.dtype = TC_FLOAT32, .comment = "%"},
      {.dtype = TC_FLOAT64, .comment = ""},
      {.dtype = TC_FLOAT32, .header = TC_HEADER_PRESENT},
      {.dtype = TC_INT64, .header = TC_HEADER_ABSENT},
      {.dtype = TC_FLOAT16, .sep = ' ', .decimal = ','},
      {.dtype = TC_UINT8, .sep = ',', .skip = 1},
      {.dtype = TC_FLOAT64, .column_count = 1, .columns = last},
      {.dtype = TC_FLOAT64, .column_count = 1, .columns = named},
  };
  static const char *const labels[] = {"a", "NA"};
  static tc_csv_coding codings[2];
  codings[0] = (tc_csv_coding){.column = {.position = -1}, .label_count = 2, .labels = size % 7 ? NULL : labels};
  codings[1] = (tc_csv_coding){.column = {.position = 0}, .is_date = true};
  enum { CHOICES = sizeof choices / sizeof choices[0] };
  tc_csv_options options = choices[size % CHOICES];
  options.codings = codings;
  options.coding_count = (int64_t)(size / CHOICES % 3);
  options.device = TC_CPU;
  return options;
}

static void check_round_trip(fuzz_trial *trial, tc_tensor *t, const char *names, char sep) {
  tc_call *c = &trial->call;
  const char **header = names ? tc_workspace(c, TC_CPU, (size_t)t->shape[1] * sizeof *header) : NULL, *end = names;
  for (int64_t i = 0; header && i < t->shape[1]; i++, end += strlen(end) + 1) header[i] = end;
  fuzz_require(truncate(trial->path, 0) == 0, "the file can be emptied");
  /* With no numbers, nothing shows the separator. */
  tc_csv_options options = {.sep = (char)(t->numel ? 0 : sep), .dtype = t->dtype, .device = TC_CPU};
  const char *names_back = NULL;
  const tc_tensor *back =
      tc_write_csv(c, t, trial->path, sep, header) ? tc_read_csv(c, trial->path, &options, &names_back) : NULL;
  fuzz_require(!c->failed, c->message);
  fuzz_require(back && back->shape[0] == t->shape[0] && back->shape[1] == t->shape[1] &&
                   !memcmp(tc_data(back), tc_data(t), (size_t)t->numel * tc_dtype_size(t->dtype)),
               "the values that were written read back");
  fuzz_require(names ? names_back && !memcmp(names, names_back, (size_t)(end - names)) : !names_back,
               "the names that were written read back");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz_trial trial;
  fuzz_open(&trial, data, size, ".csv");
  tc_csv_options options = options_for(size);
  const char *names = NULL;
  tc_tensor *t = tc_read_csv(&trial.call, trial.path, &options, &names);
  if (t) check_round_trip(&trial, t, names, ",;\t| "[size % 5]);
  return fuzz_close(&trial, t != NULL);
}
