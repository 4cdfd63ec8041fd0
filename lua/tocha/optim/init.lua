-- tocha.optim: optimizers, schedules for their learning rates, and averages of weights.
local lazy = require "tocha.support.lazy"

local optim = lazy.functions("tocha.optim.optimizer", { "SGD", "Adam", "AdamW", "RMSprop", "Adagrad" })
optim.LBFGS = lazy.fn "tocha.optim.lbfgs"
lazy.classes(optim, { "tocha.optim.custom" })

optim.lr_scheduler = lazy.functions("tocha.optim.lr_scheduler", {
  "StepLR",
  "MultiStepLR",
  "ExponentialLR",
  "LinearLR",
  "ConstantLR",
  "CosineAnnealingLR",
  "CosineAnnealingWarmRestarts",
  "OneCycleLR",
  "LambdaLR",
  "ReduceLROnPlateau",
  "SequentialLR",
})

optim.swa_utils = lazy.functions(
  "tocha.optim.averaging",
  { "get_swa_avg_fn", "get_swa_multi_avg_fn", "get_ema_avg_fn", "get_ema_multi_avg_fn", "update_bn" }
)
lazy.classes(optim.swa_utils, { "tocha.optim.averaging" })

return optim
