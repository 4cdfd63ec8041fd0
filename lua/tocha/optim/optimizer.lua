-- What all optimizers share: parameter groups, settings, and state dicts.
local Changes = require "tocha.optim.changes"
local arguments = require "tocha.support.arguments"
local assignment = require "tocha.nn.assignment"
local assignments = require "tocha.optim.assignments"
local core = require "tocha.core"
local guard = require "tocha.optim.guard"
local listing = require "tocha.support.listing"
local map = require "tocha.support.map"
local rules = require "tocha.optim.rules"
local replay = require "tocha.support.replay"
local slips = require "tocha.support.slips"
local state = require "tocha.optim.state"
local step = require "tocha.optim.step"
local tree = require "tocha.nn.tree"

local tocha = core.tocha
local describe, fail, is_tensor = arguments.describe, arguments.fail, tocha.is_tensor

local check_settings = step.check_settings

local GROUP = "optimizer.param_groups[i]"

--- PyTorch's choices of a way to take a step. They are accepted, and change nothing.
local IGNORED = { { "foreach", arguments.FLAG, optional = true }, { "fused", arguments.FLAG, optional = true } }

local Optimizer = {}

--- The tocha.optim.Owner of each optimizer.
local owners = setmetatable({}, { __mode = "k" })

--- For each rule: its constructor's `signature`, the `keys` that a group may be given, and the metatables of a `group`
--- and of the `list` of them. A program's own optimizer has none, since its settings are unknown.
local forms = {}

local function owner_of(self, method)
  local owner = owners[self]
  return owner or slips.missing_colon(method, "an optimizer", "optimizer")
end

function Optimizer:__index(key)
  local owner, inherited = owners[self], getmetatable(self)[key]
  if inherited ~= nil or not owner then return inherited end
  if key == "state" then return owner.rule.plan and state.current(owner) or state.open(owner) end
  local form = forms[owner.rule]
  if form and guard.meant(key) == "lr" then guard.refuse(owner.rule.name, key, form.keys, GROUP) end
end

function Optimizer:__newindex(key, value)
  local owner = owners[self]
  if owner and forms[owner.rule] then guard.refuse(owner.rule.name, key, forms[owner.rule].keys, GROUP) end
  if key ~= "state" or not owner then
    rawset(self, key, value)
  elseif type(value) == "table" then
    owner.states = value
  else
    fail(owner.rule.name, "state must be a table, not %s; {} starts afresh", describe(value))
  end
end

local function copy(source)
  if type(source) ~= "table" then return source end
  local result = {}
  for key, value in next, source do
    result[key] = type(value) == "table" and #value > 0 and table.move(value, 1, #value, 1, {}) or value
  end
  return result
end

local function check_list(name, given)
  if type(given) ~= "table" or tree.is_module(given) then
    local found = tree.is_module(given) and "a module" or describe(given)
    fail(name, "expected a sequence of parameters, such as model:parameters(), got %s", found)
  end
  if tree.is_plain(given) then arguments.check_sequence(name, "parameters", given) end
end

local function holds(groups, parameter)
  for _, group in ipairs(groups) do
    for _, held in ipairs(group.params) do
      if core.share_tensor(held, parameter) then return true end
    end
  end
  return false
end

--- Whether a parameter is in a group already. `known` remembers those that have ever been given, by an address, which a
--- move changes, and by an identity, which only a module's have. So the groups are searched only for a likely twin.
local function is_held(self, parameter)
  local known, address, identity = owners[self].known, core.identify(parameter), tree.identity(parameter)
  local is_likely = core.share_tensor(known[address], parameter) or core.share_tensor(known[identity], parameter)
  known[address], known[identity] = parameter, parameter
  return is_likely and holds(self.param_groups, parameter)
end

--- A sequence of tensors, each of which is a leaf and in no group yet.
local function read_parameters(self, given)
  local name = owners[self].rule.name
  if is_tensor(given) then given = { given } end
  check_list(name, given)
  local seen, parameters = {}, {}
  for i = 1, #given do
    local parameter = given[i]
    if not is_tensor(parameter) then fail(name, "parameter %d is %s, not a tensor", i, describe(parameter)) end
    if parameter:is_complex() then
      fail(name, "parameter %d is complex; train its parts, and join them with tocha.view_as_complex", i)
    end
    if not parameter.is_leaf then
      fail(name, "parameter %d is the result of an operation, so it gets no .grad; use t:detach():requires_grad_()", i)
    end
    if seen[core.identify(parameter)] or is_held(self, parameter) then fail(name, "parameter %d is given twice", i) end
    seen[core.identify(parameter)] = true
    parameters[i] = parameter
    if tree.role_of(parameter) then assignment.adopt(parameter) end
  end
  return parameters
end

--- Adds `{params = ..., lr = ...}`. Settings that it leaves out are the optimizer's; `name` is the program's own.
function Optimizer:add_param_group(given)
  local rule = owner_of(self, "add_param_group").rule
  if type(given) ~= "table" or given.params == nil then
    fail(rule.name, "a group is a table such as {params = ..., lr = 0.1}")
  end
  if rule.step and self.param_groups[1] then fail(rule.name, "it takes one group of parameters") end
  local group, form = copy(self.defaults), forms[rule]
  for key, value in pairs(copy(form and arguments.options(rule.name, form.keys, given) or given)) do
    group[key] = value
  end
  check_settings(rule, group)
  group.params = read_parameters(self, given.params)
  table.insert(self.param_groups, setmetatable(group, form and form.group))
end

--- Drops the gradients, or with `set_to_none = false` fills them with zeros.
function Optimizer:zero_grad(...)
  owner_of(self, "zero_grad")
  replay.use(self)
  local drops = ... == nil or arguments.read_flag("zero_grad", "set_to_none", ...)
  core.zero_grad(step.parameters_of(self), drops)
end

--- Updates each parameter that has a gradient, or fails and updates none. `closure` is called first, and its result is
--- returned.
function Optimizer:step(closure)
  local owner, loss = owner_of(self, "step"), nil
  if closure ~= nil and not arguments.is_callable(closure) then
    fail("step", "takes nothing, or a function that computes the loss, not %s; call backward first", describe(closure))
  end
  if owner.rule.step then return owner.rule.step(self, closure) end
  if closure ~= nil then loss = tocha.enable_grad(closure) end
  step.take(self, owner)
  return loss
end

--- `{state =, param_groups =}`, in which parameters are numbers from 1. As in PyTorch, its tensors are the live ones.
function Optimizer:state_dict()
  local owner = owner_of(self, "state_dict")
  local _ <close> = assignments.pause()
  state.verify(owner)
  local saved, states, count = { state = {}, param_groups = {} }, state.current(owner), 0
  for g, group in ipairs(self.param_groups) do
    saved.param_groups[g] = copy(group)
    saved.param_groups[g].params = {}
    for i, parameter in ipairs(group.params) do
      count = count + 1
      saved.param_groups[g].params[i] = count
      saved.state[count] = state.save(rawget(states, parameter))
    end
  end
  return listing.of(saved)
end

local function read_group(rule, saved, group, g)
  local loaded = copy(saved)
  if type(loaded) ~= "table" or type(loaded.params) ~= "table" or #loaded.params ~= #group.params then
    fail("load_state_dict", "group %d of the state does not have the optimizer's %d parameters", g, #group.params)
  end
  for _, setting in ipairs(rule.settings) do
    local name = setting[1]
    if loaded[name] == nil and not setting.optional then
      fail("load_state_dict", "group %d of the state has no %s, so it is not %s's", g, name, rule.name)
    end
    if loaded[name] == nil then loaded[name] = group[name] end
  end
  check_settings(rule, loaded)
  return loaded
end

--- Takes copies of what `state_dict` gave, on each parameter's device. Nothing changes when it fails.
function Optimizer:load_state_dict(saved)
  local owner = owner_of(self, "load_state_dict")
  if type(saved) ~= "table" or type(rawget(saved, "state")) ~= "table" or type(saved.param_groups) ~= "table" then
    fail("load_state_dict", "expected what an optimizer's state_dict gives, got %s", describe(saved))
  end
  if #saved.param_groups ~= #self.param_groups then
    local text = "the state has %d parameter groups, but the optimizer has %d"
    fail("load_state_dict", text, #saved.param_groups, #self.param_groups)
  end
  local changes, states, restored, is_read = Changes(), {}, {}, {}
  for g, group in ipairs(self.param_groups) do
    local loaded = read_group(owner.rule, saved.param_groups[g], group, g)
    for i, parameter in ipairs(group.params) do
      local number = loaded.params[i]
      if not math.type(number) or number ~= number then
        fail("load_state_dict", "group %d of the state has %s for the number of a parameter", g, describe(number))
      end
      states[parameter] = state.load(owner, saved.state[number], parameter, loaded, describe(number))
      is_read[number] = true
    end
    -- The groups keep their identity, because schedulers and programs hold them.
    for key, value in pairs(loaded) do
      if key ~= "params" then changes:set(group, key, value) end
    end
    restored[group] = { rate = loaded.lr, seen = loaded.lr }
  end
  for number in next, saved.state do
    if not is_read[number] then fail("load_state_dict", "no group has the state's parameter %s", describe(number)) end
  end
  changes:set(owner, "states", states)
  changes:set(owner, "restored", restored)
  changes:commit()
end

--- The names of a rule's settings in its order, or else those that a group has, sorted.
local function setting_names(rule, group)
  if forms[rule] then return arguments.names(rule.settings) end
  local names = {}
  for name in pairs(group) do
    names[#names + 1] = type(name) == "string" and name ~= "params" and name ~= "initial_lr" and name or nil
  end
  table.sort(names)
  return names
end

local function group_text(rule, group)
  local settings = {}
  for _, name in ipairs(setting_names(rule, group)) do
    local value = group[name]
    local text = type(value) == "table" and "{" .. table.concat(map(value, describe), ", ") .. "}"
    settings[#settings + 1] = value ~= nil and name .. " = " .. (text or describe(value)) or nil
  end
  return ("%d parameters: %s"):format(#group.params, table.concat(settings, ", "))
end

local function groups_text(rule, groups, indent)
  local function line(group, g) return ("%sgroup %d, %s"):format(indent, g, group_text(rule, group)) end
  return table.concat(map(groups, line), "\n")
end

function Optimizer:__tostring()
  local rule = owner_of(self, "__tostring").rule
  return rule.name .. "\n" .. groups_text(rule, self.param_groups, "  ")
end

local optimizer = { methods = Optimizer }

--- What is private to an optimizer, or nil for any other value.
---@param value any
---@return tocha.optim.Owner?
function optimizer.owner_of(value) return owners[value] end

local function form_of(rule)
  local signature = table.move(IGNORED, 1, #IGNORED, #rule.settings + 1, { table.unpack(rule.settings) })
  local keys = table.move(arguments.names(signature), 1, #signature, 4, { "params", "name", "initial_lr" })
  local group, list, is_key = {}, {}, {}
  for _, key in ipairs(keys) do
    is_key[key] = true
  end
  function group.__tostring(target) return group_text(rule, target) end
  function list.__tostring(target) return groups_text(rule, target, "") end
  function group.__newindex(target, key, value)
    if not is_key[key] then guard.refuse(rule.name, key, keys, GROUP) end
    rawset(target, key, value)
  end
  function list.__newindex(target, key, value)
    if math.type(key) ~= "integer" or key < 1 or key > #target + 1 then
      guard.refuse(rule.name, key, keys, GROUP)
      fail(rule.name, "nothing reads param_groups[%s]; the groups are a sequence, counted from 1", describe(key))
    end
    rawset(target, key, value)
  end
  return { signature = signature, keys = keys, group = group, list = list }
end

--- Makes `self` an optimizer of these parameters, or groups of them.
---@param self table whose metatable has the methods
---@param rule tocha.optim.Rule
---@param defaults table
function optimizer.start(self, rule, parameters, defaults)
  self.defaults, self.param_groups = copy(defaults), setmetatable({}, forms[rule] and forms[rule].list)
  owners[self] = {
    rule = rule,
    states = {},
    failed_checks = core.gpu_checks(),
    may_have_skipped = false,
    known = setmetatable({}, { __mode = "kv" }),
    restored = false,
  }
  if is_tensor(parameters) then fail(rule.name, "expected a sequence of parameters, got one tensor; write {t}") end
  check_list(rule.name, parameters)
  if #parameters == 0 then fail(rule.name, "there are no parameters to optimize") end
  for _, group in ipairs(type(parameters[1]) == "table" and parameters or { { params = parameters } }) do
    self:add_param_group(group)
  end
end

--- Gives a rule's constructor, which takes parameters or groups of them, and then the rule's settings.
---@param rule tocha.optim.Rule
---@return function
function optimizer.constructor(rule)
  forms[rule] = form_of(rule)
  return function(parameters, ...)
    local self, defaults = setmetatable({}, Optimizer), arguments.read(rule.name, forms[rule].signature, ...)
    defaults.foreach, defaults.fused = nil, nil
    optimizer.start(self, rule, parameters, defaults)
    assignments.register(self, arguments.names(rule.settings))
    return self
  end
end

for name, rule in pairs(rules) do
  optimizer[name] = optimizer.constructor(rule)
end

return optimizer
