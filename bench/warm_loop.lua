-- After a spell of training, times a loop on 900,000 elements, and prints its time over that of one that frees by hand.
local tocha = require "tocha"

local nn = tocha.nn
local ROUNDS, TURNS = 500, 5

local function train()
  local layers = {}
  for i = 1, 12 do
    layers[i] = i % 2 == 1 and nn.Linear(256, 256) or nn.GELU()
  end
  local model, inputs = nn.Sequential(layers), tocha.randn(256, 256)
  local optimizer = tocha.optim.Adam(model:parameters())
  for _ = 1, 100 do
    optimizer:zero_grad()
    local y = inputs
    for _ = 1, 2 do
      y = y + model(y)
    end
    nn.functional.mse_loss(y, inputs):backward()
    optimizer:step()
  end
end

local function plainly(x) return x * 0.5 + 1 end

local function by_hand(x)
  local half <close> = x * 0.5
  x:free()
  return half + 1
end

local function seconds_of(step)
  local x, start = tocha.zeros(900000), os.clock()
  for _ = 1, ROUNDS do
    x = step(x)
  end
  local seconds = os.clock() - start
  assert(x:eq(2):all(), "x did not converge to 2")
  return seconds
end

local ratios = {}
for turn = 1, TURNS do
  train()
  ratios[turn] = seconds_of(plainly) / seconds_of(by_hand)
end
table.sort(ratios)
print(ratios[(TURNS + 1) // 2])
