-- An optimizer's step: sorts the parameters into batches for core.update, counts the step, and has
-- `cuda.graphed` repeat that.
local Changes = require "tocha.optim.changes"
local arguments = require "tocha.support.arguments"
local assignments = require "tocha.optim.assignments"
local core = require "tocha.core"
local replay = require "tocha.support.replay"
local state = require "tocha.optim.state"

local counters, stepped_as = state.counters, core.stepped_as

--- Parameters of one group, dtype and device. src/binding/api/update.c reads the numbered fields.
---@class tocha.optim.Batch
---@field [1] userdata the plan's program
---@field [2] string[] the plan's names
---@field [3] number[] the program's settings
---@field [4] any[] a row for each parameter: itself, its state, its skips or false, and its attempts
---@field [5] integer where a CUDA graph keeps the settings and the attempts; core.update sets it
---@field group table
---@field dtype string
---@field plan tocha.optim.Plan
---@field count? integer on the CPU, the number of this step, which all the parameters share

local PROGRAM, NAMES, NUMBERS, ROWS, VARIABLE = 1, 2, 3, 4, 5
local ROW, MAX_ROWS = 4, 400

local step = {}

--- Every step calls this, since a program may assign to a group at any time.
---@param rule tocha.optim.Rule
---@param group table
function step.check_settings(rule, group)
  for i = 1, #rule.settings do
    local setting = rule.settings[i]
    local key, value = setting[1], group[setting[1]]
    if value ~= setting[3] then group[key] = arguments.check(rule.name, key, setting[2], value) end
  end
  local fault = rule.check and rule.check(group)
  if fault then arguments.fail(rule.name, "%s", fault) end
end

--- Those of all its groups, in a sequence that may be a group's own.
---@param optimizer {param_groups: table[]}
---@return any[]
function step.parameters_of(optimizer)
  local groups, parameters = optimizer.param_groups, {}
  if #groups == 1 then return groups[1].params end
  for _, group in ipairs(groups) do
    table.move(group.params, 1, #group.params, #parameters + 1, parameters)
  end
  return parameters
end

local function new_batch(rule, group, parameter, count)
  local plan, numbers = rule.plan(group, parameter.dtype, count)
  return {
    [PROGRAM] = plan.program,
    [NAMES] = plan.names,
    [NUMBERS] = numbers,
    [ROWS] = {},
    [VARIABLE] = 0,
    group = group,
    dtype = parameter.dtype,
    plan = plan,
    count = count,
  }
end

--- The number that a GPU will take its own count of skips from, to know which step this is.
local function attempts(rule, kept, counter)
  return (rule.counts_steps and (kept.step or 0) or counter.taken) + counter.undone + 1
end

--- Adds the group's parameters that have gradients. With no `changes` in which to note new state, it
--- gives false when some is needed.
local function add_group(batches, owner, group, changes)
  local rule, states, parameters, by_kind = owner.rule, owner.states, group.params, {}
  local counts_steps, counts_from = rule.counts_steps, rule.counts_from
  step.check_settings(rule, group)
  for i = 1, #parameters do
    local parameter = parameters[i]
    local kind, is_cuda = stepped_as(parameter)
    if kind then
      local kept, batch, count = states[parameter], by_kind[kind], nil
      if not is_cuda then count = kept and (counts_steps and (kept.step or 0) + 1 or kept[counts_from] and 2) or 1 end
      if not batch or batch.count ~= count or #batch[ROWS] == ROW * MAX_ROWS then
        batch = new_batch(rule, group, parameter, count)
        by_kind[kind], batches[#batches + 1] = batch, batch
      end
      local counter = is_cuda and counters[kept]
      if changes then
        kept, counter = state.ready(owner, parameter, batch.plan, changes)
      elseif not kept or is_cuda and not counter or counts_steps and not kept.step then
        return false
      elseif kept.master_weight and not batch.plan.has_master then
        return false
      end
      local rows = batch[ROWS]
      local n = #rows
      rows[n + 1], rows[n + 2], rows[n + 3] = parameter, kept, is_cuda and counter and counter.skips
      rows[n + 4] = is_cuda and attempts(rule, kept, counter)
    end
  end
  return true
end

local function gather(owner, groups, veto, changes)
  local batches = { owner = owner, veto = veto or false, is_done = false }
  for _, group in ipairs(groups) do
    if not add_group(batches, owner, group, changes) then return nil end
  end
  return batches
end

--- It only changes fields that are there, so it cannot fail.
local function count_batch(rule, rows)
  for i = 2, #rows, ROW do
    local kept = rows[i]
    local counter = counters[kept]
    if rule.counts_steps then kept.step = kept.step + 1 end
    if counter then counter.taken = counter.taken + 1 end
  end
end

local function finish(batches)
  batches.is_done, batches.owner.restored = true, false
  if batches.veto then batches.owner.may_have_skipped = true end
end

local function run(batches, is_ready)
  if not core.update(batches, batches.veto, is_ready) then return end
  for _, batch in ipairs(batches) do
    count_batch(batches.owner.rule, batch[ROWS])
  end
  finish(batches)
end

local function run_ready(batches) run(batches, true) end

--- Calls `visit` with each Lua value that decides what a step launches, settings aside, for as long
--- as it gives true.
local function each_input(batches, groups, visit)
  local states = state.settled(batches.owner)
  for _, group in ipairs(groups) do
    local parameters = group.params
    if not visit(group) then return false end
    for i = 1, #parameters do
      if not visit(parameters[i]) then return false end
    end
  end
  for _, batch in ipairs(batches) do
    local rows, names = batch[ROWS], batch[NAMES]
    for i = 1, #rows, ROW do
      local kept = states[rows[i]]
      if not (visit(kept) and visit(counters[kept]) and visit(kept.step == nil)) then return false end
      for k = 1, #names do
        if not visit(kept[names[k]]) then return false end
      end
    end
  end
  return visit(#groups)
end

local function add_to_recording(optimizer, batches)
  local rule, inputs, n = batches.owner.rule, {}, 0
  each_input(batches, optimizer.param_groups, function(value)
    n = n + 1
    inputs[n] = value
    return true
  end)
  local function is_same(value)
    n = n + 1
    return rawequal(inputs[n], value)
  end

  local function holds()
    n = 0
    if not each_input(batches, optimizer.param_groups, is_same) then return false end
    for _, group in ipairs(optimizer.param_groups) do
      step.check_settings(rule, group)
    end
    for _, batch in ipairs(batches) do
      if rule.plan(batch.group, batch.dtype, batch.count) ~= batch.plan then return false end
    end
    return true
  end

  local function advance()
    for _, batch in ipairs(batches) do
      local rows = batch[ROWS]
      batch[NUMBERS] = select(2, rule.plan(batch.group, batch.dtype))
      for i = 2, #rows, ROW do
        rows[i + 2] = attempts(rule, rows[i], counters[rows[i]])
      end
      core.replay_update(batch, batch.dtype)
      count_batch(rule, rows)
    end
    finish(batches)
  end
  replay.use(optimizer)
  replay.add(holds, advance)
end

--- Updates each parameter that has a gradient, or fails and updates none.
---@param optimizer table
---@param owner tocha.optim.Owner
---@param veto? any a float32 on a GPU: the GPUs skip the step unless it is 0
function step.take(optimizer, owner, veto)
  local _ <close> = assignments.pause()
  state.settled(owner)
  local batches = gather(owner, optimizer.param_groups, veto)
  if batches then core.uninterrupted(run, batches, false) end
  if batches and batches.is_done then
    if replay.is_recording() then add_to_recording(optimizer, batches) end
  else
    local changes = Changes()
    replay.only_once()
    changes:commit(run_ready, gather(owner, optimizer.param_groups, veto, changes))
  end
end

return step
