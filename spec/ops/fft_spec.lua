-- Each method of the Fourier transform beside the sums that define it, and what the case table cannot hold.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local fft = tocha.fft

local ROUNDING = { float32 = 2 ^ -24, float64 = 2 ^ -53 }

local function relative_error(expected, actual)
  helpers.same(expected.shape, actual.shape)
  return ((actual:cpu() - expected):abs():square():sum() / expected:abs():square():sum()):sqrt():item()
end

local function near(expected, actual, dtype, what)
  helpers.close(0, relative_error(expected, actual), 16 * ROUNDING[dtype], what)
end

--- Some frequencies of each row's spectrum, in float64, and their positions.
local function by_definition(x)
  local n = x.shape[-1]
  local k = n <= 32 and tocha.arange(n)
    or tocha.cat { tocha.tensor { 0, 1, n // 2, n - 1 }, tocha.randint(0, n, { 12 }) }
  local turns = ((k:unsqueeze(2) * tocha.arange(n) + n // 2) % n - n // 2):double() / n
  local roots = tocha.polar(tocha.ones_like(turns), -2 * math.pi * turns)
  return (x:to("complex128"):unsqueeze(-2) * roots):sum(-1), k + 1
end

local function noise(dtype, ...)
  return tocha.complex(tocha.randn { dtype = dtype, ... }, tocha.randn { dtype = dtype, ... })
end

local function check_rows(dtype, rows, n)
  local z, what = noise(dtype, rows, n), ("%d rows of %d"):format(rows, n)
  local expected, positions = by_definition(z)
  local spectrum, x = fft.fft(z), z.real:contiguous()
  near(expected, spectrum:index_select(2, positions), dtype, what)
  near(z, fft.ifft(spectrum), dtype, what .. ", inverted")
  local half = fft.rfft(x)
  near(fft.fft(x:double()):narrow(2, 1, n // 2 + 1), half, dtype, what .. ", real")
  half.imag:select(2, 1):fill_(0 / 0)
  near(x, fft.irfft(half, n), dtype, what .. ", real and inverted")
end

describe("the CPU's Fourier transform", function()
  before_each(function() tocha.manual_seed(1) end)

  for dtype in pairs(ROUNDING) do
    it("is right at every short length in " .. dtype .. ", alone and in a batch that leaves lanes over", function()
      for n = 1, 140 do
        check_rows(dtype, 1, n)
        check_rows(dtype, 19, n)
      end
    end)

    it("is right at long lengths in " .. dtype .. ": smooth, odd, prime, and twice a prime", function()
      for _, n in ipairs { 254, 262, 1000, 1024, 2187, 4096, 127 * 113, 10007, 2 * 10007, 44100, 1 << 17 } do
        check_rows(dtype, n > 20000 and 2 or 21, n)
      end
    end)

    it("takes several dimensions as it takes each in turn, in " .. dtype, function()
      for _, shape in ipairs { { 2, 24, 35 }, { 131, 3, 18 }, { 1, 20000, 2 }, { 3, 1, 1 } } do
        local z = noise(dtype, table.unpack(shape))
        near(fft.fft(fft.fft(fft.fft(z:to "complex128", nil, 1), nil, 2)), fft.fftn(z), dtype)
        local half = fft.rfftn(z.real)
        near(fft.fftn(z.real:double()):narrow(3, 1, shape[3] // 2 + 1), half, dtype)
        local before = half:clone()
        near(z.real, fft.irfftn(half, shape), dtype)
        assert.is_true(before == half)
      end
    end)
  end

  it("gives the same bits on any number of threads", function()
    local threads = tocha.get_num_threads()
    finally(function() tocha.set_num_threads(threads) end)
    for _, shape in ipairs { { 300, 256 }, { 1, 1 << 16 }, { 9, 10007 } } do
      local x = tocha.randn(shape)
      tocha.set_num_threads(1)
      local alone = fft.irfft2(fft.rfft2(x))
      tocha.set_num_threads(3)
      assert.is_true(alone == fft.irfft2(fft.rfft2(x)))
    end
  end)

  it("keeps a NaN in its own row", function()
    for _, n in ipairs { 15, 64, 131, 4096 } do
      local x = tocha.randn(20, n)
      x[{ 3, 2 }] = 0 / 0
      helpers.same({ { 3 } }, fft.rfft(x).real:isnan():any(2):nonzero())
    end
  end)
end)

helpers.each_device("signals", function(device)
  local on = { device = device }

  it("may be a batch of none", function()
    helpers.same({ 0, 3 }, fft.rfft(tocha.zeros(0, 4, on)).shape)
    helpers.same({ 0, 3, 4 }, fft.irfft2(tocha.zeros(0, 3, 3, on)).shape)
  end)

  it("in halves are transformed in float32", function()
    local x = tocha.randn(6, on):bfloat16()
    assert.is_true(fft.rfft(x:float()) == fft.rfft(x))
  end)

  it("may start at any element of their storage", function()
    local x = tocha.randn(9, on):narrow(1, 2, 8)
    assert.is_true(fft.rfft(x:clone()) == fft.rfft(x))
  end)

  it("come back from their spectrogram", function()
    local x, window = tocha.randn(2, 2, 75, on), tocha.hann_window(16, on)
    local spectra = tocha.stft(x, 16, { window = window })
    helpers.same({ 2, 2, 9, 19 }, spectra.shape)
    helpers.close(x, tocha.istft(spectra, 16, { window = window, length = 75 }), 1e-5)
  end)

  it("have a Kaiser window where its Bessel functions overflow", function()
    local window = tocha.kaiser_window(101, false, 1000, { dtype = "float64", device = device })
    helpers.close({ 0, 0.81887, 1 }, window[{ tocha.tensor { 1, 50, 51 } }], 1e-4)
  end)
end)
