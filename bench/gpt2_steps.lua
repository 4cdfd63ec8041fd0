-- tocha's side of generation.py: gpt2_steps.lua FOLDER DEVICE TOKENS ID... Ids count from 0, in and out.
local model, prompt = require("tocha").models.from_pretrained(arg[1], { device = arg[2] }), {}
for i = 4, #arg do
  table.insert(prompt, tonumber(arg[i]) + 1)
end

for _ in io.lines() do
  for id in model:generate(prompt, { max_new_tokens = tonumber(arg[3]), eos_token_id = {} }) do
    io.write(id - 1, " ")
  end
  io.write("\n"):flush()
end
