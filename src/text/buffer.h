/* Bytes that grow, for text and for arrays alike. */
#pragma once

#include "core/call.h"

#include <stdlib.h>
#include <string.h>

typedef struct tc_span {
  const char *at;
  size_t size;
} tc_span;

#define TC_SPAN(literal) ((tc_span){literal, sizeof(literal) - 1})

static inline tc_span tc_subspan(tc_span s, size_t start, size_t end) { return (tc_span){s.at + start, end - start}; }

static inline bool tc_starts_with(tc_span s, tc_span start) {
  return s.size >= start.size && memcmp(s.at, start.at, start.size) == 0;
}

static inline bool tc_span_equal(tc_span a, tc_span b) { return a.size == b.size && tc_starts_with(a, b); }

/* This many bytes past a buffer's end can be read, so that a short word is loaded whole. */
enum { TC_BUFFER_SLACK = 32 };

/* All zeros is an empty one. */
typedef struct tc_buffer {
  char *at;
  size_t size, capacity;
  size_t limit; /* growing past it is a failure, unless it is 0 */
} tc_buffer;

bool tc_buffer_grow(tc_call *c, tc_buffer *b, size_t more);

/* Makes room for `more` bytes and gives where it starts; the size stays. NULL after a failure. */
static inline void *tc_reserve(tc_call *c, tc_buffer *b, size_t more) {
  return more < b->capacity - b->size || tc_buffer_grow(c, b, more) ? b->at + b->size : NULL;
}

static inline bool tc_append(tc_call *c, tc_buffer *b, const void *bytes, size_t size) {
  void *room = tc_reserve(c, b, size);
  if (!room) return false;
  memcpy(room, bytes, size);
  b->size += size;
  return true;
}

static inline bool tc_append_span(tc_call *c, tc_buffer *b, tc_span s) { return tc_append(c, b, s.at, s.size); }
static inline bool tc_append_id(tc_call *c, tc_buffer *b, int32_t id) { return tc_append(c, b, &id, sizeof id); }

/* Empties the buffer, and gives room for `size` bytes. */
static inline void *tc_scratch(tc_call *c, tc_buffer *b, size_t size) {
  b->size = 0;
  return tc_reserve(c, b, size);
}

static inline tc_span tc_buffer_span(const tc_buffer *b) { return (tc_span){b->at ? b->at : "", b->size}; }

static inline void tc_buffer_free(tc_buffer *b) {
  free(b->at);
  *b = (tc_buffer){0};
}
