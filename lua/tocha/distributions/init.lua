-- tocha.distributions: probability distributions, whose classes load when one is first asked for.
local lazy = require "tocha.support.lazy"

local distributions = lazy.functions("tocha.distributions.divergence", { "kl_divergence", "register_kl" })

lazy.classes(distributions, {
  "tocha.distributions.continuous",
  "tocha.distributions.discrete",
  "tocha.distributions.multivariate",
})

return distributions
