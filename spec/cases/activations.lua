-- The rarer activations of nn.functional, and its functions that compare vectors.
local inputs = require "spec.support.inputs"

local some, given, edges = inputs.some, inputs.given, inputs.edges
local case, cases = require("spec.support.family").new()

local function F(name, ...) return case("nn.functional." .. name, ...) end

local KINKS = given { -100.0, -6.0, -3.0, -1.0, -0.5, 0.0, 0.5, 1.0, 3.0, 6.0, 100.0 }

for name in
  ([[softplus elu celu selu rrelu mish hardswish hardsigmoid hardtanh relu6 logsigmoid softsign tanhshrink
  softshrink hardshrink]]):gmatch("%S+")
do
  F(name, some({ 3, 7 }, "float32", -7, 7))
  F(name, some({ 5 }, "float64"))
  F(name, some {})
  F(name, some { 0, 2 })
  F(name, KINKS)
  F(name, given { 0 / 0 }):skip("gradients")
  F(name, given { -7, 0, 8 })
end
for _, name in ipairs { "softplus", "elu", "logsigmoid", "hardsigmoid", "hardtanh", "softshrink" } do
  F(name, edges "float32"):skip("gradients")
end
F("softplus", some { 9 }, 3, 2)
F("elu", some { 6 }, 0.3)
F("celu", some { 6 }, 2.5)
F("celu", some { 6 }, 0):raises("alpha")
F("rrelu", some { 6 }, 0.1, 0.5)
F("rrelu", some { 6 }, 0.5, 0.1):raises("lower <= upper")
F("hardtanh", some { 9 }, -0.3, 1.5)
F("hardtanh", given { -4, 0, 4 }, -1.5, 2.5)
F("hardtanh", some { 2 }, 1, -1):raises("min_val")
F("softshrink", some { 9 }, 1.25)
F("softshrink", some { 2 }, -1):raises("lambd")
F("hardshrink", some { 9 }, 1.25)
F("threshold", some { 9 }, 0.25, -7)
F("threshold", edges "float32", 1, 5)
F("threshold", given { -4, -1, 4 }, -1.5, 2.5)

F("prelu", some { 2, 3, 2 }, some { 3 })
F("prelu", some({ 4 }, "float64"), some({ 1 }, "float64"))
F("prelu", some {}, some { 1 })
F("prelu", some({ 2, 3 }, "bfloat16"), some({}, "bfloat16"))
F("prelu", some { 2, 3 }, some { 2 }):raises("{2}", "3 channels")

F("glu", some { 3, 4 })
F("glu", some({ 4, 3 }, "float64"), 1)
F("glu", some { 3, 0 })
F("glu", some { 3, 4 }, 1):raises("dimension 1", "even")

F("softmin", some { 3, 4 }, 1)
F("softmin", some({ 3, 4 }, "int64"), 2, { dtype = "float64" })

F("normalize", some { 3, 4 })
F("normalize", some({ 2, 3, 2 }, "float64"), 1.5, 3)
F("normalize", some { 2, 3, 2 }, 1, { 1, 3 })
F("normalize", given { { 0.0, 0.0 }, { 3e-3, 4e-3 } }, { eps = 0.01 })
F("normalize", some { 0, 3 })
F("normalize", some { 3 }):raises("dimension 2")

F("cosine_similarity", some { 3, 4 }, some { 3, 4 })
F("cosine_similarity", some({ 2, 1, 3 }, "float64"), some({ 4, 3 }, "float64"), 3)
F("cosine_similarity", some { 2, 3 }, some { 2, 1 }):tolerance(1e-5)
F("cosine_similarity", given { { 0.0, 0.0 }, { 0.1, 0.2 } }, given { { 1.0, 2.0 } }, { eps = 0.5 })
F("cosine_similarity", some {}, some {}, -1):tolerance(1e-5)
F("cosine_similarity", some { 2, 3 }, some { 2, 4 }):raises("{2, 3}", "{2, 4}")

F("pairwise_distance", some { 3, 4 }, some { 3, 4 })
F("pairwise_distance", some({ 3, 4 }, "float64"), some({ 4 }, "float64"), 3, 0.5, true)
F("pairwise_distance", some({ 4 }, "int64"), some({ 4 }, "int64"))

for _, p in ipairs { 0, 1, 2, 3.5, math.huge } do
  F("pdist", some { 5, 3 }, p):skip("expanded", "second derivatives")
end
F("pdist", some { 1, 3 })
F("pdist", some { 2, 2, 2 }):raises("{2, 2, 2}")

F("bilinear", some { 2, 3 }, some { 2, 4 }, some { 2, 3, 4 }, some { 2 })
F("bilinear", some({ 3 }, "float64"), some({ 2 }, "float64"), some({ 4, 3, 2 }, "float64"))
F("bilinear", some({ 2, 2, 3 }, "int64"), some({ 2, 2, 1 }, "int64"), some({ 2, 3, 1 }, "int64"))
F("bilinear", some { 2, 3 }, some { 3, 4 }, some { 2, 3, 4 }):raises("{2, 3}", "{3, 4}")
F("bilinear", some { 3 }, some { 4 }, some { 2, 3, 4 }, some { 3 }):raises("bias", "{3}")

return cases
