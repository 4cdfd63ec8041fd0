-- The losses of likelihoods, divergences and margins, as modules.
local arguments = require "tocha.support.arguments"
local layer = require "tocha.nn.layers.layer"
local loss = require "tocha.nn.layers.loss"
local tocha = require("tocha.core").tocha

local F = tocha.nn.functional
local WEIGHT, SIZE_AVERAGE, REDUCE, REDUCTION = loss.WEIGHT, loss.SIZE_AVERAGE, loss.REDUCE, loss.REDUCTION
local FULL = { "full", arguments.FLAG, false }
local TWO_INPUTS = "two inputs and a target"

local losses = {}

local function define(name, ...) losses[name] = loss.define(name, ...) end
local function margin(default) return { "margin", arguments.NUMBER, default } end
local function eps(default) return { "eps", arguments.NUMBER, default } end

define("HuberLoss", "huber_loss", { REDUCTION, { "delta", arguments.NONNEGATIVE, 1 } })
define("KLDivLoss", "kl_div", {
  SIZE_AVERAGE,
  REDUCE,
  { "reduction", arguments.one_of("none", "mean", "batchmean", "sum"), "mean" },
  { "log_target", arguments.FLAG, false },
})
define(
  "PoissonNLLLoss",
  "poisson_nll_loss",
  { { "log_input", arguments.FLAG, true }, FULL, SIZE_AVERAGE, eps(1e-8), REDUCE, REDUCTION }
)
define("GaussianNLLLoss", "gaussian_nll_loss", { FULL, eps(1e-6), REDUCTION }, "an input, a target and a variance")
define("SoftMarginLoss", "soft_margin_loss", { SIZE_AVERAGE, REDUCE, REDUCTION })
define("MultiLabelMarginLoss", "multilabel_margin_loss", { SIZE_AVERAGE, REDUCE, REDUCTION })
define("MultiLabelSoftMarginLoss", "multilabel_soft_margin_loss", { WEIGHT, SIZE_AVERAGE, REDUCE, REDUCTION })
define(
  "MultiMarginLoss",
  "multi_margin_loss",
  { { "p", arguments.COUNT, 1 }, margin(1), WEIGHT, SIZE_AVERAGE, REDUCE, REDUCTION }
)
define("HingeEmbeddingLoss", "hinge_embedding_loss", { margin(1), SIZE_AVERAGE, REDUCE, REDUCTION })
define("MarginRankingLoss", "margin_ranking_loss", { margin(0), SIZE_AVERAGE, REDUCE, REDUCTION }, TWO_INPUTS)
define("CosineEmbeddingLoss", "cosine_embedding_loss", { margin(0), SIZE_AVERAGE, REDUCE, REDUCTION }, TWO_INPUTS)
define("TripletMarginLoss", "triplet_margin_loss", {
  margin(1),
  { "p", arguments.NUMBER, 2 },
  eps(1e-6),
  { "swap", arguments.FLAG, false },
  SIZE_AVERAGE,
  REDUCE,
  REDUCTION,
}, "an anchor, a positive and a negative")

losses.CTCLoss = layer.define("CTCLoss", {
  { "blank", arguments.INTEGER, 1 },
  REDUCTION,
  { "zero_infinity", arguments.FLAG, false },
  forward = function(self, log_probs, targets, input_lengths, target_lengths)
    return F.ctc_loss(log_probs, targets, input_lengths, target_lengths, self.blank, self.reduction, self.zero_infinity)
  end,
})

return losses
