"""llama.cpp's side of a decoder's rows, through its C interface: decode.py FILE THREADS PROMPT_TOKENS NEW_TOKENS"""

import sys

import llama_cpp as llama
import numpy

path, (threads, prompt_tokens, new_tokens) = sys.argv[1], map(int, sys.argv[2:])
quiet = llama.llama_log_callback(lambda *_: None)
llama.llama_log_set(quiet, None)
llama.llama_backend_init()
model = llama.llama_model_load_from_file(path.encode(), llama.llama_model_default_params())
settings = llama.llama_context_default_params()
settings.n_ctx, settings.n_threads, settings.n_threads_batch = prompt_tokens + new_tokens + 1, threads, threads
context = llama.llama_init_from_model(model, settings)
vocabulary = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))


def next_token(ids: list[int]) -> int:
    array = (llama.llama_token * len(ids))(*ids)
    if llama.llama_decode(context, llama.llama_batch_get_one(array, len(ids))):
        sys.exit("llama_decode failed")
    return int(numpy.ctypeslib.as_array(llama.llama_get_logits_ith(context, -1), [vocabulary]).argmax())


while sys.stdin.readline():
    llama.llama_memory_clear(llama.llama_get_memory(context), False)
    token = next_token([1000 + i % 23 * 37 for i in range(prompt_tokens)])
    print(token, flush=True)
    sys.stdin.readline()
    for _ in range(new_tokens):
        token = next_token([token])
    print(flush=True)
