-- Transforms that resize, cut, pad, mirror or blot out part of an image.
local arguments = require "tocha.support.arguments"
local tocha = require("tocha.core").tocha
local transform = require "tocha.transforms.transform"

local F, define, round, uniform = tocha.nn.functional, transform.define, transform.round, transform.uniform

local crops = {}

local ATTEMPTS = 10 -- to draw a rectangle that fits

--- An integer, or a sequence of them with one of these lengths.
local function integers(wanted, min, lengths)
  local any = arguments.integers(min)
  local function read(value)
    local values = any.read(value)
    return values and lengths[#values] and values or nil
  end
  return { wanted = wanted, read = read }
end

local SIZE = { "size", integers("an integer from 1, or {height, width}", 1, { true, true }) }
local MARGINS =
  integers("an integer from 0, {sides, ends} or {left, top, right, bottom}", 0, { true, true, [4] = true })
local FILTER = { "interpolation", arguments.one_of("nearest", "nearest-exact", "bilinear", "bicubic"), "bilinear" }
local ANTIALIAS = { "antialias", arguments.FLAG, true }
local FILL = { "fill", transform.CHANNELS, 0 }
local PADDING_MODE = { "padding_mode", arguments.one_of("constant", "edge", "reflect", "symmetric"), "constant" }
local HALF = { "p", arguments.FRACTION, 0.5 }

local function size_of(self) return self.size[1], self.size[2] or self.size[1] end

--- `top` and `left` count the rows and the columns that are left out.
local function crop(images, top, left, height, width)
  return images:narrow(3, top + 1, height):narrow(4, left + 1, width)
end

local function resize(self, images, height, width)
  local blends = self.interpolation:find("^bi") ~= nil
  local options = { size = { height, width }, mode = self.interpolation, antialias = blends and self.antialias }
  if images.dtype == "uint8" or images:is_floating_point() then return F.interpolate(images, options) end
  return transform.rounded_like(F.interpolate(images:double(), options), images)
end

crops.Resize = define("Resize", {
  SIZE,
  FILTER,
  { "max_size", arguments.COUNT, optional = true },
  ANTIALIAS,
  build = function(self)
    if self.max_size and (#self.size == 2 or self.max_size <= self.size[1]) then
      arguments.fail(self.__name, "with max_size, size must be a smaller number, for the shorter side")
    end
  end,
  apply = function(self, images)
    if #self.size == 2 then return resize(self, images, size_of(self)) end
    local height, width, short = images:size(3), images:size(4), self.size[1]
    local long = short * math.max(height, width) // math.min(height, width)
    if self.max_size and long > self.max_size then
      short, long = math.max(self.max_size * short // long, 1), self.max_size
    end
    return resize(self, images, width <= height and long or short, width <= height and short or long)
  end,
})

--- Each maps places along a padded axis, counted from the image's first as 0, to those that they repeat.
local REPEATS = {
  edge = function(places, length) return places:clamp(0, length - 1) end,
  reflect = function(places, length)
    local period = math.max(2 * length - 2, 1)
    return tocha.minimum(places % period, -places % period)
  end,
  symmetric = function(places, length) return tocha.minimum(places % (2 * length), (-1 - places) % (2 * length)) end,
}

local function pad(self, images, left, top, right, bottom)
  if left + top + right + bottom == 0 then return images end
  local count, channels, height, width = table.unpack(images.shape)
  local repeats = REPEATS[self.padding_mode]
  if repeats then
    local function along(length, before, after)
      return repeats(tocha.arange(-before, length + after, { device = images.device }), length) + 1
    end
    return images:index_select(3, along(height, top, bottom)):index_select(4, along(width, left, right))
  end
  if not self.fill then return F.pad(images, { left, right, top, bottom }) end
  local shape = { count, channels, top + height + bottom, left + width + right }
  local padded = tocha.empty(shape, { dtype = images.dtype, device = images.device })
  crop(padded:copy_(transform.per_channel(self, "fill", images)), top, left, height, width):copy_(images)
  return padded
end

local function pad_as_set(self, images)
  local left, top, right, bottom = table.unpack(self.padding)
  return pad(self, images, left, top or left, right or left, bottom or top or left)
end

crops.Pad = define("Pad", { { "padding", MARGINS }, FILL, PADDING_MODE, apply = pad_as_set })

crops.CenterCrop = define("CenterCrop", {
  SIZE,
  apply = function(self, images)
    local height, width = size_of(self)
    local rows, columns = math.max(height - images:size(3), 0), math.max(width - images:size(4), 0)
    images = pad(self, images, columns // 2, rows // 2, (columns + 1) // 2, (rows + 1) // 2)
    return crop(images, round((images:size(3) - height) / 2), round((images:size(4) - width) / 2), height, width)
  end,
})

--- `crop`'s arguments for a rectangle that lies where two draws from 0 to 1 put it.
local function placed(images, height, width, down, across)
  local top, left = down * (images:size(3) - height + 1), across * (images:size(4) - width + 1)
  return math.floor(top), math.floor(left), height, width
end

crops.RandomCrop = define("RandomCrop", {
  SIZE,
  { "padding", MARGINS, optional = true },
  { "pad_if_needed", arguments.FLAG, false },
  FILL,
  PADDING_MODE,
  apply = function(self, images)
    local height, width = size_of(self)
    if self.padding then images = pad_as_set(self, images) end
    local rows, columns = math.max(height - images:size(3), 0), math.max(width - images:size(4), 0)
    if rows + columns > 0 and not self.pad_if_needed then
      local cause = "the image, of the shape {%d, %d} with its padding, is too small; give {pad_if_needed = true}"
      arguments.fail(self.__name, cause, images:size(3), images:size(4))
    end
    images = pad(self, images, columns, rows, columns, rows)
    local downs, acrosses = uniform(#images), uniform(#images)
    return transform.each(
      images,
      function(image, i) return crop(image, placed(image, height, width, downs[i], acrosses[i])) end
    )
  end,
})

--- `crop`'s arguments for a random rectangle whose share of the area is within `scale`, and whose `aspect`, the width
--- over the height, is within that range. It leaves `spare` rows and columns. Nothing if no attempt fits.
local function draw_rectangle(images, scale, aspect, spare)
  local rows, columns = images:size(3), images:size(4)
  for _ = 1, ATTEMPTS do
    local share, slant, down, across = table.unpack(uniform(4))
    local area = rows * columns * (scale[1] + share * (scale[2] - scale[1]))
    local ratio = aspect[1] * (aspect[2] / aspect[1]) ^ slant
    local height, width = round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))
    if height > 0 and width > 0 and height + spare <= rows and width + spare <= columns then
      return { placed(images, height, width, down, across) }
    end
  end
end

--- The largest one in the middle whose aspect is within the range.
local function middle_rectangle(images, aspect)
  local rows, columns = images:size(3), images:size(4)
  local height = math.max(round(math.min(rows, columns / aspect[1])), 1)
  local width = math.max(round(math.min(columns, rows * aspect[2])), 1)
  return { (rows - height) // 2, (columns - width) // 2, height, width }
end

crops.RandomResizedCrop = define("RandomResizedCrop", {
  SIZE,
  { "scale", transform.SHARES, { 0.08, 1 } },
  { "ratio", transform.RATIOS, { 3 / 4, 4 / 3 } },
  FILTER,
  ANTIALIAS,
  apply = function(self, images)
    return transform.each(images, function(image)
      local rectangle = draw_rectangle(image, self.scale, self.ratio, 0) or middle_rectangle(image, self.ratio)
      return resize(self, crop(image, table.unpack(rectangle)), size_of(self))
    end)
  end,
})

for name, dim in pairs { RandomVerticalFlip = 3, RandomHorizontalFlip = 4 } do
  local function flip(images) return images:flip(dim) end
  crops[name] = define(name, {
    HALF,
    apply = function(self, images) return transform.at(self, images, transform.chosen(#images, self.p), flip) end,
  })
end

local BLOT = {
  wanted = 'a number, one for each channel, or "random"',
  read = function(value) return value == "random" and value or transform.CHANNELS.read(value) end,
}

crops.RandomErasing = define("RandomErasing", {
  HALF,
  { "scale", transform.SHARES, { 0.02, 0.33 } },
  { "ratio", transform.RATIOS, { 0.3, 3.3 } },
  { "value", BLOT, 0 },
  { "inplace", arguments.FLAG, false },
  apply = function(self, images)
    local result = self.inplace and images or images:clone()
    local value = self.value ~= "random" and transform.per_channel(self, "value", images)
    for _, i in ipairs(transform.chosen(#images, self.p)) do
      -- This ratio is the height over the width.
      local rectangle = draw_rectangle(images, self.scale, { 1 / self.ratio[2], 1 / self.ratio[1] }, 1)
      local part = rectangle and crop(result:narrow(1, i, 1), table.unpack(rectangle))
      if part then part:copy_(value or tocha.randn(part.shape, { device = "cpu" })) end
    end
    return result
  end,
})

return crops
