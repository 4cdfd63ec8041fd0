local inputs = require "spec.support.inputs"

local some = inputs.some
local case, cases = require("spec.support.family").new()

local function pad(...) return case("nn.functional.pad", ...) end

local rows, image, volume = some { 2, 4 }, some { 2, 3, 4 }, some { 1, 2, 3, 2 }

for _, mode in ipairs { "constant", "reflect", "replicate", "circular" } do
  pad(rows, { 3, 1 }, mode)
  pad(rows, { 0, 0 }, mode)
  pad(rows, { -1, 2 }, mode)
  pad(rows, { 2, -2 }, mode)
  pad(image, { 1, 2, 2, 0 }, { mode = mode })
  pad(some { 2, 4, 2, 3 }, { 2, -1, 1, 1 }, mode)
  pad(some { 8, 3 }, { 1, 2 }, mode)
  pad(volume, { 1, 1, 0, 2, 1, 1 }, mode)
  pad(some { 0, 2, 3 }, { 1, 1 }, mode)
  pad(some({ 2, 3 }, "int64"), { 1, 2 }, mode)
  pad(some({ 2, 3 }, "float64"), { 2, 1 }, mode)
  pad(some { 2, 37, 41 }, { 3, 5, 7, 2 }, mode)
  pad(rows, { -3, -2 }, mode):raises("crops more than dimension 2 of shape {2, 4} has")
  pad(rows, { math.mininteger, 0 }, mode):raises("crops more")
  pad(rows, { math.maxinteger, math.maxinteger }, mode):raises("too large")
end

pad(rows, { 1, 1, 2, 0 })
pad(rows, { 1, 0 }, "constant", -math.huge)
pad(rows, { -4, 1, 0, -1 }, { value = 2.5 })
pad(some {}, {})
pad(some { 0 }, { 1, 2 }, { value = 1 })
pad(some({ 2 }, "bool"), { 1, 1 }, { value = 1 })
pad(some { 1, 1, 1, 1, 1, 1, 1, 1, 2 }, { 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1 })
pad(rows, { 9, 7 }, "replicate")
pad(rows, { 4, 4 }, "circular")

pad(rows, { 4, 0 }, "reflect"):raises("dimension 2 of shape {2, 4}", "at most 3, not 4")
pad(rows, { 0, 5 }, "circular"):raises("at most 4, not 5")
pad(some { 2, 0 }, { 1, 0 }, "replicate"):raises("at most 0, not 1")
pad(rows, { 1 }):raises("pairs of widths")
pad(rows, { 1, 1, 1, 1, 1, 1 }):raises("{2, 4}", "6 widths")
pad(rows, 1):raises("pad must be a sequence of integers")
pad(rows, { 1, 1 }, "mirror"):raises('"reflect"', '"mirror"')
pad(rows, { 1, 1 }, "reflect", 1):raises("takes a value")
pad(some({ 2 }, "uint8"), { 1, 1 }, { value = -1 }):raises("-1", "uint8")

return cases
