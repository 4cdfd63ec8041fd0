-- Refuses fields that look like settings but that nothing would read, such as `optimizer.lr` or `group.learning_rate`.
-- Any other field is the program's own.
local fail = require("tocha.support.arguments").fail
local rules = require "tocha.optim.rules"
local slips = require "tocha.support.slips"

local guard = {}

--- The settings of all optimizers and schedulers, each with the other words that people use for it.
local SETTINGS = {
  lr = "learning_rate rate lrs last_lr",
  betas = "beta beta1 beta2",
  eps = "epsilon",
  weight_decay = "wd decay",
  params = "parameters",
  lr_lambdas = "lr_lambda",
  base_lrs = "base_lr",
  last_epoch = "epoch",
  step_size = true,
  gamma = true,
  T_max = true,
  eta_min = true,
}
for _, rule in pairs(rules) do
  for _, setting in ipairs(rule.settings) do
    SETTINGS[setting[1]] = SETTINGS[setting[1]] or true
  end
end

--- Only a scheduler has these. On an optimizer or a group, a program that schedules by hand keeps its own under them.
local OF_SCHEDULERS = { base_lrs = true, last_epoch = true }

--- The setting that a key looks like, if any.
guard.meant = slips.matcher(SETTINGS)

--- Raises if `key` looks like a setting. `settings` are those that there are, and `place` is the code for their table.
---@param name string the optimizer or scheduler
---@param settings string[]
---@param place string
function guard.refuse(name, key, settings, place)
  local meant = guard.meant(key)
  if not meant then return end
  for _, setting in ipairs(settings) do
    if setting == meant then fail(name, "nothing reads %s here; use %s.%s", key, place, meant) end
  end
  if OF_SCHEDULERS[meant] then return end
  fail(name, "there is no setting %s; %s has %s", key, place, table.concat(settings, ", "))
end

return guard
