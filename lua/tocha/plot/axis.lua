-- A plot's axis: a range that is never empty, and round numbers along it.
local numerals = require "tocha.support.numerals"

local LARGEST = 1.7976931348623157e308

---@class tocha.plot.Axis
---@field low number
---@field high number
---@field is_whole? boolean only integers get a tick
---@field is_log? boolean `low`, `high` and what `place` takes are logarithms to base 10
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

--- Over less than a factor of ten, the ticks are those of a plain axis. Over a few, 2 and 5 join the powers of ten.
local function log_ticks(self, steps)
  local span, ticks = self.high - self.low, {}
  local function add(logarithm, label)
    local place = self:place(logarithm)
    if place > -0.002 and place < 1.002 then
      ticks[#ticks + 1] = { place = math.min(1, math.max(0, place)), label = label }
    end
  end
  for _, tick in ipairs(span < 1 and Axis.new(10 ^ self.low, math.min(10 ^ self.high, LARGEST)):ticks(steps) or {}) do
    add(math.log(tick.value, 10), tick.label)
  end
  if span < 1 then return ticks end
  local stride = span < 2 and 1 or math.ceil(span / steps)
  for power = math.floor(self.low / stride) * stride, math.ceil(self.high), stride do
    for _, digit in ipairs(span < math.max(2, steps / 3) and { 1, 2, 5 } or { 1 }) do
      local is_short = self.low > -3.01 and self.high < 4.01
      add(
        power + math.log(digit, 10),
        is_short and numerals.format("%g", digit * 10.0 ^ power) or ("%de%d"):format(digit, power)
      )
    end
  end
  return ticks
end

--- At least two ticks, and at most `steps` + 1.
---@param steps integer from 5
---@return {place: number, label: string, value?: number}[]
function Axis:ticks(steps)
  if self.is_log then return log_ticks(self, steps) end
  local step = math.max(round_step(self.high / steps - self.low / steps), self.is_whole and 1 or 0)
  local size, ticks = math.max(math.abs(self.low), math.abs(self.high)), {}
  -- A sine that reaches 0.9999 still gets its 1.
  for multiple = math.ceil(self.low / step - 0.01), math.floor(self.high / step + 0.01) do
    local value = math.min(LARGEST, math.max(-LARGEST, multiple * step))
    ticks[#ticks + 1] =
      { place = math.min(1, math.max(0, self:place(value))), label = label_of(value, step, size), value = value }
  end
  return ticks
end

return Axis
