-- Fills a sketched model from its safetensors files, a few tensors at a time when they are to be quantized.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local map = require "tocha.support.map"
local nn = require "tocha.nn"
local quantized = require "tocha.nn.quantized"
local tree = require "tocha.nn.tree"

local tocha = core.tocha

local INDEX = "model.safetensors.index.json"
local BATCH_BYTES = 4 << 20

---@class tocha.models.Weights
---@field source tocha.hub.Source
---@field path string
---@field stored table<string, {key: string, shape: table, dtype: string, bytes: integer}> by the model's name for it
---@field count integer
local Weights = {}
Weights.__index = Weights

--- The first BERT files have TensorFlow's names for a norm's tensors.
---@param key string
---@return string
function Weights.current_name(key) return (key:gsub("Norm%.gamma$", "Norm.weight"):gsub("Norm%.beta$", "Norm.bias")) end

local function find_files(source)
  local single = source:find("model.safetensors")
  if single then return single end
  local index = source:find(INDEX)
    or arguments.fail(source.operation, "%s has no model.safetensors; pickled weights are not read", source.name)
  local contents, fetched = arguments.call_as(source.operation, tocha.io.read_json, index), {}
  for _, shard in
    pairs(type(contents) == "table" and type(contents.weight_map) == "table" and contents.weight_map or {})
  do
    if type(shard) == "string" and shard:find("%.safetensors$") then
      fetched[shard] = fetched[shard] or source:path(shard)
    end
  end
  return index
end

--- Reads the names and shapes alone.
---@param source tocha.hub.Source
---@return tocha.models.Weights
function Weights.open(source)
  local self = setmetatable({ source = source, path = find_files(source), stored = {}, count = 0 }, Weights)
  local listing = arguments.call_as(source.operation, core.list_tensors, self.path)
  for key, t in pairs(type(listing) == "table" and listing or {}) do
    if type(key) == "string" and tocha.is_tensor(t) then
      local bytes = t:numel() * t:element_size()
      self.stored[Weights.current_name(key)] = { key = key, shape = t.shape, dtype = t.dtype, bytes = bytes }
      self.count = self.count + 1
    end
  end
  return self
end

---@return any never
function Weights:fail(cause, ...)
  return arguments.fail(self.source.operation, "the weights of %s %s", self.source.name, cause:format(...))
end

--- Whether there is a weight for the layer of that name.
---@param name string
---@return boolean
function Weights:has(name)
  local stored = self.stored
  return (stored[name .. ".weight"] or stored[name .. ".weight_int8"] or stored[name .. ".weight_int4"]) ~= nil
end

--- The sum of each row of a stored matrix, which tells two apart without holding both.
function Weights:row_sums(stored)
  local options = { device = "cpu", keys = { stored.key } }
  local matrix <close> = arguments.call_as(self.source.operation, tocha.load, self.path, options)[stored.key]
  return matrix:sum(-1)
end

--- Whether two layers can share the first's weight, which the files may have under either name or under both. Two that
--- differ stay apart, as in `transformers`.
---@param name string
---@param other string
---@return boolean
function Weights:tie(name, other)
  local first, second = self.stored[name .. ".weight"], self.stored[other .. ".weight"]
  if second and not self:has(name) then
    self.stored[name .. ".weight"], self.stored[other .. ".weight"] = second, nil
  end
  if not self:has(other) then return true end
  return first ~= nil and second ~= nil and self:row_sums(first) == self:row_sums(second)
end

--- What the files have for one of a layer's parameters. Blocks that were saved come with their `form`.
function Weights:entry_for(module, name, key)
  local wanted, stored = module[key].shape, self.stored[tree.join(name, key)]
  for bits, buffer in pairs(key == "weight" and quantized.can_take(module) and quantized.KEYS or {}) do
    local blocks = self.stored[tree.join(name, buffer)]
    if blocks then
      local form = { bits = bits, group_size = #blocks.shape == 3 and (blocks.shape[3] - 8) * 2 // bits or 0 }
      return { module = module, key = key, stored = blocks, form = form }
    end
  end
  if not stored then self:fail("have no %s, which config.json asks for", tree.join(name, key)) end
  if stored.shape ~= wanted or not stored.dtype:find("float") then
    self:fail(
      "have %s as %s of shape %s, but config.json asks for floats of shape %s",
      stored.key,
      stored.dtype,
      stored.shape,
      wanted
    )
  end
  return { module = module, key = key, stored = stored }
end

--- The model's parameters that are still sketches, the largest first: so that one is quantized while memory is empty.
function Weights:entries_for(model)
  local entries, used = {}, {}
  for name, module in model:named_modules() do
    for _, member in ipairs(module.is_new and {} or tree.members(module)) do
      if member.role == "parameter" then
        entries[#entries + 1] = self:entry_for(module, name, member.name)
        used[entries[#entries].stored] = true
      end
    end
  end
  for name, stored in pairs(self.stored) do
    if not used[stored] and not model:is_spare(name) then
      self:fail("have %s, for which config.json has no place", name)
    end
  end
  table.sort(
    entries,
    function(a, b)
      return a.stored.bytes > b.stored.bytes or a.stored.bytes == b.stored.bytes and a.stored.key < b.stored.key
    end
  )
  return entries
end

local function install(entry, t, dtype, form)
  local module = entry.module
  if entry.form then
    quantized.convert(module, nn.Buffer(t), dtype, entry.form)
  elseif form and entry.key == "weight" and quantized.can_take(module) then
    local rows <close> = quantized.rows_of(module, t:detach())
    quantized.convert(module, nn.Buffer(core.quantize(rows, form.bits, form.group_size)), dtype, form)
  else
    module[entry.key] = nn.Parameter(t:to(dtype))
  end
  t:free()
end

--- The dtype in which most of the floats are.
---@return string
function Weights:main_dtype()
  local bytes, main = {}, "float32"
  for _, stored in pairs(self.stored) do
    if stored.dtype:find("float") then bytes[stored.dtype] = (bytes[stored.dtype] or 0) + stored.bytes end
  end
  for dtype, total in pairs(bytes) do
    if total > (bytes[main] or 0) then main = dtype end
  end
  return main
end

---@param model table
---@param device string
---@param dtype string
---@param form? {bits: integer, group_size: integer} how to quantize
function Weights:fill(model, device, dtype, form)
  local entries, first, bytes = self:entries_for(model), 1, 0
  for last, entry in ipairs(entries) do
    bytes = bytes + entry.stored.bytes
    if last == #entries or form and bytes >= BATCH_BYTES then
      local batch = table.move(entries, first, last, 1, {})
      local keys = map(batch, function(each) return each.stored.key end)
      local options = { device = device, dtype = not form and dtype or nil, keys = keys }
      local loaded = arguments.call_as(self.source.operation, tocha.load, self.path, options)
      for i, each in ipairs(batch) do
        arguments.call_as(self.source.operation, install, each, loaded[keys[i]], dtype, form)
      end
      if form and (entry.stored.bytes >= BATCH_BYTES or last == #entries) then tocha.empty_cache() end
      first, bytes = last + 1, 0
    end
  end
end

return Weights
