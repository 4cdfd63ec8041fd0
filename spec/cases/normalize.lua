-- batch_norm, layer_norm, rms_norm and group_norm.
local inputs = require "spec.support.inputs"

local some, given = inputs.some, inputs.given
local case, cases = require("spec.support.family").new()

local function declare(name, ...) return case("nn.functional." .. name, ...) end

-- The running statistics have no gradient and change in place, so they are made here, and are among the results.
local WITH_RUNNING = ([[lambda x, *affine, **options: (lambda mean, variance: (
  torch.nn.functional.batch_norm(x, mean, variance, *affine, **options), mean.detach(), variance.detach()))(
  (torch.arange(x.shape[1]) / 4 - 1).to(x.dtype), (torch.arange(x.shape[1]) / 2 + 1).to(x.dtype))]]):gsub("\n", "")

local function with_running(tocha, x, ...)
  local steps = tocha.ones(x:size(2)):cumsum(1) - 1
  local mean, variance = (steps / 4 - 1):to(x.dtype), (steps / 2 + 1):to(x.dtype)
  return tocha.nn.functional.batch_norm(x, mean, variance, ...), mean, variance
end

local function batch_norm(...) return declare("batch_norm", ...):python(WITH_RUNNING):lua(with_running) end

-- Differences would take the running statistics for functions of the input, so they are checked with none.
local function training(x, options)
  options.training = true
  batch_norm(x, options):tolerance(2e-5):skip("differences", "expanded")
  declare("batch_norm", x, options)
    :python("lambda x, **options: torch.nn.functional.batch_norm(x, None, None, **options)")
    :tolerance(2e-5)
    :skip("expanded")
end

for _, shape in ipairs { { 5, 3 }, { 2, 3, 4 }, { 3, 2, 2, 3 }, { 4, 1, 2, 2 }, { 1, 2, 3, 3 }, { 0, 3, 2, 2 } } do
  local channels = some { shape[2] }
  batch_norm(some(shape), channels, channels, { training = false }):tolerance(1e-5)
  training(some(shape), { weight = channels, bias = channels })
end
batch_norm(some { 1, 3 }, some { 3 })
training(some { 4, 3 }, { momentum = 0.75, eps = 0.5 })
training(some { 4, 3 }, { bias = some { 3 } })
batch_norm(given { { 1.0, 0 / 0, 0.0 }, { 2.0, 1.0, 0.0 } }, { training = true }):skip("gradients", "expanded")
-- Long runs of a channel, more than one band of rows, and more than a vector of channels.
for _, shape in ipairs { { 3, 2, 9, 9 }, { 71, 19 }, { 35, 3, 2, 3 } } do
  batch_norm(some(shape), some { shape[2] }, some { shape[2] }, { training = true }):tolerance(1e-4):skip("expanded")
  batch_norm(some(shape), some { shape[2] }, some { shape[2] }, { training = false }):tolerance(1e-4)
end

local function rows(name, shape, ...) return declare(name, some(shape), ...):tolerance(2e-5):skip("expanded") end

rows("layer_norm", { 3, 5 }, { 5 })
rows("layer_norm", { 2, 3, 4 }, { 4 }, some { 4 }, some { 4 })
rows("layer_norm", { 2, 3, 4 }, { 3, 4 }, some { 3, 4 }, { eps = 0.25 })
rows("layer_norm", { 5 }, { 5 }, { bias = some { 5 } })
rows("layer_norm", { 0, 3 }, { 3 }, some { 3 }, some { 3 })
rows("layer_norm", { 3, 70 }, { 70 }, some { 70 }, some { 70 })
rows("rms_norm", { 3, 5 }, { 5 })
rows("rms_norm", { 2, 3, 4 }, { 3, 4 }, some { 3, 4 }, 0.25)
rows("rms_norm", { 3, 1 }, { 1 }, { eps = 1.0 })
rows("rms_norm", { 0, 3 }, { 3 }, some { 3 })
rows("group_norm", { 2, 4, 2, 3 }, 2, some { 4 }, some { 4 })
rows("group_norm", { 2, 3, 4 }, 3, { eps = 0.25 })
rows("group_norm", { 3, 4 }, 1, some { 4 })
rows("group_norm", { 0, 4, 2 }, 2):skip("gradients")

local TOLERANCES = { float16 = 4e-3, bfloat16 = 3e-2, float64 = 1e-12 }
for _, dtype in ipairs(inputs.names(TOLERANCES)) do
  local x, channels = some({ 3, 4, 4 }, dtype), some({ 4 }, dtype)
  for _, each in ipairs {
    batch_norm(x, channels, channels, { training = true }):skip("differences"),
    batch_norm(x, channels, channels, { training = false }),
    declare("layer_norm", x, { 4 }, channels, channels),
    declare("rms_norm", x, { 4 }, channels),
    declare("group_norm", x, 2, channels, channels),
  } do
    each:tolerance(TOLERANCES[dtype]):skip("layouts")
  end
end

local X, THREE, TRAINING = some { 2, 3, 2 }, some { 3 }, { training = true }
declare("batch_norm", THREE, TRAINING):raises("batch_norm", "{batch, channels, ...}", "{3}")
declare("batch_norm", X):raises("running_mean", "training = true")
declare("batch_norm", X, THREE, TRAINING):raises("both running_mean and running_var")
declare("batch_norm", X, some { 2 }, THREE):raises("running_mean", "{2}", "{2, 3, 2}", "{3}")
declare("batch_norm", X, THREE, some { 3, 1 }):raises("running_var", "{3, 1}")
declare("batch_norm", X, THREE, THREE, some { 4 }, TRAINING):raises("weight", "{4}")
declare("batch_norm", X, THREE, THREE, THREE, some({ 3 }, "float64"), TRAINING):raises("float32", "float64")
declare("batch_norm", some { 1, 3 }, THREE, THREE, TRAINING):raises("more than one value", "{1, 3}", ":eval()")
declare("batch_norm", some({ 2, 3 }, "uint8"), TRAINING):raises("uint8", ":float()")
declare("batch_norm", X, { training = true, eps = -1 }):raises("eps must be 0 or more")
declare("layer_norm", X, { 3 }):raises("layer_norm", "normalized_shape", "{2, 3, 2}", "{3}")
declare("layer_norm", THREE, { 1, 3 }):raises("normalized_shape", "{1, 3}")
declare("layer_norm", X, { 3, 2 }, { bias = some { 2 } }):raises("bias", "{2}", "{3, 2}")
declare("rms_norm", some({ 3 }, "int64"), { 3 }):raises("rms_norm", "int64")
declare("group_norm", X, 2):raises("num_groups", "3 channels")
declare("group_norm", X, 0):raises("num_groups must be positive")

return cases
