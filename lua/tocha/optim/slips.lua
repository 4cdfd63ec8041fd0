-- Refuses fields that look like settings but that nothing would read, such as `optimizer.lr` or `group.learning_rate`.
-- Any other field is the program's own.
local fail = require("tocha.support.arguments").fail

local slips = {}

local function spelling(key) return type(key) == "string" and key:lower():gsub("_", "") end

--- The setting that each spelling stands for.
local MEANT = {}
for setting, others in pairs {
  lr = "learningrate rate lrs lastlr",
  betas = "beta beta1 beta2",
  eps = "epsilon",
  weight_decay = "wd decay",
  params = "parameters",
  lr_lambdas = "lrlambda",
  base_lrs = "baselr",
  last_epoch = "epoch",
} do
  for other in (spelling(setting) .. " " .. others):gmatch("%S+") do
    MEANT[other] = setting
  end
end

--- Only a scheduler has these. On an optimizer or a group, a program that schedules by hand keeps its own under them.
local OF_SCHEDULERS = { base_lrs = true, last_epoch = true }

--- Adds the name of a setting of some optimizer or scheduler.
---@param name string
function slips.know(name) MEANT[spelling(name)] = name end

--- The setting that a key looks like, if any.
---@return string?
function slips.meant(key) return MEANT[spelling(key)] end

--- Raises if `key` looks like a setting. `settings` are those that there are, and `place` is the code for their table.
---@param name string the optimizer or scheduler
---@param settings string[]
---@param place string
function slips.refuse(name, key, settings, place)
  local meant = slips.meant(key)
  if not meant then return end
  for _, setting in ipairs(settings) do
    if setting == meant then fail(name, "nothing reads %s here; use %s.%s", key, place, meant) end
  end
  if OF_SCHEDULERS[meant] then return end
  fail(name, "there is no setting %s; %s has %s", key, place, table.concat(settings, ", "))
end

return slips
