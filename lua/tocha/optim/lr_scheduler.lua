-- Schedules for an optimizer's learning rates. As in PyTorch, StepLR and CosineAnnealingLR scale the rate that they
-- find, so they combine with each other and with changes made by hand.
--
-- An optimizer's own `load_state_dict` knows the rates best, since several schedulers may have had a hand in them. So
-- until the run goes on, it keeps for each group the `rate` that is `restored`, and the last one that was `seen` there.
local Changes = require "tocha.optim.changes"
local arguments = require "tocha.support.arguments"
local assignments = require "tocha.optim.assignments"
local guard = require "tocha.optim.guard"
local map = require "tocha.support.map"
local owner_of = require("tocha.optim.optimizer").owner_of
local replay = require "tocha.support.replay"
local slips = require "tocha.support.slips"

local describe, fail = arguments.describe, arguments.fail

local Scheduler = {}
Scheduler.__index = Scheduler

--- For each scheduler: its `name`, its `settings` as a signature, and
--- `rate(self, settings, epoch, lr, base_lr, g)` for group g.
local kinds = setmetatable({}, { __mode = "k" })

local ALL_SETTINGS = { "step_size", "gamma", "T_max", "eta_min" }
local LAST_EPOCH = { "last_epoch", arguments.integer(-1), -1 }

local function kind_of(self, method) return kinds[self] or slips.missing_colon(method, "a scheduler", "scheduler") end

local function copy(list) return table.move(list, 1, #list, 1, {}) end

function Scheduler:__newindex(key, value)
  local kind = kind_of(self, "step")
  if guard.meant(key) == "lr" then guard.refuse(kind.name, key, { "lr" }, "optimizer.param_groups[i]") end
  local names = arguments.names(kind.settings)
  guard.refuse(kind.name, key, { "last_epoch", "base_lrs", names[1] or "lr_lambdas", names[2] }, "scheduler")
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
    changes:set(group, "initial_lr", group.initial_lr or base_lrs[g])
  end
end

--- Gives the changes that move on by one epoch.
local function advance(self, kind)
  if math.type(self.last_epoch) ~= "integer" then fail(kind.name, "last_epoch must be an integer from -1 up") end
  local settings = arguments.read_fields(kind.name, kind.settings, self)
  local changes, base_lrs, rates = Changes(), base_rates(self), {}
  for g, group in ipairs(self.optimizer.param_groups) do
    local lr = arguments.check(kind.name, "lr", arguments.NUMBER, group.lr)
    rates[g] = kind.rate(self, settings, self.last_epoch + 1, lr, base_lrs[g], g)
  end
  for g = #self.base_lrs + 1, #base_lrs do
    changes:set(self.base_lrs, g, base_lrs[g])
  end
  changes:set(self, "last_epoch", self.last_epoch + 1)
  set_rates(self, rates, base_lrs, changes)
  return changes
end

--- Moves on by one epoch.
function Scheduler:step(...)
  local kind = kind_of(self, "step")
  if select("#", ...) > 0 then fail(kind.name, "step takes no arguments") end
  local _ <close> = assignments.pause()
  local changes = advance(self, kind)
  changes:set(owner_of(self.optimizer), "restored", false)
  changes:commit()
  replay.use(self)
  if replay.is_recording() then replay.add(nil, function() Scheduler.step(self) end) end
end

--- The rate that each group was last given.
function Scheduler:get_last_lr()
  kind_of(self, "get_last_lr")
  return copy(self._last_lr)
end

--- Numbers alone: neither the optimizer nor LambdaLR's functions.
function Scheduler:state_dict()
  local saved = {}
  for _, name in ipairs(arguments.names(kind_of(self, "state_dict").settings)) do
    saved[name] = self[name]
  end
  saved.last_epoch, saved.base_lrs, saved._last_lr = self.last_epoch, base_rates(self), {}
  for g, group in ipairs(self.optimizer.param_groups) do
    saved._last_lr[g] = self._last_lr[g] or group.lr
  end
  return saved
end

local function is_rates(value, count)
  if type(value) ~= "table" or #value ~= count then return false end
  for g = 1, count do
    if type(value[g]) ~= "number" then return false end
  end
  return true
end

--- Takes what `state_dict` gave, and sets the optimizer's rates to match unless it has just restored its own. Nothing
--- changes when it fails.
function Scheduler:load_state_dict(saved)
  local kind, count = kind_of(self, "load_state_dict"), #self.optimizer.param_groups
  local whole = type(saved) == "table"
    and math.type(saved.last_epoch) == "integer"
    and is_rates(saved.base_lrs, count)
    and is_rates(saved._last_lr, count)
  if not whole then fail("load_state_dict", "expected the state of a %s with %d parameter groups", kind.name, count) end
  local changes, settings = Changes(), arguments.read_fields(kind.name, kind.settings, saved)
  for _, name in ipairs(ALL_SETTINGS) do
    if settings[name] then
      changes:set(self, name, settings[name])
    elseif saved[name] ~= nil then
      fail("load_state_dict", "the state has a %s, so it is not a %s's", name, kind.name)
    end
  end
  changes:set(self, "last_epoch", saved.last_epoch)
  changes:set(self, "base_lrs", copy(saved.base_lrs))
  set_rates(self, copy(saved._last_lr), saved.base_lrs, changes, true)
  changes:commit()
end

--- A `last_epoch` other than -1 resumes an optimizer whose groups have their `initial_lr`.
local function start(kind, optimizer, self)
  if not owner_of(optimizer) then fail(kind.name, "expected an optimizer, got %s", describe(optimizer)) end
  self.optimizer, self.base_lrs = optimizer, {}
  for g, group in ipairs(optimizer.param_groups) do
    self.base_lrs[g] = group.initial_lr or self.last_epoch == -1 and group.lr
    if not self.base_lrs[g] then
      fail(kind.name, "group %d has no initial_lr to resume from; load the optimizer's state first", g)
    end
  end
  kinds[setmetatable(self, Scheduler)] = kind
  advance(self, kind):commit()
  return self
end

local function constructor(kind)
  local signature = copy(kind.settings)
  table.insert(signature, LAST_EPOCH)
  return function(optimizer, ...) return start(kind, optimizer, arguments.read(kind.name, signature, ...)) end
end

local lr_scheduler = {}

local function step_rate(self, settings, epoch, lr, base_lr)
  if epoch == 0 or epoch % settings.step_size ~= 0 then return lr end
  -- An optimizer that is resumed by `last_epoch` may have been saved with this epoch's rate already.
  local due = base_lr * settings.gamma ^ (epoch // settings.step_size)
  return not self._last_lr and math.abs(lr - due) <= 1e-9 * due and lr or lr * settings.gamma
end

lr_scheduler.StepLR = constructor {
  name = "StepLR",
  settings = { { "step_size", arguments.COUNT }, { "gamma", arguments.NUMBER, 0.1 } },
  rate = step_rate,
}

local function cosine_rate(self, settings, epoch, lr, base_lr)
  local T_max, eta_min = settings.T_max, settings.eta_min
  local function height(at) return (1 + math.cos(math.pi * at / T_max)) / 2 end
  local range = base_lr - eta_min
  if epoch == 0 then return lr end
  if not self._last_lr then return eta_min + range * height(epoch) end
  -- From the bottom there is nothing to scale.
  if (epoch - 1 - T_max) % (2 * T_max) == 0 then return lr + range * height(epoch) end
  return eta_min + (lr - eta_min) * height(epoch) / height(epoch - 1)
end

lr_scheduler.CosineAnnealingLR = constructor {
  name = "CosineAnnealingLR",
  settings = { { "T_max", arguments.COUNT }, { "eta_min", arguments.NUMBER, 0 } },
  rate = cosine_rate,
}

local LAMBDA = { name = "LambdaLR", settings = {} }
local LAMBDA_SIGNATURE = { { "lr_lambda", arguments.ANY, optional = true }, LAST_EPOCH }

function LAMBDA.rate(self, _, epoch, _, base_lr, g)
  if not self.lr_lambdas[g] then fail("LambdaLR", "group %d was added later; append its function to lr_lambdas", g) end
  local factor = self.lr_lambdas[g](epoch)
  if type(factor) ~= "number" then fail("LambdaLR", "lr_lambda must return a number, not %s", describe(factor)) end
  return base_lr * factor
end

--- Scales the first rates by `lr_lambda(epoch)`, from epoch 0. It may be a sequence with a function for each group.
---@param optimizer table
---@return table
function lr_scheduler.LambdaLR(optimizer, ...)
  local given, lambdas = arguments.read("LambdaLR", LAMBDA_SIGNATURE, ...), {}
  for g = 1, owner_of(optimizer) and #optimizer.param_groups or 0 do
    local is_list = type(given.lr_lambda) == "table"
      and not arguments.is_callable(given.lr_lambda)
      and #given.lr_lambda == #optimizer.param_groups
    lambdas[g] = is_list and given.lr_lambda[g] or given.lr_lambda
    if not arguments.is_callable(lambdas[g]) then
      fail("LambdaLR", "lr_lambda must be a function, or one for each parameter group")
    end
  end
  return start(LAMBDA, optimizer, { lr_lambdas = lambdas, last_epoch = given.last_epoch })
end

---@param value any
---@return boolean
function lr_scheduler.is_scheduler(value) return kinds[value] ~= nil end

return lr_scheduler
