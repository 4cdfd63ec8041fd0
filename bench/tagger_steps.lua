-- tocha's side of tagger.py: for each line of input, takes some steps and prints the last loss.
-- usage: tagger_steps.lua train|infer DEVICE STEPS BATCH LENGTH WORDS WIDTH TAGS
local tocha = require "tocha"
local nn = tocha.nn

local training, device, sizes = arg[1] == "train", arg[2], {}
for i = 3, #arg do
  sizes[i - 2] = tonumber(arg[i])
end
local steps, batch, length, words, width, tags = table.unpack(sizes)

local embedding, head = nn.Embedding(words, width), nn.Linear(2 * width, tags)
local lstm = nn.LSTM(width, width, { bidirectional = true, batch_first = true })
local model = nn.ModuleList({ embedding, lstm, head }):to(device)
for name, parameter in model:named_parameters() do
  local wave = (tocha.arange(parameter:numel(), { dtype = "float64" }) ^ 2 + #name):sin()
  parameter.data:copy_(wave:view(parameter.shape) / (parameter.shape[1] == words and 1 or 8))
end
local places = tocha.arange(batch * length, { device = device })
local sentences, labels = (places * places % words + 1):view(batch, length), places * places % words % tags + 1
local optimizer = tocha.optim.Adam(model:parameters(), { lr = 1e-3 })

local function compute_loss()
  return nn.functional.cross_entropy(head((lstm(embedding(sentences)))):flatten(1, 2), labels)
end

local function step()
  if not training then return tocha.no_grad(compute_loss) end
  optimizer:zero_grad()
  local loss = compute_loss()
  loss:backward()
  optimizer:step()
  return loss
end

for _ in io.lines() do
  for _ = 2, steps do
    step()
  end
  io.write(step():item(), "\n"):flush()
end
