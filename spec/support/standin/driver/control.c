/* The lock, and what a spec can set and observe: settings, counters, injected failures and reports. */
#include "standin.h"

#include <ctype.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define INITIAL(name, initial, changes) .name = (initial),
struct si_settings si_settings = {SI_SETTINGS(INITIAL)};
struct si_counters si_counters;
char si_last_report[SI_MESSAGE_SIZE];

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static const char *entered;

int si_lock(const char *entry_point) {
  pthread_mutex_lock(&mutex);
  entered = entry_point;
  return 0;
}

void si_unlock(const int *locked) {
  (void)locked;
  pthread_mutex_unlock(&mutex);
}

/* The length of a function's name without its version suffix, such as _v2. */
static size_t stem(const char *function) { return strcspn(function, "_"); }

CUresult si_report(CUresult code, const char *format, ...) {
  int used = snprintf(si_last_report, SI_MESSAGE_SIZE, "%.*s: ", (int)stem(entered), entered);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(si_last_report + used, (size_t)(SI_MESSAGE_SIZE - used), format, arguments);
  va_end(arguments);
  si_counters.errors++;
  if (!si_settings.quiet) fprintf(stderr, "stand-in GPU: %s\n", si_last_report);
  return code;
}

static _Noreturn void die(const char *subject, const char *problem) {
  fprintf(stderr, "stand-in GPU: %s %s\n", subject, problem);
  _Exit(EXIT_FAILURE);
}

void *si_realloc(void *block, size_t size) {
  void *resized = realloc(block, size ? size : 1);
  if (!resized) die("the host", "is out of memory");
  return resized;
}

void *si_calloc(size_t size) { return memset(si_realloc(NULL, size), 0, size); }

static struct injection {
  char function[64];
  int code;
  int64_t after, times;
} injections[16];
static size_t injection_count;

static struct injection *find_injection(const char *function) {
  for (size_t i = 0; i < injection_count; i++) {
    const char *name = injections[i].function;
    if (strlen(name) == stem(function) && strncmp(name, function, stem(function)) == 0) return &injections[i];
  }
  return NULL;
}

bool si_inject(const char *function, int code, int64_t after, int64_t times) {
  struct injection *slot = find_injection(function);
  if (!slot && injection_count == SI_COUNT(injections)) return false;
  if (!slot) slot = &injections[injection_count++];
  *slot = (struct injection){.code = code, .after = after, .times = times};
  snprintf(slot->function, sizeof slot->function, "%.*s", (int)stem(function), function);
  return true;
}

/* The entry points that have been called. Each always passes the same string. */
static const char *called[512];
static size_t called_count;

static void note_call(const char *function) {
  for (size_t i = 0; i < called_count; i++)
    if (called[i] == function) return;
  if (called_count < SI_COUNT(called)) called[called_count++] = function;
}

bool si_was_called(const char *function) {
  for (size_t i = 0; i < called_count; i++)
    if (strcmp(called[i], function) == 0) return true;
  return false;
}

int si_injected(const char *function) {
  note_call(function);
  struct injection *injection = find_injection(function);
  if (!injection || injection->times == 0 || injection->after-- > 0) return 0;
  injection->times--;
  return injection->code;
}

void si_clear_injections(void) { injection_count = 0; }

static void read_setting(const char *name, int64_t *setting) {
  char variable[64];
  snprintf(variable, sizeof variable, "STANDIN_%s", name);
  for (char *c = variable; *c; c++) *c = (char)toupper(*c);
  const char *text = getenv(variable);
  if (!text || !*text) return;
  char *end;
  int64_t value = strtoll(text, &end, 10);
  static const char units[] = "KMG";
  const char *unit = *end ? strchr(units, *end) : NULL;
  int shift = unit ? 10 * (int)(unit - units + 1) : 0;
  if (end == text || end[unit != NULL] || value < 0 || value > INT64_MAX >> shift)
    die(variable, "must be a whole number, with an optional K, M or G");
  *setting = value << shift;
}

/* STANDIN_FAIL is function:code[:after[:times]]. */
static void read_injection(void) {
  const char *text = getenv("STANDIN_FAIL");
  if (!text || !*text) return;
  char function[64];
  int length = (int)strcspn(text, ":");
  snprintf(function, sizeof function, "%.*s", length, text);
  int64_t fields[] = {0, 0, 1};
  char *rest = (char *)text + length;
  for (size_t i = 0; i < SI_COUNT(fields) && *rest == ':'; i++) fields[i] = strtoll(rest + 1, &rest, 10);
  if (*rest || fields[0] <= 0) die("STANDIN_FAIL", "must be function:code[:after[:times]]");
  si_inject(function, (int)fields[0], fields[1], fields[2]);
}

static void before_fork(void) { pthread_mutex_lock(&mutex); }
static void after_fork(void) { pthread_mutex_unlock(&mutex); }

__attribute__((constructor)) static void start(void) {
#define READ(name, initial, changes) read_setting(#name, &si_settings.name);
  SI_SETTINGS(READ)
  if (si_settings.devices > SI_MAX_DEVICES) die("STANDIN_DEVICES", "must be 8 at most");
  read_injection();
  pthread_atfork(before_fork, after_fork, after_fork);
}
