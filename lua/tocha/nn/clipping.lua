-- nn.utils.clip_grad_norm_ and clip_grad_value_. `foreach` is PyTorch's choice of a way, and changes nothing.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local is_plain = require("tocha.support.listing").is_plain

local tocha = core.tocha

local SMALLEST_FLOAT = 2 ^ -1074
local FOREACH = { "foreach", arguments.FLAG, optional = true }

local BY_NORM = {
  { "max_norm", arguments.NONNEGATIVE },
  { "norm_type", arguments.number("a number above 0, or math.huge", SMALLEST_FLOAT, math.huge), 2 },
  { "error_if_nonfinite", arguments.FLAG, false },
  FOREACH,
}
local BY_VALUE = { { "clip_value", arguments.NONNEGATIVE }, FOREACH }

local function sequence_of(name, parameters)
  if tocha.is_tensor(parameters) then return { parameters } end
  if not is_plain(parameters) then
    arguments.fail(name, "expected a tensor or a sequence of them, such as model:parameters()")
  end
  arguments.check_sequence(name, "parameters", parameters)
  return parameters
end

local clipping = {}

--- Scales the gradients so that their norm, taken as one vector, is at most `max_norm`. Gives the norm that they had,
--- in float32 unless one of them is float64.
function clipping.clip_grad_norm_(parameters, ...)
  local name = "clip_grad_norm_"
  local o = arguments.read(name, BY_NORM, ...)
  parameters = sequence_of(name, parameters)
  return arguments.call_as(name, core.clip_norm, parameters, o.max_norm, o.norm_type, o.error_if_nonfinite)
end

--- Clamps each element of the gradients to the range from `-clip_value` to `clip_value`.
function clipping.clip_grad_value_(parameters, ...)
  local name = "clip_grad_value_"
  local limit = arguments.read(name, BY_VALUE, ...).clip_value
  arguments.call_as(name, core.clip_values, sequence_of(name, parameters), limit)
end

return clipping
