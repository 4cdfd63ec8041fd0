-- Every call of cuBLAS, cuSOLVER, cuFFT and cuDNN, beside the CPU in float64. `make gpu-check` runs this file.
local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"
local tocha = require "tocha"

local F, linalg = tocha.nn.functional, tocha.linalg

-- The most that a result may be off, as a share of its largest magnitude. Factorizations iterate, and with TF32 cuDNN
-- may go by way of Winograd's or Fourier's transform, so they round more than a product does.
local TOLERANCES = {
  cuBLAS = { float16 = 2e-3, bfloat16 = 1.6e-2, TF32 = 5e-3, float32 = 2e-5, float64 = 1e-13 },
  cuSOLVER = { float32 = 5e-4, float64 = 1e-10 },
  cuFFT = { float32 = 1e-5, float64 = 1e-13 },
  cuDNN = { float16 = 2e-2, bfloat16 = 5e-2, TF32 = 2e-2, float32 = 5e-5, float64 = 1e-11 },
}

local function transposed(t) return t.mT:contiguous().mT end

local function products(a, b)
  local row, column = a[1], b:select(2, 1)
  return a:matmul(b),
    transposed(a):matmul(b),
    a:matmul(transposed(b)),
    a:matmul(column),
    row:matmul(b),
    F.linear(a, b.T, b[1])
end

local function batched_products(a, b) return a:matmul(b), transposed(a):matmul(transposed(b)), a[1]:matmul(b) end

--- The signs of orthogonal factors are not unique, so those are multiplied back.
local function factorizations(noise, b)
  local n = noise.shape[-1]
  local a = noise / n ^ 0.5 + 4 * tocha.eye(n, { dtype = noise.dtype, device = noise.device })
  local definite = a + a.mT
  local q, r = linalg.qr(a)
  local values, vectors = linalg.eigh(definite)
  local u, s, vh = linalg.svd(a)
  return linalg.solve(a, b),
    select(2, linalg.slogdet(a)),
    (linalg.lu_factor(a:narrow(-1, 1, n - 1))),
    linalg.solve_triangular(a, b, { upper = true }),
    linalg.cholesky(definite),
    r:abs(),
    q:matmul(r),
    values,
    (vectors * values:unsqueeze(-2)):matmul(vectors.mT),
    s,
    (u * s:unsqueeze(-2)):matmul(vh)
end

--- A spectrum that is no real signal's must give what it gives on the CPU.
local function transforms(a, b)
  local z, fft, parts = tocha.complex(a, b), tocha.fft, tocha.view_as_real
  return parts(fft.fft(z)), parts(fft.ifft2(z)), parts(fft.rfft(a)), parts(fft.rfftn(a)), fft.irfft(z), fft.irfftn(z)
end

--- The result and both gradients.
local function convolution(convolve, options)
  return function(x, w)
    local y = convolve(x:requires_grad_(), w:requires_grad_(), options)
    local g = tocha.arange(y:numel()):remainder(7):sub(3):view(y.shape):to(y)
    return y:detach(), table.unpack(tocha.autograd.grad({ y }, { x, w }, { g }))
  end
end

local function with_bias(convolve)
  return function(x, w, options) return convolve(x, w, w:detach()[{ {}, 1, 1, 1 }] * 8, options) end
end

--- Each has a name, a function and its inputs' shapes. On a real GPU they are large enough for the tuned kernels.
local function cases(is_small)
  local n, c, side = is_small and 8 or 264, is_small and 2 or 64, is_small and 4 or 28
  local conv2d = F.conv2d
  return {
    cuBLAS = {
      { "multiplies matrices and vectors", products, { n, 2 * n }, { 2 * n, n } },
      { "multiplies those of odd sizes", products, { n + 1, n + 3 }, { n + 3, n - 1 } },
      { "multiplies batches", batched_products, { 5, c, n }, { 5, n, c } },
    },
    cuSOLVER = {
      { "factorizes one matrix", factorizations, { n, n }, { n, 3 } },
      { "factorizes a batch, with cuBLAS,", factorizations, { n, side, side }, { n, side, 3 } },
    },
    cuFFT = {
      { "transforms powers of two", transforms, { 2, c, 2 * c }, { 2, c, 2 * c } },
      { "transforms other lengths", transforms, { 3, side + 1, n - 1 }, { 3, side + 1, n - 1 } },
    },
    cuDNN = {
      { "convolves 3 x 3", convolution(conv2d, { padding = 1 }), { 2, c, side, side }, { c, c, 3, 3 } },
      {
        "convolves 7 x 7 with a stride",
        convolution(conv2d, { stride = 2, padding = 3 }),
        { 2, 3, side, side },
        { c, 3, 7, 7 },
      },
      { "convolves with a bias", convolution(with_bias(conv2d), {}), { 2, c, side, side }, { c, c, 3, 3 } },
      {
        "convolves each channel with a bias, padded unevenly,",
        convolution(with_bias(conv2d), { groups = c, padding = "same" }),
        { 2, c, side, side },
        { c, 1, 2, 2 },
      },
      { "convolves 1 x 1", convolution(conv2d, { stride = 2 }), { 2, c, side, side }, { 2 * c, c, 1, 1 } },
      {
        "convolves in groups, with gaps,",
        convolution(conv2d, { groups = c, dilation = 2 }),
        { 2, c, side, side },
        { c, 1, 2, 2 },
      },
      {
        "transposes a convolution",
        convolution(with_bias(F.conv_transpose2d), { stride = 2 }),
        { 2, c, side, side },
        { c, c, 3, 3 },
      },
    },
  }
end

local function check(case, precision, tolerance, gpu)
  local dtype, exact, rounded = precision == "TF32" and "float32" or precision, {}, {}
  tocha.manual_seed(9)
  tocha.set_float32_matmul_precision(precision == "TF32" and "high" or "highest")
  for i, shape in ipairs { table.unpack(case, 3) } do
    local input = tocha.randn(shape):to(dtype)
    exact[i], rounded[i] = input:double(), input:to(gpu)
  end
  local actual = { case[2](table.unpack(rounded)) }
  for i, expected in ipairs { case[2](table.unpack(exact)) } do
    assert.same({ gpu, dtype, true }, { actual[i].device, actual[i].dtype, actual[i].shape == expected.shape })
    local share = (actual[i]:cpu():double() - expected):abs():max() / expected:abs():max()
    helpers.close(0, share:item(), tolerance, ("the relative error of result %d in %s"):format(i, precision))
  end
end

local LIBRARIES, PRECISIONS =
  { "cuBLAS", "cuSOLVER", "cuFFT", "cuDNN" }, { "float32", "float64", "TF32", "float16", "bfloat16" }

--- Calls `take(library, name, check)` for every case in every precision.
local function each_check(gpu, take)
  local all = cases(helpers.is_standin(gpu))
  for _, library in ipairs(LIBRARIES) do
    for _, precision in ipairs(PRECISIONS) do
      local tolerance = TOLERANCES[library][precision]
      for _, case in ipairs(tolerance and all[library] or {}) do
        take(library, case[1] .. " in " .. precision, function() check(case, precision, tolerance, gpu) end)
      end
    end
  end
end

after_each(function() tocha.set_float32_matmul_precision("highest") end)

helpers.with_gpus(1, "as the CPU does,", function(gpu)
  each_check(gpu, function(library, name, run) it(("#%s %s"):format(library, name), run) end)
end)

helpers.with_standin("the checks of NVIDIA's libraries", function(standin, gpu)
  it("reach every function of theirs that computes", function()
    each_check(gpu, function(_, _, run) run() end)
    local declared =
      support.shell("cc -E -P -D'FUNCTION(library, result, symbol, ...)=library symbol' -x c cuda/runtime/api.def")
    local missed, count = {}, 0
    for library, symbol in declared:gmatch("(CU%u+) (cu[%w_]+)") do
      local verb = symbol:match("^cu%l+(%u%l+)")
      if
        library ~= "DRIVER"
        and verb ~= "Destroy"
        and verb ~= "Set"
        and not symbol:find("Descriptor")
        and (verb ~= "Get" or symbol:find("Algorithm"))
      then
        count = count + 1
        if not standin.was_called(symbol) then missed[#missed + 1] = symbol end
      end
    end
    assert.same({}, missed)
    assert.is_true(count > 50)
  end)
end)
