-- The rarer activations, and the layers that compare two inputs.
local arguments = require "tocha.support.arguments"
local init = require "tocha.nn.initializers"
local layer = require "tocha.nn.layers.layer"
local tocha = require("tocha.core").tocha

local F = tocha.nn.functional
local INPLACE = { "inplace", arguments.FLAG, false }

local function number(name, default) return { name, arguments.NUMBER, default } end

local layers = {}

local function values_of(self, settings, from)
  if settings[from] then return self[settings[from][1]], values_of(self, settings, from + 1) end
end

--- Each has its function, and the settings that follow the input there.
for name, definition in pairs {
  CELU = { operation = "celu", number("alpha", 1), INPLACE },
  ELU = { operation = "elu", number("alpha", 1), INPLACE },
  GLU = { operation = "glu", { "dim", arguments.INTEGER, -1 } },
  Hardshrink = { operation = "hardshrink", number("lambd", 0.5) },
  Hardsigmoid = { operation = "hardsigmoid", INPLACE },
  Hardswish = { operation = "hardswish", INPLACE },
  Hardtanh = { operation = "hardtanh", number("min_val", -1), number("max_val", 1), INPLACE },
  LogSigmoid = { operation = "logsigmoid" },
  Mish = { operation = "mish", INPLACE },
  ReLU6 = { operation = "relu6", INPLACE },
  SELU = { operation = "selu", INPLACE },
  Softmin = { operation = "softmin", { "dim", arguments.INTEGER, optional = true } },
  Softplus = { operation = "softplus", number("beta", 1), number("threshold", 20) },
  Softshrink = { operation = "softshrink", number("lambd", 0.5) },
  Softsign = { operation = "softsign" },
  Tanhshrink = { operation = "tanhshrink" },
  Threshold = { operation = "threshold", number("threshold"), number("value"), INPLACE },
} do
  local operation = F[definition.operation]
  function definition.forward(self, x) return operation(x, values_of(self, definition, 1)) end
  layers[name] = layer.define(name, definition)
end

layers.RReLU = layer.define("RReLU", {
  number("lower", 1 / 8),
  number("upper", 1 / 3),
  INPLACE,
  forward = function(self, x) return F.rrelu(x, self.lower, self.upper, self.training, self.inplace) end,
})

-- `init` is a method's name, so that setting is kept under another.
layers.PReLU = layer.define("PReLU", {
  { "num_parameters", arguments.SIZE, 1 },
  { "init", arguments.NUMBER, 0.25, kept = false },
  layer.DEVICE,
  layer.DTYPE,
  build = function(self, o)
    self.initial_slope, self.weight = o.init, layer.parameter(o, o.num_parameters)
  end,
  reset = function(self) init.constant_(self.weight, self.initial_slope) end,
  forward = function(self, x) return F.prelu(x, self.weight) end,
})

rawset(layers.PReLU, "extra_repr", function(self) return tostring(self.num_parameters) end)

layers.CosineSimilarity = layer.define("CosineSimilarity", {
  { "dim", arguments.INTEGER, 2 },
  number("eps", 1e-8),
  forward = function(self, x1, x2) return F.cosine_similarity(x1, x2, self.dim, self.eps) end,
})

layers.PairwiseDistance = layer.define("PairwiseDistance", {
  number("p", 2),
  number("eps", 1e-6),
  { "keepdim", arguments.FLAG, false },
  forward = function(self, x1, x2) return F.pairwise_distance(x1, x2, self.p, self.eps, self.keepdim) end,
})

layers.Bilinear = layer.define("Bilinear", {
  { "in1_features", arguments.SIZE },
  { "in2_features", arguments.SIZE },
  { "out_features", arguments.SIZE },
  layer.BIAS,
  layer.DEVICE,
  layer.DTYPE,
  build = function(self, o)
    layer.add_weight_and_bias(self, o, o.out_features, o.out_features, o.in1_features, o.in2_features)
  end,
  reset = function(self)
    local bound = self.in1_features > 0 and self.in1_features ^ -0.5 or 0
    init.uniform_(self.weight, -bound, bound)
    if self.bias then init.uniform_(self.bias, -bound, bound) end
  end,
  forward = function(self, x1, x2) return F.bilinear(x1, x2, self.weight, self.bias) end,
})

return layers
