-- Elements as Lua source, the same in every locale.
local numerals = {}

--- One number by a pattern of `string.format`, with a point whatever the locale has.
function numerals.format(pattern, value) return (pattern:format(value):gsub("[^%w+-]+", ".")) end

--- One notation for all the floats of a tensor: whole, fixed, or scientific when fixed would hide or stretch some.
local function float_pattern(values, precision)
  local smallest, largest, whole = math.huge, 0, true
  for _, value in ipairs(values) do
    local size = math.abs(value)
    if size > 0 and size < math.huge then
      smallest, largest, whole = math.min(smallest, size), math.max(largest, size), whole and size % 1 == 0
    end
  end
  if largest > 1e8 or not whole and (smallest < 1e-4 or largest / smallest > 1000) then
    return "%." .. precision .. "e"
  end
  -- The # keeps the point at precision 0, so that the numeral stays a float.
  return whole and "%.1f" or "%#." .. precision .. "f"
end

local function float_source(pattern, value)
  if value ~= value then return "0/0" end
  if math.abs(value) == math.huge then return value > 0 and "math.huge" or "-math.huge" end
  return numerals.format(pattern, value)
end

--- The digits of the lowest integer would be read as a float.
local function exact_source(value) return value == math.mininteger and "math.mininteger" or tostring(value) end

--- A complex number, from the texts of its parts.
local function joined(re, im) return re .. (im:find("^%-") and "" or "+") .. im .. "*i" end

--- A function from each of these values to its expression.
local function source_for(values, precision)
  if type(values[1]) == "table" then
    local parts = {}
    for i, z in ipairs(values) do
      parts[2 * i - 1], parts[2 * i] = z[1], z[2]
    end
    local source = source_for(parts, precision)
    return function(z) return joined(source(z[1]), source(z[2])) end
  end
  if type(values[1]) ~= "number" or math.type(values[1]) ~= "float" then return exact_source end
  local pattern = float_pattern(values, precision)
  return function(value) return float_source(pattern, value) end
end

--- An expression for each value, all right-aligned to one width.
---@param values (number|boolean|table)[] all of one type
---@param precision integer digits after the point
---@return string[]
function numerals.aligned(values, precision)
  local source, texts, width = source_for(values, precision), {}, 0
  for i, value in ipairs(values) do
    texts[i] = source(value)
    width = math.max(width, #texts[i])
  end
  for i, text in ipairs(texts) do
    texts[i] = (" "):rep(width - #text) .. text
  end
  return texts
end

--- A value as Lua writes it, without the digits that only widening it to a Lua float has added.
---@param value number|boolean|table
---@param dtype string
---@return string
function numerals.bare(value, dtype)
  if type(value) == "table" then
    local part = dtype == "complex128" and "float64" or "float32"
    return joined(numerals.bare(value[1], part), numerals.bare(value[2], part))
  end
  if type(value) == "boolean" or math.type(value) == "integer" then return tostring(value) end
  if value ~= value then return "nan" end
  local text = numerals.format(dtype == "float64" and "%.14g" or "%.7g", value)
  return text:find("^-?%d+$") and text .. ".0" or text
end

return numerals
