-- A tensor's text: aligned Lua that rebuilds it.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local numerals = require "tocha.support.numerals"

local tocha = core.tocha

local printing = {}

local OPENING = "tensor("
local GAP = "..."

local settings = { precision = 4, threshold = 1000, edgeitems = 3, linewidth = 80 }

--- A whole number from `min`, where math.huge sets no limit.
local function limit_from(min)
  local number = arguments.number(("an integer from %d, or math.huge"):format(min), min, math.huge)
  local function read(value)
    value = number.read(value)
    return value and value == math.floor(value) and math.floor(value) or nil
  end
  return { wanted = number.wanted, read = read }
end

local OPTIONS = {
  { "precision", arguments.integer(0, 99), optional = true },
  { "threshold", limit_from(0), optional = true },
  { "edgeitems", arguments.COUNT, optional = true },
  { "linewidth", limit_from(1), optional = true },
}

--- Sets `precision`, `threshold`, `edgeitems` and `linewidth`, by position or by name. The others keep their values.
function printing.set_printoptions(...)
  for name, value in pairs(arguments.read("set_printoptions", OPTIONS, ...)) do
    settings[name] = value
  end
end

local function is_long(size, edge) return size - edge > edge end

local function has_long_dimension(t, edge)
  for _, size in ipairs(t.shape) do
    if is_long(size, edge) then return true end
  end
  return false
end

local read_shown

local function append_rows(rows, t, first, count, edge)
  if t.ndim == 1 then
    local part <close> = t:narrow(1, first, count)
    table.move(part:totable(), 1, count, #rows + 1, rows)
    return
  end
  for i = first, first + count - 1 do
    local row <close> = t:select(1, i)
    rows[#rows + 1] = read_shown(row, edge)
  end
end

--- Nested tables of the first and last `edge` entries of each dimension, with GAP between. Nothing else is read.
function read_shown(t, edge)
  if not has_long_dimension(t, edge) then return t:totable() end
  local rows = {}
  if is_long(#t, edge) then
    append_rows(rows, t, 1, edge, edge)
    rows[#rows + 1] = GAP
    append_rows(rows, t, #t - edge + 1, edge, edge)
  else
    append_rows(rows, t, 1, #t, edge)
  end
  return rows
end

local function collect_values(node, values)
  if type(node) == "table" and not getmetatable(node) then
    for _, child in ipairs(node) do
      collect_values(child, values)
    end
  elseif node ~= GAP then
    values[#values + 1] = node
  end
  return values
end

--- Fills lines that start at column `indent` and end by column `limit`.
local function wrap(items, indent, limit)
  local parts, column = {}, indent
  for i, item in ipairs(items) do
    if i == 1 then
      parts[i], column = item, column + #item
    elseif column + 2 + #item <= limit then
      parts[i], column = ", " .. item, column + 2 + #item
    else
      parts[i], column = ",\n" .. (" "):rep(indent) .. item, indent + #item
    end
  end
  return table.concat(parts)
end

local function data_text(data, ndim)
  local texts, used = numerals.aligned(collect_values(data, {}), settings.precision), 0
  local function render(node, depth)
    if node == GAP then return GAP end
    if depth == ndim then
      used = used + 1
      return texts[used]
    end
    local items, indent = {}, #OPENING + depth + 1
    for i, child in ipairs(node) do
      items[i] = render(child, depth + 1)
    end
    -- Each line leaves room for all the closing braces and the character after them.
    if depth == ndim - 1 then return "{" .. wrap(items, indent, settings.linewidth - ndim - 1) .. "}" end
    return "{" .. table.concat(items, "," .. ("\n"):rep(ndim - depth - 1) .. (" "):rep(indent)) .. "}"
  end
  return render(data, 0)
end

--- The dtype that `tensor` would give to the text of t's elements.
local function implied_dtype(t)
  if t:numel() > 0 and t:is_complex() then
    return tocha.get_default_dtype() == "float64" and "complex128" or "complex64"
  end
  if t:numel() == 0 or t.dtype:find("float") then return tocha.get_default_dtype() end
  return t.dtype == "bool" and "bool" or "int64"
end

local function options_text(t, summarised)
  local options = {}
  if summarised then options[#options + 1] = "shape = " .. tostring(t.shape) end
  if t.dtype ~= implied_dtype(t) then options[#options + 1] = ("dtype = %q"):format(t.dtype) end
  if t.device ~= tocha.get_default_device() then options[#options + 1] = ("device = %q"):format(t.device) end
  if t.requires_grad then options[#options + 1] = "requires_grad = true" end
  return options
end

local function call_text(data, options)
  local text = OPENING .. data
  if #options == 0 then return text .. ")" end
  local column = text:reverse():find("\n", 1, true) or #text + 1
  local inline = ", {" .. table.concat(options, ", ") .. "})"
  if column - 1 + #inline <= settings.linewidth then return text .. inline end
  return text .. ",\n" .. (" "):rep(#OPENING) .. "{" .. wrap(options, #OPENING + 1, settings.linewidth - 2) .. "})"
end

--- Nested tables show no size that follows a 0, and many empty rows would show nothing else.
local function needs_reshape(t)
  local rows = 1.0
  for dim = 1, t.ndim - 1 do
    rows = rows * t.shape[dim]
  end
  return t:numel() == 0 and t.ndim > 1 and (rows == 0 or rows > settings.edgeitems)
end

local function tensor_text(t)
  if needs_reshape(t) then
    return ("%s:reshape(%s)"):format(call_text("{}", options_text(t, false)), table.concat(t.shape, ", "))
  end
  local values <close> = t:detach()
  local summarised = t:numel() > settings.threshold and has_long_dimension(t, settings.edgeitems)
  local data = arguments.call_as("tostring", read_shown, values, summarised and settings.edgeitems or math.maxinteger)
  return call_text(data_text(data, t.ndim), options_text(t, summarised))
end

---@param t any
---@return string
function printing.tostring(t)
  if tocha.is_tensor(t) and not arguments.is_live_tensor(t) then return "a tensor that has been freed" end
  arguments.check_tensor("tostring", t)
  return tensor_text(t)
end

local function joined_text(value)
  if type(value) == "string" or type(value) == "number" then return value end
  if getmetatable(value) == core.complex then return tostring(value) end
  if not tocha.is_tensor(value) then
    arguments.fail("concat", "a tensor joins with a string or a number, got %s", arguments.describe(value))
  end
  arguments.check_tensor("concat", value)
  return value.ndim == 0 and numerals.bare(value:item(), value.dtype) or tensor_text(value)
end

--- The `..` operator.
---@param left any
---@param right any
---@return string
function printing.concat(left, right) return joined_text(left) .. joined_text(right) end

return printing
