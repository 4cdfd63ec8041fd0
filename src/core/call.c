/* Records a call's failure. */
#include "core/call.h"

#include <stdarg.h>
#include <stdio.h>

void *tc_fail_as(tc_call *c, tc_failure failure, const char *format, ...) {
  if (c->failed) return NULL;
  c->failed = failure;
  c->failed_op = c->op;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(c->message, sizeof c->message, format, arguments);
  va_end(arguments);
  return NULL;
}
