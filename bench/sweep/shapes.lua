-- Rows whose shapes are chosen, for the operations whose speed the shape decides, for those that take no tensor, and
-- for the layers that have no function. An operation that stands here gets no rows from spec/cases.
local family = require "spec.support.family"
local inputs = require "spec.support.inputs"

local some = inputs.some

--- The cases at a size. `n` is 1 for tensors of about 64K elements, and 6 for those of a few million.
---@param n integer
---@return { family: string, name: string, case: table }[]
return function(n)
  local rows, group, batch = {}, nil, n * n
  local function row(detail, operation, ...)
    local name = operation:gsub("^nn%.functional%.", "") .. (detail and ", " .. detail or "")
    rows[#rows + 1] = { family = group, name = name, case = family.case(operation, ...) }
    return rows[#rows].case
  end
  local function F(detail, name, ...) return row(detail, "nn.functional." .. name, ...) end

  group = "convolution"
  local image = some { batch // 2 + 1, 32, 32, 32 }
  F("3x3", "conv2d", image, some { 32, 32, 3, 3 }, some { 32 }, 1, 1)
  F("3x3 stride 2", "conv2d", image, some { 64, 32, 3, 3 }, some { 64 }, 2, 1)
  F("1x1", "conv2d", image, some { 96, 32, 1, 1 })
  F("depthwise", "conv2d", image, some { 32, 1, 3, 3 }, { padding = 1, groups = 32 })
  F("depthwise 5x5 stride 2", "conv2d", image, some { 32, 1, 5, 5 }, { stride = 2, padding = 2, groups = 32 })
  F("grouped", "conv2d", image, some { 32, 4, 3, 3 }, { padding = 1, groups = 8 })
  F("dilated", "conv2d", image, some { 32, 32, 3, 3 }, { padding = 2, dilation = 2 })
  F("3 channels", "conv2d", some { batch // 2 + 1, 3, 64, 64 }, some { 16, 3, 3, 3 }, some { 16 }, 1, 1)
  F("1 channel", "conv2d", some { 1, 1, 256 * n, 256 * n }, some { 1, 1, 5, 5 }, { padding = 2 })
  F(nil, "conv1d", some { batch, 32, 2048 }, some { 32, 32, 5 }, some { 32 }, 1, 2)
  F(nil, "conv_transpose2d", image, some { 32, 16, 4, 4 }, some { 16 }, 2, 1)
  F(nil, "conv_transpose1d", some { batch, 32, 1024 }, some { 32, 16, 4 }, some { 16 }, 2, 1)
  local volume = some { n, 16, 8 * n, 24, 24 }
  F("3x3x3", "conv3d", volume, some { 32, 16, 3, 3, 3 }, some { 32 }, 1, 1)
  F("3x3x3 stride 2", "conv3d", volume, some { 32, 16, 3, 3, 3 }, some { 32 }, 2, 1)
  F(nil, "conv_transpose3d", volume, some { 16, 8, 2, 2, 2 }, some { 8 }, 2)

  group, image = "pool", some { 2 * batch, 32, 32, 32 }
  F("2x2", "max_pool2d", image, 2)
  F("3x3 stride 2", "max_pool2d", image, 3, 2, 1)
  F("2x2", "avg_pool2d", image, 2)
  F("3x3 stride 1", "avg_pool2d", image, 3, 1, 1)
  F("to 1x1", "adaptive_avg_pool2d", image, 1)
  F("to 7x7", "adaptive_avg_pool2d", image, 7)
  for _, kind in ipairs { "max", "avg" } do
    F(nil, kind .. "_pool1d", some { batch, 32, 2048 }, 2)
    F(nil, kind .. "_pool3d", volume, 2)
    F("to 5x5x5", "adaptive_" .. kind .. "_pool3d", volume, 5)
  end
  F("to 7x7", "adaptive_max_pool2d", image, 7)

  group = "interpolate"
  for _, mode in ipairs { "nearest", "bilinear", "bicubic" } do
    F(mode .. " up", "interpolate", some { batch, 16, 32, 32 }, { scale_factor = 2.0, mode = mode })
    F(mode .. " down", "interpolate", some { 1, 3, 150 * n, 150 * n }, { size = { 56 * n, 56 * n }, mode = mode })
  end

  F("trilinear up", "interpolate", some { n, 4, 4 * n, 24, 24 }, { scale_factor = 2.0, mode = "trilinear" })
  local points = some({ batch, 64, 64, 2 }, "float32", -1.1, 1.1)
  for _, mode in ipairs { "bilinear", "nearest", "bicubic" } do
    F(mode, "grid_sample", some { batch, 8, 64, 64 }, points, mode)
  end
  F("volume", "grid_sample", some { batch, 4, 16, 32, 32 }, some({ batch, 16, 32, 32, 3 }, "float32", -1.1, 1.1))
  F(nil, "affine_grid", some { 8 * batch, 2, 3 }, { 8 * batch, 3, 64, 64 })

  group = "bags"
  for _, mode in ipairs { "sum", "max" } do
    F(
      mode,
      "embedding_bag",
      some({ 64 * batch, 20 }, "int64", 1, 1000 * batch),
      some { 1000 * batch, 64 },
      { mode = mode }
    )
  end

  group = "normalize"
  local tokens, channels = some { 128 * batch, 512 }, some({ 32 }, "float32", 0.5, 2)
  F(nil, "layer_norm", tokens, { 512 }, some { 512 }, some { 512 })
  F(nil, "rms_norm", tokens, { 512 }, some { 512 })
  F(nil, "group_norm", image, 8, channels, channels)
  for _, training in ipairs { true, false } do
    local python = "lambda x, w, b, s: torch.nn.functional.batch_norm(x, *s.detach(), w, b, %s)"
    F(
      training and "training" or "inference",
      "batch_norm",
      image,
      channels,
      channels,
      some({ 2, 32 }, "float32", 0.5, 2)
    ):python(python:format(training and "True" or "False")):lua(function(tocha, x, w, b, s)
      s = s:detach()
      return tocha.nn.functional.batch_norm(x, s[1], s[2], w, b, training)
    end)
  end

  group = "matmul"
  local side = n == 1 and 256 or 768
  local square, weight = some { side, side }, some { 256 * n, 256 * n }
  row("square", "matmul", square, square)
  row("batches of 3x3", "matmul", some { 7000 * batch, 3, 3 }, some { 7000 * batch, 3, 3 })
  row("batches of 4x4", "matmul", some { 4000 * batch, 4, 4 }, some { 4000 * batch, 4, 4 })
  row("points by 3x3", "matmul", some { 20000 * batch, 3 }, some { 3, 3 })
  row(nil, "mm", some { 1024 * batch, 64 }, some { 64, 16 })
  row(nil, "bmm", some { 16 * batch, 64, 64 }, some { 16 * batch, 64, 64 })
  row(nil, "addmm", some { side }, square, square)
  row(nil, "cdist", some { 256 * n, 64 }, some { 256 * n, 64 })
  row("scores", "einsum", "bqd,bkd->bqk", some { 16 * batch, 64, 32 }, some { 16 * batch, 64, 32 })
  row("dot products of rows", "einsum", "ij,ij->i", weight, weight)
  for _, count in ipairs { 1, 4, 64 } do
    F(("%d rows"):format(count), "linear", some { count, 256 * n }, weight, some { 256 * n })
  end
  row(nil, "cov", some { 64, 1024 * batch })
  row(nil, "corrcoef", some { 64, 1024 * batch })

  group = "attention"
  local heads, cache = some { n, 8, 128 * n // 2 + 64, 64 }, some { 1, 2, 512 * batch // 2 + 256, 64 }
  F(nil, "scaled_dot_product_attention", heads, heads, heads)
  F("causal", "scaled_dot_product_attention", heads, heads, heads, { is_causal = true })
  F("one query, grouped", "scaled_dot_product_attention", some { 1, 8, 1, 64 }, cache, cache, { enable_gqa = true })

  group, side = "linalg", n == 1 and 64 or 384
  for _, sizes in ipairs { { side, side }, { 500 * batch, 3, 3 }, { 300 * batch, 4, 4 } } do
    local detail, a = #sizes == 3 and ("batches of %dx%d"):format(sizes[2], sizes[3]) or nil, some(sizes)
    -- The input is made positive definite first, which both libraries' times include.
    for _, name in ipairs { "inv", "det", "slogdet", "cholesky", "eigh" } do
      row(detail, "linalg." .. name, a)
        :python(("lambda a: torch.linalg.%s(a.mT @ a + torch.eye(a.shape[-1], dtype=a.dtype))"):format(name))
        :lua(
          function(tocha, x) return tocha.linalg[name](x.mT:matmul(x) + tocha.eye(x.shape[-1], { dtype = x.dtype })) end
        )
    end
    for _, name in ipairs { "qr", "svd", "pinv", "svdvals", "eigvalsh", "lu_factor", "lu", "matrix_exp" } do
      row(detail, "linalg." .. name, a):skip("expanded")
    end
    row(detail, "linalg.solve", a, a):skip("expanded")
  end
  row(nil, "linalg.lstsq", some { 2000 * batch, 32 }, some { 2000 * batch, 1 }):skip("expanded")
  local triangle = some({ side, side }, "float32", 1, 1.1)
  row(nil, "linalg.solve_triangular", triangle, some { side, side }, { upper = true })
  local slight = some({ side, side }, "float32", -0.1, 0.1)
  row(nil, "linalg.matrix_power", slight, 5)
  -- PyTorch 2.10 divides by 1 - scale |v|^2 for the gradient, which larger scales bring too near 0 for float32.
  row(nil, "linalg.householder_product", slight, some({ side }, "float32", 0, 0.1))
  row(nil, "linalg.multi_dot", { slight, slight, some { side, 8 } })
  row(nil, "linalg.vecdot", some { side, 4 * side }, some { side, 4 * side })

  group = "fft"
  local function transform(name, length, ...)
    row(("of %d"):format(length), name, some { 32 * batch * 1024 // length, length }, ...)
      :python(("lambda *given, **named: torch.view_as_real(torch.%s(*given, **named))"):format(name))
      :lua(function(tocha, ...) return tocha.view_as_real((tocha[name] or tocha.fft[name:sub(5)])(...)) end)
  end
  for _, length in ipairs { 400, 1024, 10007 } do
    transform("fft.fft", length)
    transform("fft.rfft", length)
  end
  transform("fft.rfft2", 256)
  transform("stft", 16000, 512, { return_complex = true })
  row(nil, "fft.irfft", some { 32 * batch, 513 })
  row(nil, "fft.fftshift", some { 32 * batch, 1024 })

  group, side = "factories", 256 * n
  for _, dtype in ipairs { "float32", "float64", "float16", "int64" } do
    local options = { dtype = dtype }
    for _, name in ipairs(dtype == "int64" and { "zeros", "ones" } or { "zeros", "ones", "rand", "randn" }) do
      row(dtype, name, { side, side }, options)
    end
    row(dtype, "full", { side, side }, 3, options)
    row(dtype, "eye", side, options)
    row(dtype, "linspace", 0, 100, side * side, options)
    row(dtype, "arange", 0, dtype == "float16" and 2048 or side * side, options)
  end
  row(nil, "randint", 0, 100, { side, side })
  row(nil, "randperm", side * side)

  group = "selection"
  local matrix = some { side, side }
  row(nil, "repeat", some { side // 2, side // 2 }, 2, 2)
  row(nil, "view", matrix, -1, 64)
  row(nil, "reshape", matrix, -1, 64)
  row(nil, "expand", some { 1, side }, side, side)
  row("rows", "[]", matrix, some({ side }, "int64", 1, side))
  row("mask", "[]", matrix, some({ side, side }, "bool"))
  row("elements", "[]", matrix, { some({ side * side }, "int64", 1, side), some({ side * side }, "int64", 1, side) })
  row("mask", "[]=", matrix, some({ side, side }, "bool"), 0)
  row("rows", "[]=", matrix, some({ side }, "int64", 1, side), 0)
  F(nil, "one_hot", some({ 6400 * batch }, "int64", 1, 10), 10)
  F(nil, "dropout", matrix, 0.1)
  row(nil, "topk", matrix, 10)
  row(nil, "bincount", some({ side * side }, "int64", 1, 1000))
  for _, mode in ipairs { "constant", "reflect", "replicate", "circular" } do
    F(mode, "pad", some { 2 * batch, 32, 32, 32 }, { 2, 2, 2, 2 }, mode)
  end

  group = "layers"
  local function layer(detail, name, arguments, ...) row(detail, "nn." .. name, ...).layer = arguments end
  for _, name in ipairs { "LSTM", "GRU" } do
    layer("batch of 1", name, { 64, 128 }, some { 16 * n, 1, 64 })
    layer("batch of 32", name, { 64, 128 }, some { 8 * n, 32, 64 })
  end
  tokens = some { 64, 4 * n, 128 }
  layer(nil, "MultiheadAttention", { 128, 4 }, tokens, tokens, tokens)
  return rows
end
