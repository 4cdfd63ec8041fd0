-- What image transforms share. Each is a layer that works on {batch, channels, height, width}. Its random numbers are
-- drawn on the CPU, so a seed gives the same crops on every device, and nothing waits for a GPU.
local arguments = require "tocha.support.arguments"
local layer = require "tocha.nn.layers.layer"
local tocha = require("tocha.core").tocha

local transform = {}

local ON_HOST = { dtype = "float64", device = "cpu" }
local SHAPES = "{channels, height, width}, or a batch of those"

--- Finite numbers: a sequence of one of these lengths, or of any if none is given. A lone number is a sequence of one.
---@return tocha.ArgumentType
function transform.numbers(wanted, min, max, ...)
  local each, lengths = arguments.number(wanted, math.max(min, -1e300), math.min(max, 1e300)), { ... }
  local function read(value)
    if tocha.is_tensor(value) then value = value:flatten():totable() end
    local values, fits = {}, #lengths == 0
    for i, item in ipairs(type(value) == "table" and value or { value }) do
      values[i] = each.read(item)
      if not values[i] then return nil end
    end
    for _, length in ipairs(lengths) do
      fits = fits or #values == length
    end
    return fits and #values > 0 and values or nil
  end
  return { wanted = wanted, read = read }
end

--- {low, high}, from `min` to `max`. `around` makes that of a lone number, if one is allowed.
---@param around? fun(x: number): number[]
---@return tocha.ArgumentType
function transform.range(wanted, min, max, around)
  local numbers = transform.numbers(wanted, min, max, 2, around and 1)
  local function read(value)
    local range = numbers.read(value)
    if range and #range == 1 and around then range = around(range[1]) end
    return range and range[1] <= range[2] and range or nil
  end
  return { wanted = wanted, read = read }
end

transform.SHARES = transform.range("{low, high}, from 0", 0, math.huge)
transform.RATIOS = transform.range("{low, high}, above 0", 1e-300, math.huge)
transform.CHANNELS = transform.numbers("a number, or one for each channel", -math.huge, math.huge)

--- `count` numbers drawn evenly from a range, by default {0, 1}.
---@param range? number[]
---@return number[]
function transform.uniform(count, range)
  local numbers = tocha.rand({ count }, ON_HOST):totable()
  if not range then return numbers end
  for i = 1, count do
    numbers[i] = range[1] + numbers[i] * (range[2] - range[1])
  end
  return numbers
end

--- Half goes to the even neighbour, as in Python.
---@return integer
function transform.round(x) return x % 2 == 0.5 and math.floor(x) or math.floor(x + 0.5) end

--- The dtype to compute in.
---@return string
function transform.float_dtype(images) return images.dtype == "float64" and "float64" or "float32" end

--- Computed values in the dtype of `images`.
---@return any tensor
function transform.rounded_like(values, images)
  return (images:is_floating_point() and values or values:round()):to(images.dtype)
end

--- A number for each image, as a tensor that broadcasts over them.
---@param numbers number[]
---@return any tensor
function transform.per_image(numbers, images)
  local options = { dtype = transform.float_dtype(images), device = images.device }
  return tocha.tensor(numbers, options):view(-1, 1, 1, 1)
end

--- A transform's setting `key`, with a number for each channel or one for all, likewise.
---@return any tensor
function transform.per_channel(self, key, images, dtype)
  local numbers, channels = self[key], images:size(2)
  if #numbers ~= 1 and #numbers ~= channels then
    arguments.fail(self.__name, "%s has %d values, but the image has %d channels", key, #numbers, channels)
  end
  return tocha.tensor(numbers, { dtype = dtype or images.dtype, device = images.device }):view(-1, 1, 1)
end

--- Each of the positions up to `count`, with the probability `p`.
---@return integer[]
function transform.chosen(count, p)
  local positions = {}
  for i, draw in ipairs(transform.uniform(count)) do
    positions[#positions + 1] = draw < p and i or nil
  end
  return positions
end

--- The batch, with `fn` of the images at these positions, which grow, in their place.
---@param positions integer[]
---@return any tensor
function transform.at(self, images, positions, fn)
  if #positions == 0 then return images end
  if #positions == #images then return fn(images) end
  local index = tocha.tensor(positions, { device = images.device })
  local before = images:index_select(1, index)
  local after = fn(before)
  if after.shape ~= before.shape or after.dtype ~= before.dtype then
    arguments.fail(self.__name, "the images of a batch must keep their shape and dtype; transform one at a time")
  end
  return images:index_copy(1, index, after)
end

--- Joins `fn(image, i)` of each image, which is a batch of one.
---@return any tensor
function transform.each(images, fn)
  if #images == 1 then return fn(images, 1) end
  local results = {}
  for i = 1, #images do
    results[i] = fn(images:narrow(1, i, 1), i)
  end
  return tocha.cat(results)
end

--- Gives `fn` an image, or batches of them, as one batch that is not empty. Its result gets the same form.
---@return any tensor
function transform.as_batch(self, input, fn)
  layer.check_input(self, "the image", input, 3, math.maxinteger, SHAPES)
  local shape = { table.unpack(input.shape) }
  if shape[#shape] * shape[#shape - 1] * shape[#shape - 2] == 0 then
    arguments.fail(self.__name, "the image has no pixels: its shape is %s", input.shape)
  end
  if #shape == 3 then return fn(self, input:unsqueeze(1)):squeeze(1) end
  local images = input:flatten(1, -4)
  local result = #images > 0 and fn(self, images)
    or fn(self, tocha.zeros({ 1, table.unpack(shape, #shape - 2) }, { dtype = input.dtype, device = input.device }))
  return result:narrow(1, 1, #images):view(table.move(result.shape, 2, 4, #shape - 2, shape))
end

--- Makes a transform's class, whose `apply` maps a batch. Further arguments, such as labels, are passed on.
---@param name string
---@param definition table a layer's, with `apply` in the place of `forward`
---@return table
function transform.define(name, definition)
  function definition.forward(self, input, ...) return transform.as_batch(self, input, definition.apply), ... end
  return layer.define(name, definition)
end

return transform
