-- What loaders and datasets share: a habit from Lua or PyTorch works on them, or is an error that names what does.
local arguments = require "tocha.support.arguments"
local slips = require "tocha.support.slips"

local class = {}

-- An object keeps its fields in a table under this key, so that every assignment is seen.
local FIELDS = {}

-- What a PyTorch program sets and expects an effect of.
local pytorch_setting_like = slips.matcher {
  batch_size = "shuffle drop_last collate_fn sampler batch_sampler",
  num_workers = "worker_init_fn prefetch_factor persistent_workers",
  transform = "transforms target_transform",
}

---@class tocha.data.Rules
---@field usage string how to read the object, for one who indexes or calls it
---@field setters table<string, fun(value: any, fields: table): any> each checks a field's value, and gives what to keep
---@field advice string for one who sets what the object does not have

--- A metatable, which takes the methods.
---@param name string
---@param rules tocha.data.Rules
---@return table
function class.new(name, rules)
  local Class = { __name = name }
  -- Any key that looks like no setting is the program's own.
  local setting_like = slips.matcher(rules.setters)

  function Class.__call() arguments.fail(name, "it cannot be called, and is no iterator; %s", rules.usage) end

  function Class:__index(key)
    if type(key) ~= "string" then arguments.fail(name, "it cannot be indexed, or given to ipairs; %s", rules.usage) end
    local value = self[FIELDS][key]
    if value == nil then return Class[key] end
    return value
  end

  function Class:__newindex(key, value)
    local setter = rules.setters[key]
    if setter then
      self[FIELDS][key] = setter(value, self[FIELDS])
    elseif type(key) ~= "string" or (setting_like(key) or pytorch_setting_like(key)) and not rawget(self, "get") then
      arguments.fail(name, "setting %s would change nothing; %s", arguments.describe(key), rules.advice)
    else
      rawset(self, key, value)
    end
  end

  return Class
end

--- An object of the class, with these fields.
---@param Class table
---@param fields table<string, any>
---@return table
function class.instance(Class, fields) return setmetatable({ [FIELDS] = fields }, Class) end

--- Raises unless a method was called on an object. The other arguments are those of `slips.missing_colon`.
function class.check_self(self, method, noun, variable)
  if type(self) ~= "table" or not self[FIELDS] then slips.missing_colon(method, noun, variable) end
end

return class
