/* See buffer.h. */
#include "text/buffer.h"

#include "io/tensors/contents.h"

bool tc_buffer_grow(tc_call *c, tc_buffer *b, size_t more) {
  size_t needed = b->size + more + 1, capacity = needed > 2 * b->capacity ? needed : 2 * b->capacity;
  if (b->limit && needed > b->limit) return tc_fail(c, "the tokenizer's file makes the text grow out of all measure");
  if (capacity < 256) capacity = 256;
  char *larger = realloc(b->at, capacity + TC_BUFFER_SLACK);
  if (!larger) return tc_fail_memory(c);
  b->at = larger;
  b->capacity = capacity;
  return true;
}
