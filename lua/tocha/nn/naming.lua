-- The methods that set and find a module's fields by their names in a state dict.
local arguments = require "tocha.support.arguments"
local assignment = require "tocha.nn.assignment"
local containers = require "tocha.nn.layers.containers"
local tensors = require "tocha.nn.tensors"
local tree = require "tocha.nn.tree"

local describe, fail = arguments.describe, arguments.fail

local naming = {}

local function of_role(wanted, role)
  return arguments.satisfying(wanted, function(value) return tree.role_of(value) == role end)
end

local MODULE, PARAMETER = of_role("a module", "module"), of_role("an nn.Parameter", "parameter")

--- The key that a part of a name stands for. Names count from 0.
local function key_of(holder, part)
  if rawget(holder, part) ~= nil then return part end
  local position = part:find("^%d+$") and math.tointeger(tonumber(part))
  return tree.label_of(holder, part) or position and position + 1 or part
end

--- Raises unless a field may have this name. It may take the place of a tensor or a module, but of nothing else.
---@param method string
function naming.check_name(method, module, name)
  if type(name) ~= "string" or name == "" or name:find(".", 1, true) then
    fail(method, "a name must be a string with no dot in it, not %s", describe(name))
  end
  local old = module[name]
  if old ~= nil and not tree.role_in_field(module, name, old, true) then
    fail(method, "%s is taken by a method or a setting of %s; choose another name", describe(name), module.__name)
  end
end

--- Unlike a plain assignment, it changes the role of a field that is filled.
local function store(module, name, value)
  rawset(module, name, nil)
  assignment.assign(module, name, value)
end

function naming.register_buffer(self, name, t, ...)
  naming.check_name("register_buffer", self, name)
  store(self, name, t ~= nil and arguments.call_as("register_buffer", tensors.Buffer, t, ...) or nil)
end

function naming.register_parameter(self, name, parameter)
  naming.check_name("register_parameter", self, name)
  store(self, name, parameter ~= nil and arguments.check("register_parameter", "param", PARAMETER, parameter) or nil)
end

local function is_sequence(class)
  local is_container = class == containers.Sequential or class == containers.ModuleList
  return is_container or class ~= nil and is_sequence(getmetatable(class).__index)
end

--- In a sequence of modules, a new name is given to a new position.
function naming.add_module(self, name, module)
  naming.check_name("add_module", self, name)
  if module ~= nil then arguments.check("add_module", "module", MODULE, module) end
  if not is_sequence(getmetatable(self)) then return store(self, name, module) end
  local key = key_of(self, name)
  if rawget(self, key) ~= nil or module == nil then return store(self, key, module) end
  self:append(module)
  if key ~= #self then tree.label(self, #self, name) end
end

--- The module or plain table that has the last part of a name, and that part.
local function locate(method, root, name)
  arguments.check(method, "target", arguments.STRING, name)
  local holder, last = root, name:match("[^.]*$")
  for part, after in name:gmatch("([^.]*)%.()") do
    holder = rawget(holder, key_of(holder, part))
    if not (tree.is_module(holder) or tree.is_plain(holder)) then
      fail(method, "%s has no module %s", root.__name, describe(name:sub(1, after - 2)))
    end
  end
  return holder, last
end

local function refuse_missing(method, root, name)
  local cure = name:find("%d") and "; these names count from 0, as those of state_dict do" or ""
  return fail(method, "%s has no module %s%s", root.__name, describe(name), cure)
end

function naming.get_submodule(self, name)
  local holder, last = locate("get_submodule", self, name)
  local found = name == "" and self or rawget(holder, key_of(holder, last))
  return tree.is_module(found) and found or refuse_missing("get_submodule", self, name)
end

function naming.set_submodule(self, name, module, ...)
  local strict = arguments.read("set_submodule", { { "strict", arguments.FLAG, false } }, ...).strict
  local holder, last = locate("set_submodule", self, name)
  arguments.check("set_submodule", "module", MODULE, module)
  local key = key_of(holder, last)
  local old = rawget(holder, key)
  if not tree.is_module(old) and (strict or old ~= nil or last == "") then
    refuse_missing("set_submodule", self, name)
  end
  if old ~= nil or tree.is_plain(holder) then
    holder[key] = module
  else
    arguments.call_as("set_submodule", naming.add_module, holder, last, module)
  end
end

return naming
