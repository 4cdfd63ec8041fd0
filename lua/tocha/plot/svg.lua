-- A figure as an SVG document.
local map = require "tocha.support.map"
local numerals = require "tocha.support.numerals"
local screen = require "tocha.plot.screen"

local svg = {}

local WIDTH, HEIGHT, MIN_SIDE = 640, 400, 200
local LINE, CHARACTER, INSET = 18, 7.5, 8 -- in pixels
local COLOURS = { "#2166ac", "#d6604d", "#1b7837", "#8e44ad", "#c98a00", "#17a2b8", "#8c564b", "#555555" }
local ENTITIES = { ["<"] = "&lt;", [">"] = "&gt;", ["&"] = "&amp;" }

local function number(value) return (numerals.format("%.1f", value):gsub("%.0$", "")) end

--- Adds a line to the document. Numbers go in as `%s`.
local function add(document, format, ...)
  local values = map({ ... }, function(value) return type(value) == "number" and number(value) or value end)
  document[#document + 1] = format:format(table.unpack(values))
end

local function add_text(document, text, x, y, attributes)
  if not text then return end
  local escaped = screen.caption(text):gsub("[<>&]", ENTITIES)
  add(document, '<text x="%s" y="%s" %s>%s</text>', x, y, attributes or 'text-anchor="middle"', escaped)
end

local function widest(ticks)
  local longest = 0
  for _, tick in ipairs(ticks) do
    longest = math.max(longest, #tick.label)
  end
  return longest * CHARACTER
end

--- The frame's edges, and functions from places on the axes to pixels. Points keep clear of the frame.
local function lay_out(figure, options, width, height, y_ticks)
  local box = {
    left = (options.ylabel and LINE or 0) + widest(y_ticks) + LINE,
    right = width - math.max(LINE, widest(figure.x:ticks(5)) / 2),
    top = LINE * (1 + (options.title and 1 or 0) + (options.legend and 1 or 0)),
    bottom = height - LINE * (1.6 + (options.xlabel and 1 or 0) + (figure.note and 1 or 0)),
  }
  box.right = math.max(box.right, box.left + 3 * INSET)
  local floor = box.bottom - (figure.kind == "hist" and 0 or INSET)
  function box.x(place) return box.left + INSET + place * (box.right - box.left - 2 * INSET) end
  function box.y(place) return floor + place * (box.top + INSET - floor) end
  return box
end

local function add_axes(document, box, x_ticks, y_ticks)
  local free_from = -math.huge
  for _, tick in ipairs(x_ticks) do
    local x, reach = box.x(tick.place), (#tick.label + 1) * CHARACTER / 2
    add(document, '<path d="M%s %sV%s" stroke="#e4e4e4"/>', x, box.top, box.bottom)
    if x - reach >= free_from then
      add_text(document, tick.label, x, box.bottom + LINE)
      free_from = x + reach
    end
  end
  for _, tick in ipairs(y_ticks) do
    add(document, '<path d="M%s %sH%s" stroke="#e4e4e4"/>', box.left, box.y(tick.place), box.right)
    add_text(document, tick.label, box.left - 6, box.y(tick.place) + 4, 'text-anchor="end"')
  end
  add(document, '<path d="M%s %sV%sH%s" fill="none" stroke="#555"/>', box.left, box.top, box.bottom, box.right)
end

--- A stroke of no length with round ends is a dot, so a point between two gaps still shows.
local function add_points(document, box, series, colour, joined)
  local path, is_open = {}, false
  for i, place in ipairs(series.y) do
    if place == place then
      local point = number(box.x(series.x[i])) .. " " .. number(box.y(place))
      path[#path + 1] = is_open and "L" .. point or "M" .. point .. "h0"
    end
    is_open = joined and place == place
  end
  if #path == 0 then return end
  local is_few = #path < 1000
  local thickness = joined and (#path == 1 and 5 or 1.6) or is_few and 5 or 2.8
  local format =
    '<path d="%s" fill="none" stroke="%s" stroke-width="%s" stroke-linecap="round" stroke-linejoin="round"/>'
  add(document, format, table.concat(path), colour, thickness)
end

local function add_bars(document, box, series, colour)
  local span = box.x(1 / #series.x) - box.x(0)
  local breadth = span > 4 and span - 1 or math.max(span, 0.5)
  for i, place in ipairs(series.y) do
    if place > 0 then
      local tall = math.max(box.bottom - box.y(place), 1)
      local format = '<rect x="%s" y="%s" width="%s" height="%s" fill="%s"/>'
      add(document, format, box.x(series.x[i]), box.bottom - tall, breadth, tall, colour)
    end
  end
end

local function add_legend(document, box, names)
  local x, y = box.left, box.top - LINE / 2
  for i = 1, rawlen(names) do
    add(document, '<path d="M%s %sh14" stroke="%s" stroke-width="4"/>', x, y - 4, COLOURS[i])
    add_text(document, names[i], x + LINE, y, 'text-anchor="start"')
    x = x + 2 * LINE + utf8.len(screen.caption(names[i])) * CHARACTER
  end
end

local function size_of(options)
  return math.max(options.width or WIDTH, MIN_SIDE), math.max(options.height or HEIGHT, MIN_SIDE)
end

--- How many points can be told apart, across and down.
---@return integer, integer
function svg.resolution(options)
  local width, height = size_of(options)
  return width // 2, height // 2
end

---@param figure tocha.plot.Figure
---@return string
function svg.draw(figure, options)
  local width, height = size_of(options)
  local y_ticks = figure.y:ticks(math.max(5, height // 50))
  local box, document = lay_out(figure, options, width, height, y_ticks), {}
  local head = '<svg xmlns="http://www.w3.org/2000/svg" width="%s" height="%s" viewBox="0 0 %s %s" %s>'
  add(document, head, width, height, width, height, 'font-family="sans-serif" font-size="12" fill="#222"')
  add(document, '<rect width="100%%" height="100%%" fill="white"/>')
  add_axes(document, box, figure.x:ticks(math.max(5, width // 75)), y_ticks)
  for i, series in ipairs(figure.series) do
    local draw = figure.kind == "hist" and add_bars or add_points
    draw(document, box, series, COLOURS[i], figure.kind == "line")
  end
  local middle = (box.left + box.right) / 2
  add_text(document, options.title, middle, LINE + 4, 'text-anchor="middle" font-size="15"')
  add_text(document, options.xlabel, middle, box.bottom + 2 * LINE)
  add_text(document, options.ylabel, -(box.top + box.bottom) / 2, LINE, 'text-anchor="middle" transform="rotate(-90)"')
  add_text(document, figure.note, middle, height - LINE / 2, 'text-anchor="middle" fill="#a33"')
  if options.legend then add_legend(document, box, options.legend) end
  return table.concat(document, "\n") .. "\n</svg>\n"
end

return svg
