-- Saves a model of GPT-2's sizes; or makes one, loads it with `assign`, and prints peak memory over the file's size.
-- usage: load_model.lua save|load PATH
local tocha = require "tocha"

local nn, action, path = tocha.nn, ...

local model = nn.Sequential(nn.Embedding(50257, 768))
for _ = 1, 12 do
  model:append(nn.ModuleList { nn.LayerNorm(768), nn.MultiheadAttention(768, 12) })
  model:append(nn.Sequential(nn.LayerNorm(768), nn.Linear(768, 3072), nn.GELU(), nn.Linear(3072, 768)))
end
if action == "save" then return tocha.save(model:state_dict(), path) end

model:load_state_dict(tocha.load(path), { assign = true })
assert(model[1].weight:std():item() > 0.99, "the weights were not loaded")
local status <close> = assert(io.open("/proc/self/status"))
local file <close> = assert(io.open(path))
print(status:read("a"):match("VmHWM:%s*(%d+)") * 1024 / file:seek("end"))
