-- A figure as lines of text: Braille dots and blocks where there is UTF-8, and ASCII elsewhere.
local screen = require "tocha.plot.screen"

local terminal = {}

local ROWS, MIN_COLUMNS = 12, 10
local MARKERS = "*o+x#@%&"
local ASCII = { side = "|", side_tick = "+", corner = "+", base = "-", base_tick = "+", bars = { "#" } }
local UNICODE = {
  side = "│",
  side_tick = "┤",
  corner = "└",
  base = "─",
  base_tick = "┬",
  bars = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" },
}

--- A Braille character's bit for each dot, by column and then by row.
local DOTS = { [0] = { [0] = 0x01, 0x02, 0x04, 0x40 }, { [0] = 0x08, 0x10, 0x20, 0x80 } }

local function round(value) return math.floor(value + 0.5) end

--- Calls `draw_dot(column, row)` for each dot of a series, on a grid that counts from 0 at the top left.
local function trace(series, joined, across, down, draw_dot)
  local from_x, from_y
  for i, place in ipairs(series.y) do
    local x, y
    if place == place then
      x, y = round(series.x[i] * (across - 1)), round((1 - place) * (down - 1))
      local steps = joined and from_x and math.max(math.abs(x - from_x), math.abs(y - from_y)) or 0
      for step = 1, steps - 1 do
        draw_dot(round(from_x + (x - from_x) * step / steps), round(from_y + (y - from_y) * step / steps))
      end
      draw_dot(x, y)
    end
    from_x, from_y = x, y
  end
end

--- Each of these gives a table from `row * columns + column`, counted from 0, to that cell's character.
local function braille_cells(figure, columns, rows)
  local cells = {}
  trace(figure.series[1], figure.kind == "line", 2 * columns, 4 * rows, function(x, y)
    local cell = y // 4 * columns + x // 2
    cells[cell] = (cells[cell] or 0x2800) | DOTS[x % 2][y % 4]
  end)
  for cell, code in pairs(cells) do
    cells[cell] = utf8.char(code)
  end
  return cells
end

local function marker_cells(figure, columns, rows)
  local cells = {}
  for i, series in ipairs(figure.series) do
    trace(series, figure.kind == "line", columns, rows, function(x, y) cells[y * columns + x] = MARKERS:sub(i, i) end)
  end
  return cells
end

--- A column that spans several bins shows the highest, and a bin with anything in it shows something.
local function bar_cells(figure, columns, rows, bars)
  local cells, heights = {}, figure.series[1].y
  for column = 0, columns - 1 do
    local first, height = column * #heights // columns + 1, 0
    for bin = first, math.max(first, (column + 1) * #heights // columns) do
      height = math.max(height, heights[bin])
    end
    local levels = height > 0 and math.max(1, round(height * rows * #bars)) or 0
    for row = 0, rows - 1 do
      cells[(rows - 1 - row) * columns + column] = bars[math.min(levels - row * #bars, #bars)]
    end
  end
  return cells
end

--- The axis with its ticks, and the line of labels under it. A label that has no room is left out.
local function base_lines(axis, margin, columns, style)
  local base, labels = {}, ""
  for column = 1, columns do
    base[column] = style.base
  end
  for _, tick in ipairs(axis:ticks(math.max(5, columns // 9))) do
    local column = round(tick.place * (columns - 1)) + 1
    local before = math.min(margin + column - #tick.label // 2, margin + 1 + columns - #tick.label)
    if before > #labels or labels == "" then
      base[column], labels = style.base_tick, labels .. (" "):rep(before - #labels) .. tick.label
    end
  end
  return (" "):rep(margin) .. style.corner .. table.concat(base), labels
end

local function legend_of(names)
  local entries = {}
  for i = 1, rawlen(names) do
    entries[i] = MARKERS:sub(i, i) .. " " .. names[i]
  end
  return table.concat(entries, "   ")
end

local function size_of(options) return options.width or screen.width(), options.height or ROWS end

--- How many points can be told apart, across and down.
---@return integer, integer
function terminal.resolution(options)
  local width, rows = size_of(options)
  return 2 * math.max(width, MIN_COLUMNS), 4 * rows
end

---@param figure tocha.plot.Figure
---@return string
function terminal.draw(figure, options)
  local width, rows = size_of(options)
  local style = screen.has_unicode() and UNICODE or ASCII
  -- Dots cannot tell series apart, and a lone one is hard to see.
  local is_one_curve = figure.kind ~= "hist" and #figure.series == 1 and #figure.series[1].y > 1 and not options.legend
  local has_braille = style == UNICODE and is_one_curve
  local labels, margin = {}, 0
  for _, tick in ipairs(figure.y:ticks(math.max(5, rows // 2))) do
    local dots = has_braille and 4 or 1
    labels[round((1 - tick.place) * (dots * rows - 1)) // dots] = tick.label
    margin = math.max(margin, #tick.label + 1)
  end
  local columns = math.max(width - margin - 1, MIN_COLUMNS)
  local fill = figure.kind == "hist" and bar_cells or has_braille and braille_cells or marker_cells
  local cells, lines = fill(figure, columns, rows, style.bars), {}

  local function centre(text)
    if not text then return end
    text = screen.caption(text)
    lines[#lines + 1] = (" "):rep(math.min(margin + 1 + (columns - utf8.len(text)) // 2, width - utf8.len(text)))
      .. text
  end
  centre(options.title)
  lines[#lines + 1] = options.ylabel and screen.caption(options.ylabel)
  for row = 0, rows - 1 do
    local label = labels[row] and labels[row] .. " " or ""
    local line = { (" "):rep(margin - #label), label, labels[row] and style.side_tick or style.side }
    for column = 0, columns - 1 do
      line[#line + 1] = cells[row * columns + column] or " "
    end
    lines[#lines + 1] = table.concat(line):match("^.*[^ ]")
  end
  lines[#lines + 1], lines[#lines + 2] = base_lines(figure.x, margin, columns, style)
  centre(options.xlabel)
  centre(options.legend and legend_of(options.legend))
  centre(figure.note)
  return table.concat(lines, "\n")
end

return terminal
