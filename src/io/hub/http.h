/* HTTP through libcurl, which is loaded when the first client is made. A client makes one request at a time, follows no
   redirect, and never blocks for long: its caller steps it, and can stop between steps. */
#pragma once

#include "core/call.h"

typedef struct tc_http tc_http;

typedef struct tc_http_request {
  const char *url, *user_agent;
  const char *token; /* sent as a bearer's; or NULL */
  bool head_only;
  int64_t first_byte; /* above 0, asks for the range from there to the end */
  int64_t seconds;    /* the longest that it may take to connect, or stall; for a head, the longest in all */
} tc_http_request;

/* What has arrived. The texts last until the next step. */
typedef struct tc_http_progress {
  const char *head, *body; /* the whole head so far, and the body since the last step */
  size_t head_size, body_size;
  bool done;
  const char *redirect; /* once it is done: the absolute address that the response leads to, or NULL */
  const char *fault;    /* why the network failed, or NULL */
} tc_http_progress;

tc_http *tc_http_new(tc_call *c);
void tc_http_free(tc_http *http);

/* Abandons any request that is under way. */
bool tc_http_start(tc_call *c, tc_http *http, const tc_http_request *request);
/* Waits a tenth of a second at most. */
bool tc_http_step(tc_call *c, tc_http *http, tc_http_progress *progress);
