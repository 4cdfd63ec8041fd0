-- The arguments and the results of a graphed function: Lua values, with tensors at any depth of their tables.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local listing = require "tocha.support.listing"
local tree = require "tocha.nn.tree"

local is_tensor, is_live_tensor = core.tocha.is_tensor, arguments.is_live_tensor

local values = {}

local SHAPE = getmetatable(core.tocha.empty(0, { device = "cpu" }).shape)
--- The metatables of plain values, and how each opens in a call's key.
local OPENINGS = { [SHAPE] = "[", [core.complex] = "(" }

--- A number for each value that counts by its identity.
local numbers, number_count = setmetatable({}, { __mode = "k" }), 0

local function text_of(value)
  local kind = math.type(value) or type(value)
  if kind == "string" then return #value .. "s" .. value end
  if kind == "integer" then return "i" .. value end
  if kind == "float" then return "f" .. string.pack("d", value) end
  if kind == "nil" or kind == "boolean" then return tostring(value) end
  if not numbers[value] then
    numbers[value], number_count = number_count, number_count + 1
  end
  return "@" .. numbers[value]
end

--- Whether an argument counts by what it holds. An object, such as a module, counts by its identity.
local function is_plain_table(value) return listing.is_plain(value) or OPENINGS[getmetatable(value)] ~= nil end

---@class tocha.graphs.Call
---@field key string what decides which graphs can serve the call
---@field outline string the part of that which leaves out the modes and the tensors' layouts
---@field tensors any[] the distinct ones
---@field layouts string[]
---@field storages integer[] for each, a number for its storage
---@field versions integer[] and how often that has been written
---@field positions table<any, integer> of each handle in `tensors`
---@field objects any[] the functions and the tables that count by their identity

local function add_table(call, parts, seen, source, add)
  local texts, keys = {}, {}
  for key in next, source do
    texts[#texts + 1] = text_of(key)
    keys[texts[#texts]] = key
  end
  table.sort(texts)
  parts[#parts + 1] = OPENINGS[getmetatable(source)] or "{"
  for _, text in ipairs(texts) do
    parts[#parts + 1] = text
    add(call, parts, seen, rawget(source, keys[text]))
  end
  parts[#parts + 1] = "}"
end

--- `seen` has the position of each tensor by its identity, and of each table in `parts`.
local function add(call, parts, seen, value)
  if is_live_tensor(value) then
    local layout, identity, storage, version = core.describe_argument(value)
    local position = seen[identity] or #call.tensors + 1
    seen[identity], call.positions[value] = position, position
    call.tensors[position], call.storages[position], call.versions[position] = value, storage, version
    parts[#parts + 1], call.layouts[position] = "t" .. position, layout
  elseif not is_plain_table(value) then
    parts[#parts + 1] = text_of(value)
    if type(value) == "table" or type(value) == "function" then call.objects[#call.objects + 1] = value end
  elseif seen[value] then
    parts[#parts + 1] = "#" .. seen[value]
  else
    seen[value] = #parts
    add_table(call, parts, seen, value, add)
  end
end

---@param list table packed
---@return tocha.graphs.Call
function values.describe(list)
  local call = { tensors = {}, storages = {}, versions = {}, positions = {}, objects = {}, layouts = {} }
  local parts, seen = {}, {}
  for i = 1, list.n do
    add(call, parts, seen, list[i])
  end
  call.outline = table.concat(parts, ",")
  call.key = core.describe_modes() .. call.outline .. ";" .. table.concat(call.layouts)
  return call
end

--- Whether a table leads to a tensor, through tables that are `opened`.
local function holds_tensor(source, opened, seen)
  seen[source] = true
  for _, value in next, source do
    if is_tensor(value) or not seen[value] and opened(value) and holds_tensor(value, opened, seen) then return true end
  end
  return false
end

local function map(value, opened, replace, copies)
  if type(value) ~= "table" and type(value) ~= "userdata" then return value end
  if copies[value] then return copies[value] end
  if is_live_tensor(value) then
    copies[value] = replace(value)
  elseif opened(value) then
    local copy = {}
    copies[value] = copy
    for key, item in next, value do
      copy[key] = map(item, opened, replace, copies)
    end
    setmetatable(copy, debug.getmetatable(value))
  end
  return copies[value] or value
end

--- The arguments, with what `replace` gives for each tensor. A table that has no tensor stays as it is.
---@param list table packed
---@param replace fun(t: any): any
---@return table list
function values.map_arguments(list, replace)
  local function opened(value) return is_plain_table(value) and holds_tensor(value, is_plain_table, {}) end
  return map(list, opened, replace, {})
end

--- Whether two calls have the same tensors in the same places, and the same other values.
---@param call tocha.graphs.Call
---@param other tocha.graphs.Call
---@return boolean
function values.are_same(call, other)
  for i, t in ipairs(call.tensors) do
    if not core.share_tensor(t, other.tensors[i]) then return false end
  end
  return call.outline == other.outline
end

local function is_data(value) return type(value) == "table" and not tree.is_module(value) end

--- A result of the program's own class is copied if it holds a tensor itself, which an optimizer does not.
local function is_copied(value)
  return is_plain_table(value) or is_data(value) and holds_tensor(value, function() return false end, {})
end

--- The same for results, all of whose tables are new.
---@param list table packed
---@param replace fun(t: any): any
---@return table list
function values.map_results(list, replace) return map(list, is_copied, replace, {}) end

--- Gives a function that makes the results again from a sequence of tensors, and calls `keep` on those that it expects.
---@param list table packed
---@param keep fun(t: any)
---@return fun(tensors: any[]): table
function values.template(list, keep)
  local positions, count = {}, 0
  local template = values.map_results(list, function(t)
    keep(t)
    local placeholder = core.tocha.empty(0, { device = "cpu" })
    count = count + 1
    positions[placeholder] = count
    return placeholder
  end)
  return function(tensors)
    return values.map_results(template, function(placeholder) return tensors[positions[placeholder]] end)
  end
end

return values
