-- What all schedulers share: steps, and state dicts.
--
-- An optimizer's own `load_state_dict` knows the rates best, since several schedulers may have had a hand in them. So
-- until the run goes on, it keeps for each group the `rate` that is `restored`, and the last one that was `seen` there.
local Changes = require "tocha.optim.changes"
local arguments = require "tocha.support.arguments"
local assignments = require "tocha.optim.assignments"
local guard = require "tocha.optim.guard"
local listing = require "tocha.support.listing"
local map = require "tocha.support.map"
local owner_of = require("tocha.optim.optimizer").owner_of
local replay = require "tocha.support.replay"
local slips = require "tocha.support.slips"

local describe, fail = arguments.describe, arguments.fail

--- Its functions get `now`: the scheduler's settings and counters, and the `epoch` that it is moving to.
---@class tocha.optim.Schedule
---@field name string
---@field settings tocha.Setting[]
---@field counters? tocha.Setting[] what else it keeps; the defaults are the first values
---@field argument? tocha.Setting what `step` takes
---@field has_no_base? boolean it gives the groups no `initial_lr`, so a later scheduler starts from the rates it finds
---@field count? fun(now: table, argument: any) moves the counters on
---@field rate? fun(self: table, now: table, lr: number, base_lr: number, g: integer): number for group g
---@field delegate? fun(self: table, now: table): table, boolean in place of `rate`: a part, and whether it starts now
---@field set_others? fun(self: table, now: table, changes: table) notes what it sets in the groups besides their rates

local Scheduler = {}
Scheduler.__index = Scheduler

--- The tocha.optim.Schedule of each scheduler.
local kinds = setmetatable({}, { __mode = "k" })

--- The names of the settings of every kind.
local all_settings = {}

local function kind_of(self, method) return kinds[self] or slips.missing_colon(method, "a scheduler", "scheduler") end

local function copy(list) return table.move(list, 1, #list, 1, {}) end

--- The settings and the counters.
local function read_fields(kind, source)
  local fields = arguments.read_fields(kind.name, kind.settings, source)
  for name, value in pairs(arguments.read_fields(kind.name, kind.counters or {}, source)) do
    fields[name] = value
  end
  return fields
end

function Scheduler:__newindex(key, value)
  local kind = kind_of(self, "step")
  if guard.meant(key) == "lr" then guard.refuse(kind.name, key, { "lr" }, "optimizer.param_groups[i]") end
  local names = kind.settings[1] and arguments.names(kind.settings) or { "lr_lambdas" }
  guard.refuse(kind.name, key, { "last_epoch", "base_lrs", table.unpack(names) }, "scheduler")
  rawset(self, key, value)
end

function Scheduler:__tostring()
  local kind, rates = kind_of(self, "__tostring"), map(self._last_lr, describe)
  return ("%s at epoch %s: lr = {%s}"):format(kind.name, describe(self.last_epoch), table.concat(rates, ", "))
end

--- A group that was added later starts from the rate that it came with.
local function base_rates(self)
  local groups = self.optimizer.param_groups
  return map(groups, function(group, g) return self.base_lrs[g] or group.initial_lr or group.lr end)
end

--- Notes that the groups are to have `rates`, or with `stands` any that the optimizer has restored.
local function set_rates(self, rates, base_lrs, changes, stands)
  local restored = owner_of(self.optimizer).restored or {}
  changes:set(self, "_last_lr", rates)
  for g, group in ipairs(self.optimizer.param_groups) do
    local rate, earlier = rates[g], restored[group]
    if earlier then
      -- A rate that has been set by hand since then stands in its turn.
      local standing = group.lr == earlier.seen and earlier.rate or group.lr
      rate = stands and standing or rate
      changes:set(restored, group, { rate = standing, seen = rate })
    end
    changes:set(group, "lr", rate)
    if not kinds[self].has_no_base then changes:set(group, "initial_lr", group.initial_lr or base_lrs[g]) end
  end
end

--- Notes the changes that move on by one epoch, or with `restarts` go to epoch 0 and the base rates. Gives the rates.
local function advance(self, changes, argument, restarts)
  local kind = kinds[self]
  if math.type(self.last_epoch) ~= "integer" then fail(kind.name, "last_epoch must be an integer from -1 up") end
  local now, base_lrs, rates = read_fields(kind, self), base_rates(self), {}
  now.epoch = restarts and 0 or self.last_epoch + 1
  if kind.count then kind.count(now, argument) end
  if kind.delegate then
    local part, starts = kind.delegate(self, now)
    rates = copy(advance(part, changes, nil, starts))
  end
  for g, group in ipairs(kind.rate and self.optimizer.param_groups or {}) do
    local lr = restarts and base_lrs[g] or arguments.check(kind.name, "lr", arguments.NUMBER, group.lr)
    rates[g] = kind.rate(self, now, lr, base_lrs[g], g)
  end
  for g = #self.base_lrs + 1, #base_lrs do
    changes:set(self.base_lrs, g, base_lrs[g])
  end
  for _, counter in ipairs(kind.counters or {}) do
    changes:set(self, counter[1], now[counter[1]])
  end
  changes:set(self, "last_epoch", now.epoch)
  set_rates(self, rates, base_lrs, changes)
  if kind.set_others then kind.set_others(self, now, changes) end
  return rates
end

--- Moves on by one epoch.
function Scheduler:step(...)
  local kind, changes = kind_of(self, "step"), Changes()
  if not kind.argument and select("#", ...) > 0 then fail(kind.name, "step takes no arguments") end
  local argument = kind.argument and arguments.read(kind.name, { kind.argument }, ...)[kind.argument[1]]
  local _ <close> = assignments.pause()
  advance(self, changes, argument)
  changes:set(owner_of(self.optimizer), "restored", false)
  changes:commit()
  replay.use(self)
  if replay.is_recording() then
    local given = { argument }
    replay.add(nil, function() Scheduler.step(self, table.unpack(given)) end)
  end
end

--- The rate that each group was last given.
function Scheduler:get_last_lr()
  kind_of(self, "get_last_lr")
  return listing.of(copy(self._last_lr))
end

--- Neither the optimizer nor LambdaLR's functions.
function Scheduler:state_dict()
  local saved = read_fields(kind_of(self, "state_dict"), self)
  saved.last_epoch, saved.base_lrs, saved._last_lr = self.last_epoch, base_rates(self), {}
  for g, group in ipairs(self.optimizer.param_groups) do
    saved._last_lr[g] = self._last_lr[g] or group.lr
  end
  saved._schedulers = self._schedulers and map(self._schedulers, Scheduler.state_dict)
  return listing.of(saved)
end

local function is_rates(value, count)
  if type(value) ~= "table" or #value ~= count then return false end
  for g = 1, count do
    if type(value[g]) ~= "number" then return false end
  end
  return true
end

--- Notes the changes that restore a scheduler's own fields, and those of its parts.
local function restore(self, saved, changes)
  local kind, count, parts = kinds[self], #self.optimizer.param_groups, self._schedulers or {}
  local whole = type(saved) == "table"
    and math.type(saved.last_epoch) == "integer"
    and is_rates(saved.base_lrs, count)
    and is_rates(saved._last_lr, count)
    and #parts == (type(saved._schedulers) == "table" and #saved._schedulers or 0)
  if not whole then fail("load_state_dict", "expected the state of a %s with %d parameter groups", kind.name, count) end
  local now = read_fields(kind, saved)
  for _, name in ipairs(all_settings) do
    if now[name] == nil and saved[name] ~= nil then
      fail("load_state_dict", "the state has a %s, so it is not a %s's", name, kind.name)
    end
  end
  for name, value in pairs(now) do
    changes:set(self, name, value)
  end
  changes:set(self, "last_epoch", saved.last_epoch)
  changes:set(self, "base_lrs", copy(saved.base_lrs))
  changes:set(self, "_last_lr", copy(saved._last_lr))
  now.epoch = saved.last_epoch
  for i, part in ipairs(parts) do
    restore(part, saved._schedulers[i], changes)
  end
  if kind.set_others then kind.set_others(self, now, changes) end
end

--- Takes what `state_dict` gave, and sets the optimizer's rates to match unless it has just restored its own. Nothing
--- changes when it fails.
function Scheduler:load_state_dict(saved)
  kind_of(self, "load_state_dict")
  local changes = Changes()
  restore(self, saved, changes)
  set_rates(self, copy(saved._last_lr), saved.base_lrs, changes, true)
  changes:commit()
end

local scheduler = { LAST_EPOCH = { "last_epoch", arguments.integer(-1), -1 } }

--- Makes a kind of scheduler known, and returns it.
---@param kind tocha.optim.Schedule
---@return tocha.optim.Schedule
function scheduler.define(kind)
  table.move(arguments.names(kind.settings), 1, #kind.settings, #all_settings + 1, all_settings)
  return kind
end

---@param name string the scheduler's
---@return table[] groups
function scheduler.groups_of(name, optimizer)
  return owner_of(optimizer) and optimizer.param_groups
    or fail(name, "expected an optimizer, got %s", describe(optimizer))
end

--- Makes a scheduler of `self`, which has the settings, and may have its own `base_lrs` to start from. A `last_epoch`
--- other than -1 resumes an optimizer whose groups have their `initial_lr`.
---@param kind tocha.optim.Schedule
---@return table
function scheduler.start(kind, optimizer, self)
  local changes, own_bases = Changes(), self.base_lrs
  self.optimizer, self.base_lrs = optimizer, {}
  for g, group in ipairs(scheduler.groups_of(kind.name, optimizer)) do
    self.base_lrs[g] = own_bases and own_bases[g] or group.initial_lr or self.last_epoch == -1 and group.lr
    if not self.base_lrs[g] then
      fail(kind.name, "group %d has no initial_lr to resume from; load the optimizer's state first", g)
    end
  end
  kinds[setmetatable(self, Scheduler)] = kind
  advance(self, changes)
  changes:commit()
  return self
end

--- A scheduler's kind, or nil for any other value.
---@param value any
---@return tocha.optim.Schedule?
function scheduler.kind_of(value) return kinds[value] end

return scheduler
