-- Fourier transforms and windows. spec/ops/fft_spec.lua has the lengths that take other methods.
local inputs = require "spec.support.inputs"

local some = inputs.some
local case, cases = require("spec.support.family").new(2e-5)

local PARTS = "(lambda y: torch.view_as_real(y.resolve_conj()) if y.is_complex() else y)(torch.%s(%s, *rest, **named))"

local function parts(tocha, y) return y.dtype:find "complex" and tocha.view_as_real(y) or y end

local function find(tocha, name) return tocha[name] or tocha.fft[name:match "[^.]*$"] end

-- A complex result is compared by its parts.
local function of_real(name, ...)
  return case(name, ...)
    :lua(function(tocha, ...) return parts(tocha, find(tocha, name)(...)) end)
    :python("lambda x, *rest, **named: " .. PARTS:format(name, "x"))
end

-- The input is complex, with its two parts along the first dimension.
local function of_complex(name, shape, ...)
  return case(name, some { 2, table.unpack(shape) }, ...)
    :lua(function(tocha, x, ...) return parts(tocha, find(tocha, name)(tocha.complex(x[1], x[2]), ...)) end)
    :python("lambda x, *rest, **named: " .. PARTS:format(name, "torch.complex(x[0], x[1])"))
end

for _, name in ipairs { "fft", "ifft", "irfft", "hfft" } do
  name = "fft." .. name
  of_complex(name, { 2, 5 })
  of_complex(name, { 3, 2 }, 7, 1, "ortho")
  of_complex(name, { 6 }, { n = 4, norm = "forward" })
  of_complex(name .. "2", { 2, 3, 3 })
  of_complex(name .. "2", { 3, 2, 4 }, { 5, 3 }, { 3, 1 })
  of_complex(name .. "n", { 2, 2, 2, 3 })
  of_complex(name .. "n", { 2, 3, 4 }, { s = { -1, 4 }, norm = "ortho" })
  of_real(name, some { 4 })
end
for _, name in ipairs { "rfft", "ihfft" } do
  name = "fft." .. name
  of_real(name, some { 2, 6 })
  of_real(name, some { 1 })
  of_real(name, some { 3, 2 }, 7, 1, "ortho")
  of_real(name, some({ 6 }, "float64"), { n = 2, norm = "forward" }):tolerance(1e-12)
  of_real(name .. "2", some { 2, 3, 4 })
  of_real(name .. "2", some { 3, 2, 4 }, { 5, 3 }, { 3, 1 })
  of_real(name .. "n", some { 2, 2, 2, 3 })
  of_real(name .. "n", some { 2, 3, 4 }, { dim = { 2 } })
  of_complex(name, { 4 }):raises("real signal", "complex64")
end
of_real("fft.rfft", some({ 5 }, "int32"))
of_real("fft.fft", some({ 5 }, "bool"))
of_real("fft.fft", some { 0 }, 3)
case("fft.fft", some {}):raises("cannot transform 1 dimensions of shape {}")
case("fft.fft", some { 4 }, 0):raises("n must be at least 1")
case("fft.fft", some { 2, 0 }):raises("at least 1 sample, not 0, along dimension 2")
case("fft.irfft", some { 1 }):raises("at least 1 sample")
case("fft.fft", some { 4 }, { norm = "none" }):raises('"backward", "forward" or "ortho"')
case("fft.fft2", some { 2, 2 }, { s = { 2 } }):raises("s has 1 sizes, but dim names 2")
case("fft.fftn", some { 2, 2 }, { dim = { 1, 1 } }):raises("1")

for _, name in ipairs { "fft.fftshift", "fft.ifftshift" } do
  case(name, some { 3, 4 })
  case(name, some({ 5, 2 }, "int64"), 1)
  of_complex(name, { 2, 3 }, { -1 })
end
for _, name in ipairs { "fft.fftfreq", "fft.rfftfreq" } do
  case(name, 5)
  case(name, 1)
  case(name, 6, 0.25, { dtype = "float64" })
  case(name, -1):raises("0 or more")
end

local window = some({ 6 }, "float32", 0.5, 1.5)
of_real("stft", some { 16 }, 8, { return_complex = true })
of_real("stft", some { 2, 12 }, 8, 3, 6, window, { pad_mode = "constant", normalized = true, return_complex = true })
of_real("stft", some { 12 }, 7, 2, 4, { center = false, onesided = false, return_complex = false })
of_real("stft", some { 12 }, 8, 2, 6, window, { center = false, align_to_window = true, return_complex = true })
of_complex("stft", { 10 }, 6, 2, 6, window)
case("stft", some { 6 }, 8, { center = false }):raises("n_fft is 8", "only 6 samples")
case("stft", some { 16 }, 8, { window = window }):raises("{8}", "{6}")
case("stft", some { 16 }, 2):raises("hop_length")
case("stft", some({ 16 }, "int64"), 8):raises("floating-point")
of_complex("istft", { 5, 4 }, 8)
of_complex("istft", { 2, 4, 3 }, 7, 3, 6, window, { normalized = true, length = 7 })
of_complex("istft", { 4, 3 }, 6, 4, 6, window, { center = false, length = 16 })
of_complex("istft", { 6, 3 }, 6, 2, { return_complex = true })
of_complex("istft", { 6, 3 }, 6, 2)
of_complex("istft", { 4, 3 }, 8):raises("{..., 5, frames}", "{4, 3}")
of_complex("istft", { 5, 3 }, 8, 2, 6, window, { center = false }):raises("0 in every window")
case("istft", some { 5, 3 }, 8):raises("complex", "float32")

for name in ("hann hamming blackman bartlett kaiser"):gmatch "%S+" do
  for _, length in ipairs { 0, 1, 6 } do
    case(name .. "_window", length)
  end
  case(name .. "_window", 5, false)
end
case("hamming_window", 5, true, 0.6, 0.3, { dtype = "float64" })
case("kaiser_window", 5, false, 3.0)
case("hann_window", -1):raises("window_length must be an integer from 0")
case("hann_window", 4, { dtype = "int64" }):raises("floating-point dtype")
for name in ("hann hamming blackman bartlett kaiser nuttall cosine gaussian exponential"):gmatch "%S+" do
  case("signal.windows." .. name, 6)
  case("signal.windows." .. name, 1)
  case("signal.windows." .. name, 5, { sym = false })
end
case("signal.windows.general_cosine", 7, { a = { 0.4, 0.3, 0.2 } })
case("signal.windows.general_hamming", 7, { alpha = 0.7 })
case("signal.windows.gaussian", 7, { std = 2.5 })
case("signal.windows.exponential", 7, { center = 1.5, tau = 3.0, sym = false })
case("signal.windows.exponential", 7, { center = 1.5 }):raises("sym = false")
case("signal.windows.gaussian", 7, { std = 0 }):raises("above 0")

return cases
