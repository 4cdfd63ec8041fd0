-- The losses of nn.functional, as modules that remember their settings.
local arguments = require "tocha.support.arguments"
local layer = require "tocha.nn.layers.layer"
local tensors = require "tocha.nn.tensors"
local tocha = require("tocha.core").tocha

local F = tocha.nn.functional

local WEIGHT = { "weight", arguments.TENSOR, optional = true, kept = false }
local IGNORE_INDEX = { "ignore_index", arguments.INTEGER, -100 }
local REDUCTION = { "reduction", arguments.one_of("none", "mean", "sum"), "mean" }

--- PyTorch's older way to choose the reduction, whose places in the signatures remain.
local SIZE_AVERAGE = { "size_average", arguments.FLAG, optional = true, kept = false }
local REDUCE = { "reduce", arguments.FLAG, optional = true, kept = false }

local losses = {}

local function define(name, operation, definition)
  function definition.build(self, o)
    if o.size_average ~= nil or o.reduce ~= nil then
      self.reduction = o.reduce == false and "none" or o.size_average == false and "sum" or "mean"
    end
    self.weight = o.weight and tensors.Buffer(o.weight)
    self.pos_weight = o.pos_weight and tensors.Buffer(o.pos_weight)
  end
  function definition.forward(self, input, target, surplus)
    if surplus ~= nil then arguments.fail(name, "it takes an input and a target; settings go to nn.%s{...}", name) end
    local options = {}
    for _, setting in ipairs(definition) do
      options[setting[1]] = self[setting[1]]
    end
    return F[operation](input, target, options)
  end
  losses[name] = layer.define(name, definition)
end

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

losses.CTCLoss = layer.define("CTCLoss", {
  { "blank", arguments.INTEGER, 1 },
  REDUCTION,
  { "zero_infinity", arguments.FLAG, false },
  forward = function(self, log_probs, targets, input_lengths, target_lengths)
    return F.ctc_loss(log_probs, targets, input_lengths, target_lengths, self.blank, self.reduction, self.zero_infinity)
  end,
})

return losses
