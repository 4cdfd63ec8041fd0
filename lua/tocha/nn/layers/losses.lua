-- The common losses of nn.functional, as modules.
local arguments = require "tocha.support.arguments"
local loss = require "tocha.nn.layers.loss"

local WEIGHT, SIZE_AVERAGE, REDUCE, REDUCTION = loss.WEIGHT, loss.SIZE_AVERAGE, loss.REDUCE, loss.REDUCTION
local IGNORE_INDEX = { "ignore_index", arguments.INTEGER, -100 }

local losses = {}

local function define(name, ...) losses[name] = loss.define(name, ...) end

define(
  "CrossEntropyLoss",
  "cross_entropy",
  { WEIGHT, SIZE_AVERAGE, IGNORE_INDEX, REDUCE, REDUCTION, { "label_smoothing", arguments.FRACTION, 0 } }
)
define("NLLLoss", "nll_loss", { WEIGHT, SIZE_AVERAGE, IGNORE_INDEX, REDUCE, REDUCTION })
define("MSELoss", "mse_loss", { SIZE_AVERAGE, REDUCE, REDUCTION })
define("L1Loss", "l1_loss", { SIZE_AVERAGE, REDUCE, REDUCTION })
define("SmoothL1Loss", "smooth_l1_loss", { SIZE_AVERAGE, REDUCE, REDUCTION, { "beta", arguments.NONNEGATIVE, 1 } })
define("BCELoss", "binary_cross_entropy", { WEIGHT, SIZE_AVERAGE, REDUCE, REDUCTION })
define(
  "BCEWithLogitsLoss",
  "binary_cross_entropy_with_logits",
  { WEIGHT, SIZE_AVERAGE, REDUCE, REDUCTION, { "pos_weight", arguments.TENSOR, optional = true, kept = false } }
)

return losses
