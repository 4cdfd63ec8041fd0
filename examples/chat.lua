-- A chat in the terminal with a published model. Ctrl-D ends it.
package.path = debug.getinfo(1, "S").source:match("^@(.-)[^/]*$") .. "?.lua;" .. package.path
local program = require "support.program"
local tocha = require "tocha"

local options = program.options("chat", {
  program.DEVICE,
  { "system", "TEXT", "what the model is told first", default = "You are a helpful assistant." },
  { "bits", "N", "quantize the weights to 8 or 4 bits" },
  { "tokens", "N", "the most in an answer", default = 500 },
  { "context", "N", "the most that the model remembers", default = 2048 },
  { "temperature", "X", "lower answers more cautiously", default = 0.3 },
  { "seed", "SEED", "of the draws", default = 123 },
}, { ... }, { program.model("HuggingFaceTB/SmolLM2-135M-Instruct") })

local tokenizer = program.try("", tocha.text.Tokenizer, options.model)
local model =
  program.try("", tocha.models.from_pretrained, options.model, { device = options.device, quantize = options.bits })
local cache = program.try("", model.new_cache, model, 1, math.min(options.context, model.context))
local room = math.min(options.tokens, cache.capacity // 2)
local messages, held = { { role = "system", content = options.system } }, {}

--- The ids of the conversation, less its oldest turns if an answer would not fit.
---@return integer[]?
local function conversation()
  local ids = program.try("", tokenizer.apply_chat_template, tokenizer, messages, { add_generation_prompt = true })
  if #ids + room <= cache.capacity then return ids end
  if #messages == 2 then return nil end
  table.remove(messages, 2)
  table.remove(messages, 2)
  return conversation()
end

--- The cache holds the start of the conversation from the last turn, so only the rest goes through the model.
---@param ids integer[]
---@return string
local function answer(ids)
  local same = 0
  while same < math.min(#ids - 1, cache.length) and ids[same + 1] == held[same + 1] do
    same = same + 1
  end
  cache:crop(same)
  held = ids
  local settings = { cache = cache, max_new_tokens = room, temperature = options.temperature, top_p = 0.9 }
  local text, pieces = tokenizer:stream(), {}
  for id in model:generate(table.move(ids, same + 1, #ids, 1, {}), settings) do
    held[#held + 1], pieces[#pieces + 1] = id, text(id)
    io.write(program.printable(pieces[#pieces])):flush()
  end
  return table.concat(pieces)
end

tocha.manual_seed(options.seed)
for line in program.prompts() do
  messages[#messages + 1] = { role = "user", content = line }
  local ids = conversation()
  if ids then
    messages[#messages + 1] = { role = "assistant", content = program.try("", answer, ids) }
  else
    table.remove(messages)
    io.write("That is too long for the model's context.")
  end
  io.write("\n\n")
end
