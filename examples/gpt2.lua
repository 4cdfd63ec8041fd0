-- Continues a prompt with GPT-2, or with any other published decoder.
package.path = debug.getinfo(1, "S").source:match("^@(.-)[^/]*$") .. "?.lua;" .. package.path
local program = require "support.program"
local tocha = require "tocha"

local options = program.options("gpt2", {
  program.DEVICE,
  { "prompt", "TEXT", "what to go on with; by default it starts a new document" },
  { "tokens", "N", "the most to write", default = 100 },
  { "greedy", false, "always take the likeliest token" },
  { "top", "N", "draw from only the N likeliest tokens", default = 50 },
  { "temperature", "X", "lower writes more cautiously", default = 0.8 },
  { "seed", "SEED", "of the draws", default = 123 },
}, { ... }, { program.model("openai-community/gpt2") })

local tokenizer = program.try("", tocha.text.Tokenizer, options.model)
local model = program.try("", tocha.models.from_pretrained, options.model, { device = options.device })
local prompt = program.try("", tokenizer.encode, tokenizer, options.prompt or "")
prompt[1] = prompt[1] or model.generation_config.eos_token_id[1]

tocha.manual_seed(options.seed)
local settings =
  { max_new_tokens = options.tokens, top_k = options.top, temperature = options.greedy and 0 or options.temperature }
local tokens, text = program.try("", model.generate, model, prompt, settings), tokenizer:stream()
for _, id in ipairs(prompt) do
  text(id)
end
io.write(options.prompt or "")
for id in tokens do
  io.write(program.printable(text(id))):flush()
end
io.write("\n")
