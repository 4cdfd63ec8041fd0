-- Ways to lay the same elements out in memory. What lies between them is NaN or 77, so that a stray read shows.
local inputs = require "spec.support.inputs"
local tocha = require "tocha"

local layouts = {}

local function junk(shape, like)
  local value = inputs.is_float(like.dtype) and 0 / 0 or like.dtype == "bool" or 77
  return tocha.full(shape, value, { dtype = like.dtype, device = like.device })
end

--- The first dimension varies fastest.
function layouts.reversed(t)
  local shape, order = {}, {}
  for dim = 1, t.ndim do
    order[dim] = t.ndim + 1 - dim
    shape[dim] = t:size(order[dim])
  end
  return junk(shape, t):permute(order):copy_(t)
end

--- Every other element of a larger tensor, in each dimension.
function layouts.stepped(t)
  local shape, key = {}, { "..." }
  for dim, size in ipairs(t.shape) do
    shape[dim], key[dim] = 2 * size + 1, { 2, -1, step = 2 }
  end
  return junk(shape, t)[key]:copy_(t)
end

--- Contiguous, but not aligned for vector loads.
function layouts.offset(t) return junk({ t:numel() + 2 }, t):narrow(1, 2, t:numel()):view(t.shape):copy_(t) end

--- Contiguous to a program, but with its channels last in memory, as a convolution's result is on the CPU. With fewer
--- than four dimensions, the channels are the first.
function layouts.hidden(t)
  if t.ndim < 2 or t:numel() == 0 then return t end
  local images, channels = t.ndim > 3 and t:size(1) or 1, t:size(t.ndim > 3 and 2 or 1)
  local options = { dtype = "float64", device = "cpu" }
  local image = tocha.zeros({ images, 1, 1, t:numel() // images // channels }, options)
  local result = tocha.nn.functional.conv2d(image, tocha.zeros({ channels, 1, 1, 1 }, options))
  return tocha.empty_like(result:view(t.shape), { dtype = t.dtype, device = t.device }):copy_(t)
end

--- Its first slice along `dim`, repeated with a stride of zero. This changes the values.
function layouts.expanded(t, dim)
  if t.ndim == 0 or t:numel() == 0 then return t end
  return t:narrow(dim, 1, 1):expand(t.shape)
end

return layouts
