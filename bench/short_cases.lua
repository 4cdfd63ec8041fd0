-- The rows of the short GPU benchmark. Lua and Python both read `inputs`, which become a and b:
--   data(DTYPE, SIZE...)       normal values on the GPU
--   positions(COUNT, LIMIT)    random positions on the GPU
--   pageable(T), pinned(T)     copies on the host
--   trainer(NETWORK, DTYPE, SIZE...)   a function that takes a step of a network of example_networks.lua

---@class ShortCase
---@field name string
---@field inputs string
---@field tocha string
---@field torch string
---@field bytes? number that must be read and written
---@field flops? number
---@field tf32? boolean
---@field profiled? boolean

--- With `small`, the same rows at sizes that the stand-in GPU has time for.
---@param small boolean
---@return ShortCase[]
return function(small)
  local cases = {}
  local function add(name, inputs, tocha, torch, more)
    local case = more or {}
    case.name, case.inputs, case.tocha, case.torch = name, inputs, tocha, torch or tocha
    cases[#cases + 1] = case
  end
  local function data(dtype, ...) return ("data(%q, %s)"):format(dtype, table.concat({ ... }, ", ")) end
  local function two(input) return input .. ", " .. input end

  add("latency: add", two(data("float32", 16)), "a + b")
  add("latency: sum", data("float32", 16), "a:sum()", "a.sum()")
  add("latency: matmul", two(data("float32", 8, 8)), "a:matmul(b)", "a @ b")
  add("latency: sum, then item", data("float32", 16), "a:sum():item()", "a.sum().item()")

  local function step(name, dtype, sizes, small_sizes)
    local inputs = ("trainer(%q, %q, %s)"):format(
      name,
      dtype == "TF32" and "float32" or dtype,
      small and small_sizes or sizes
    )
    local label = ("%s %s, %s"):format(name, sizes:gsub(", ", "x"), dtype)
    add(label, inputs, "a()", nil, { tf32 = dtype == "TF32", profiled = true })
  end
  step("mlp", "float32", "128, 784, 256", "4, 16, 8")
  step("transformer", "float32", "16, 64, 2, 4, 64", "2, 4, 1, 2, 8")
  step("resnet", "TF32", "128, 1, 28", "3, 1, 6, 1")

  -- 256 MB of float32 is several times any GPU's cache.
  local side = small and 16 or 8192
  local count, square = side * side, data("float32", side, side)
  local function moves(name, passes, inputs, tocha, torch)
    add(name, inputs, tocha, torch, { bytes = 4 * count * passes })
  end
  moves("copy", 2, square, "a:clone()", "a.clone()")
  moves("add", 3, two(square), "a + b")
  moves("add, bfloat16", 1.5, two(data("bfloat16", side, side)), "a + b")
  moves("exp", 2, square, "a:exp()", "a.exp()")
  moves("transposed copy", 2, square, "a.T:contiguous()", "a.T.contiguous()")
  moves("sum", 1, square, "a:sum()", "a.sum()")
  moves("sum of each row", 1, square, "a:sum(2)", "a.sum(1)")
  moves("sum of each column", 1, square, "a:sum(1)", "a.sum(0)")
  moves("var of each row", 1, square, "a:var(2)", "a.var(1)")
  moves("softmax of each row", 2, square, "a:softmax(2)", "a.softmax(1)")
  moves("cumsum of each row", 2, square, "a:cumsum(2)", "a.cumsum(1)")
  moves("layer_norm", 2, square, ("F.layer_norm(a, {%d})"):format(side), ("F.layer_norm(a, [%d])"):format(side))
  local rows = ("%s, positions(%d, %d)"):format(square, side, side)
  moves("index_select of rows", 2, rows, "a:index_select(1, b)", "a.index_select(0, b)")
  moves("normal_", 1, square, "a:normal_()", "a.normal_()")
  add("sort of 1M", data("float32", small and 16 or 1 << 20), "a:sort()", "a.sort()")

  local part = data("float32", count // 4)
  for _, memory in ipairs { "pageable", "pinned" } do
    local ends = ("%s, %s(%s)"):format(part, memory, part)
    moves("upload, " .. memory, 1 / 4, ends, "a:copy_(b)", "a.copy_(b)")
    moves("download, " .. memory, 1 / 4, ends, "b:copy_(a)", "b.copy_(a)")
  end

  for _, product in ipairs {
    { "float32", 512 },
    { "float32", 4096 },
    { "TF32", 4096 },
    { "bfloat16", 4096 },
    { "float64", 2048 },
  } do
    local dtype, n = product[1], small and 8 or product[2]
    local inputs, more =
      two(data(dtype == "TF32" and "float32" or dtype, n, n)), { flops = 2 * n ^ 3, tf32 = dtype == "TF32" }
    add(("matmul %d, %s"):format(product[2], dtype), inputs, "a:matmul(b)", "a @ b", more)
  end
  local batch, channels, width = small and 1 or 128, small and 2 or 64, small and 4 or 56
  local layer = data("float32", batch, channels, width, width) .. ", " .. data("float32", channels, channels, 3, 3)
  local more = { flops = 18 * batch * (channels * width) ^ 2, tf32 = true }
  add("conv2d 128x64x56, TF32", layer, "F.conv2d(a, b, {padding = 1})", "F.conv2d(a, b, padding=1)", more)
  local heads = small and data("bfloat16", 1, 2, 4, 8) or data("bfloat16", 8, 12, 1024, 64)
  local attention = "F.scaled_dot_product_attention(a, a, a, "
  add("attention 8x12x1024x64, bfloat16", heads, attention .. "{is_causal = true})", attention .. "is_causal=True)")

  step("resnet", "TF32", "128, 3, 224", "3, 3, 6, 1")
  step("resnet", "bfloat16", "128, 3, 224", "3, 3, 6, 1")
  step("transformer", "bfloat16", "8, 1024, 12, 12, 768", "2, 4, 1, 2, 8")
  return cases
end
