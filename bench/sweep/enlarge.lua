-- Makes a case of spec/cases large. Sizes that were equal stay equal, and so the call stays valid.
local family = require "spec.support.family"
local inputs = require "spec.support.inputs"
local run = require "spec.support.run"
local tensors = require "bench.sweep.tensors"
local tocha = require "tocha"
local translate = require "spec.support.translate"

local enlarge = {}

--- The same call, with `replace(input, is_position)` for each input.
---@param case table
---@param replace fun(input: table, is_position: boolean?): table
---@return table
function enlarge.with_inputs(case, replace)
  local positions = translate.position_inputs(case)
  local arguments = inputs.substitute(case.arguments, function(input) return replace(input, positions[input]) end)
  local made = family.case(case.operation, table.unpack(arguments))
  made.call, made.spelling, made.skips, made.layer = case.call, case.spelling, case.skips, case.layer
  return made
end

--- The bounds of an input's values.
---@param input table
---@return number low
---@return number high
function enlarge.range(input)
  if input.dtype == "bool" then return 0, 1 end
  if input.values then return math.min(table.unpack(input.values)), math.max(table.unpack(input.values)) end
  local reach = inputs.is_float(input.dtype) and 2 or 9
  return input.low or input.dtype == "uint8" and 0 or -reach, input.high or reach
end

--- The distinct sizes above 1, in rising order.
local function sizes_of(case)
  local sizes, seen = {}, { true }
  for _, input in ipairs(case.inputs) do
    for _, size in ipairs(input.shape) do
      sizes[#sizes + 1], seen[size] = not seen[size] and size or nil, true
    end
  end
  table.sort(sizes)
  return sizes
end

--- Multiplies the sizes that are keys of `chosen`. Positions spread over the least size that held them.
local function scaled(case, chosen, factor)
  local function grow(size) return chosen[size] and size * factor or size end
  return enlarge.with_inputs(case, function(input, is_position)
    local shape, low, high = {}, enlarge.range(input)
    for d, size in ipairs(input.shape) do
      shape[d] = grow(size)
    end
    if input.values and inputs.count(shape) == #input.values then return input end
    for _, size in ipairs(is_position and sizes_of(case) or {}) do
      if size >= high then return inputs.some(shape, input.dtype, 1, grow(size)) end
    end
    return inputs.some(shape, input.dtype, low, high)
  end)
end

--- The elements of the largest input or result, or nil if the call fails.
local function largest(case)
  local arguments, made = tensors.arguments(case)
  local is_valid, result = pcall(run.callable(case), table.unpack(arguments))
  local count = 0
  made[#made + 1] = type(result) == "table" and result[1] or result
  for _, value in ipairs(made) do
    if tocha.is_tensor(value) then count = math.max(count, value:numel()) end
  end
  return is_valid and count or nil
end

--- Every set of sizes that could grow, the larger sets first.
local function choices(sizes)
  local sets = {}
  for bits = 1, (1 << #sizes) - 1 do
    local set = { bits = bits, count = 0 }
    for i, size in ipairs(sizes) do
      set[size], set.count = bits >> i - 1 & 1 == 1 or nil, set.count + (bits >> i - 1 & 1)
    end
    sets[bits] = set
  end
  table.sort(sets, function(a, b) return a.count > b.count or a.count == b.count and a.bits < b.bits end)
  return sets
end

--- A function from a number of elements to the case at about that size, or nil if the case cannot grow.
--- Two trials show the power of the factor by which its largest tensor grows.
---@param case table
---@return (fun(elements: integer): table)?
function enlarge.grower(case)
  for _, chosen in ipairs(choices(sizes_of(case))) do
    local at_two = largest(scaled(case, chosen, 2))
    local at_four = at_two and largest(scaled(case, chosen, 4))
    local power = at_four and math.floor(math.log(at_four / at_two, 2) + 0.5) or 0
    if power > 0 then
      return function(elements)
        return scaled(case, chosen, math.max(1, math.floor(4 * (elements / at_four) ^ (1 / power) + 0.5)))
      end
    end
  end
end

return enlarge
