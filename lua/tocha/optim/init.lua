-- tocha.optim: optimizers, and schedules for their learning rates.
local lazy = require "tocha.support.lazy"

local optim = lazy.functions("tocha.optim.optimizer", { "SGD", "Adam", "AdamW", "RMSprop" })
optim.lr_scheduler = lazy.functions("tocha.optim.lr_scheduler", { "StepLR", "CosineAnnealingLR", "LambdaLR" })

return optim
