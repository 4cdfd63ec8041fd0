-- A tensor as the pixels of a picture, and those as text.
local Axis = require "tocha.plot.axis"
local screen = require "tocha.plot.screen"
local tocha = require("tocha.core").tocha

local image = {}

local SHADES = " .:-=+*#%@"
local MAX_ROWS = 40

--- Bytes stay as they are, and so do colours from 0 to 1. Other values are stretched from the least finite one to the
--- greatest. NaN is black.
---@param t any a tensor with its channels first
---@return any pixels uint8 on the CPU
function image.pixels(t)
  if t.dtype == "uint8" then return t:cpu() end
  local values = t:to("cpu", "float64")
  local finite = values[values:isfinite()]
  local low, high = 0, 1
  if #finite > 0 then
    low, high = finite:amin():item(), finite:amax():item()
  end
  local is_unit = low >= 0 and high <= 1 and (#t > 1 or low == high)
  local shares = is_unit and values or Axis.new(low, high):place(values)
  return (shares * 255):nan_to_num_(0):clamp_(0, 255):round_():byte()
end

--- Red, green and blue, as nested tables with the channels last. What is transparent fades to black.
local function resized(pixels, rows, columns)
  local small = tocha.nn.functional.adaptive_avg_pool2d(pixels:float(), { rows, columns })
  local colours = #small == 4 and small[{ { 1, 3 } }] * small[4] / 255 or small:expand(3, rows, columns)
  return colours:round():long():permute(2, 3, 1):totable()
end

--- A character is two pixels: the upper one is its ink, and the lower its background.
local function coloured_line(upper, lower)
  local cells = {}
  for i, colour in ipairs(upper) do
    local background = lower and (";48;2;%d;%d;%d"):format(table.unpack(lower[i])) or ""
    cells[i] = ("\27[38;2;%d;%d;%d%sm▀"):format(colour[1], colour[2], colour[3], background)
  end
  return table.concat(cells) .. "\27[0m"
end

local function shaded_line(row)
  local cells = {}
  for i, colour in ipairs(row) do
    local shade = (299 * colour[1] + 587 * colour[2] + 114 * colour[3]) * #SHADES // 256000 + 1
    cells[i] = SHADES:sub(shade, shade)
  end
  return table.concat(cells)
end

---@param pixels any from `image.pixels`
---@param columns? integer by default two for each pixel, or as many as fit
---@return string
function image.text(pixels, columns)
  local height, width = pixels:size(2), pixels:size(3)
  columns = columns or math.max(1, math.min(2 * width, screen.width(), 2 * MAX_ROWS * width // height))
  local halves = math.max(1, math.min(height * columns // width, 2 * math.max(MAX_ROWS, columns)))
  local lines = {}
  if screen.has_unicode() and screen.has_colour() then
    local rows = resized(pixels, halves, columns)
    for i = 1, halves, 2 do
      lines[#lines + 1] = coloured_line(rows[i], rows[i + 1])
    end
  else
    for i, row in ipairs(resized(pixels, (halves + 1) // 2, columns)) do
      lines[i] = shaded_line(row)
    end
  end
  return table.concat(lines, "\n")
end

return image
