-- Schedules for an optimizer's learning rates. As in PyTorch, StepLR and CosineAnnealingLR scale the rate that they
-- find, so they combine with each other and with changes made by hand.
local arguments = require "tocha.arguments"
local is_optimizer = require("tocha.optim.optimizer").is_optimizer

local describe, fail = arguments.describe, arguments.fail

local Scheduler = {}
Scheduler.__index = Scheduler

--- For each scheduler: its name, the names of its settings, and `rate(self, epoch, lr, g)` for group g.
local kinds = setmetatable({}, { __mode = "k" })

local function kind_of(self, method)
  return kinds[self] or fail(method, "call it on a scheduler, with a colon: scheduler:%s()", method)
end

local function copy(list) return table.move(list, 1, #list, 1, {}) end

local function set_rates(self, rates)
  self._last_lr = rates
  for g, rate in ipairs(rates) do
    local group = self.optimizer.param_groups[g]
    group.lr, group.initial_lr = rate, group.initial_lr or self.base_lrs[g]
  end
end

--- Moves on by one epoch.
function Scheduler:step(...)
  local kind, rates = kind_of(self, "step"), {}
  if select("#", ...) > 0 then fail(kind.name, "step takes no arguments") end
  for g, group in ipairs(self.optimizer.param_groups) do
    -- A group that was added later starts from the rate that it came with.
    self.base_lrs[g] = self.base_lrs[g] or group.initial_lr or group.lr
    rates[g] = kind.rate(self, self.last_epoch + 1, group.lr, g)
  end
  self.last_epoch = self.last_epoch + 1
  set_rates(self, rates)
end

--- The rate that each group was last given.
function Scheduler:get_last_lr()
  kind_of(self, "get_last_lr")
  return copy(self._last_lr)
end

--- Numbers alone: neither the optimizer nor LambdaLR's functions.
function Scheduler:state_dict()
  local saved = {}
  for _, name in ipairs(kind_of(self, "state_dict").settings) do
    saved[name] = self[name]
  end
  saved.last_epoch, saved.base_lrs, saved._last_lr = self.last_epoch, copy(self.base_lrs), copy(self._last_lr)
  return saved
end

local function is_rates(value, count)
  if type(value) ~= "table" or #value ~= count then return false end
  for g = 1, count do
    if type(value[g]) ~= "number" then return false end
  end
  return true
end

--- Takes what `state_dict` gave, and sets the optimizer's rates to match. Nothing changes when it fails.
function Scheduler:load_state_dict(saved)
  local kind, count = kind_of(self, "load_state_dict"), #self.optimizer.param_groups
  local whole = type(saved) == "table"
    and math.type(saved.last_epoch) == "integer"
    and is_rates(saved.base_lrs, count)
    and is_rates(saved._last_lr, count)
  if not whole then fail("load_state_dict", "expected the state of a %s with %d parameter groups", kind.name, count) end
  local settings = kind.read(saved)
  for _, name in ipairs(kind.settings) do
    self[name] = settings[name]
  end
  self.last_epoch, self.base_lrs = saved.last_epoch, copy(saved.base_lrs)
  set_rates(self, copy(saved._last_lr))
end

local function number(name, given, key, default)
  local value = given[key] == nil and default or given[key]
  if type(value) ~= "number" or value ~= value then fail(name, "%s must be a number, not %s", key, describe(value)) end
  return value
end

local function count(name, given, key)
  local value = type(given[key]) == "number" and math.tointeger(given[key])
  if not value or value < 1 then fail(name, "%s must be an integer from 1 up, not %s", key, describe(given[key])) end
  return value
end

--- A `last_epoch` other than -1 resumes an optimizer whose groups have their `initial_lr`.
local function start(kind, optimizer, self, last_epoch)
  if not is_optimizer(optimizer) then fail(kind.name, "expected an optimizer, got %s", describe(optimizer)) end
  self.optimizer, self.base_lrs = optimizer, {}
  self.last_epoch = last_epoch == nil and -1 or type(last_epoch) == "number" and math.tointeger(last_epoch)
  if not self.last_epoch or self.last_epoch < -1 then fail(kind.name, "last_epoch must be an integer from -1 up") end
  for g, group in ipairs(optimizer.param_groups) do
    self.base_lrs[g] = group.initial_lr or self.last_epoch == -1 and group.lr
    if not self.base_lrs[g] then
      fail(kind.name, "group %d has no initial_lr to resume from; load the optimizer's state first", g)
    end
  end
  kinds[setmetatable(self, Scheduler)] = kind
  self:step()
  return self
end

local function constructor(kind)
  return function(optimizer, ...)
    local given = arguments.options(kind.name, { kind.settings[1], kind.settings[2], "last_epoch" }, ...)
    return start(kind, optimizer, kind.read(given), given.last_epoch)
  end
end

local lr_scheduler = {}

lr_scheduler.StepLR = constructor {
  name = "StepLR",
  settings = { "step_size", "gamma" },
  read = function(given)
    return { step_size = count("StepLR", given, "step_size"), gamma = number("StepLR", given, "gamma", 0.1) }
  end,
  rate = function(self, epoch, lr) return epoch > 0 and epoch % self.step_size == 0 and lr * self.gamma or lr end,
}

local function cosine_rate(self, epoch, lr, g)
  local function height(at) return (1 + math.cos(math.pi * at / self.T_max)) / 2 end
  local range = self.base_lrs[g] - self.eta_min
  if epoch == 0 then return lr end
  if not self._last_lr then return self.eta_min + range * height(epoch) end
  -- From the bottom there is nothing to scale.
  if (epoch - 1 - self.T_max) % (2 * self.T_max) == 0 then return lr + range * height(epoch) end
  return self.eta_min + (lr - self.eta_min) * height(epoch) / height(epoch - 1)
end

lr_scheduler.CosineAnnealingLR = constructor {
  name = "CosineAnnealingLR",
  settings = { "T_max", "eta_min" },
  read = function(given)
    return {
      T_max = count("CosineAnnealingLR", given, "T_max"),
      eta_min = number("CosineAnnealingLR", given, "eta_min", 0),
    }
  end,
  rate = cosine_rate,
}

local LAMBDA = { name = "LambdaLR", settings = {}, read = function() return {} end }

function LAMBDA.rate(self, epoch, _, g)
  if not self.lr_lambdas[g] then fail("LambdaLR", "group %d was added later; append its function to lr_lambdas", g) end
  local factor = self.lr_lambdas[g](epoch)
  if type(factor) ~= "number" then fail("LambdaLR", "lr_lambda must return a number, not %s", describe(factor)) end
  return self.base_lrs[g] * factor
end

--- Scales the first rates by `lr_lambda(epoch)`, from epoch 0. It may be a sequence with a function for each group.
---@param optimizer table
---@return table
function lr_scheduler.LambdaLR(optimizer, ...)
  local given, lambdas = arguments.options("LambdaLR", { "lr_lambda", "last_epoch" }, ...), {}
  for g = 1, is_optimizer(optimizer) and #optimizer.param_groups or 0 do
    local is_list = type(given.lr_lambda) == "table"
      and not arguments.is_callable(given.lr_lambda)
      and #given.lr_lambda == #optimizer.param_groups
    lambdas[g] = is_list and given.lr_lambda[g] or given.lr_lambda
    if not arguments.is_callable(lambdas[g]) then
      fail("LambdaLR", "lr_lambda must be a function, or one for each parameter group")
    end
  end
  return start(LAMBDA, optimizer, { lr_lambdas = lambdas }, given.last_epoch)
end

return lr_scheduler
