-- The losses of likelihoods, divergences and margins.
local inputs = require "spec.support.inputs"

local some, given = inputs.some, inputs.given
local case, cases = require("spec.support.family").new()

local function F(name, ...) return case("nn.functional." .. name, ...) end
local function positive(shape, dtype) return some(shape, dtype, 0.2, 3) end

local signs = given { 1, -1, -1, 1, -1 }

for _, reduction in ipairs { "mean", "sum", "none" } do
  local dtype = reduction == "sum" and "float64" or "float32"
  local rows, options = some({ 5, 3 }, dtype), { reduction = reduction }
  local vector, shares = some({ 5 }, dtype), some({ 5, 3 }, dtype, 0.1, 0.9)
  F("huber_loss", rows, rows, { reduction = reduction, delta = 0.7 })
  F("kl_div", rows, shares, options)
  F("kl_div", rows, rows, { reduction = reduction, log_target = true })
  F("poisson_nll_loss", rows, positive({ 5, 3 }, dtype), { reduction = reduction, full = true })
  F("poisson_nll_loss", shares, some({ 5, 3 }, "int64", 0, 5), { reduction = reduction, log_input = false, eps = 0.1 })
  F("gaussian_nll_loss", rows, rows, positive({ 5, 3 }, dtype), options)
  F("soft_margin_loss", vector, signs, options)
  F("hinge_embedding_loss", vector, signs, { reduction = reduction, margin = 0.5 })
  F("margin_ranking_loss", vector, vector, signs, { reduction = reduction, margin = 0.5 })
  F("cosine_embedding_loss", rows, rows, signs, { reduction = reduction, margin = -0.2 })
  F("triplet_margin_loss", rows, rows, rows, options)
  F("multi_margin_loss", rows, given { 1, 3, 3, 2, 1 }, options)
  F("multi_margin_loss", vector, given(2), options)
  F("multi_margin_loss", vector, given { 2 }, options)
  F(
    "multilabel_margin_loss",
    some({ 3, 4 }, dtype),
    given { { 4, 1, -1, 2 }, { -1, 1, 1, 1 }, { 2, 2, 3, 2 } },
    options
  )
  F("multilabel_margin_loss", some({ 3 }, dtype), given { 3, -1, 1 }, options)
  F("multilabel_soft_margin_loss", rows, shares, options)
end

F("huber_loss", some { 4 }, some { 4 }, { weight = positive { 4 } })
for _, name in ipairs { "mse_loss", "l1_loss" } do
  for _, reduction in ipairs { "mean", "sum", "none" } do
    F(name, some { 4 }, some { 4 }, { weight = positive { 4 }, reduction = reduction })
  end
end
F("huber_loss", some { 4 }, some { 4 }, { delta = 0 }):raises("delta")
F("huber_loss", some { 4, 1 }, some { 4 }):raises("{4, 1}", "{4}")

F("kl_div", some { 4, 3 }, positive { 4, 3 }, { reduction = "batchmean" })
F("kl_div", some {}, positive {}, { reduction = "batchmean" })
F("kl_div", given { -1.0, -2.0 }, given { 0.0, 1.0 })
F("kl_div", some { 2 }, some { 2 }, { reduction = "batch" }):raises("batchmean")

F("gaussian_nll_loss", some { 4, 3 }, some { 4, 3 }, positive { 4 }, true)
F("gaussian_nll_loss", some { 4, 3 }, some { 4, 3 }, positive { 4, 1 })
F("gaussian_nll_loss", some { 4 }, some { 4 }, 1.5)
F("gaussian_nll_loss", given { 1.0, 2.0 }, given { 0.0, 0.5 }, given { 0.0, 0.25 }, { eps = 0.5 })
F("gaussian_nll_loss", some { 2 }, some { 2 }, given { 1.0, -1.0 }):raises("var must not be negative")
F("gaussian_nll_loss", some { 4, 3 }, some { 4, 3 }, positive { 2 }):raises("var", "{2}")

F("margin_ranking_loss", given { 1, 4 }, given { 2, 2 }, given { 1, -1 })
F("margin_ranking_loss", some { 5, 1 }, some { 5, 1 }, signs):raises("{5, 1}", "{5}")
F("cosine_embedding_loss", some { 4 }, some { 4 }, given(1))
F("cosine_embedding_loss", given { { 0.0, 0.0 } }, given { { 1.0, 2.0 } }, given { 1 })
F("cosine_embedding_loss", some { 5 }, some { 5 }, signs):raises("{batch, features}")
F("triplet_margin_loss", some { 5, 3 }, some { 5, 3 }, some { 5, 3 }, 2, 3, 0.01, true)
F("triplet_margin_loss", some { 3 }, some { 3 }, some { 3 }, 0):raises("margin")

F("multi_margin_loss", some { 2, 4 }, given { 4, 1 }, 2, 0.5)
F("multi_margin_loss", some { 2, 4 }, given { 4, 1 }, { weight = positive { 4 } }):skip("gradients")
F("multi_margin_loss", some { 2, 4 }, given { 4, 1 }, 3):raises("p must be 1 or 2")
F("multi_margin_loss", some { 2, 4 }, given { 5, 1 }):raises("label 5", "1 to 4")
F("multi_margin_loss", some { 2, 4 }, given { 1 }):raises("{2, 4}", "{1}")
F("multilabel_margin_loss", some { 1, 2 }, given { { 3, -1 } }):raises("label 3", "1 to 2")
F("multilabel_margin_loss", some { 1, 2 }, given { { 1 } }):raises("{1, 2}", "{1, 1}")
F("multilabel_soft_margin_loss", some { 2, 3 }, given { { 0, 1, 1 }, { 1, 0, 0 } }, positive { 3 })

return cases
