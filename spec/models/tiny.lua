-- The tiny models of tools/record-models, written as folders.
local tocha = require "tocha"

local tiny = { records = {} }

for line in io.lines("spec/models/recorded.txt") do
  local record = assert(load("return " .. line))()
  tiny.records[#tiny.records + 1], tiny.records[record.name] = record, record
end

tiny.IDS = { { 4, 8, 12, 5, 19, 10, 6, 13, 7 }, { 9, 3, 16, 14, 11, 18, 2, 2, 2 } }

local function adler32(text)
  local low, high = 1, 0
  for i = 1, #text do
    low = (low + text:byte(i)) % 65521
    high = (high + low) % 65521
  end
  return high << 16 | low
end

--- The tensors of a model's file.
function tiny.weights(name)
  local weights = {}
  for _, entry in ipairs(tiny.records[name].shapes) do
    local key, shape = entry[1], entry[2]
    local i = tocha.arange(shape[1] * (shape[2] or 1))
    local values = ((i * i * 7919 + i * 104729 + adler32(key) % 65521 * 31337) % 65521):double() / 32760 - 1
    weights[key] = (values * 0.3 + (#shape == 1 and key:find("weight$") and 1 or 0)):float():view(shape)
  end
  return weights
end

local count = 0

--- Writes a new folder. `changes` may have `config`, JSON values that replace or join the model's settings; `weights`,
--- a function that edits the tensors; and `files`, texts by name.
function tiny.folder(scratch, name, changes)
  changes, count = changes or {}, count + 1
  local place, config, weights = "model" .. count, tiny.records[name].config, tiny.weights(name)
  for key, json in pairs(changes.config or {}) do
    config = ('{"%s": %s, %s'):format(key, json, config:gsub('"(' .. key .. '":)', '"old_%1'):sub(2))
  end
  assert(os.execute(("cd %s && mkdir -p %s/1_Pooling %s/2_Dense"):format(scratch.folder, place, place)))
  scratch.write(place .. "/config.json", config)
  for file, text in pairs(changes.files or {}) do
    scratch.write(place .. "/" .. file, text)
  end
  if changes.weights then weights = changes.weights(weights) or weights end
  if next(weights) then tocha.save(weights, ("%s/%s/model.safetensors"):format(scratch.folder, place)) end
  return scratch.folder .. "/" .. place
end

function tiny.load(scratch, name, options, changes)
  return tocha.models.from_pretrained(tiny.folder(scratch, name, changes), options or {})
end

--- All that an iterator gives.
function tiny.collect(iterator)
  local ids = {}
  for id in iterator do
    ids[#ids + 1] = id
  end
  return ids
end

return tiny
