/* A fuzz target's state, its input as a file in memory, and the checks after each trial. */
#include "spec/fuzz/support/harness.h"

#include "backend/cpu.h"
#include "backend/gpu.h"
#include "elementwise/program.h"
#include "io/tensors/formats.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void collect_nothing(tc_call *c, tc_urgency urgency) { (void)c, (void)urgency; }
static bool never(const tc_state *asker) { return (void)asker, false; }

static tc_state state = {.cpu = &tc_cpu_memory,
                         .cuda = &tc_cuda_memory,
                         .default_dtype = TC_FLOAT32,
                         .default_device = TC_CPU,
                         .threads = 1,
                         .collect = collect_nothing,
                         .interrupted = never};

static int file = -1;
static char link_path[64];

void fuzz_require(bool holds, const char *what) {
  if (holds) return;
  (void)fprintf(stderr, "this does not hold: %s\n", what);
  abort();
}

static void remove_link(void) { unlink(link_path); }

/* The file is in memory, and a link gives it its extension. */
static void create_file(const char *extension) {
  char target[32];
  file = memfd_create("input", MFD_CLOEXEC);
  (void)snprintf(target, sizeof target, "/proc/self/fd/%d", file);
  (void)snprintf(link_path, sizeof link_path, P_tmpdir "/tocha-fuzz-%d%s", getpid(), extension);
  fuzz_require(file >= 0 && symlink(target, link_path) == 0 && atexit(remove_link) == 0, "the file can be made");
}

void fuzz_open(fuzz_trial *trial, const uint8_t *data, size_t size, const char *extension) {
  tc_programs_prepare();
  if (file < 0) create_file(extension);
  fuzz_require(pwrite(file, data, size, 0) == (ssize_t)size && ftruncate(file, (off_t)size) == 0,
               "the file can be written");
  trial->path = link_path;
  tc_call_begin(&trial->call, &state, "fuzz");
}

int fuzz_close(fuzz_trial *trial, bool succeeded) {
  tc_call *c = &trial->call;
  tc_call_end(c);
  if (c->failed && (succeeded || !strstr(c->message, trial->path))) (void)fprintf(stderr, "%s\n", c->message);
  fuzz_require(succeeded == !c->failed, "a call either succeeds or leaves a message");
  fuzz_require(succeeded || strstr(c->message, trial->path), "a message names the file");
  fuzz_require(tc_memory_allocated(TC_CPU) == 0, "no tensor outlives the call");
  return 0;
}

int fuzz_load(const uint8_t *data, size_t size, const char *extension) {
  fuzz_trial trial;
  tc_contents contents = {0};
  fuzz_open(&trial, data, size, extension);
  /* The options come from the size, so that an input is a plain file. */
  static const char *const keys[] = {"a", "model"};
  tc_load_options options = {.device = TC_CPU, .float_dtype = size % 3 ? TC_NO_DTYPE : TC_FLOAT16, .key_count = 1};
  if (size % 5 == 0) options.keys = keys + size % 2;
  bool loaded = tc_load(&trial.call, trial.path, &options, &contents);
  tc_contents_free(&contents);
  return fuzz_close(&trial, loaded);
}
