-- What loaders and datasets share: a habit from Lua or PyTorch works on them, or is an error that names what does.
local arguments = require "tocha.support.arguments"

local class = {}

-- An object keeps its fields in a table under this key, so that every assignment is seen.
local FIELDS = {}

local function plain(key) return (key:lower():gsub("_", "")) end

-- What a PyTorch program sets and expects an effect of.
local FROM_PYTORCH = {}
for key in
  ([[batch_size shuffle drop_last collate_fn sampler batch_sampler num_workers worker_init_fn prefetch_factor
  persistent_workers transform transforms target_transform]]):gmatch("%S+")
do
  FROM_PYTORCH[plain(key)] = true
end

--- Whether a key that is none of the class's fields was meant for a setting. Any other is the program's own.
local function is_meant(key, setters)
  for known in pairs(setters) do
    if plain(known) == plain(key) then return true end
  end
  return FROM_PYTORCH[plain(key)]
end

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
    elseif type(key) ~= "string" or is_meant(key, rules.setters) and not rawget(self, "get") then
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

--- Raises unless a method was called on an object.
---@param method string
---@param example string as in "on a loader, with a colon: loader:iter()"
function class.check_self(self, method, example)
  if type(self) ~= "table" or not self[FIELDS] then arguments.fail(method, "call it %s", example) end
end

return class
