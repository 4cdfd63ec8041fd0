-- tocha.nn: adds modules and layers to the table in which the C module has put nn.functional.
local core = require "tocha.core"
local lazy = require "tocha.support.lazy"

local nn = core.tocha.nn

for _, family in ipairs { "containers", "basic", "embedding", "spatial", "normalize", "losses" } do
  for name, class in pairs(require("tocha.nn.layers." .. family)) do
    nn[name] = class
  end
end

-- The rarer families load together, when one of their classes is first asked for.
lazy.classes(nn, {
  "tocha.nn.layers.activations",
  "tocha.nn.layers.collections",
  "tocha.nn.layers.multihead",
  "tocha.nn.layers.rare_losses",
  "tocha.nn.layers.recurrent",
  "tocha.nn.layers.transformer",
  "tocha.nn.layers.windows",
})

for name, constructor in pairs(require "tocha.nn.tensors") do
  nn[name] = core.keeping_caller(constructor)
end

nn.Module = require "tocha.nn.module"
nn.quantize = lazy.fn("tocha.nn.quantized", "quantize")
nn.parallel = {}
lazy.classes(nn.parallel, { "tocha.nn.parallel" })
nn.init = require "tocha.nn.initializers"
nn.utils = lazy.functions("tocha.nn.clipping", { "clip_grad_norm_", "clip_grad_value_" })
nn.utils.parameters_to_vector = lazy.fn("tocha.nn.joining", "parameters_to_vector")
nn.utils.vector_to_parameters = lazy.fn("tocha.nn.joining", "vector_to_parameters")
nn.utils.rnn = lazy.functions("tocha.nn.joining", { "pad_sequence" })
nn.functional.scaled_dot_product_attention =
  core.keeping_caller(require("tocha.nn.layers.attention").scaled_dot_product_attention)

return nn
