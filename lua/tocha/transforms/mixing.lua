-- Transforms that mix each image of a batch, and its label, with the one before it.
local arguments = require "tocha.support.arguments"
local layer = require "tocha.nn.layers.layer"
local tocha = require("tocha.core").tocha
local transform = require "tocha.transforms.transform"

local mixing = {}

local function probabilities_of(self, labels, images)
  layer.check_input(self, "the labels", labels, 1, 2, "{batch} or {batch, classes}")
  if #labels ~= #images then arguments.fail(self.__name, "there are %d images, but %d labels", #images, #labels) end
  if labels.ndim == 1 then
    if not self.num_classes then arguments.fail(self.__name, "labels that are class numbers need num_classes") end
    labels = tocha.nn.functional.one_hot(labels, self.num_classes)
  end
  return labels:is_floating_point() and labels or labels:float()
end

--- `mix` gets the images, those before them, and a share for each to keep. It gives the result and the shares kept.
local function define(name, mix)
  mixing[name] = layer.define(name, {
    { "alpha", arguments.number("a number above 0", 1e-100, 1e9), 1 },
    { "num_classes", arguments.COUNT, optional = true },
    forward = function(self, images, labels, ...)
      layer.check_input(self, "the images", images, 4, 4, "{batch, channels, height, width}")
      labels = probabilities_of(self, labels, images)
      local alphas = tocha.full({ #images }, self.alpha, { dtype = "float64", device = "cpu" })
      local shares = tocha.distributions.Beta(alphas, alphas):sample():totable()
      images, shares = mix(images, images:roll(1, 1), shares)
      return images,
        labels:roll(1, 1):lerp(labels, transform.per_image(shares, labels):view(-1, 1):to(labels.dtype)),
        ...
    end,
  })
end

define("MixUp", function(images, others, shares)
  local dtype = transform.float_dtype(images)
  local mixed = others:to(dtype):lerp(images:to(dtype), transform.per_image(shares, images))
  return transform.rounded_like(mixed, images), shares
end)

-- A rectangle with a random centre comes from the other image. What lies past the edge does not count.
define("CutMix", function(images, others, shares)
  local result = images:clone()
  for i, share in ipairs(shares) do
    local from, to, taken = others:select(1, i), result:select(1, i), 1
    for dim = 2, 3 do
      local length = to:size(dim)
      local centre, reach = math.floor(transform.uniform(1)[1] * length), math.floor(math.sqrt(1 - share) * length / 2)
      local start = math.max(centre - reach, 0)
      local count = math.min(centre + reach, length) - start
      from, to, taken = from:narrow(dim, start + 1, count), to:narrow(dim, start + 1, count), taken * count / length
    end
    to:copy_(from)
    shares[i] = 1 - taken
  end
  return result, shares
end)

return mixing
