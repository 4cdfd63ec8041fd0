-- tocha's side of a decoder's rows: decode.lua FOLDER BITS PROMPT_TOKENS NEW_TOKENS. The prompt repeats itself, so
-- each form of the model knows the next token, which is printed counting from 0. After the text come the process's peak
-- memory, and that of the weights and the cache, in megabytes.
local tocha = require "tocha"

local bits, prompt_tokens, new_tokens = tonumber(arg[2]), tonumber(arg[3]), tonumber(arg[4])
local _ <const> = tocha.text.Tokenizer(arg[1])
local model = tocha.models.from_pretrained(arg[1], { quantize = bits < 16 and bits or nil })
local cache, prompt = model:new_cache(1, prompt_tokens + new_tokens + 1), {}
for i = 0, prompt_tokens - 1 do
  prompt[i + 1] = 1001 + i % 23 * 37
end
collectgarbage()
local held = tocha.memory_allocated()

for _ in io.lines() do
  cache:crop(0)
  local tokens = model:generate(prompt, { max_new_tokens = new_tokens + 1, eos_token_id = {}, cache = cache })
  io.write(tokens() - 1, "\n"):flush()
  local _ = io.read()
  for _ = 1, new_tokens do
    assert(tokens())
  end
  local status <close> = assert(io.open("/proc/self/status"))
  io.write(status:read("a"):match("VmHWM:%s*(%d+)") * 1024 / 1e6, " ", held / 1e6, "\n"):flush()
end
