-- Reads recorded.txt, and repeats the formulas by which tools/record-layers made its weights and inputs.
local tocha = require "tocha"

local recorded = {}

local PERIOD = 65521

--- The records that have the field.
function recorded.with(field, path)
  local records = {}
  for line in io.lines(path or "spec/nn/recorded.txt") do
    if line:find("^{" .. field .. " = ") then table.insert(records, assert(load("return " .. line))()) end
  end
  assert(#records > 0, "nothing is recorded for " .. field)
  return records
end

function recorded.values(seed, shape)
  local count = 1
  for _, size in ipairs(shape) do
    count = count * size
  end
  local i = tocha.arange(math.min(count, PERIOD))
  local period = ((i * i * 7919 + i * 104729 + seed * 31337) % PERIOD):double() / 32760 - 1
  return period:tile(count // PERIOD + 1):narrow(1, 1, count):reshape(shape)
end

function recorded.sorted_keys(t)
  local keys = {}
  for key in pairs(t) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return keys
end

local function make_tensor(description, device, leaves)
  local kind, t = description.tensor, recorded.values(description.seed or 100 + #leaves, description.shape)
  if kind == "share" or description.share then t = t * 0.4 + 0.5 end
  if kind == "ids" then t = ((t + 1) * 1000):long() % description.limit + 1 end
  if kind == "mask" then t = t:gt(0.4) end
  if description.row ~= nil then t[{ "...", 1, {} }] = description.row end
  t = t:to(device)
  if kind == "real" then table.insert(leaves, t:requires_grad_()) end
  return t
end

--- Turns descriptions of tensors into tensors, and adds those that need gradients to `leaves`.
function recorded.make(value, device, leaves)
  if type(value) ~= "table" then return value end
  if value.tensor then return make_tensor(value, device, leaves) end
  local made = {}
  for _, key in ipairs(recorded.sorted_keys(value)) do
    made[key] = recorded.make(value[key], device, leaves)
  end
  return made
end

--- Gives a float64 module its weights.
function recorded.fill(module)
  local state = module:state_dict()
  for seed, name in ipairs(recorded.sorted_keys(state)) do
    local t = state[name]
    if t:is_floating_point() then
      local is_near_one = name:find("running_var$") or t.ndim == 1 and name:find("weight")
      local values <close> = recorded.values(seed, t.shape)
      t:copy_(values:mul_(t.ndim > 1 and (t:numel() / #t) ^ -0.5 or 0.5):add_(is_near_one and 1 or 0))
    end
  end
  return module
end

--- A tensor's sizes, then two weighted sums of its elements.
function recorded.summary(t)
  local summary = table.move(t.shape, 1, t.ndim, 1, {})
  for seed = 201, 202 do
    table.insert(summary, (t:detach():cpu() * recorded.values(seed, t.shape)):sum():item())
  end
  return summary
end

return recorded
