-- Compares each row of operations.def, on floats and on integers, and each family of kernels with the CPU.
local core = require "tocha.core"
local support = require "spec.cuda.support"
local tocha = require "tocha"

local F = tocha.nn.functional
local faults, log

local function compare(compute, ...)
  local on_gpu = {}
  for i, input in ipairs { ... } do
    on_gpu[i] = input:cuda()
  end
  local expected, actual = compute(...), compute(table.unpack(on_gpu))
  assert(actual.is_cuda, "the result left the GPU")
  actual, expected = actual:cpu():double(), expected:double()
  if not tocha.allclose(actual, expected, { atol = 1e-4 }) then
    error(("differs from the CPU by up to %g"):format((actual - expected):abs():max():item()), 0)
  end
end

local function check(label, ...)
  if log then log:write(label, "; "):flush() end
  local ok, message = pcall(compare, ...)
  if not ok then faults[#faults + 1] = label .. ": " .. tostring(message) end
end

local function derivative_of(fn, order)
  return function(a)
    local x = a:detach():requires_grad_()
    local y = fn(x)
    for _ = 1, order do
      y = tocha.autograd.grad({ y:sum() }, { x }, { create_graph = true })[1]
    end
    return y
  end
end

local function after_adam(a, b)
  local x = a:clone():requires_grad_()
  x.grad = b
  tocha.optim.Adam({ x }, 1):step()
  return x:detach()
end

-- The rows that are not Lua functions of the same name and operands, or that need other values.
local CALLS = {
  trunc_divide = function(a, b) return a:div(b, { rounding_mode = "trunc" }) end,
  asin = function(a) return (a / 8):asin() end,
  acos = function(a) return (a / 8):acos() end,
  atanh = function(a) return (a / 8):atanh() end,
  lerp = function(a, b) return a:lerp(b, b / 4) end,
  add_product = function(a, b) return a:addcmul(a, b) end,
  add_quotient = function(a, b) return a:addcdiv(a, b) end,
  clamp = function(a, b) return a:clamp(b, 5) end,
  scaled_difference = function(a, b) return F.l1_loss(a, b, { reduction = "none" }) end,
  smooth_abs = function(a, b) return F.smooth_l1_loss(a / 2, b, { reduction = "none" }) end,
  nan_to_zero = function(a) return (a - 3):sqrt():nansum() end,
  to_finite = function(a) return (a - 3):rsqrt():nan_to_num(1, 2, -2) end,
  leaky_relu = function(a) return F.leaky_relu(a - 3) end,
  leaky_gradient = derivative_of(function(a) return F.leaky_relu(a - 3) end, 1),
  hardsigmoid = function(a) return F.hardsigmoid(a - 3) end,
  hardsigmoid_gradient = derivative_of(F.hardsigmoid, 1),
  hardswish = function(a) return F.hardswish(2 - a) end,
  hardswish_gradient = derivative_of(F.hardswish, 1),
  softshrink = function(a) return F.softshrink(a - 3) end,
  beyond = function(a) return F.hardshrink(a, 2) end,
  threshold = function(a) return F.threshold(a, 2, 9) end,
  silu = F.silu,
  silu_slope = derivative_of(F.silu, 1),
  strong_mul = derivative_of(tocha.exp, 1),
  strong_zero = derivative_of(tocha.sqrt, 1),
  masked_score = function(a)
    local x = a[{ { 1, 6 } }]:view(3, 2)
    return (core.attend_with_weights(x, x, x, x:gt(2)[{ {}, 1 }], false, 0))
  end,
  polygamma = function(a) return a:polygamma(2) end,
  zeta = function(a, b) return tocha.special.zeta(a + 1, b) end,
  gamma_weight = derivative_of(function(a) return a:igamma(2) end, 1),
  quantile_slope = derivative_of(function(a) return a:igammac(4) end, 1),
  sinc_slope = derivative_of(function(a) return (a / 4):sinc() end, 1),
  erfinv = function(a) return (a / 8):erfinv() end,
  ndtri = function(a) return tocha.special.ndtri(a / 8) end,
  binary_exponent = function(a) return select(2, a:frexp()) end,
  next_after = tocha.nextafter,
  log_gamma_draw = function(a) return core.draw_log_gamma(a / 2, tocha.Generator(1)) end,
  poisson_draw = function(a) return tocha.poisson(a * 3, tocha.Generator(1)) end,
  trigamma = derivative_of(tocha.lgamma, 2),
  gelu = F.gelu,
  gelu_slope = derivative_of(F.gelu, 1),
  as_float16 = tocha.fuse(function(a) return (a / 7):half():float() end),
  as_bfloat16 = tocha.fuse(function(a) return (a / 7):bfloat16():float() end),
  mean_square = after_adam,
  root_of_mean = function(a) return after_adam(a, -a) end,
  real_pow = tocha.pow,
  integer_pow = tocha.pow,
  where = function(a, b) return tocha.where(a:gt(b), a, b) end,
}

local function run_rows()
  local a, b = tocha.randint(1, 7, { support.LARGE + 1 }), tocha.randint(1, 4, { support.LARGE + 1 })
  for _, row in ipairs(support.rows()) do
    for _, dtype in ipairs(row.dtypes) do
      local operands = { a:to(dtype), row.arity > 1 and b:to(dtype) or nil }
      check(
        row.name .. " " .. dtype,
        CALLS[row.name] or tocha[row.name] or tocha.special[row.name],
        table.unpack(operands)
      )
    end
  end
end

local function gradient_of_rows(x, rows)
  local leaf = x:detach():requires_grad_()
  leaf[rows]:sum():backward()
  return leaf.grad
end

local function derivative_by_backward(fn)
  return function(a)
    local x = a:detach():requires_grad_()
    return tocha.autograd.grad(fn(x):square():sum(), x)[1]
  end
end

local function run_families()
  local x, rows = support.numbers({ 130, 130 }, "bfloat16", 3), tocha.tensor { 2, 2, -1 }
  check("transpose", function(t) return t.T:contiguous() end, x)
  check("shared results", tocha.argmax, x)
  check("summaries", function(t) return t:float():softmax(1):std(2) end, x)
  check("scan", function(t) return t:flatten():float():cumsum(1) end, x)
  check("index", gradient_of_rows, x, rows)
  check("atomics", gradient_of_rows, x:double(), rows)
  tocha.use_deterministic_algorithms(true)
  check("ordered scatter", gradient_of_rows, x, rows:repeat_interleave(50))
  local function reduced(t, at, src, how) return t:scatter_reduce(1, at:view(-1, 1):expand_as(src), src, how) end
  local function products(t, at) return reduced(t, at, t[at]:sign(), "prod") end
  check("ordered products", products, x[{ {}, { 1, 2 } }], rows:repeat_interleave(50))
  tocha.use_deterministic_algorithms(false)
  check("swaps", function(t, at) return reduced(t, at, t[at] * 2, "amax") end, x:double(), rows)
  check("running extremes", function(t) return (t:cummax(2)) end, x[{ { 1, 3 } }])
  check("running logsumexp", function(t) return t:logcumsumexp(2) end, x[{ { 1, 3 } }])
  check("compact", tocha.nonzero, x)
  check("bfloat16 product", function(t) return t[{ { 1, 3 } }]:matmul(t) end, x)
  check("integer product", function(t) return t:matmul(t) end, rows)
  check("sort", function(t) return t:flatten()[{ { 1, 2100 } }]:argsort() end, x)
  check("search", function(t) return t:sort():searchsorted(t) end, rows)
  check("columns", function(t)
    local image = t[{ { 1, 4 }, { 1, 4 } }]:double():view(1, 1, 4, 4)
    -- cuDNN is not asked to pad by more than the kernel.
    local padded = { padding = 4 }
    return F.conv_transpose2d(F.conv2d(image, image, padded), image, padded)
  end, x)
  local floats = tocha.randn(1, 2, 3, 2)
  for _, mode in ipairs { "bilinear", "bicubic" } do
    check("grid_sample", derivative_of(function(t) return F.grid_sample(t, t, mode) end, 1), floats)
  end
  for _, mode in ipairs { "mean", "max" } do
    check("bags", function(t) return F.embedding_bag(tocha.tensor { { 1, 3 } }, t[1][1], { mode = mode }) end, floats)
  end
  check("ctc", function(t) return F.ctc_loss(t[1][1], tocha.tensor { 2 }, 3, 1) end, floats)
  check("recompute_nans", function(t)
    local values = tocha.cat { t[{ { 1, 2 } }], t[{ { 3, 3 } }] / 0 }
    return core.attend_with_weights(t, t, values, nil, true, 0)[2]
  end, tocha.randn(3, 4))
  -- The widest heads leave the fewest registers to spare.
  check("attention", function(k, v)
    local attend, keys = F.scaled_dot_product_attention, k:detach():requires_grad_()
    local y = attend(keys[{ { 1, 2 } }], keys, v)
    return tocha.autograd.grad({ y }, { keys }, { attend(k[{ { 3, 4 } }], k, v) })[1]
  end, tocha.randn(512, 4), tocha.randn(512, 196))
  check("distances", tocha.cdist, x[{ { 1, 3 } }]:float(), x[{ { 2, 5 } }]:float())
  -- Queries and keys have no feature in common, so each weight is 1/16 and nothing is rounded before the results.
  check("attention on tensor cores", function(t)
    local leaf = t:detach():requires_grad_()
    local y = F.scaled_dot_product_attention(leaf[1], leaf[2], leaf[3])
    return tocha.cat { y:unsqueeze(1), tocha.autograd.grad({ y }, { leaf }, { t[3] })[1] }
  end, (tocha.randint(-1, 2, { 3, 16, 16 }) * tocha.tensor { { { 1, 0 } }, { { 0, 1 } }, { { 1, 1 } } }:tile(8)):half())
  check("batched factors", function(t) return select(3, tocha.linalg.svd(t)):abs() end, tocha.randn(2, 3, 2))
  check("normalize, pool and resample", function(t)
    local image = t[{ { 1, 6 }, { 1, 8 } }]:double():view(2, 2, 3, 4):requires_grad_()
    local y = F.avg_pool2d(F.max_pool2d(F.batch_norm(image, { training = true }), 2, 1), 2)
    return tocha.autograd.grad({ (y * y):sum() }, { image })[1]
  end, x)
  for _, name in ipairs { "LSTM", "GRU" } do
    local layer = tocha.nn[name](2, 3)
    check(name, derivative_by_backward(function(t) return (layer:to(t.device)(t)) end), tocha.randn(3, 2))
  end
  check("many tensors", function(t)
    local long, short = tocha.zeros_like(t):requires_grad_(), tocha.zeros_like(t[1]):float():requires_grad_()
    long.grad, short.grad = t:clone(), t[1]:float()
    tocha.nn.utils.clip_grad_norm_({ long, short }, 1)
    return short.grad
  end, x)
  check("join", function(t) return tocha.cat(t:split(9, 2)[1]:unbind(2)) end, x)
  for _, mode in ipairs { "constant", "reflect" } do
    local function pad(t) return F.pad(t, { 1, 2, 2, 0 }, mode) end
    check("pad " .. mode, derivative_by_backward(pad), tocha.randn(3, 4))
  end
  check("layer_norm", function(t) return F.layer_norm(t:float(), { 130 }) end, x[{ { 1, 2 } }])
  check(
    "cross_entropy",
    function(t, labels) return F.cross_entropy(t:float(), labels:abs(), { reduction = "none" }) end,
    x[{ { 1, 3 } }],
    rows
  )
  check("pool and resample with the channels last", function(t)
    local image = t[{ { 1, 12 }, { 1, 8 } }]:reshape(1, 3, 4, 8):permute(1, 4, 2, 3)
    image = image:detach():requires_grad_()
    local y = F.interpolate(F.max_pool2d(image, 2, 1), { scale_factor = 2, mode = "bilinear" })
    return tocha.autograd.grad({ y }, { image }, { y:detach() })[1]
  end, x)
  for _, bits in ipairs { 8, 4 } do
    check("quantized", function(t)
      local weight = t[{ { 1, 12 }, { 1, 8 } }]:float()
      local blocks = core.quantize(weight, bits, 16)
      local function project(input) return core.quantized_linear(input, nil, blocks, 12, 8, bits, 16) end
      return project(weight:sign())
        + project(weight[1]:sign())
        + core.dequantize(blocks, 12, 8, bits, 16, "float32"):sum()
    end, x)
  end
  check("variables", function(t)
    tocha.manual_seed(1)
    local draw = tocha.cuda.graphed(function() return tocha.rand(9, { device = t.device }) end)
    return draw() + draw() + draw()
  end, rows)
  check("generate", function(t)
    tocha.manual_seed(1)
    return tocha.randn(9, { device = t.device })
  end, rows)
end

--- Goes on after a fault, and raises them all at the end. Each check is named in `file` first, in case it crashes.
return function(file)
  faults, log = {}, file
  tocha.manual_seed(5)
  run_rows()
  run_families()
  if #faults > 0 then error("\n" .. table.concat(faults, "\n"), 0) end
end
