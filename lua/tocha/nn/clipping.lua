-- nn.utils.clip_grad_norm_.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"

local tocha = core.tocha

local NAME = "clip_grad_norm_"
local SMALLEST_FLOAT = 2 ^ -1074

local SETTINGS = {
  { "max_norm", arguments.NONNEGATIVE },
  { "norm_type", arguments.number("a number above 0, or math.huge", SMALLEST_FLOAT, math.huge), 2 },
  { "error_if_nonfinite", arguments.FLAG, false },
}

--- Each gradient once, though its parameter may be listed twice.
local function gradients_of(parameters)
  if tocha.is_tensor(parameters) then parameters = { parameters } end
  if type(parameters) ~= "table" or getmetatable(parameters) then
    arguments.fail(NAME, "expected a tensor or a sequence of them, such as model:parameters()")
  end
  arguments.check_sequence(NAME, "parameters", parameters)
  local gradients, seen = {}, {}
  for i, parameter in ipairs(parameters) do
    if not tocha.is_tensor(parameter) then
      arguments.fail(NAME, "parameter %d is %s, not a tensor", i, arguments.describe(parameter))
    end
    local gradient <close> = parameter.grad
    local identity = gradient and gradient:numel() > 0 and core.identify(gradient)
    if identity and not seen[identity] then
      arguments.check_writable(NAME, gradient, "gradient %d", i)
      gradients[#gradients + 1], seen[identity] = gradient:detach(), true
    end
  end
  return gradients
end

--- In float64, since the norm of a gradient can be beyond its own dtype.
local function norm_of(gradient, order)
  if order == 2 and gradient.dtype ~= "float64" then return core.wide_norm(gradient) end
  return order == math.huge and gradient:norm(order):double() or gradient:norm(order, { dtype = "float64" })
end

local function scale(gradients, factors)
  for _, gradient in ipairs(gradients) do
    local factor = factors[gradient.device]
    if gradient:element_size() == 2 then
      -- With a dimension, the factor is not rounded to a half first.
      local lifted <close> = gradient:unsqueeze(1)
      lifted:mul_(factor:float():view(1))
    else
      gradient:mul_(factor)
    end
    gradient:free()
  end
end

local function clip(gradients, o)
  local norms, dtype = {}, "float32"
  for i, gradient in ipairs(gradients) do
    norms[i] = norm_of(gradient, o.norm_type):to(gradients[1].device)
    if gradient.dtype == "float64" then dtype = "float64" end
  end
  local total = tocha.stack(norms):norm(o.norm_type)
  if o.error_if_nonfinite and not total:isfinite():all() then
    arguments.fail(NAME, "the norm of the gradients is %s, so they cannot be clipped", total:item())
  end
  local result = total:to(dtype)
  if o.max_norm == math.huge then return result end
  -- Scaling by 1 is cheaper than waiting to learn that there is no need.
  local factor, factors = (o.max_norm / (total + 1e-6)):clamp_max_(1), {}
  for _, gradient in ipairs(gradients) do
    factors[gradient.device] = factors[gradient.device] or factor:to(gradient.device)
  end
  core.uninterrupted(scale, gradients, factors)
  return result
end

--- Scales the gradients so that their norm, taken as one vector, is at most `max_norm`. Gives the norm that they had,
--- in float32 unless one of them is float64.
local function clip_grad_norm_(parameters, ...)
  local options = arguments.read(NAME, SETTINGS, ...)
  local gradients = gradients_of(parameters)
  if #gradients == 0 then return tocha.tensor(0.0) end
  return arguments.call_as(NAME, clip, gradients, options)
end

return clip_grad_norm_
