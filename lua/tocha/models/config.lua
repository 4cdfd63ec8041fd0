-- A JSON file of settings that comes with a model. A null is a setting left out, and every error names the file.
local arguments = require "tocha.support.arguments"
local tocha = require("tocha.core").tocha

---@class tocha.models.Config
---@field operation string the public function
---@field file string
---@field raw table as the file has it
---@field values table without its nulls
local Config = {}
Config.__index = Config

local function new(operation, file, raw)
  local self = setmetatable({ operation = operation, file = file, raw = raw, values = {} }, Config)
  if type(raw) ~= "table" or raw == tocha.io.null then
    self:fail("expected an object, not %s", arguments.describe(raw))
  end
  for key, value in pairs(raw) do
    if value ~= tocha.io.null then self.values[key] = value end
  end
  return self
end

--- A file that is not there has no settings, unless it is `required`.
---@param source tocha.hub.Source
---@param file string
---@param required? boolean
---@return tocha.models.Config
function Config.open(source, file, required)
  local path = required and source:path(file) or source:find(file)
  local raw = not path and {} or arguments.call_as(source.operation, tocha.io.read_json, path)
  return new(source.operation, ("%s of %s"):format(file, source.name), raw)
end

--- The settings under a key.
---@return tocha.models.Config
function Config:part(key) return new(self.operation, ("%s in %s"):format(key, self.file), self.values[key] or {}) end

---@return any never
function Config:fail(cause, ...) return arguments.fail(self.operation, "%s: %s", self.file, cause:format(...)) end

--- A setting, checked. One with no default must be there; false as the default makes it optional.
---@param key string|integer
---@param expected tocha.ArgumentType
---@return any
function Config:get(key, expected, default)
  local value = self.values[key]
  if value == nil and default ~= nil then return default end
  local read = value ~= nil and { expected.read(value) } or {}
  if read[1] == nil then self:fail("%s must be %s, not %s", key, expected.wanted, arguments.describe(value)) end
  return read[1]
end

--- The first setting that has not the one value that is supported, and its text. An empty table asks for nothing.
---@param values table
---@param supported table<string, any> false for a setting that has none
---@return string? key, string? text
function Config.find_unsupported(values, supported)
  for key, usual in pairs(supported) do
    local value = values[key]
    if type(value) == "table" then
      if next(value) then return key, key end
    elseif value ~= nil and value ~= usual then
      return key, ("%s = %s"):format(key, arguments.describe(value))
    end
  end
end

---@param supported table<string, any> as for `find_unsupported`
function Config:refuse_others(supported)
  local key, text = Config.find_unsupported(self.values, supported)
  if key then self:fail("%s is not supported", text) end
end

--- What a setting's value stands for among the choices.
---@param key string|integer
---@param choices table<string, any>
---@param default? string
---@return any
function Config:choose(key, choices, default)
  local name, names = self:get(key, arguments.STRING, default), {}
  if choices[name] then return choices[name] end
  for known in pairs(choices) do
    names[#names + 1] = known
  end
  table.sort(names)
  return self:fail(
    "the %s %s is not supported; these are: %s",
    key,
    arguments.describe(name),
    table.concat(names, ", ")
  )
end

return Config
