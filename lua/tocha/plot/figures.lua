-- From tensors of any length to the few points that a picture can show. They are read a piece at a time.
local Axis = require "tocha.plot.axis"
local tocha = require("tocha.core").tocha

---@class tocha.plot.Figure
---@field kind "line"|"scatter"|"hist"
---@field x tocha.plot.Axis
---@field y tocha.plot.Axis
---@field series {x: number[], y: number[]}[] places on the axes; a NaN is a gap, and a bar's x is its left edge
---@field note? string what is not shown

local figures = {}

local PIECE, NAN = 1 << 18, 0 / 0
local EXACT_POINTS, BINS, WHOLE_BINS = 10000, 20, 60

local function piece_of(vector, first, last) return vector[{ { first, last } }]:to("cpu", "float64") end

--- Iterates over pieces of a series. With no x, it is the positions. Gives x, y, and where both are finite.
--- For a log axis it gives the logarithms. `length` may be a function of where a piece starts.
local function pieces(x, y, length, options)
  local last = 0
  return function()
    local first = last + 1
    if first > #y then return nil end
    last = math.min(last + (type(length) == "function" and length(first) or length), #y)
    local xs = x and piece_of(x, first, last) or tocha.range(first, last, { dtype = "float64", device = "cpu" })
    local ys = piece_of(y, first, last)
    xs, ys = options.xscale == "log" and xs:log10() or xs, options.yscale == "log" and ys:log10() or ys
    return xs, ys, xs:isfinite() & ys:isfinite()
  end
end

local function no_bounds() return { math.huge, -math.huge } end

local function widen(bounds, values)
  if #values == 0 then return end
  bounds[1], bounds[2] = math.min(bounds[1], values:amin():item()), math.max(bounds[2], values:amax():item())
end

local function is_whole(t) return not t or not t.dtype:find("float") end

local function note_of(finite, total, has_log)
  if total == 0 then return "no data" end
  local fault = has_log and "not finite or not above 0" or "not finite"
  return finite < total and ("%s, and left out: %d of %d"):format(fault, total - finite, total) or nil
end

local function axis_of(bounds, is_integral, scale)
  local axis = Axis.new(bounds[1], bounds[2], is_integral and scale ~= "log")
  axis.is_log = scale == "log"
  return axis
end

--- A figure with axes that hold every finite point, and no series yet; then the number of those points.
local function framed(kind, options, x, columns)
  local across, up, finite, total = no_bounds(), no_bounds(), 0, 0
  local longest, all_whole = 0, true
  for _, y in ipairs(columns) do
    for xs, ys, good in pieces(x, y, PIECE, options) do
      local kept = ys[good]
      widen(across, xs[good])
      widen(up, kept)
      finite = finite + #kept
    end
    total, longest, all_whole = total + #y, math.max(longest, #y), all_whole and is_whole(y)
  end
  -- A loss that turns to NaN should be seen to stop.
  if not x and total > 0 then across = options.xscale == "log" and { 0, math.log(longest, 10) } or { 1, longest } end
  local x_axis, y_axis = axis_of(across, is_whole(x), options.xscale), axis_of(up, all_whole, options.yscale)
  local note = note_of(finite, total, x_axis.is_log or y_axis.is_log)
  return { kind = kind, x = x_axis, y = y_axis, series = {}, note = note }, finite
end

local function append(series, xs, ys)
  table.move(xs:totable(), 1, #xs, #series.x + 1, series.x)
  table.move(ys:totable(), 1, #ys, #series.y + 1, series.y)
end

--- Where a stretch of a line reaches furthest in each direction, in order, so that no spike is lost.
local function extremes(xs, ys, bad)
  local places = {}
  for _, values in ipairs { xs, ys } do
    places[#places + 1] = values:masked_fill(bad, math.huge):argmin()
    places[#places + 1] = values:masked_fill(bad, -math.huge):argmax()
  end
  return (tocha.stack(places):unique())
end

---@param across integer how many points the picture can tell apart
---@return tocha.plot.Figure
function figures.line(options, across, _, x, columns)
  local figure = framed("line", options, x, columns)
  for i, y in ipairs(columns) do
    local series, is_long = { x = {}, y = {} }, #y > math.max(EXACT_POINTS, 8 * across)
    -- A log axis spreads the first points out, so their stretches are shorter.
    local function stretch(first)
      return math.min(#y // (2 * across), figure.x.is_log and math.ceil(first * math.log(#y) / (2 * across)) or #y)
    end
    for xs, ys, good in pieces(x, y, is_long and stretch or #y, options) do
      local kept = is_long and extremes(xs, ys, ~good) or { {} }
      append(series, figure.x:place(xs[kept]), figure.y:place(ys:masked_fill(~good, NAN)[kept]))
    end
    figure.series[i] = series
  end
  return figure
end

--- The middle of each cell of a grid that has a point in it.
local function occupied_cells(figure, options, x, y, across, down)
  local taken = tocha.zeros(across * down, { dtype = "bool", device = "cpu" })
  for xs, ys, good in pieces(x, y, PIECE, options) do
    local column, row = figure.x:place(xs[good]) * (across - 1), figure.y:place(ys[good]) * (down - 1)
    taken[(row:round() * across + column:round() + 1):long()] = true
  end
  local cells = taken:nonzero():flatten() - 1
  return (cells % across):double() / (across - 1), (cells // across):double() / (down - 1)
end

---@return tocha.plot.Figure
function figures.scatter(options, across, down, x, columns)
  local figure = framed("scatter", options, x, columns)
  for i, y in ipairs(columns) do
    local series = { x = {}, y = {} }
    if #y > EXACT_POINTS then
      append(series, occupied_cells(figure, options, x, y, across, down))
    else
      for xs, ys, good in pieces(x, y, #y, options) do
        append(series, figure.x:place(xs[good]), figure.y:place(ys[good]))
      end
    end
    figure.series[i] = series
  end
  return figure
end

---@return tocha.plot.Figure
function figures.hist(options, _, _, data)
  local values, bounds, finite = data:flatten(), no_bounds(), 0
  for _, piece, good in pieces(nil, values, PIECE, { yscale = options.xscale }) do
    local kept = piece[good]
    widen(bounds, kept)
    finite = finite + #kept
  end
  local low, high, bins = bounds[1], bounds[2], options.bins
  -- A few integers, such as labels, get a bar each.
  local is_narrow = finite > 0 and high - low < WHOLE_BINS and high < 1e12 and low > -1e12
  local by_value = not bins and is_whole(values) and is_narrow and options.xscale ~= "log"
  local axis = by_value and Axis.new(low - 0.5, high + 0.5, true) or axis_of(bounds, false, options.xscale)
  bins = bins or by_value and math.tointeger(high - low + 1) or BINS

  local counts = tocha.zeros(bins, { dtype = "float64", device = "cpu" })
  for _, piece, good in pieces(nil, values, PIECE, { yscale = options.xscale }) do
    counts:add_((piece[good] / 2):histc(bins, axis.low / 2, axis.high / 2))
  end
  local most, is_log = math.max(counts:amax():item(), 1), options.yscale == "log"
  -- A log axis starts at a half, so that a count of one has a bar.
  local up = axis_of(is_log and { math.log(0.5, 10), math.log(most, 10) } or { 0, most }, true, options.yscale)
  local series = { x = {}, y = {} }
  counts = is_log and counts:log10():clamp(up.low) or counts
  append(series, tocha.arange(bins, { dtype = "float64", device = "cpu" }) / bins, up:place(counts))
  return { kind = "hist", x = axis, y = up, series = { series }, note = note_of(finite, #values, axis.is_log) }
end

return figures
