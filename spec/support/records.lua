-- PyTorch's recorded results: spec/cases/recorded/FAMILY.txt has one line for each case.
--
-- A line is the case's name, its results and its gradients, between tabs. A tensor is `dtype{shape}` and its
-- elements; one with many elements has `sums` and a few weighted sums of them. In memory it is a snapshot,
-- `{dtype =, shape =, values = | sums =}`. A Lua scalar has its type ("boolean", "integer", "number") as dtype.
local compare = require "spec.support.compare"
local inputs = require "spec.support.inputs"

local records = {}

records.RAISES = "raises"
records.UNKNOWN = "unknown" -- PyTorch lacks the kernel or the derivative
records.NONE = "none" -- no result has a gradient

local MAX_VALUES, SUM_COUNT = 100, 8
local WORDS = { nan = 0 / 0, inf = math.huge, ["-inf"] = -math.huge, T = true, F = false }

local function addend(value)
  if type(value) == "boolean" then return value and 1 or 0 end
  if value ~= value then return 12345.0 end
  return value == math.huge and 23456.0 or value == -math.huge and -34567.0 or value
end

-- Neighbours weigh differently, so that order counts. Also returns what tolerances scale with.
local function weighted_sums(values)
  local sums, magnitudes, weights = {}, {}, {}
  for part = 1, SUM_COUNT do
    local sum, magnitude, total = 0, 0.0, 0
    for i = (part - 1) * #values // SUM_COUNT + 1, part * #values // SUM_COUNT do
      local value, weight = addend(values[i]), i % 13 + 1
      sum, magnitude, total = sum + weight * value, magnitude + weight * math.abs(value + 0.0), total + weight
    end
    sums[part], magnitudes[part], weights[part] = sum, magnitude, total
  end
  return sums, magnitudes, weights
end

local function sums_difference(expected, values, tolerance, name)
  local sums, magnitudes, weights = weighted_sums(values)
  for part, sum in ipairs(sums) do
    local allowed = { atol = tolerance.rtol * magnitudes[part] + tolerance.atol * weights[part] }
    local found = compare.difference(expected[part], sum, allowed, ("%s, sum %d of %d"):format(name, part, SUM_COUNT))
    if found then return found end
  end
end

local function snapshot_difference(expected, actual, tolerance, name)
  local found = compare.difference(expected.dtype, actual.dtype, 0, name .. "'s dtype")
    or compare.difference(expected.shape, actual.shape, 0, name .. "'s shape")
  if found then return found end
  tolerance = compare.tolerance(inputs.is_float(expected.dtype) and tolerance(expected.dtype) or 0)
  if expected.sums then return sums_difference(expected.sums, actual.values, tolerance, name) end
  return compare.difference(expected.values, actual.values, tolerance, name)
end

--- A sentence about how two lists of snapshots (or the words above) differ, or nil. Floats get `tolerance(dtype)`.
function records.difference(expected, actual, tolerance, noun)
  if type(expected) == "string" or type(actual) == "string" or #expected ~= #actual then
    if expected == actual then return nil end
    local function show(list) return type(list) == "string" and list or #list end
    return ("%ss: expected %s, got %s"):format(noun, show(expected), show(actual))
  end
  for i = 1, #expected do
    local found = snapshot_difference(expected[i], actual[i], tolerance, noun .. " " .. i)
    if found then return found end
  end
end

local function rounded(value, dtype)
  if math.type(value) == nil or not inputs.is_float(dtype) and dtype ~= "number" then return value end
  if dtype == "float64" or dtype == "number" then return value + 0.0 end
  return (string.unpack("f", string.pack("f", value)))
end

local function write_value(value, dtype)
  if type(value) == "boolean" then return value and "T" or "F" end
  if math.type(value) == "integer" then return tostring(value) end
  if value ~= value then return "nan" end
  for digits = 6, 17 do
    local text = ("%." .. digits .. "g"):format(value)
    if WORDS[text] or rounded(tonumber(text), dtype) == value then return text end
  end
end

local function write_snapshot(snapshot)
  local words = { ("%s{%s}"):format(snapshot.dtype, table.concat(snapshot.shape, ",")) }
  local values, dtype = snapshot.values, snapshot.dtype
  if #values > MAX_VALUES then
    words[2], values, dtype = "sums", weighted_sums(values), "float64"
  end
  for _, value in ipairs(values) do
    words[#words + 1] = write_value(value, dtype)
  end
  return table.concat(words, " ")
end

local function write_list(snapshots)
  if type(snapshots) == "string" then return snapshots end
  local parts = {}
  for i, snapshot in ipairs(snapshots) do
    parts[i] = write_snapshot(snapshot)
  end
  return table.concat(parts, "; ")
end

--- The line for a record, `{results =, gradients =}`.
function records.line(name, record)
  return table.concat({ name, write_list(record.results), record.gradients and write_list(record.gradients) }, "\t")
end

local function read_snapshot(dtype, sizes, text)
  local shape, values, is_sums = {}, {}, text:find("^ sums")
  for size in sizes:gmatch("%d+") do
    shape[#shape + 1] = tonumber(size)
  end
  for word in text:gmatch("%S+", is_sums and 6 or 1) do
    local value = tonumber(word) or WORDS[word]
    values[#values + 1] = is_sums and value or rounded(value, dtype)
  end
  return { dtype = dtype, shape = shape, [is_sums and "sums" or "values"] = values }
end

local function read_list(text)
  if text:find("^%a+$") then return text end
  local snapshots = {}
  for dtype, sizes, values in text:gmatch("(%w+){(.-)}([^;]*)") do
    snapshots[#snapshots + 1] = read_snapshot(dtype, sizes, values)
  end
  return snapshots
end

function records.path(family) return "spec/cases/recorded/" .. family .. ".txt" end

--- A family's records by the names of their cases. Each has its `line` too.
function records.read(family)
  local found = {}
  local file = io.open(records.path(family))
  if not file then return found end
  for line in file:lines() do
    local name, results, gradients = line:match("^([^\t]*)\t([^\t]*)\t?(.*)$")
    if name then
      found[name] = { line = line, results = read_list(results), gradients = gradients ~= "" and read_list(gradients) }
    end
  end
  file:close()
  return found
end

return records
