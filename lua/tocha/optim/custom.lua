-- optim.Optimizer: the class that a program extends for an optimizer of its own. A class is its instances' metatable.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local optimizer = require "tocha.optim.optimizer"
local replay = require "tocha.support.replay"

local fail = arguments.fail

local Optimizer = { __name = "Optimizer" }
for key, method in pairs(optimizer.methods) do
  Optimizer[key] = method
end

function Optimizer:init(parameters, defaults)
  local name = getmetatable(self).__name
  if defaults ~= nil and type(defaults) ~= "table" then
    fail(name, "the defaults must be a table such as {lr = 0.1}, not %s", arguments.describe(defaults))
  end
  optimizer.start(self, { name = name, settings = {} }, parameters, defaults or {})
end

function Optimizer:step()
  local name = getmetatable(self).__name
  fail(name, "it has no step; define function %s:step()", name)
end

local construct = core.keeping_caller(function(class, ...)
  local self = setmetatable({}, class)
  class.init(self, ...)
  if not optimizer.owner_of(self) then
    fail(class.__name, "its init must call optim.Optimizer.init(self, params, defaults)")
  end
  return self
end)

--- A replay would freeze the Lua numbers of a step, such as its rate and its count. So no CUDA graph keeps one.
local function define(class, key, value)
  local function step(...)
    replay.only_once()
    return value(...)
  end
  rawset(class, key, key == "step" and value and step or value)
end

--- A subclass. Lua does not look for metamethods in a parent, so they are copied.
---@param name string
function Optimizer.extend(parent, name)
  if type(parent) ~= "table" or not rawget(parent, "__name") or type(name) ~= "string" then
    fail("extend", 'expected a class and a name, as in optim.Optimizer:extend("Lion")')
  end
  local class = {}
  for key, value in next, parent do
    if type(key) == "string" and key:find("^__") then class[key] = value end
  end
  class.__name = name
  return setmetatable(class, { __index = parent, __newindex = define, __call = construct })
end

return { Optimizer = setmetatable(Optimizer, { __call = construct }) }
