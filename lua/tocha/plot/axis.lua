-- A plot's axis: a range that is never empty, and round numbers along it.
local numerals = require "tocha.support.numerals"

local LARGEST = 1.7976931348623157e308

---@class tocha.plot.Axis
---@field low number
---@field high number
---@field is_whole? boolean only integers get a tick
local Axis = {}
Axis.__index = Axis

--- Values too close to tell apart get some room on both sides.
---@param low number above `high` when there are no values
---@param high number
---@param is_whole? boolean
---@return tocha.plot.Axis
function Axis.new(low, high, is_whole)
  if low > high then
    low, high = 0, 1
  end
  local size = math.max(math.abs(low), math.abs(high))
  if high - low <= math.max(size * 1e-13, 1e-300) then
    local room = math.max(size > 1e-290 and size / 20 or 1, is_whole and 1 or 0)
    low, high = math.max(low - room, -LARGEST), math.min(high + room, LARGEST)
  end
  return setmetatable({ low = low + 0.0, high = high + 0.0, is_whole = is_whole }, Axis)
end

--- From 0 at the low end to 1 at the high one. The halves keep a difference from overflowing.
---@generic T
---@param value T a number or a tensor
---@return T
function Axis:place(value) return (value / 2 - self.low / 2) / (self.high / 2 - self.low / 2) end

local function exponent(value) return math.floor(math.log(value, 10) + 1e-9) end

--- The smallest of 1, 2 and 5 times a power of ten that is not below `min`.
local function round_step(min)
  local power = 10.0 ^ exponent(min)
  for _, factor in ipairs { 1, 2, 5 } do
    if factor * power >= min * (1 - 1e-9) then return factor * power end
  end
  return 10 * power
end

local function label_of(value, step, size)
  if size >= 1e-3 and size < 1e9 then return numerals.format("%." .. math.max(0, -exponent(step)) .. "f", value) end
  if value == 0 then return "0" end
  local digits = math.max(0, exponent(size) - exponent(step))
  return (numerals.format("%." .. digits .. "e", value):gsub("e%+?(%-?)0*", "e%1"))
end

--- At least two ticks, and at most `steps` + 1.
---@param steps integer from 5
---@return {place: number, label: string}[]
function Axis:ticks(steps)
  local step = math.max(round_step(self.high / steps - self.low / steps), self.is_whole and 1 or 0)
  local size, ticks = math.max(math.abs(self.low), math.abs(self.high)), {}
  -- A sine that reaches 0.9999 still gets its 1.
  for multiple = math.ceil(self.low / step - 0.01), math.floor(self.high / step + 0.01) do
    local value = math.min(LARGEST, math.max(-LARGEST, multiple * step))
    ticks[#ticks + 1] = { place = math.min(1, math.max(0, self:place(value))), label = label_of(value, step, size) }
  end
  return ticks
end

return Axis
