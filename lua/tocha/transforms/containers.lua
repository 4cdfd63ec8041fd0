-- Transforms that are made of others, or of functions.
local arguments = require "tocha.support.arguments"
local layer = require "tocha.nn.layers.layer"
local map = require "tocha.support.map"
local tocha = require("tocha.core").tocha
local transform = require "tocha.transforms.transform"

local containers = {}

local Lambda = layer.define("Lambda", {
  { "lambd", arguments.FUNCTION },
  forward = function(self, input, ...) return self.lambd(input), ... end,
})
containers.Lambda = Lambda

local function as_module(item) return type(item) == "table" and item.forward and item or Lambda(item) end

local function read_transforms(items)
  if type(items) ~= "table" or #items == 0 then return nil end
  for i = 1, #items do
    if not arguments.is_callable(items[i]) then return nil end
  end
  return tocha.nn.ModuleList(map(items, as_module))
end

local TRANSFORMS = { "transforms", { wanted = "a sequence of transforms or functions", read = read_transforms } }

local function in_turn(transforms, i, ...)
  if i > #transforms then return ... end
  return in_turn(transforms, i + 1, transforms[i](...))
end

--- Its transforms print as its children, and their errors name only themselves.
local function define(name, settings, forward)
  local class = layer.define(name, settings)
  class.forward, class.extra_repr = forward, tocha.nn.Module.extra_repr
  containers[name] = class
end

define("Compose", { TRANSFORMS }, function(self, ...) return in_turn(self.transforms, 1, ...) end)

--- Gives each image to one of the functions, or to none. `choose` draws their numbers.
local function share_out(self, functions, choose, input, ...)
  if not tocha.is_tensor(input) or input.ndim <= 3 then
    local fn = functions[choose(1)[1]]
    if fn then return fn(input, ...) end
    return input, ...
  end
  local function apply(_, images)
    local choices = choose(#images)
    for k = 1, #functions do
      local positions = {}
      for i, choice in ipairs(choices) do
        positions[#positions + 1] = choice == k and i or nil
      end
      images = transform.at(self, images, positions, functions[k])
    end
    return images
  end
  return transform.as_batch(self, input, apply), ...
end

define("RandomApply", { TRANSFORMS, { "p", arguments.FRACTION, 0.5 } }, function(self, ...)
  local function choose(count)
    return map(transform.uniform(count), function(draw) return draw < self.p and 1 or 2 end)
  end
  return share_out(self, { function(...) return in_turn(self.transforms, 1, ...) end }, choose, ...)
end)

local CHOICE = {
  TRANSFORMS,
  { "p", transform.numbers("a weight from 0 for each transform", 0, math.huge), optional = true },
  build = function(self)
    self.p = self.p or tocha.ones(#self.transforms, { device = "cpu" }):totable()
    if #self.p ~= #self.transforms or math.max(table.unpack(self.p)) == 0 then
      arguments.fail(self.__name, "p must have a weight for each of the %d transforms, and not all 0", #self.transforms)
    end
  end,
}

define("RandomChoice", CHOICE, function(self, ...)
  local weights = tocha.tensor(self.p, { dtype = "float64", device = "cpu" })
  return share_out(self, self.transforms, function(count) return weights:multinomial(count, true):totable() end, ...)
end)

return containers
