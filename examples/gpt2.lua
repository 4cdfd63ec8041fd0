-- Continues a prompt with the pretrained GPT-2.
package.path = debug.getinfo(1, "S").source:match("^@(.-)[^/]*$") .. "?.lua;" .. package.path
local GPT2 = require "support.gpt2"
local Tokenizer = require "support.tokenizer"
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
}, { ... }, { { "folder", "holds model.safetensors, config.json, vocab.json and merges.txt" } })

local ADVICE = "\nGet the weights with: hf download openai-community/gpt2"
  .. " model.safetensors config.json vocab.json merges.txt --local-dir FOLDER"

---@param scores tocha.Tensor
---@return integer
local function choose(scores)
  if options.greedy then return scores:argmax():item() end
  local best, ids = scores:topk(math.min(options.top, #scores))
  return ids[((best - best:max()):double() / options.temperature):softmax(1):multinomial(1)]:item()
end

local tokenizer = program.try(ADVICE, Tokenizer.load, options.folder)
local model = program.try(ADVICE, GPT2.load, options.folder, options.device)
local prompt = program.try("", tokenizer.encode, tokenizer, options.prompt or "")
prompt[1] = prompt[1] or tokenizer.end_of_text
if tokenizer.size > model.vocabulary then
  program.stop(("vocab.json has more tokens than the model's %d"):format(model.vocabulary))
elseif options.tokens > model.context - #prompt then
  local text = "the prompt's %d tokens and --tokens %d are more than the %d that the model can see"
  program.stop(text:format(#prompt, options.tokens, model.context))
end

tocha.manual_seed(options.seed)
io.write(options.prompt or "")
for id in model:generate(prompt, options.tokens, choose) do
  if id == tokenizer.end_of_text then break end
  io.write(tokenizer:decode(id)):flush()
end
io.write("\n")
