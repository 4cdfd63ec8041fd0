-- Makes the tensors that a row describes. worker.py makes the same values.
local inputs = require "spec.support.inputs"
local run = require "spec.support.run"
local tocha = require "tocha"

local tensors = {}

local PRIME, SHIFT = 1000003, 1009

--- Scattered fractions in (0, 1), as many as the largest input so far has needed.
local fractions = tocha.empty(0)

local function values(input, ordinal)
  local first, count = ordinal * SHIFT, inputs.count(input.shape)
  if #fractions < first + count then
    local steps = tocha.arange(2 * (first + count))
    fractions = ((steps * steps % PRIME * 7919 + steps) % PRIME + 1):double() / (PRIME + 1)
  end
  local drawn = fractions:narrow(1, first + 1, count)
  if inputs.is_float(input.dtype) then return drawn * (input.high - input.low) + input.low end
  return (drawn * (input.high - input.low + 1)):floor() + input.low
end

local function make(input, ordinal)
  if input.values then return run.original(input, ordinal):clone() end
  local t = values(input, ordinal):to(input.dtype):view(input.shape)
  if input.layout == "transposed" then return t.mT:contiguous().mT end
  return input.layout == "broadcast" and t:narrow(1, 1, 1):clone():expand(input.shape) or t
end

--- A case's arguments, then the tensors among them.
---@param case table
---@return any[]
---@return any[]
function tensors.arguments(case) return inputs.substitute(case.arguments, make) end

return tensors
