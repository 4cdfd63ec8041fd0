/* Seeds: spec/text/recorded */
#include "text/tokenizer.h"
#include "spec/fuzz/support/harness.h"

/* A tokenizer that has been read encodes a fixed text, and its own file's end. Its patterns may refuse either. */
static void encode(tc_call *c, tc_tokenizer *t, tc_span text) {
  for (int split = 0; split < 2; split++) {
    tc_buffer ids = {0};
    tc_encode_text(c, t, text, (tc_encode_options){.split_special_tokens = split}, &ids);
    for (size_t i = 0; i < ids.size / sizeof(int32_t) && !c->failed; i++) {
      int32_t id = ((const int32_t *)ids.at)[i];
      tc_span token = tc_tokenizer_token(t, id);
      fuzz_require(id >= 0 && (!token.at || tc_is_utf8(token.at, token.size)), "an id is a token's");
    }
    tc_buffer_free(&ids);
    tc_clear_failure(c);
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz_trial trial;
  fuzz_open(&trial, data, size, ".json");
  tc_tokenizer *t = tc_read_tokenizer(&trial.call, trial.path);
  if (t) {
    encode(&trial.call, t, TC_SPAN("It's  123 aab\r\n<s> [MASK] <mask> ing, Größe e\u0301\u0323 ﬁ 日本 한 😀 ▁x\0 "));
    encode(&trial.call, t, tc_subspan((tc_span){(const char *)data, size}, size > 200 ? size - 200 : 0, size));
  }
  bool was_read = t != NULL;
  tc_free_tokenizer(t);
  return fuzz_close(&trial, was_read);
}
