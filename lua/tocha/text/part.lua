-- An object of tokenizer.json, such as a decoder, whose fields are checked as they are read.
local arguments = require "tocha.support.arguments"
local null = require("tocha.core").tocha.io.null

---@class tocha.text.Part
---@field path string the file's
---@field role string
---@field fields table
local Part = {}
Part.__index = Part

--- Nil for JSON's null.
---@return tocha.text.Part?
function Part.of(path, role, fields)
  if fields == nil or fields == null then return nil end
  if type(fields) ~= "table" then arguments.fail("Tokenizer", "%s: the %s must be an object", path, role) end
  return setmetatable({ path = path, role = role, fields = fields }, Part)
end

Part.TABLE = arguments.satisfying("a list or an object", function(value) return type(value) == "table" end)

---@param expected tocha.ArgumentType
function Part:check(key, expected, value)
  return arguments.check("Tokenizer", ("%s: %s of the %s"):format(self.path, key, self.role), expected, value)
end

--- With no default, the field is required.
---@param expected tocha.ArgumentType
function Part:get(key, expected, default)
  local value = self.fields[key]
  if value == nil or value == null then value = default end
  return self:check(key, expected, value)
end

--- An object inside this one.
---@return tocha.text.Part
function Part:inner(key, fields)
  return setmetatable({ path = self.path, role = self.role, fields = self:check(key, Part.TABLE, fields) }, Part)
end

--- The parts that this one is made of: itself, unless it is a Sequence, whose list is under `key`.
---@return tocha.text.Part[]
function Part:flatten(key, into)
  into = into or {}
  if self.fields.type ~= "Sequence" then into[#into + 1] = self end
  for _, fields in ipairs(self.fields.type == "Sequence" and self:get(key, Part.TABLE) or {}) do
    self:inner(key, fields):flatten(key, into)
  end
  return into
end

---@param feature? string
function Part:refuse(feature)
  local name, detail = arguments.describe(self.fields.type), feature and " with " .. feature or ""
  arguments.fail("Tokenizer", "%s: the %s %s%s is not supported", self.path, self.role, name, detail)
end

return Part
