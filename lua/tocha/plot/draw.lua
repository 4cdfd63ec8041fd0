-- The functions of tocha.plot: their arguments, and where a picture goes.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local figures = require "tocha.plot.figures"
local image = require "tocha.plot.image"
local svg = require "tocha.plot.svg"
local terminal = require "tocha.plot.terminal"

local tocha = core.tocha

local MAX_LINES = 8

local function file_of(extension)
  return arguments.satisfying(
    "a path that ends in " .. extension,
    function(path) return type(path) == "string" and path:sub(-#extension):lower() == extension end
  )
end

local NAMES = arguments.satisfying("a sequence of strings", function(names)
  if type(names) ~= "table" then return false end
  for i = 1, math.max(rawlen(names), 1) do
    if type(rawget(names, i)) ~= "string" then return false end
  end
  return true
end)

local SCALE = arguments.one_of("linear", "log")

local function optional(name, kind) return { name, kind, optional = true } end

local function chart_options(...)
  return {
    optional("file", file_of(".svg")),
    optional("title", arguments.STRING),
    optional("xlabel", arguments.STRING),
    optional("ylabel", arguments.STRING),
    optional("xscale", SCALE),
    optional("yscale", SCALE),
    optional("width", arguments.integer(20, 4000)),
    optional("height", arguments.integer(2, 4000)),
    ...,
  }
end

local SERIES_OPTIONS = chart_options(optional("legend", NAMES))
local HISTOGRAM_OPTIONS = chart_options(optional("bins", arguments.integer(1, 10000)))
local IMAGE_OPTIONS = { optional("file", file_of(".png")), optional("width", arguments.integer(1, 4000)) }

local function is_options(value) return type(value) == "table" and rawlen(value) == 0 end

local function read_options(name, list, options, ...)
  if options ~= nil and not is_options(options) or ... ~= nil then
    arguments.fail(
      name,
      'after the data comes one table of options, such as {file = "%s"}',
      list == IMAGE_OPTIONS and "a.png" or "a.svg"
    )
  end
  return arguments.read(name, list, options)
end

--- Tables become float64 or int64, so that no digit of a Lua number is lost.
local function read_data(name, data)
  if tocha.is_tensor(data) then
    local values = arguments.call_as(name, tocha.detach, data)
    if values:is_complex() then arguments.fail(name, "cannot draw complex numbers; take .real, .imag or :abs()") end
    return values
  end
  if type(data) ~= "table" then
    arguments.fail(name, "expected a tensor or a sequence of numbers, got %s", arguments.describe(data))
  end
  local values = arguments.call_as(name, tocha.tensor, data, { dtype = "float64", device = "cpu" }):detach()
  local is_whole = math.type(rawget(data, 1)) == "integer" and values == values:long()
  return is_whole and values:long() or values
end

local function is_vector(value) return type(value) == "table" or tocha.is_tensor(value) and value.ndim > 0 end

--- Lua's nested sequences may be the rows of a matrix, as a log of {train, test} for each epoch is. They are when x or
--- the legend says so, or else when there are no fewer of them than each has numbers.
local function are_rows(y, x, legend)
  for _, row in ipairs(y) do
    if type(row) ~= "table" or #row ~= #y[1] then return false end
  end
  if x then return #x == #y end
  if legend then return #legend == #y[1] end
  return #y >= #y[1]
end

--- The series in y: a vector, the columns of a matrix, or the vectors of a sequence.
local function series_in(name, y, x, legend)
  if type(y) == "table" and is_vector(rawget(y, 1)) and not are_rows(y, x, legend) then
    arguments.check_sequence(name, "series", y)
    local series = {}
    for i, item in ipairs(y) do
      local data = read_data(name, item)
      series[i] = data.ndim == 2 and data:size(2) == 1 and data:squeeze(2) or data
      if series[i].ndim ~= 1 then
        arguments.fail(name, "series %d has the shape %s, and is no vector", i, data.shape)
      end
    end
    local cause = "there are %d series, and at most %d fit; tocha.stack makes them the rows of a matrix"
    return #series <= MAX_LINES and series or arguments.fail(name, cause, #series, MAX_LINES)
  end
  y = read_data(name, y)
  if y.ndim < 1 or y.ndim > 2 or y.ndim == 2 and y:size(2) > MAX_LINES then
    local cause = "y must be a vector, or a matrix of up to %d columns with a series in each, but has the shape %s"
    arguments.fail(name, cause, MAX_LINES, y.shape)
  end
  return y.ndim == 1 and { y } or y:unbind(2)
end

--- x as a vector, and the series of y, each as long as it.
local function read_series(name, x, y, options)
  if x and x.ndim == 2 and x:size(2) == 1 then x = x:squeeze(2) end
  local series = series_in(name, y, x and x.ndim == 1 and x, options.legend)
  for _, one in ipairs(series) do
    if x and (x.ndim ~= 1 or #x ~= #one) then
      arguments.fail(name, "x must be a vector as long as y, but their shapes are %s and %s", x.shape, one.shape)
    end
  end
  if options.legend and rawlen(options.legend) ~= #series then
    arguments.fail(name, "the legend has %d names for %d series", rawlen(options.legend), #series)
  end
  return x, series
end

local function show(name, kind, options, ...)
  local renderer = options.file and svg or terminal
  local across, down = renderer.resolution(options)
  local text = renderer.draw(figures[kind](options, across, down, ...), options)
  if options.file then return arguments.call_as(name, core.write_file, options.file, text) end
  print(text)
end

local function show_series(kind, x, y, ...)
  local name = "plot." .. kind
  local options = read_options(name, SERIES_OPTIONS, ...)
  show(name, kind, options, read_series(name, x, y, options))
end

local plot = {}

function plot.line(first, second, ...)
  if second == nil or is_options(second) and ... == nil then return show_series("line", nil, first, second or ...) end
  show_series("line", read_data("plot.line", first), second, ...)
end

function plot.scatter(x, y, ...) show_series("scatter", read_data("plot.scatter", x), y, ...) end

function plot.hist(values, ...)
  local data = read_data("plot.hist", values)
  show("plot.hist", "hist", read_options("plot.hist", HISTOGRAM_OPTIONS, ...), data)
end

function plot.image(values, ...)
  local name = "plot.image"
  local data, options = read_data(name, values), read_options(name, IMAGE_OPTIONS, ...)
  local channels = data.ndim == 2 and 1 or data.ndim == 3 and #data
  if channels ~= 1 and channels ~= 3 and channels ~= 4 then
    local cause = "the shape must be {height, width} or {1, 3 or 4 channels, height, width}, not %s"
    arguments.fail(name, cause, data.shape)
  end
  if data:numel() == 0 then arguments.fail(name, "the shape %s has no pixels", data.shape) end
  local pixels = image.pixels(data.ndim == 2 and data:unsqueeze(1) or data)
  if options.file then
    arguments.call_as(name, tocha.io.write_image, pixels, options.file)
  else
    print(image.text(pixels, options.width))
  end
end

return plot
