-- Transforms that turn, move, scale and shear an image, by sampling it along a grid.
local arguments = require "tocha.support.arguments"
local tocha = require("tocha.core").tocha
local transform = require "tocha.transforms.transform"

local F, define, uniform = tocha.nn.functional, transform.define, transform.uniform

local warps = {}

local ANGLES = transform.range(
  "a number from 0, or {low, high}",
  -math.huge,
  math.huge,
  function(x) return { -x, x } end
)
local DEGREES = { "degrees", ANGLES }
local FILTER = { "interpolation", arguments.one_of("nearest", "bilinear"), "nearest" }
local CENTER = { "center", transform.numbers("{x, y}", -math.huge, math.huge, 2), optional = true }
local FILL = { "fill", transform.CHANNELS, 0 }

--- The matrix that takes a point of the result to its source. Both are in pixels from the middle of the image.
---@param motion {angle: number, scale?: number, x?: number, y?: number, shear_x?: number, shear_y?: number}
local function inverse_matrix(self, images, motion)
  local angle, scale, shear_y = math.rad(motion.angle), motion.scale or 1, math.rad(motion.shear_y or 0)
  local slant = math.tan(math.rad(motion.shear_x or 0))
  local a, c = math.cos(angle - shear_y) / math.cos(shear_y), math.sin(angle - shear_y) / math.cos(shear_y)
  local b, d = -a * slant - math.sin(angle), -c * slant + math.cos(angle)
  local center = self.center and { self.center[1] - images:size(4) / 2, self.center[2] - images:size(3) / 2 }
    or { 0, 0 }
  local rows = { { d / scale, -b / scale }, { -c / scale, a / scale } }
  for i, row in ipairs(rows) do
    row[3] = center[i] - row[1] * (center[1] + (motion.x or 0)) - row[2] * (center[2] + (motion.y or 0))
  end
  return rows
end

local function warp(self, images, matrices, height, width)
  local dtype, count = transform.float_dtype(images), #images
  local options = { dtype = dtype, device = images.device }
  local function middles(length) return tocha.arange(length, options) - (length - 1) / 2 end
  local halves = tocha.tensor({ { images:size(4) / 2 }, { images:size(3) / 2 } }, options)
  local per_x, per_y, shift = table.unpack((tocha.tensor(matrices, options) / halves):view(count, 1, 1, 2, 3):unbind(5))
  local grid = per_x * middles(width):view(-1, 1) + (per_y * middles(height):view(-1, 1, 1) + shift)
  local function sample(t) return F.grid_sample(t, grid, { mode = self.interpolation, align_corners = false }) end
  local result, fill = sample(images:to(dtype)), transform.per_channel(self, "fill", images, dtype)
  if self.interpolation ~= "nearest" or #self.fill > 1 or self.fill[1] ~= 0 then
    result = fill + (result - fill) * sample(tocha.ones({ count, 1, images:size(3), images:size(4) }, options))
  end
  return transform.rounded_like(result, images)
end

--- The height and the width that hold all of a turned image.
local function expanded_size(images, matrix)
  local sizes = {}
  for i, row in ipairs(matrix) do
    local reach = (math.abs(row[1]) * images:size(4) + math.abs(row[2]) * images:size(3)) / 2
    -- The old pixels' edges are kept, except after quarter turns, which need no margin.
    local middle = math.abs(row[1] * row[2]) < 1e-12 and reach or images:size(5 - i) / 2
    sizes[i] = math.ceil(middle + reach - 1e-4) - math.floor(middle - reach + 1e-4)
  end
  return sizes[2], sizes[1]
end

warps.RandomRotation = define("RandomRotation", {
  DEGREES,
  FILTER,
  { "expand", arguments.FLAG, false },
  CENTER,
  FILL,
  apply = function(self, images)
    if self.expand and (self.center or #images > 1 and self.degrees[1] ~= self.degrees[2]) then
      arguments.fail(self.__name, "expand takes no center, and gives each angle its own size; turn one image at a time")
    end
    local matrices = {}
    for i, angle in ipairs(uniform(#images, self.degrees)) do
      matrices[i] = inverse_matrix(self, images, { angle = -angle })
    end
    if self.expand then return warp(self, images, matrices, expanded_size(images, matrices[1])) end
    return warp(self, images, matrices, images:size(3), images:size(4))
  end,
})

local SHEARS = transform.numbers("a number from 0, {low, high}, or such pairs for x and for y", -360, 360, 1, 2, 4)

warps.RandomAffine = define("RandomAffine", {
  DEGREES,
  { "translate", transform.numbers("{x, y}, as shares of the image", 0, 1, 2), { 0, 0 } },
  { "scale", transform.RATIOS, { 1, 1 } },
  { "shear", SHEARS, 0 },
  FILTER,
  FILL,
  CENTER,
  apply = function(self, images)
    local shear, matrices = #self.shear == 1 and { -self.shear[1], self.shear[1] } or self.shear, {}
    local function draw(low, high) return uniform(1, { low or 0, high or 0 })[1] end
    local function shift(reach) return transform.round(draw(-reach, reach)) end
    for i = 1, #images do
      matrices[i] = inverse_matrix(self, images, {
        angle = draw(table.unpack(self.degrees)),
        x = shift(self.translate[1] * images:size(4)),
        y = shift(self.translate[2] * images:size(3)),
        scale = draw(table.unpack(self.scale)),
        shear_x = draw(shear[1], shear[2]),
        shear_y = draw(shear[3], shear[4]),
      })
    end
    return warp(self, images, matrices, images:size(3), images:size(4))
  end,
})

return warps
