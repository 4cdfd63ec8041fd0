-- tocha.optim.
local optimizer = require "tocha.optim.optimizer"

---@type table<string, table|function>
local optim = { lr_scheduler = require("tocha.optim.lr_scheduler").constructors }

for name, rule in pairs(require "tocha.optim.rules") do
  optim[name] = optimizer.constructor(rule)
end

return optim
