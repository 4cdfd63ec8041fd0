-- nn.Module: classes, calls, and the methods that every module has. A class is the metatable of its instances.
local arguments = require "tocha.support.arguments"
local assignment = require "tocha.nn.assignment"
local calls = require "tocha.nn.calls"
local clone = require "tocha.nn.clone"
local core = require "tocha.core"
local lazy = require "tocha.support.lazy"
local listing = require "tocha.support.listing"
local map = require "tocha.support.map"
local move = require("tocha.nn.placement").move
local slips = require "tocha.support.slips"
local state = require "tocha.nn.state"
local tree = require "tocha.nn.tree"

local tocha = core.tocha
local describe, fail = arguments.describe, arguments.fail

local PARAMETERS, BUFFERS, MODULES = { parameter = true }, { buffer = true, transient = true }, { module = true }

local Module = { __name = "Module", __newindex = assignment.assign, __call = calls.forward }

local construct = calls.nestable(function(class, ...)
  if class.init == Module.init and (class.__init__ or class.__init) then
    fail(class.__name, "its constructor would never run; call it init, as in function %s:init(...)", class.__name)
  end
  local self = tree.register(setmetatable({ training = true }, class), "module")
  assignment.build(self, ...)
  return self
end)

calls.add_class(setmetatable(Module, { __call = construct }))

--- `ipairs` or `#` would find none of the children that a module holds by name.
local function refuse_as_sequence(self)
  for _, member in ipairs(assignment.is_building(self) and {} or tree.members(self)) do
    if member.role == "module" then
      fail(self.__name, "it is no sequence; loop over module:children(), or make it an nn.ModuleList")
    end
  end
end

function Module:__index(key)
  if key == 1 and rawget(self, 2) == nil then refuse_as_sequence(self) end
  return getmetatable(self)[key]
end

function Module:__len()
  if rawlen(self) == 0 then refuse_as_sequence(self) end
  return rawlen(self)
end

--- A subclass. Lua does not look for metamethods in a parent, so they are copied.
---@param name string
function Module.extend(parent, name)
  if not calls.is_class(parent) or type(name) ~= "string" then
    fail("extend", 'expected a class and a name, as in nn.Module:extend("Net")')
  end
  local class = {}
  for key, value in next, parent do
    if type(key) == "string" and key:find("^__") then class[key] = value end
  end
  class.__name = name
  if type(class.__index) == "table" then class.__index = class end
  return calls.add_class(setmetatable(class, { __index = parent, __call = getmetatable(parent).__call }))
end

function Module.init() end

function Module:forward()
  local name = tree.is_module(self) and self.__name or fail("forward", "call the module itself: model(x)")
  fail(name, "it has no forward; define function %s:forward(...)", name)
end

--- What printing shows between the brackets after the module's name.
function Module.extra_repr() return "" end

local methods = { to = move, clone = clone, state_dict = state.state_dict, load_state_dict = state.load_state_dict }

for module, names in pairs {
  ["tocha.nn.hooks"] = "register_forward_hook register_forward_pre_hook register_full_backward_hook",
  ["tocha.nn.naming"] = "register_buffer register_parameter add_module get_submodule set_submodule",
} do
  for name in names:gmatch("%S+") do
    methods[name] = lazy.fn(module, name)
  end
end

--- Adds `plural`, which gives a sequence, and `named_plural`, which iterates over names and values.
local function add_listings(plural, wanted, search)
  local function list(self, ...)
    local found, seen = {}, {}
    for _, member in ipairs(search(self, plural, ...)) do
      local identity = tree.identity(member.value)
      if wanted[member.role] and not seen[identity] then found[#found + 1] = member end
      seen[identity] = true
    end
    return found
  end
  methods[plural] = function(self, ...)
    return listing.of(map(list(self, ...), function(member) return member.value end))
  end
  methods["named_" .. plural] = function(self, ...)
    local found, i = list(self, ...), 0
    return function()
      i = i + 1
      if found[i] then return found[i].name, found[i].value end
    end
  end
end

local function own_or_all(self, name, ...)
  return arguments.read_flag(name, "recurse", ...) and assignment.check_unseen(tree.descendants(self))
    or tree.members(self)
end

add_listings("parameters", PARAMETERS, own_or_all)
add_listings("buffers", BUFFERS, own_or_all)
add_listings("children", MODULES, tree.members)
add_listings("modules", MODULES, function(self) return tree.descendants(self) end)

--- Calls `fn` on each module once, children before their parent.
function methods.apply(self, fn)
  if not arguments.is_callable(fn) then fail("apply", "expected a function, got %s", describe(fn)) end
  local seen = {}
  local function visit(module)
    seen[module] = true
    for _, child in ipairs(methods.children(module)) do
      if not seen[child] then visit(child) end
    end
    fn(module)
  end
  visit(self)
  return self
end

--- For each module whose `train` is under way, the pass that has reached it: a `mode`, and the modules `seen`.
local passes = setmetatable({}, { __mode = "k" })

local function enter(module, pass)
  local outer = passes[module]
  local leave = setmetatable({}, { __close = function() passes[module] = outer end })
  passes[module], pass.seen[module] = pass, true
  return leave
end

--- Goes once through each child's own `train`, which a class may override.
function methods.train(self, ...)
  local mode, pass = arguments.read_flag("train", "mode", ...), passes[self]
  if not pass or pass.mode ~= mode then pass = { mode = mode, seen = {} } end
  local _ <close> = enter(self, pass)
  self.training = mode
  for _, child in ipairs(methods.children(self)) do
    if not (pass.seen[child] or passes[child]) then
      local _ <close> = enter(child, pass)
      getmetatable(child).train(child, mode)
    end
  end
  return self
end

function methods.eval(self)
  getmetatable(self).train(self, false)
  return self
end

function methods.zero_grad(self, ...)
  local drops = arguments.read_flag("zero_grad", "set_to_none", ...)
  core.zero_grad(methods.parameters(self), drops)
end

function methods.requires_grad_(self, ...)
  local flag = arguments.read_flag("requires_grad_", "requires_grad", ...)
  for _, parameter in ipairs(methods.parameters(self)) do
    if arguments.is_differentiable(parameter) then parameter:requires_grad_(flag) end
  end
  return self
end

function methods.cuda(self, ...) return move(self, tocha.empty(0, { device = "cpu" }):cuda(...).device) end

local PLACES = { cpu = "cpu", float = "float32", double = "float64", half = "float16", bfloat16 = "bfloat16" }
for name, place in pairs(PLACES) do
  methods[name] = function(self) return move(self, place) end
end

local TAKES_NOTHING = {
  children = true,
  named_children = true,
  modules = true,
  named_modules = true,
  eval = true,
  state_dict = true,
  clone = true,
}

for name, method in pairs(methods) do
  Module[name] = (name == "train" and calls.nestable or core.keeping_caller)(function(self, ...)
    if not tree.is_module(self) then slips.missing_colon(name, "a module", "model") end
    if TAKES_NOTHING[name] or PLACES[name] then arguments.options(name, {}, ...) end
    return method(self, ...)
  end)
end

--- `shown` has the modules whose children have been listed.
local function add_lines(lines, module, indent, label, shown)
  local head = indent .. label .. module.__name
  if shown[module] then return table.insert(lines, head .. " (see above)") end
  local settings, first = module:extra_repr(), #lines + 1
  lines[first] = ("%s(%s)"):format(head, settings)
  for _, member in ipairs(tree.members(module)) do
    if member.role == "module" then
      shown[module] = true
      add_lines(lines, member.value, indent .. "  ", member.name .. ": ", shown)
    end
  end
  if #lines > first and settings == "" then lines[first] = head end
end

local function with_commas(n)
  if n < 1000 then return tostring(n) end
  return ("%s,%03d"):format(with_commas(n // 1000), n % 1000)
end

function Module:__tostring()
  local lines, total, frozen = {}, 0, 0
  add_lines(lines, self, "", "", {})
  for _, parameter in ipairs(methods.parameters(self)) do
    if arguments.is_live_tensor(parameter) then
      total = total + parameter:numel()
      frozen = frozen + (parameter.requires_grad and 0 or parameter:numel())
    end
  end
  local count = ("%s parameter%s"):format(with_commas(total), total == 1 and "" or "s")
  lines[#lines + 1] = frozen > 0 and ("%s, %s frozen"):format(count, with_commas(frozen)) or count
  return table.concat(lines, "\n")
end

return Module
