-- The text of a state dict or a list. A tensor shows its shape, dtype and device, so none of its elements is read.
local arguments = require "tocha.support.arguments"
local is_plain = require("tocha.support.listing").is_plain
local tocha = require("tocha.core").tocha

local WIDTH, MAX_ITEMS, EDGE_ITEMS, MAX_DEPTH = 80, 1000, 3, 6

--- With its numbers padded, "layer.2" comes before "layer.10".
local function sort_key(key)
  local function padded(digits) return ("0"):rep(20 - #digits) .. digits end
  return type(key) .. tostring(key):gsub("%d+", padded)
end

local function sorted_keys(t)
  local keys, ranks = {}, {}
  for key in next, t do
    keys[#keys + 1], ranks[key] = key, sort_key(key)
  end
  table.sort(keys, function(a, b) return ranks[a] < ranks[b] end)
  return keys
end

local function value_text(value)
  if type(value) == "string" then return (("%q"):format(value):gsub("\\\n", "\\n")) end
  if arguments.is_live_tensor(value) then
    return ("%s %s%s"):format(value.dtype, value.shape, value.device == "cpu" and "" or " on " .. value.device)
  end
  if tocha.is_tensor(value) then return "a freed tensor" end
  local class = type(value) == "table" and getmetatable(value)
  return type(class) == "table" and rawget(class, "__name") or arguments.describe(value)
end

local function label_of(key, position)
  if key == position then return "" end
  local is_name = type(key) == "string" and key:find("^[%w_.]+$")
  return (is_name and key or "[" .. value_text(key) .. "]") .. " = "
end

--- `above` has the tables that this one is inside.
local function text_of(value, depth, above)
  if not is_plain(value) then return value_text(value) end
  if above[value] or depth > MAX_DEPTH then return "{...}" end
  above[value] = true
  local keys, items, is_simple = sorted_keys(value), {}, true
  for i, key in ipairs(keys) do
    if #keys <= MAX_ITEMS or i <= EDGE_ITEMS or i > #keys - EDGE_ITEMS then
      items[#items + 1] = label_of(key, i) .. text_of(value[key], depth + 1, above)
      is_simple = is_simple and key == i and type(value[key]) ~= "table" and type(value[key]) ~= "userdata"
    elseif i == EDGE_ITEMS + 1 then
      items[#items + 1] = ("... %d more"):format(#keys - 2 * EDGE_ITEMS)
    end
  end
  above[value] = nil
  local indent, line = ("  "):rep(depth), "{" .. table.concat(items, ", ") .. "}"
  if #indent + #line <= WIDTH and not line:find("\n") then return line end
  -- Names and numbers fill their lines. Anything else gets one to itself.
  local lines = { "{" }
  for i, item in ipairs(items) do
    local fits = is_simple and i > 1 and #lines[#lines] + #item + 2 <= WIDTH
    lines[#lines + (fits and 0 or 1)] = (fits and lines[#lines] .. " " or indent .. "  ") .. item .. ","
  end
  return table.concat(lines, "\n") .. "\n" .. indent .. "}"
end

---@param t table
---@return string
return function(t) return text_of(t, 0, {}) end
