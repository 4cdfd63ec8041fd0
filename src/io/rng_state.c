/* Encodes and decodes a random generator's state; rng_state.h has the layout. */
#include "io/rng_state.h"

#include "backend/compute.h"

#include <inttypes.h>

enum { VERSION = 1, VERSION_AT = 4, SEED_AT = 8, OFFSET_AT = 16, SIZE = 24, LARGEST_OF_ANY_VERSION = 1 << 16 };

static const char magic[VERSION_AT] = {'T', 'R', 'N', 'G'};

static void put(uint8_t *bytes, int begin, int end, uint64_t value) {
  for (int i = begin; i < end; i++, value >>= 8) bytes[i] = (uint8_t)value;
}

static uint64_t get(const uint8_t *bytes, int begin, int end) {
  uint64_t value = 0;
  while (end > begin) value = value << 8 | bytes[--end];
  return value;
}

tc_tensor *tc_save_generator(tc_call *c, tc_generator generator) {
  tc_tensor *state = tc_empty(c, 1, (int64_t[]){SIZE}, TC_UINT8, TC_CPU);
  if (!state) return NULL;
  uint8_t *bytes = memcpy(tc_data(state), magic, sizeof magic);
  put(bytes, VERSION_AT, SEED_AT, VERSION);
  put(bytes, SEED_AT, OFFSET_AT, generator.seed);
  put(bytes, OFFSET_AT, SIZE, generator.offset);
  return state;
}

bool tc_restore_generator(tc_call *c, tc_generator *generator, tc_tensor *state) {
  if (state->dtype != TC_UINT8 || state->ndim != 1 || state->numel < SEED_AT || state->numel > LARGEST_OF_ANY_VERSION)
    return tc_fail(c, "a state is the uint8 vector that get_rng_state gives, not %s of shape %s",
                   tc_dtype_name(state->dtype), tc_shape_text(state).s);
  if (!(state = tc_on_host(c, state))) return false;
  const uint8_t *bytes = (const uint8_t *)tc_data(state);
  if (memcmp(bytes, magic, sizeof magic) != 0)
    return tc_fail(c, "these bytes are not a state from tocha's get_rng_state; another library's cannot be used");
  uint64_t version = get(bytes, VERSION_AT, SEED_AT);
  if (version != VERSION)
    return tc_fail(c, "the state has version %" PRIu64 ", and this tocha reads version %d", version, VERSION);
  if (state->numel != SIZE)
    return tc_fail(c, "the state is damaged: it has %" PRId64 " bytes, not %d", state->numel, SIZE);
  *generator = (tc_generator){get(bytes, SEED_AT, OFFSET_AT), get(bytes, OFFSET_AT, SIZE)};
  return true;
}
