-- Makes a batch of samples, for a loader that has no collate_fn.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"

local tocha = core.tocha

local NAME = "DataLoader"
local ELEMENT_TYPES = { number = true, boolean = true }

-- From these on, a dtype's neighbouring values are at least 1 apart.
local COARSE = {}
for name, dtype in pairs(require("tocha.core").dtypes) do
  COARSE[name] = dtype.is_float and 2 ^ (dtype.digits - 1) or nil
end

--- Its errors are raised inside `collate`, which says what to do about them.
local function refuse(cause, ...) error(cause:format(...), 0) end

--- The `n` of table.pack is no field.
local function is_field(row, key) return key ~= "n" or row.n ~= #row or row[1] == nil end

--- Walks the numbers beside what they have become. `spans` keeps the min and max of those that became each value.
local function check_rounding(number, rounded, dtype, spans)
  if type(number) == "table" then
    for i, item in ipairs(number) do
      check_rounding(item, rounded[i], dtype, spans)
    end
  elseif type(number) == "number" and math.abs(rounded) >= COARSE[dtype] then
    local span, cure = spans[rounded] or { number, number }, 'return tocha.tensor(x, {dtype = "float64"}) from get'
    spans[rounded], span[1], span[2] = span, math.min(span[1], number), math.max(span[2], number)
    if math.abs(rounded) == math.huge and rounded ~= number then
      refuse("%s cannot hold %s: %s", dtype, arguments.describe(number), cure)
    elseif span[2] - span[1] >= 1 then
      refuse(
        "%s and %s would be one number in %s: %s",
        arguments.describe(span[1]),
        arguments.describe(span[2]),
        dtype,
        cure
      )
    end
  end
end

--- Lua's floats take the default dtype, which must keep ids and times apart. That is checked with no wait for a GPU.
local function tensor_of(column)
  local t = tocha.tensor(column, { device = "cpu" })
  local coarse = COARSE[t.dtype]
  local largest = coarse and t:detach():abs():amax():item()
  if largest and (largest >= coarse or largest ~= largest) then check_rounding(column, t:totable(), t.dtype, {}) end
  return t:to(tocha.get_default_device())
end

local function column_of(rows, key)
  local column = {}
  for i, row in ipairs(rows) do
    if row[key] == nil then refuse("sample %d of a batch has no value at %s", i, arguments.describe(key)) end
    column[i] = row[key]
  end
  return column
end

local function check_fields(rows)
  for i, row in ipairs(rows) do
    if type(row) ~= "table" then
      refuse("sample %d of a batch is %s, and sample 1 a table", i, arguments.describe(row))
    end
    for key in pairs(row) do
      if rows[1][key] == nil and is_field(row, key) then
        refuse("sample %d of a batch has a value at %s, and sample 1 has none", i, arguments.describe(key))
      end
    end
  end
end

--- One value of each sample, as a tensor. Strings stay a sequence, and a table that is no array of numbers is stacked
--- field by field.
local function stack(column)
  local first = column[1]
  if type(first) == "string" then return column end
  if tocha.is_tensor(first) then return tocha.stack(column) end
  if type(first) ~= "table" or arguments.array_shape(first, ELEMENT_TYPES, {}) then return tensor_of(column) end
  check_fields(column)
  local stacked = {}
  for key in pairs(first) do
    if is_field(first, key) then stacked[key] = stack(column_of(column, key)) end
  end
  return stacked
end

local function stack_value(samples, k) return stack(column_of(samples, k)) end

--- The batch's values, from a sequence of packed samples.
---@param samples table[]
---@return any ...
local function collate(samples)
  local batch, count = {}, samples[1].n
  for _, sample in ipairs(samples) do
    if sample.n ~= count or count == 0 then
      arguments.fail(NAME, "get must return as many values for every sample, and some, not %d and %d", count, sample.n)
    end
  end
  for k = 1, count do
    local ok, stacked = pcall(stack_value, samples, k)
    if not ok and core.is_interrupt(stacked) then error(stacked, 0) end
    local cause = not ok and tostring(stacked):gsub("^.-:%d+: ", "")
    batch[k] = ok and stacked
      or arguments.fail(NAME, "value %d of the samples does not stack (%s); a collate_fn can batch it", k, cause)
  end
  return table.unpack(batch)
end

return collate
