-- Schedules for an optimizer's learning rates. As in PyTorch, most scale the rate that they find, so they combine with
-- each other and with changes made by hand.
local arguments = require "tocha.support.arguments"
local map = require "tocha.support.map"
local scheduler = require "tocha.optim.scheduler"

local describe, fail = arguments.describe, arguments.fail
local COUNT, FLAG, FRACTION, NUMBER, SIZE =
  arguments.COUNT, arguments.FLAG, arguments.FRACTION, arguments.NUMBER, arguments.SIZE

local lr_scheduler = {}

--- Defines a kind and its constructor. `prepare(self, groups)` may check or complete the settings.
---@param kind tocha.optim.Schedule
---@param prepare? function
---@param signature? tocha.Setting[] if the constructor takes more or other than the settings and `last_epoch`
local function define(kind, prepare, signature)
  signature = signature
    or table.move({ scheduler.LAST_EPOCH }, 1, 1, #kind.settings + 1, { table.unpack(kind.settings) })
  scheduler.define(kind)
  lr_scheduler[kind.name] = function(optimizer, ...)
    local self = arguments.read(kind.name, signature, ...)
    if prepare then prepare(self, scheduler.groups_of(kind.name, optimizer)) end
    return scheduler.start(kind, optimizer, self)
  end
end

--- A copy of a sequence of values of one type.
local function sequence_of(wanted, each)
  local function read(values)
    if type(values) ~= "table" then return nil end
    local list = map(values, each.read)
    for i = 1, #values do
      if list[i] == nil then return nil end
    end
    return list
  end
  return { wanted = wanted, read = read }
end

local EPOCHS = sequence_of("a sequence of integers from 0", SIZE)
local NUMBERS = sequence_of("", NUMBER)
local PER_GROUP = {
  wanted = "a number, or a sequence with one for each parameter group",
  read = function(value) return NUMBER.read(value) or NUMBERS.read(value) end,
}

--- What a PER_GROUP setting has for group g.
local function for_group(self, now, name, g)
  local value, count = now[name], #self.optimizer.param_groups
  if type(value) ~= "table" then return value end
  if #value == count then return value[g] end
  return fail(scheduler.kind_of(self).name, "%s has %d numbers for %d parameter groups", name, #value, count)
end

--- Defines a schedule that alone would multiply the base rate by `factor(now, epoch)`. Where that may underflow,
--- `ratio(now)` is what it multiplies the last rate by.
local function define_scaling(name, settings, factor, ratio)
  local function rate(self, now, lr, base_lr)
    local share = factor(now, now.epoch)
    if now.epoch == 0 then return share == 1 and lr or lr * share end
    -- An optimizer that is resumed by `last_epoch` may have been saved with this epoch's rate already.
    if not self._last_lr and math.abs(lr - base_lr * share) <= 1e-9 * base_lr * share then return lr end
    if ratio then return lr * ratio(now) end
    local before = factor(now, now.epoch - 1)
    return share == before and lr or before == 0 and base_lr * share or lr * (share / before)
  end
  define { name = name, settings = settings, rate = rate }
end

local GAMMA, TOTAL_ITERS = { "gamma", NUMBER, 0.1 }, { "total_iters", SIZE, 5 }

define_scaling(
  "StepLR",
  { { "step_size", COUNT }, GAMMA },
  function(now, epoch) return now.gamma ^ (epoch // now.step_size) end,
  function(now) return now.epoch % now.step_size == 0 and now.gamma or 1 end
)

local function count_up_to(milestones, epoch)
  local count = 0
  for _, milestone in ipairs(milestones) do
    count = count + (milestone <= epoch and 1 or 0)
  end
  return count
end

define_scaling(
  "MultiStepLR",
  { { "milestones", EPOCHS }, GAMMA },
  function(now, epoch) return now.gamma ^ count_up_to(now.milestones, epoch) end,
  function(now)
    local reached = count_up_to(now.milestones, now.epoch) - count_up_to(now.milestones, now.epoch - 1)
    return now.gamma ^ reached
  end
)

define_scaling(
  "ExponentialLR",
  { { "gamma", NUMBER } },
  function(now, epoch) return now.gamma ^ epoch end,
  function(now) return now.gamma end
)

define_scaling(
  "ConstantLR",
  { { "factor", FRACTION, 1 / 3 }, TOTAL_ITERS },
  function(now, epoch) return epoch < now.total_iters and now.factor or 1 end
)

define_scaling(
  "LinearLR",
  { { "start_factor", FRACTION, 1 / 3 }, { "end_factor", FRACTION, 1 }, TOTAL_ITERS },
  function(now, epoch)
    if epoch >= now.total_iters then return now.end_factor end
    return now.start_factor + (now.end_factor - now.start_factor) * epoch / now.total_iters
  end
)

--- Half a cosine, from 1 at the start to 0 at `length`.
local function height(at, length) return (1 + math.cos(math.pi * at / length)) / 2 end

local ETA_MIN = { "eta_min", NUMBER, 0 }

local function cosine_rate(self, now, lr, base_lr)
  local epoch, T_max, eta_min = now.epoch, now.T_max, now.eta_min
  local range = base_lr - eta_min
  if epoch == 0 then return lr end
  if not self._last_lr then return eta_min + range * height(epoch, T_max) end
  -- From the bottom there is nothing to scale.
  if (epoch - 1 - T_max) % (2 * T_max) == 0 then return lr + range * height(epoch, T_max) end
  return eta_min + (lr - eta_min) * height(epoch, T_max) / height(epoch - 1, T_max)
end

define { name = "CosineAnnealingLR", settings = { { "T_max", COUNT }, ETA_MIN }, rate = cosine_rate }

--- `T_cur` is the time since the last restart, and `T_i` that between restarts. A given epoch may have a fraction.
local function count_restarts(now, epoch)
  local is_next = not epoch and now.epoch > 0 and now.T_i > 0
  local at, length = is_next and now.T_cur + 1 or epoch or now.epoch, is_next and now.T_i or now.T_0
  if now.T_mult == 1 then at = at % length end
  while at >= length do
    at, length = at - length, length * now.T_mult
  end
  now.epoch, now.T_cur, now.T_i = math.floor(epoch or now.epoch), at, length
end

define {
  name = "CosineAnnealingWarmRestarts",
  settings = { { "T_0", COUNT }, { "T_mult", COUNT, 1 }, ETA_MIN },
  counters = { { "T_cur", NUMBER, 0 }, { "T_i", SIZE, 0 } },
  argument = { "epoch", arguments.number("a number from 0", 0, 2 ^ 53), optional = true },
  count = count_restarts,
  rate = function(_, now, _, base_lr) return now.eta_min + (base_lr - now.eta_min) * height(now.T_cur, now.T_i) end,
}

--- Where one cycle is: it goes from `first` to `peak`, with three phases back to `first`, and then to `last`.
local function along_cycle(now, first, peak, last)
  local top, start, finish, from, to = now.pct_start * now.total_steps - 1, 0, now.total_steps - 1, peak, last
  if now.epoch <= top then
    finish, from, to = top, first, peak
  elseif now.three_phase and now.epoch <= 2 * top then
    start, finish, to = top, 2 * top, first
  else
    start, from = now.three_phase and 2 * top or top, now.three_phase and first or peak
  end
  if finish == start then return to end
  local at, length = now.epoch - start, finish - start
  return to + (from - to) * (now.anneal_strategy == "cos" and height(at, length) or 1 - at / length)
end

local POSITIVE = arguments.number("a number above 0", 2 ^ -1074, math.huge)

local ONE_CYCLE = {
  name = "OneCycleLR",
  settings = {
    { "max_lr", PER_GROUP },
    { "total_steps", COUNT, optional = true },
    { "epochs", COUNT, optional = true },
    { "steps_per_epoch", COUNT, optional = true },
    { "pct_start", FRACTION, 0.3 },
    { "anneal_strategy", arguments.one_of("cos", "linear"), "cos" },
    { "cycle_momentum", FLAG, true },
    { "base_momentum", PER_GROUP, 0.85 },
    { "max_momentum", PER_GROUP, 0.95 },
    { "div_factor", POSITIVE, 25 },
    { "final_div_factor", POSITIVE, 1e4 },
    { "three_phase", FLAG, false },
  },
}

function ONE_CYCLE.rate(self, now, _, _, g)
  if now.epoch > now.total_steps then fail("OneCycleLR", "it has already taken its %d total_steps", now.total_steps) end
  local peak = for_group(self, now, "max_lr", g)
  return along_cycle(now, peak / now.div_factor, peak, peak / now.div_factor / now.final_div_factor)
end

--- The momentum is least when the rate is greatest.
function ONE_CYCLE.set_others(self, now, changes)
  for g, group in ipairs(now.cycle_momentum and self.optimizer.param_groups or {}) do
    local most = for_group(self, now, "max_momentum", g)
    local momentum = along_cycle(now, most, for_group(self, now, "base_momentum", g), most)
    if group.betas then
      changes:set(group, "betas", { momentum, table.unpack(group.betas, 2) })
    elseif group.momentum then
      changes:set(group, "momentum", momentum)
    else
      fail("OneCycleLR", "the optimizer has no momentum or betas to cycle; give it {cycle_momentum = false}")
    end
  end
end

define(ONE_CYCLE, function(self, groups)
  self.total_steps = self.total_steps or self.epochs and self.steps_per_epoch and self.epochs * self.steps_per_epoch
  if not self.total_steps then fail("OneCycleLR", "it needs total_steps, or both epochs and steps_per_epoch") end
  self.base_lrs = map(groups, function(_, g)
    local peak = type(self.max_lr) == "table" and (self.max_lr[g] or 0) or self.max_lr
    return peak / self.div_factor
  end)
end)

local LAMBDA = { name = "LambdaLR", settings = {} }

function LAMBDA.rate(self, now, _, base_lr, g)
  if not self.lr_lambdas[g] then fail("LambdaLR", "group %d was added later; append its function to lr_lambdas", g) end
  local factor = self.lr_lambdas[g](now.epoch)
  if type(factor) ~= "number" then fail("LambdaLR", "lr_lambda must return a number, not %s", describe(factor)) end
  return base_lr * factor
end

define(LAMBDA, function(self, groups)
  local given = self.lr_lambda
  local is_list = type(given) == "table" and not arguments.is_callable(given) and #given == #groups
  self.lr_lambda, self.lr_lambdas = nil, {}
  for g = 1, #groups do
    self.lr_lambdas[g] = is_list and given[g] or given
    if not arguments.is_callable(self.lr_lambdas[g]) then
      fail("LambdaLR", "lr_lambda must be a function, or one for each parameter group")
    end
  end
end, { { "lr_lambda", arguments.ANY, optional = true }, scheduler.LAST_EPOCH })

--- Any number, NaN too, or a tensor of one.
local METRIC = {
  wanted = "a number, such as the validation loss",
  read = function(value)
    if arguments.is_live_tensor(value) and value:numel() == 1 then value = value:item() end
    return math.type(value) and value or nil
  end,
}

local PLATEAU = {
  name = "ReduceLROnPlateau",
  settings = {
    { "mode", arguments.one_of("min", "max"), "min" },
    { "factor", arguments.number("a number from 0 up to but not including 1", 0, 1 - 2 ^ -53), 0.1 },
    { "patience", SIZE, 10 },
    { "threshold", NUMBER, 1e-4 },
    { "threshold_mode", arguments.one_of("rel", "abs"), "rel" },
    { "cooldown", SIZE, 0 },
    { "min_lr", PER_GROUP, 0 },
    { "eps", arguments.NONNEGATIVE, 1e-8 },
  },
  counters = { { "best", NUMBER, 0 }, { "num_bad_epochs", SIZE, 0 }, { "cooldown_counter", SIZE, 0 } },
  argument = { "metrics", METRIC },
  has_no_base = true,
}

function PLATEAU.count(now, metric)
  local sign = now.mode == "min" and -1 or 1
  if not metric then
    now.best = -sign * math.huge
    return
  end
  local bar = now.threshold_mode == "rel" and now.best * (1 + sign * now.threshold) or now.best + sign * now.threshold
  if sign * metric > sign * bar then
    now.best, now.num_bad_epochs = metric, 0
  else
    now.num_bad_epochs = now.num_bad_epochs + 1
  end
  if now.cooldown_counter > 0 then
    now.cooldown_counter, now.num_bad_epochs = now.cooldown_counter - 1, 0
  end
  now.reduces = now.num_bad_epochs > now.patience
  if now.reduces then
    now.cooldown_counter, now.num_bad_epochs = now.cooldown, 0
  end
end

function PLATEAU.rate(self, now, lr, _, g)
  local reduced = math.max(lr * now.factor, for_group(self, now, "min_lr", g))
  return now.reduces and lr - reduced > now.eps and reduced or lr
end

define(PLATEAU, function(self) self.last_epoch = -1 end, PLATEAU.settings)

local SEQUENTIAL = scheduler.define { name = "SequentialLR", settings = { { "milestones", EPOCHS } } }
local SCHEDULERS = sequence_of("a sequence of schedulers", arguments.satisfying("", scheduler.kind_of))
local SEQUENTIAL_SIGNATURE = { { "schedulers", SCHEDULERS }, SEQUENTIAL.settings[1], scheduler.LAST_EPOCH }

---@param self table
function SEQUENTIAL.delegate(self, now)
  local passed = count_up_to(now.milestones, now.epoch)
  return self._schedulers[passed + 1], now.epoch == (now.milestones[passed] or 0)
end

--- A `last_epoch` is reached by going through the epochs before it.
---@param optimizer table
---@return table
function lr_scheduler.SequentialLR(optimizer, ...)
  local name, o = "SequentialLR", arguments.read("SequentialLR", SEQUENTIAL_SIGNATURE, ...)
  if #o.milestones ~= #o.schedulers - 1 then
    fail(name, "%d schedulers need a milestone between each two, not %d in all", #o.schedulers, #o.milestones)
  end
  for i, part in ipairs(o.schedulers) do
    if part.optimizer ~= optimizer then fail(name, "scheduler %d belongs to another optimizer", i) end
    if scheduler.kind_of(part) == PLATEAU then
      fail(name, "it cannot hold a ReduceLROnPlateau, whose step needs a metric")
    end
    if (o.milestones[i] or math.huge) < (o.milestones[i - 1] or 0) then
      fail(name, "the milestones must be in order")
    end
  end
  local self =
    scheduler.start(SEQUENTIAL, optimizer, { _schedulers = o.schedulers, milestones = o.milestones, last_epoch = -1 })
  for _ = 0, o.last_epoch do
    self:step()
  end
  return self
end

return lr_scheduler
