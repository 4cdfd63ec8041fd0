/* See http.h. libcurl's ABI is stable, so its few constants are written here, and the build needs no header. */
#include "io/hub/http.h"

#include "backend/symbols.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
  CURLOPT_LOW_SPEED_LIMIT = 19,
  CURLOPT_LOW_SPEED_TIME = 20,
  CURLOPT_NOBODY = 44,
  CURLOPT_CONNECTTIMEOUT = 78,
  CURLOPT_TIMEOUT = 13,
  CURLOPT_NOSIGNAL = 99,
  CURLOPT_HTTPAUTH = 107,
  CURLOPT_PROTOCOLS = 181,
  CURLOPT_SUPPRESS_CONNECT_HEADERS = 265,
  CURLOPT_QUICK_EXIT = 322,
  CURLOPT_WRITEDATA = 10001,
  CURLOPT_URL = 10002,
  CURLOPT_RANGE = 10007,
  CURLOPT_ERRORBUFFER = 10010,
  CURLOPT_USERAGENT = 10018,
  CURLOPT_HEADERDATA = 10029,
  CURLOPT_CAINFO = 10065,
  CURLOPT_XOAUTH2_BEARER = 10220,
  CURLOPT_WRITEFUNCTION = 20011,
  CURLOPT_HEADERFUNCTION = 20079,
  CURLINFO_REDIRECT_URL = 0x100000 + 31,
  CURLAUTH_BEARER = 64,
  CURLPROTO_HTTP_AND_HTTPS = 3,
  CURL_GLOBAL_DEFAULT = 3,
  ERROR_SIZE = 256
};

typedef struct curl_message {
  int kind;
  void *easy;
  union {
    void *whatever;
    int result;
  };
} curl_message;

#define CURL_FUNCTIONS(X)                                                                                              \
  X(int, global_init, long)                                                                                            \
  X(void *, easy_init, void)                                                                                           \
  X(int, easy_setopt, void *, int, ...)                                                                                \
  X(int, easy_getinfo, void *, int, ...)                                                                               \
  X(const char *, easy_strerror, int)                                                                                  \
  X(void, easy_cleanup, void *)                                                                                        \
  X(void *, multi_init, void)                                                                                          \
  X(int, multi_add_handle, void *, void *)                                                                             \
  X(int, multi_remove_handle, void *, void *)                                                                          \
  X(int, multi_perform, void *, int *)                                                                                 \
  X(int, multi_poll, void *, void *, unsigned, int, int *)                                                             \
  X(curl_message *, multi_info_read, void *, int *)                                                                    \
  X(int, multi_cleanup, void *)

#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-parentheses) */
static struct {
  bool loaded;
  CURL_FUNCTIONS(DECLARE)
} curl;

static void load_curl(void) {
  void *library = dlopen("libcurl.so.4", RTLD_LAZY | RTLD_LOCAL);
  if (!library) library = dlopen("libcurl-gnutls.so.4", RTLD_LAZY | RTLD_LOCAL);
#define FIND(result, name, ...) &&tc_find_symbol(library, "curl_" #name, (void *)&curl.name)
  curl.loaded = library CURL_FUNCTIONS(FIND) && curl.global_init(CURL_GLOBAL_DEFAULT) == 0;
}

typedef struct received {
  char *bytes;
  size_t size, capacity, limit;
} received;

struct tc_http {
  void *multi; /* keeps the connections */
  void *easy;  /* the request, or NULL */
  received head, body;
  char error[ERROR_SIZE];
};

/* Anything but the count that it was given makes libcurl fail the request. */
static size_t receive(const char *bytes, size_t one, size_t count, void *target) {
  (void)one;
  received *r = target;
  if (count == 0 || count > r->limit - r->size) return 0;
  if (r->size + count > r->capacity) {
    char *larger = realloc(r->bytes, 2 * (r->size + count));
    if (!larger) return 0;
    r->bytes = larger;
    r->capacity = 2 * (r->size + count);
  }
  memcpy(r->bytes + r->size, bytes, count);
  r->size += count;
  return count;
}

tc_http *tc_http_new(tc_call *c) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_curl);
  if (!curl.loaded)
    return tc_fail(c, "downloads need libcurl 7.66 or later, which was not found; on Debian and Ubuntu: "
                      "sudo apt-get install libcurl4");
  tc_http *http = calloc(1, sizeof *http);
  if (http) http->multi = curl.multi_init();
  if (http && http->multi) return http;
  free(http);
  return tc_fail_as(c, TC_OUT_OF_MEMORY, "out of memory");
}

static void end_request(tc_http *http) {
  if (!http->easy) return;
  curl.multi_remove_handle(http->multi, http->easy);
  curl.easy_cleanup(http->easy);
  http->easy = NULL;
}

void tc_http_free(tc_http *http) {
  if (!http) return;
  end_request(http);
  curl.multi_cleanup(http->multi);
  free(http->head.bytes);
  free(http->body.bytes);
  free(http);
}

static bool set_number(tc_http *http, int option, long value) { return !curl.easy_setopt(http->easy, option, value); }

static bool set_pointer(tc_http *http, int option, const void *value) {
  return !curl.easy_setopt(http->easy, option, value);
}

static bool set_receiver(tc_http *http, int function, int data, received *r, size_t limit) {
  r->size = 0;
  r->limit = limit;
  return !curl.easy_setopt(http->easy, function, receive) && set_pointer(http, data, r);
}

static bool set_options(tc_http *http, const tc_http_request *request) {
  char range[32];
  snprintf(range, sizeof range, "%lld-", (long long)request->first_byte);
  const char *authorities = getenv("SSL_CERT_FILE");
  /* Without this, which is from 7.87, a request that has timed out still waits for a silent name server. */
  set_number(http, CURLOPT_QUICK_EXIT, 1);
  return set_pointer(http, CURLOPT_URL, request->url) && set_pointer(http, CURLOPT_USERAGENT, request->user_agent) &&
         set_number(http, CURLOPT_PROTOCOLS, CURLPROTO_HTTP_AND_HTTPS) && set_number(http, CURLOPT_NOSIGNAL, 1) &&
         set_number(http, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1) && set_pointer(http, CURLOPT_ERRORBUFFER, http->error) &&
         set_number(http, CURLOPT_NOBODY, request->head_only) &&
         set_number(http, request->head_only ? CURLOPT_TIMEOUT : CURLOPT_CONNECTTIMEOUT, request->seconds) &&
         set_number(http, CURLOPT_LOW_SPEED_LIMIT, 1) && set_number(http, CURLOPT_LOW_SPEED_TIME, request->seconds) &&
         set_receiver(http, CURLOPT_HEADERFUNCTION, CURLOPT_HEADERDATA, &http->head, 1 << 20) &&
         set_receiver(http, CURLOPT_WRITEFUNCTION, CURLOPT_WRITEDATA, &http->body, 1 << 30) &&
         (request->first_byte <= 0 || set_pointer(http, CURLOPT_RANGE, range)) &&
         (!authorities || !*authorities || set_pointer(http, CURLOPT_CAINFO, authorities)) &&
         (!request->token || (set_number(http, CURLOPT_HTTPAUTH, CURLAUTH_BEARER) &&
                              set_pointer(http, CURLOPT_XOAUTH2_BEARER, request->token)));
}

bool tc_http_start(tc_call *c, tc_http *http, const tc_http_request *request) {
  end_request(http);
  http->error[0] = 0;
  http->easy = curl.easy_init();
  if (http->easy && set_options(http, request) && !curl.multi_add_handle(http->multi, http->easy)) return true;
  end_request(http);
  return tc_fail(c, "libcurl cannot start the request");
}

bool tc_http_step(tc_call *c, tc_http *http, tc_http_progress *progress) {
  if (!http->easy) return tc_fail(c, "no request is under way");
  int running, queued;
  http->body.size = 0;
  if (curl.multi_poll(http->multi, NULL, 0, 100, NULL) || curl.multi_perform(http->multi, &running))
    return tc_fail(c, "libcurl cannot go on with the request");
  *progress = (tc_http_progress){.head = http->head.bytes,
                                 .head_size = http->head.size,
                                 .body = http->body.bytes,
                                 .body_size = http->body.size,
                                 .done = !running};
  const curl_message *message = curl.multi_info_read(http->multi, &queued);
  if (!message) return true;
  if (message->result)
    progress->fault = *http->error ? http->error : curl.easy_strerror(message->result);
  else
    curl.easy_getinfo(http->easy, CURLINFO_REDIRECT_URL, &progress->redirect);
  return true;
}
