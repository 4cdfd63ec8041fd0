-- Transforms that change the values of pixels, and leave them where they are.
local arguments = require "tocha.support.arguments"
local layer = require "tocha.nn.layers.layer"
local tocha = require("tocha.core").tocha
local transform = require "tocha.transforms.transform"

local F, define, float_dtype, uniform = tocha.nn.functional, transform.define, transform.float_dtype, transform.uniform

local colours = {}

local WHITES = { bool = 1, uint8 = 0xff, int8 = 0x7f, int16 = 0x7fff, int32 = 0x7fffffff, int64 = math.maxinteger }

local function white_of(images) return WHITES[images.dtype] or 1 end

--- Takes black to black and white to white.
local function rescale(images, dtype)
  local from, to = WHITES[images.dtype], WHITES[dtype]
  if from == to then return images:to(dtype) end
  if not to then return (images:to(dtype == "float64" and dtype or "float32") / from):to(dtype) end
  if not from then
    -- Each integer takes an equal share of the range. The margin keeps white from passing the largest.
    local steps = to + 1.0 - math.max(1e-3, to * 2 ^ -52)
    return (images:to(to > 0xff and "float64" or float_dtype(images)):clamp(0, 1) * steps):to(dtype)
  end
  if from > to then return (images // (from // (to + 1) + 1)):to(dtype) end
  return images:to(dtype) * (to // (from + 1) + 1)
end

local function define_cast(name, definition, cast)
  function definition.forward(self, input, ...)
    layer.check_input(self, "the image", input, 0, math.maxinteger, "")
    return cast(input, self), ...
  end
  colours[name] = layer.define(name, definition)
end

local DTYPE = arguments.satisfying("a dtype", function(value) return require("tocha.core").dtypes[value] ~= nil end)

define_cast(
  "ToDtype",
  { { "dtype", DTYPE }, { "scale", arguments.FLAG, false } },
  function(images, self) return self.scale and rescale(images, self.dtype) or images:to(self.dtype) end
)
define_cast("ToTensor", {}, function(images) return rescale(images, tocha.get_default_dtype()) end)
define_cast("ToImage", {}, function(images) return images.ndim == 2 and images:unsqueeze(1) or images end)

colours.Normalize = define("Normalize", {
  { "mean", transform.CHANNELS },
  { "std", transform.numbers("a number above 0, or one for each channel", 1e-300, math.huge) },
  { "inplace", arguments.FLAG, false },
  apply = function(self, images)
    if not images:is_floating_point() then
      arguments.fail(self.__name, 'the image is %s; put ToDtype("float32", {scale = true}) first', images.dtype)
    end
    local mean = transform.per_channel(self, "mean", images, float_dtype(images))
    local result = (images - mean):div_(transform.per_channel(self, "std", images, float_dtype(images)))
    return self.inplace and images:copy_(result) or result:to(images.dtype)
  end,
})

local function check_colours(self, images)
  if images:size(2) ~= 1 and images:size(2) ~= 3 then
    arguments.fail(self.__name, "the image must have 1 or 3 channels, not %d", images:size(2))
  end
end

--- The luma, with torchvision's weights, in floats. That of integers is rounded down.
local function gray_of(images)
  local values = images:to(float_dtype(images))
  if images:size(2) == 1 then return values end
  local r, g, b = table.unpack(values:split(1, 2))
  local gray = (r * 0.2989):add_(g, { alpha = 0.587 }):add_(b, { alpha = 0.114 })
  return images:is_floating_point() and gray or gray:floor_()
end

local function grays(images, channels)
  local gray = gray_of(images):to(images.dtype)
  return gray:expand(-1, channels, -1, -1):contiguous()
end

colours.Grayscale = define("Grayscale", {
  { "num_output_channels", arguments.satisfying("1 or 3", function(n) return n == 1 or n == 3 end), 1 },
  apply = function(self, images)
    check_colours(self, images)
    return grays(images, self.num_output_channels)
  end,
})

colours.RandomGrayscale = define("RandomGrayscale", {
  { "p", arguments.FRACTION, 0.1 },
  apply = function(self, images)
    check_colours(self, images)
    local positions = transform.chosen(#images, self.p)
    return transform.at(self, images, positions, function(some) return grays(some, some:size(2)) end)
  end,
})

local function blend(images, other, factors)
  return (images * factors + other * (1 - factors)):clamp_(0, white_of(images)):to(images.dtype)
end

--- Turns the hue, as HSV has it, by these parts of a full turn. The largest and the least channel keep their values.
local function turn_hue(images, turns)
  if images:size(2) == 1 then return images end
  local values = rescale(images, float_dtype(images))
  local r, g, b = table.unpack(values:split(1, 2))
  local max = values:amax(2, true)
  local chroma = max - values:amin(2, true)
  local rise = tocha.where(max:eq(r), g - b, tocha.where(max:eq(g), b - r + 2 * chroma, r - g + 4 * chroma))
  local sixths = rise / chroma:masked_fill(chroma:eq(0), 1) + 6 * turns
  local k = (sixths + tocha.tensor({ 5, 3, 1 }, { device = images.device }):view(3, 1, 1)) % 6
  return rescale(max - chroma * tocha.minimum(k, 4 - k):clamp_(0, 1), images.dtype)
end

local ADJUSTMENTS = {
  brightness = function(images, factors) return blend(images, 0, factors) end,
  contrast = function(images, factors) return blend(images, gray_of(images):mean({ 2, 3, 4 }, true), factors) end,
  saturation = function(images, factors)
    return images:size(2) == 1 and images or blend(images, gray_of(images), factors)
  end,
  hue = turn_hue,
}

local FACTORS = transform.range(
  "a number from 0, or {low, high}",
  0,
  math.huge,
  function(x) return { math.max(1 - x, 0), 1 + x } end
)
local TURNS = transform.range(
  "a number from 0 to 0.5, or {low, high} within that of 0",
  -0.5,
  0.5,
  function(x) return { -x, x } end
)

local JITTER = {
  { "brightness", FACTORS, optional = true },
  { "contrast", FACTORS, optional = true },
  { "saturation", FACTORS, optional = true },
  { "hue", TURNS, optional = true },
}

-- Each image has its own order. At each step, those that are due for one adjustment get it together.
function JITTER.apply(self, images)
  check_colours(self, images)
  local keys = {}
  for _, key in ipairs(arguments.names(JITTER)) do
    local range, neutral = self[key], key == "hue" and 0 or 1
    keys[#keys + 1] = range and (range[1] ~= neutral or range[2] ~= neutral) and key or nil
  end
  for _, due in ipairs(tocha.rand(#keys, #images, { device = "cpu" }):argsort(1)) do
    for k, key in ipairs(keys) do
      images = transform.at(
        self,
        images,
        due:eq(k):nonzero():flatten():totable(),
        function(some) return ADJUSTMENTS[key](some, transform.per_image(uniform(#some, self[key]), some)) end
      )
    end
  end
  return images
end

colours.ColorJitter = define("ColorJitter", JITTER)

--- The weights of a Gaussian for each channel of each image, as a row of a grouped convolution's filter.
local function gaussians(length, sigmas, images)
  local offsets = tocha.arange(length, { device = images.device }) - length // 2
  local weights = (-0.5 * (offsets / sigmas) ^ 2):softmax(4)
  return weights:expand(-1, images:size(2), 1, length):reshape(-1, 1, 1, length)
end

colours.GaussianBlur = define("GaussianBlur", {
  { "kernel_size", arguments.integers(1, 2) },
  {
    "sigma",
    transform.range("a number above 0, or {low, high}", 1e-15, math.huge, function(x) return { x, x } end),
    { 0.1, 2 },
  },
  build = function(self)
    if self.kernel_size[1] & self.kernel_size[2] & 1 == 0 then
      arguments.fail(self.__name, "kernel_size must be odd")
    end
  end,
  apply = function(self, images)
    local _ <close> = tocha.autocast(images.device, { enabled = false })
    local width, height = table.unpack(self.kernel_size)
    local sigmas = transform.per_image(uniform(#images, self.sigma), images)
    local planes = images:to(float_dtype(images)):flatten(1, 2)
    local options = { groups = #planes }
    planes = F.pad(planes, { width // 2, width // 2, height // 2, height // 2 }, "reflect")
    planes = F.conv2d(planes, gaussians(width, sigmas, images), options)
    planes = F.conv2d(planes, gaussians(height, sigmas, images).mT, options)
    return transform.rounded_like(planes:reshape(images.shape), images)
  end,
})

return colours
