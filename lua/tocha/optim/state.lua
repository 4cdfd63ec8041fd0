-- What an optimizer keeps for one parameter: tensors on that parameter's device, in float32 unless it is float64, and
-- perhaps a count of steps. One whose step is written in Lua keeps what it likes.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local is_plain = require("tocha.support.listing").is_plain

local tocha = core.tocha
local describe, fail, is_tensor = arguments.describe, arguments.fail, tocha.is_tensor

---@class tocha.optim.Owner what is private to one optimizer
---@field rule tocha.optim.Rule
---@field states table<any, table> by parameter
---@field failed_checks integer how many had been reported when its counts of steps were last put right
---@field may_have_skipped boolean whether a GradScaler has left a step to a GPU since then
---@field known table<any, any> its parameters, by address and by identity
---@field restored table|false see lr_scheduler.lua

local state = {}

local WEAK = { __mode = "k" }

--- For each parameter, the set of owners that have state for it.
local owners = setmetatable({}, WEAK)

--- A GPU skips a step whose gradients a GradScaler found infinite, and every step while a failed check, such as an
--- index out of range, has not been reported. The host does not wait to learn that: it counts every step, and takes the
--- skips off when it must. So each state that has been on a GPU has a counter.
---@class tocha.optim.Counter
---@field skips any which the GPU adds to
---@field undone integer how many of those the host has taken off
---@field taken integer how many steps there have been since `made` was; vast if that is older than the counter
---@field made? string one of the state's tensors; with none, the whole state

---@type table<any, tocha.optim.Counter|false>
local skip_counters = setmetatable({}, WEAK)
state.counters = skip_counters

local function dtype_for(parameter) return parameter.dtype == "float64" and "float64" or "float32" end

--- In float32, a mean of squares from 2^128 up is stored negated and divided by that.
local function recoded(squares, dtype)
  if dtype == "float64" then
    local wide = squares:double()
    return tocha.where(wide:lt(0), wide * -2 ^ 128, wide)
  end
  return tocha.where(squares:float():isinf(), squares * -2 ^ -128, tocha.where(squares:lt(0), -math.huge, squares))
end

--- A copy of one of a state's tensors, as it is kept for `parameter`.
local function copy_for(parameter, t, form)
  local dtype = dtype_for(parameter)
  local source <close> = t:detach()
  local is_recoded = form == "squares" and (t.dtype == "float64") ~= (dtype == "float64")
  local converted <close> = is_recoded and recoded(source, dtype)
  return tocha.empty_like(parameter, { dtype = dtype }):copy_(converted or source)
end

local function note_owner(owner, parameter)
  owners[parameter] = owners[parameter] or setmetatable({}, WEAK)
  owners[parameter][owner] = true
end

--- A copy of a value, and of the plain tables in it, with `fn(t, key)` for each tensor.
local function map_tensors(value, fn, key)
  if is_tensor(value) then return fn(value, key) end
  if not is_plain(value) then return value end
  local copy = {}
  for inner, item in next, value do
    copy[inner] = map_tensors(item, fn, inner)
  end
  return copy
end

--- The states of an optimizer whose step is written in Lua. As in PyTorch, a parameter's is empty when first asked for.
---@param owner tocha.optim.Owner
---@return table<any, table>
function state.open(owner)
  local function start(states, parameter)
    if not is_tensor(parameter) then return nil end
    note_owner(owner, parameter)
    states[parameter] = {}
    return states[parameter]
  end
  return getmetatable(owner.states) and owner.states or setmetatable(owner.states, { __index = start })
end

local function new_counter(parameter, kept, made)
  local skips = tocha.zeros({}, { dtype = "int64", device = parameter.device })
  if next(kept) == nil then return { skips = skips, undone = 0, taken = 0 } end
  return { skips = skips, undone = 0, taken = made and 0 or 1 << 60, made = made }
end

--- Gives the state of a parameter that is about to be stepped, and its counter if it is on a GPU. What they lack is
--- noted in `changes`.
---@param owner tocha.optim.Owner
---@param plan tocha.optim.Plan
---@return table, tocha.optim.Counter|false
function state.ready(owner, parameter, plan, changes)
  local rule, kept, made = owner.rule, owner.states[parameter], nil
  if not kept then
    arguments.check_writable("step", parameter, "a parameter of shape %s", parameter.shape)
    kept = {}
    changes:set(owner.states, parameter, kept)
  end
  note_owner(owner, parameter)
  for _, name in ipairs(plan.names) do
    local t = kept[name]
    if not t then
      changes:set(kept, name, tocha.zeros_like(parameter, { dtype = dtype_for(parameter) }))
      if name == rule.counts_from then made = name end
    elseif not core.is_state_for(t, parameter) then
      kept[name] = copy_for(parameter, t, rule.state_names[name])
    end
  end
  -- The parameter has been cast to a wider dtype.
  if not plan.has_master then kept.master_weight = nil end
  if rule.counts_steps and not kept.step then changes:set(kept, "step", 0) end

  local counter = not made and skip_counters[kept] or parameter.is_cuda and new_counter(parameter, kept, made)
  if counter and counter.skips.device ~= parameter.device then counter.skips = counter.skips:to(parameter.device) end
  changes:set(skip_counters, kept, counter)
  return kept, counter
end

local function undo_skips(owner)
  for parameter, kept in next, owner.states do
    local counter = skip_counters[kept]
    local skipped = counter and core.read_skips(counter.skips) - counter.undone or 0
    if counter and skipped > 0 then
      counter.undone, counter.taken = counter.undone + skipped, counter.taken - skipped
      if kept.step then kept.step = math.max(kept.step - skipped, 0) end
      if counter.taken == 0 and counter.made then
        kept[counter.made] = nil
      elseif counter.taken == 0 then
        owner.states[parameter] = nil
      end
    end
  end
  owner.failed_checks, owner.may_have_skipped = core.gpu_checks(), false
end

--- Gives an optimizer's states, less the steps that were skipped for the failures that have been reported.
---@param owner tocha.optim.Owner
---@return table<any, table>
function state.settled(owner)
  if core.gpu_checks() ~= owner.failed_checks then core.uninterrupted(undo_skips, owner) end
  return owner.states
end

--- The same, less those that a GradScaler has skipped too. It waits if there may be any.
---@param owner tocha.optim.Owner
---@return table<any, table>
function state.current(owner)
  if owner.may_have_skipped then core.uninterrupted(undo_skips, owner) end
  return state.settled(owner)
end

--- Raises a failed check for which steps may have been skipped. It waits only if there can be one.
---@param owner tocha.optim.Owner
function state.verify(owner)
  local verified = {}
  for _, kept in next, select(2, core.gpu_checks()) and owner.states or {} do
    local skips = skip_counters[kept] and skip_counters[kept].skips
    if skips and not verified[skips.device] then
      verified[skips.device] = arguments.call_as("state_dict", skips.item, skips)
    end
  end
end

--- For a module's move, which will exchange the tensors of each `handle` and `other`: adds those of the optimizers.
---@param moves {handle: any, other: any}[]
function state.add_moves(moves)
  local added = {}
  local function add(t, other)
    if not added[t] then moves[#moves + 1] = { handle = t, other = other } end
    added[t] = true
  end
  for i = 1, #moves do
    local parameter, moved = moves[i].handle, moves[i].other
    for owner in next, owners[parameter] or {} do
      -- The CPU goes by the host's count of steps.
      local kept = rawget(moved.is_cuda and owner.states or state.current(owner), parameter) or {}
      map_tensors(not owner.rule.state_names and kept, function(t)
        local dtype = t.dtype == parameter.dtype and moved.dtype or t.dtype
        if t.device == parameter.device then add(t, t:detach():to(moved.device, dtype)) end
      end)
      for name, form in pairs(owner.rule.state_names or {}) do
        local t = kept[name]
        if t and not core.is_state_for(t, moved) then add(t, copy_for(moved, t, form)) end
      end
      local skips = skip_counters[kept] and skip_counters[kept].skips
      if skips and skips.device ~= moved.device then add(skips, skips:to(moved.device)) end
    end
  end
end

--- A state as `state_dict` gives it. Its tensors share the memory of the live ones, but do not follow a move.
---@param kept table?
---@return table?
function state.save(kept)
  return map_tensors(kept, function(t) return t:detach() end)
end

--- Checks and copies what `save` gave.
---@param owner tocha.optim.Owner
---@param number string the parameter's number, for errors
---@return table?
function state.load(owner, saved, parameter, group, number)
  if saved == nil then return nil end
  if type(saved) ~= "table" then fail("load_state_dict", "the state of parameter %s is %s", number, describe(saved)) end
  local rule, kept = owner.rule, {}
  if not rule.state_names then
    note_owner(owner, parameter)
    return map_tensors(
      saved,
      function(t, key) return t:detach():to(key == "step" and t.device or parameter.device, { copy = true }) end
    )
  end
  for key, value in next, saved do
    if key == "step" and is_tensor(value) and value:numel() == 1 then value = value:item() end
    if key == "step" and math.type(value) and value >= 0 and math.tointeger(value) then
      kept.step = math.tointeger(value)
    elseif rule.state_names[key] and is_tensor(value) and value.shape == parameter.shape then
      kept[key] = copy_for(parameter, value, rule.state_names[key])
    else
      local found = is_tensor(value) and "shape " .. value.shape or describe(value)
      local text = "%s (%s) is not state that %s keeps for parameter %s, of shape %s"
      fail("load_state_dict", text, describe(key), found, rule.name, number, parameter.shape)
    end
  end
  if next(kept) == nil then return kept end
  for _, name in ipairs(rule.required) do
    if not kept[name] then fail("load_state_dict", "the state of parameter %s has no %s", number, name) end
  end
  if rule.repair then rule.repair(kept, group, saved) end
  note_owner(owner, parameter)
  return kept
end

return state
