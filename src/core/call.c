#include "core/call.h"

#include <stdarg.h>
#include <stdio.h>

void *tc_fail(tc_call *c, const char *format, ...) {
  if (c->failed) return NULL;
  c->failed = true;
  size_t length = (size_t)snprintf(c->message, sizeof c->message, "%.100s: ", c->op);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(c->message + length, sizeof c->message - length, format, arguments);
  va_end(arguments);
  return NULL;
}
