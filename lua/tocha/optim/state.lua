-- What an optimizer keeps for one parameter: tensors on that parameter's device, in float32 unless it is float64, and
-- perhaps a count of steps.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"

local tocha = core.tocha
local describe, fail, is_tensor = arguments.describe, arguments.fail, tocha.is_tensor

---@class tocha.optim.Owner what is private to one optimizer
---@field rule tocha.optim.Rule
---@field states table<any, table> by parameter
---@field failed_checks integer how many had been reported when its counts of steps were last put right
---@field known table<any, any> its parameters, by address and by identity
---@field restored table|false see lr_scheduler.lua

local state = {}

local WEAK = { __mode = "k" }

--- For each parameter, the set of owners that have state for it.
local owners = setmetatable({}, WEAK)

--- A GPU skips every step while a failed check, such as an index out of range, has not been reported, and the host does
--- not wait to learn that. So each state that may have been skipped has a counter: `skips`, a tensor that the GPU adds
--- to; how many of those are `undone`; and how many steps have been `taken` (infinite if the state is the older).
local skip_counters = setmetatable({}, WEAK)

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

--- Gives the state of a parameter that is about to be stepped, and notes in `changes` the zeros that it lacks.
---@param owner tocha.optim.Owner
---@param names string[] the tensors that the step needs
---@return table
function state.ready(owner, parameter, names, changes)
  local kept = owner.states[parameter]
  if not kept then
    arguments.check_writable("step", parameter, "a parameter of shape %s", parameter.shape)
    kept = {}
    changes:set(owner.states, parameter, kept)
  end
  for i = 1, #names do
    local name = names[i]
    local t = kept[name]
    if not t then
      note_owner(owner, parameter)
      changes:set(kept, name, tocha.zeros_like(parameter, { dtype = dtype_for(parameter) }))
    elseif not core.is_state_for(t, parameter) then
      kept[name] = copy_for(parameter, t, owner.rule.state_names[name])
    end
  end
  -- The parameter has been cast to a wider dtype.
  if kept.master_weight and names[#names] ~= "master_weight" then kept.master_weight = nil end
  return kept
end

--- Gives the tensor in which a GPU counts the skips of a state's steps, or false if there is no need for one.
---@param may_skip boolean whether the step that is about to be taken might be skipped
function state.count_step(kept, parameter, may_skip, changes)
  local counter = skip_counters[kept]
  if not counter then
    if not may_skip then return false end
    local skips = tocha.zeros({}, { dtype = "int64", device = parameter.device })
    counter = { skips = skips, undone = 0, taken = next(kept) and math.huge or 0 }
    skip_counters[kept] = counter
  end
  changes:set(counter, "taken", counter.taken + 1)
  if may_skip and counter.skips.device ~= parameter.device then counter.skips = counter.skips:to(parameter.device) end
  return may_skip and counter.skips
end

local function undo_skips(owner, failed_checks)
  for parameter, kept in next, owner.states do
    local counter = skip_counters[kept]
    local skipped = counter and core.read_skips(counter.skips) - counter.undone or 0
    if skipped > 0 then
      counter.undone, counter.taken = counter.undone + skipped, counter.taken - skipped
      if kept.step then kept.step = math.max(kept.step - skipped, 0) end
      if counter.taken == 0 then owner.states[parameter] = nil end
    end
  end
  owner.failed_checks = failed_checks
end

--- Gives an optimizer's states, less the steps that were skipped for the failures that have been reported.
---@param owner tocha.optim.Owner
---@return table<any, table>
function state.settled(owner)
  local failed_checks = core.gpu_checks()
  if failed_checks ~= owner.failed_checks then core.uninterrupted(undo_skips, owner, failed_checks) end
  return owner.states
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
      local kept = owner.states[parameter] or {}
      for name, form in pairs(owner.rule.state_names) do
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
  local saved = kept and {}
  for key, value in next, kept or {} do
    saved[key] = is_tensor(value) and value:detach() or value
  end
  return saved
end

--- Checks and copies what `save` gave.
---@param owner tocha.optim.Owner
---@param number string the parameter's number, for errors
---@return table?
function state.load(owner, saved, parameter, group, number)
  if saved == nil then return nil end
  if type(saved) ~= "table" then fail("load_state_dict", "the state of parameter %s is %s", number, describe(saved)) end
  local rule, kept = owner.rule, {}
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
