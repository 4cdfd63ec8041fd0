/* Environment variables that switch an optional library off. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static inline bool tc_switched_off(const char *variable) {
  const char *value = getenv(variable);
  return value && strcmp(value, "0") == 0;
}
