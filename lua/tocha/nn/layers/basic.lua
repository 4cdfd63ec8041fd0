-- Linear, and the layers that have no tensors of their own.
local arguments = require "tocha.support.arguments"
local layer = require "tocha.nn.layers.layer"
local tocha = require("tocha.core").tocha

local F, define = tocha.nn.functional, layer.define
local INPLACE = { "inplace", arguments.FLAG, false }

local basic = {}

basic.Linear = define("Linear", {
  { "in_features", arguments.SIZE },
  { "out_features", arguments.SIZE },
  layer.BIAS,
  layer.DEVICE,
  layer.DTYPE,
  build = function(self, o) layer.add_weight_and_bias(self, o, o.out_features, o.out_features, o.in_features) end,
  reset = layer.reset_weight_and_bias,
  forward = function(self, x) return F.linear(x, self.weight, self.bias) end,
})

basic.Identity = define("Identity", { forward = function(_, x) return x end })

--- It ignores its arguments, so that it can stand in for any class.
basic.Identity.init = require("tocha.nn.module").init

basic.Flatten = define("Flatten", {
  { "start_dim", arguments.INTEGER, 2 },
  { "end_dim", arguments.INTEGER, -1 },
  forward = function(self, x) return tocha.flatten(x, self.start_dim, self.end_dim) end,
})

basic.Unflatten = define("Unflatten", {
  { "dim", arguments.INTEGER },
  { "unflattened_size", arguments.integers(-1) },
  forward = function(self, x) return tocha.unflatten(x, self.dim, self.unflattened_size) end,
})

for name, operation in pairs {
  Dropout = "dropout",
  Dropout1d = "dropout1d",
  Dropout2d = "dropout2d",
  Dropout3d = "dropout3d",
  AlphaDropout = "alpha_dropout",
  FeatureAlphaDropout = "feature_alpha_dropout",
} do
  basic[name] = define(name, {
    { "p", arguments.FRACTION, 0.5 },
    INPLACE,
    forward = function(self, x) return F[operation](x, self.p, self.training, self.inplace) end,
  })
end

basic.ReLU = define("ReLU", { INPLACE, forward = function(self, x) return F.relu(x, self.inplace) end })
basic.SiLU = define("SiLU", { INPLACE, forward = function(self, x) return F.silu(x, self.inplace) end })
basic.Tanh = define("Tanh", { forward = function(_, x) return tocha.tanh(x) end })
basic.Sigmoid = define("Sigmoid", { forward = function(_, x) return tocha.sigmoid(x) end })

basic.LeakyReLU = define("LeakyReLU", {
  { "negative_slope", arguments.NUMBER, 0.01 },
  INPLACE,
  forward = function(self, x) return F.leaky_relu(x, self.negative_slope, self.inplace) end,
})

basic.GELU = define("GELU", {
  { "approximate", arguments.one_of("none", "tanh"), "none" },
  forward = function(self, x) return F.gelu(x, { approximate = self.approximate }) end,
})

for name, operation in pairs { Softmax = "softmax", LogSoftmax = "log_softmax" } do
  basic[name] = define(name, {
    { "dim", arguments.INTEGER, optional = true },
    forward = function(self, x) return F[operation](x, self.dim) end,
  })
end

return basic
