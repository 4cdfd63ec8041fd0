-- Modules that are sequences of modules: `#`, `ipairs` and `table.insert` work on them.
local Module = require "tocha.nn.module"
local arguments = require "tocha.support.arguments"
local assignment = require "tocha.nn.assignment"
local tocha = require("tocha.core").tocha
local tree = require "tocha.nn.tree"

local Sequential, ModuleList = Module:extend("Sequential"), Module:extend("ModuleList")

local function append(self, module)
  if not tree.is_module(self) then arguments.fail("append", "call it with a colon: layers:append(module)") end
  if not tree.is_module(module) then
    local name = type(module) == "table" and rawget(module, "__name")
    local found = name and ("the class %s; call it to make one"):format(name) or arguments.describe(module)
    arguments.fail(self.__name, "item %d must be a module, not %s", #self + 1, found)
  end
  self[#self + 1] = module
  return self
end

--- A container stands for its items, unless that would leave out a forward or a train of its own.
local function stands_for_items(self, value)
  if not tree.is_module(value) or getmetatable(value).append ~= append then return false end
  local has_own_forward = value.forward ~= Sequential.forward and value.forward ~= ModuleList.forward
  return self.forward == ModuleList.forward or not has_own_forward and value.train == Module.train
end

--- Takes modules, or one sequence of them.
local function init(self, ...)
  local modules, first = table.pack(...), ...
  if modules.n == 1 and (tree.is_plain(first) or stands_for_items(self, first)) then
    if tree.is_plain(first) then arguments.check_sequence(self.__name, "modules", first) end
    modules = table.move(first, 1, #first, 1, { n = #first })
  end
  for i = 1, modules.n do
    append(self, modules[i])
  end
end

local function base_of(class)
  local parent = getmetatable(class).__index
  return parent == Module and class or base_of(parent)
end

--- A table or a tensor as a key means what it does for a vector. A subclass, whose `init` is unknown, gives its base.
local function select_range(self, key)
  local all = tocha.arange(1, #self + 1, { device = "cpu" })
  local positions = arguments.call_as(self.__name, function() return all[key] end)
  if not tocha.is_tensor(positions) then return self[positions] end
  if positions.ndim == 0 then return self[positions:item()] end
  local part = base_of(getmetatable(self))()
  for i, position in ipairs(positions) do
    part:append(self[position])
    if tree.label_of(self, position) then tree.label(part, i, tree.label_of(self, position)) end
  end
  part.training = self.training
  return part
end

local function index(self, key)
  if type(key) == "string" then
    local inherited = getmetatable(self)[key]
    if inherited ~= nil then return inherited end
    return rawget(self, tree.label_of(self, key))
  end
  if tree.is_plain(key) or tocha.is_tensor(key) then return select_range(self, key) end
  if key == 0 then arguments.fail(self.__name, "positions start at 1; data counted from 0 needs + 1") end
  return type(key) == "number" and key < 0 and rawget(self, #self + 1 + key) or nil
end

local function assign(self, key, value)
  if tree.is_plain(key) then arguments.fail(self.__name, "a range cannot be assigned; assign one module at a time") end
  if type(key) == "number" and key < 1 then
    if not index(self, key) then arguments.fail(self.__name, "it has %d modules, so none at %s", #self, key) end
    key = #self + 1 + key
  end
  key = type(key) == "string" and tree.label_of(self, key) or key
  assignment.assign(self, math.type(key) and math.tointeger(key) or key, value)
end

local function next_item(self, key)
  local following, value = next(self, key)
  if following == "training" then return next(self, following) end
  return following, value
end

local function items(self) return next_item, self end

for _, class in ipairs { Sequential, ModuleList } do
  class.init, class.append = init, append
  class.__index, class.__newindex, class.__pairs, class.__len = index, assign, items, nil
end

--- PyTorch would run a module that has a name, or that follows a hole. Only a forward of the program's own can here.
local function refuse_skipped(self, keys)
  if not keys then arguments.fail("forward", "call the module itself: model(x)") end
  for _, key in ipairs(self.forward == Sequential.forward and keys or {}) do
    if tree.is_module(rawget(self, key)) and (math.type(key) ~= "integer" or key > #self) then
      local cure = type(key) == "number" and "close the gap before it, as table.remove does" or "add it with :append"
      arguments.fail(self.__name, "the module at %s would never run; %s", arguments.describe(key), cure)
    end
  end
end

--- Further arguments are usually a call's other results. But one that a module asks for is a mask or the like.
local function refuse_surplus(self)
  for _, module in ipairs(Module.modules(self)) do
    local forward = module.forward
    if module ~= self and type(forward) == "function" and debug.getinfo(forward, "u").nparams > 2 then
      local text = "it passes on only its first argument, so %s would not get the others; call the modules in a loop"
      arguments.fail(self.__name, text, module.__name)
    end
  end
end

--- Gives all the results of the last module, such as an LSTM's state.
function Sequential:forward(x, ...)
  local keys = tree.keys(self)
  local count = keys and #self
  if not keys or #keys ~= count then refuse_skipped(self, keys) end
  if ... ~= nil then refuse_surplus(self) end
  if count == 0 then return x end
  for i = 1, count - 1 do
    x = self[i](x)
  end
  return self[count](x)
end

function ModuleList:forward() arguments.fail(self.__name, "it has no forward; loop over it, or use nn.Sequential") end

return { Sequential = Sequential, ModuleList = ModuleList }
