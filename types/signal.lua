---@meta
-- # Spectrograms and windows
-- [Signals](topics/signals.md) introduces them. In a window's formula, `x` goes evenly from -1 to 1. A periodic window,
-- which suits `stft`, is the symmetric one that is a sample longer, without its last.

---@diagnostic disable: missing-return

---@class tocha.Operations
local operations = {}

---@class tocha
local tocha = {}

---@class tocha.signal
---@field windows tocha.signal.windows

---@class tocha.signal.windows
local windows = {}

--- The short-time Fourier transform along the last dimension, as `{..., frequencies, frames}`. Frames have `n_fft`
--- samples, and start `hop_length` apart, by default `n_fft // 4`. Each is multiplied by a `window` of `win_length`
--- samples in its middle, by default ones. Unless `center` is false, the signal is first padded by half a frame at each
--- end, in `pad_mode`, by default `"reflect"`; otherwise `align_to_window` pads it with zeros so that the first window
--- starts with it. `normalized` divides by `sqrt(n_fft)`. A real signal's spectra are `onesided` by default. With
--- `return_complex = false` the result is `view_as_real`'s.
---
--- ```lua
--- tocha.randn(64):stft(16, {window = tocha.hann_window(16)}).shape --> {9, 17}
--- ```
---@param input tocha.Tensor
---@param n_fft integer
---@param hop_length? integer
---@param win_length? integer
---@param window? tocha.Tensor
---@param center? boolean
---@param pad_mode? string
---@param normalized? boolean
---@param onesided? boolean
---@param return_complex? boolean
---@param align_to_window? boolean
---@param options? {hop_length?: integer, win_length?: integer, window?: tocha.Tensor, center?: boolean, pad_mode?: string, normalized?: boolean, onesided?: boolean, return_complex?: boolean, align_to_window?: boolean}
---@return tocha.Tensor
function operations.stft(
  input,
  n_fft,
  hop_length,
  win_length,
  window,
  center,
  pad_mode,
  normalized,
  onesided,
  return_complex,
  align_to_window,
  options
)
end

--- The inverse of `stft` with the same settings, by overlap-add: the least-squares signal, cut or padded to `length`.
--- It is real unless `return_complex`. A sample that is 0 in every window is an error, so it waits for a GPU.
---
--- ```lua
--- tocha.randn(64):stft(16):istft(16).shape --> {64}
--- ```
---@param input tocha.Tensor
---@param n_fft integer
---@param hop_length? integer
---@param win_length? integer
---@param window? tocha.Tensor
---@param center? boolean
---@param normalized? boolean
---@param onesided? boolean
---@param length? integer
---@param return_complex? boolean
---@param options? {hop_length?: integer, win_length?: integer, window?: tocha.Tensor, center?: boolean, normalized?: boolean, onesided?: boolean, length?: integer, return_complex?: boolean}
---@return tocha.Tensor
function operations.istft(
  input,
  n_fft,
  hop_length,
  win_length,
  window,
  center,
  normalized,
  onesided,
  length,
  return_complex,
  options
)
end

--- The Hann window, `(1 + cos(pi x)) / 2`. It is periodic by default.
---
--- ```lua
--- tocha.hann_window(4)[3] --> 1.0
--- ```
---@param window_length integer
---@param periodic? boolean
---@param options? {window_length?: integer, periodic?: boolean, dtype?: tocha.Dtype, device?: string, requires_grad?: boolean}
---@return tocha.Tensor
function tocha.hann_window(window_length, periodic, options) end

--- The Hamming window, `alpha + beta cos(pi x)`, by default with 0.54 and 0.46. It is periodic by default.
---
--- ```lua
--- tocha.hamming_window(4)[3] --> 1.0
--- ```
---@param window_length integer
---@param periodic? boolean
---@param alpha? number
---@param beta? number
---@param options? {window_length?: integer, periodic?: boolean, alpha?: number, beta?: number, dtype?: tocha.Dtype, device?: string, requires_grad?: boolean}
---@return tocha.Tensor
function tocha.hamming_window(window_length, periodic, alpha, beta, options) end

--- The Blackman window, `0.42 + 0.5 cos(pi x) + 0.08 cos(2 pi x)`. It is periodic by default.
---
--- ```lua
--- tocha.blackman_window(4)[3] --> 1.0
--- ```
---@param window_length integer
---@param periodic? boolean
---@param options? {window_length?: integer, periodic?: boolean, dtype?: tocha.Dtype, device?: string, requires_grad?: boolean}
---@return tocha.Tensor
function tocha.blackman_window(window_length, periodic, options) end

--- The Bartlett window, a triangle: `1 - abs(x)`. It is periodic by default.
---
--- ```lua
--- tocha.bartlett_window(4)[3] --> 1.0
--- ```
---@param window_length integer
---@param periodic? boolean
---@param options? {window_length?: integer, periodic?: boolean, dtype?: tocha.Dtype, device?: string, requires_grad?: boolean}
---@return tocha.Tensor
function tocha.bartlett_window(window_length, periodic, options) end

--- The Kaiser window, `i0(beta sqrt(1 - x^2)) / i0(beta)`, with 12 as the default `beta`. It is periodic by default.
---
--- ```lua
--- tocha.kaiser_window(4)[3] --> 1.0
--- ```
---@param window_length integer
---@param periodic? boolean
---@param beta? number
---@param options? {window_length?: integer, periodic?: boolean, beta?: number, dtype?: tocha.Dtype, device?: string, requires_grad?: boolean}
---@return tocha.Tensor
function tocha.kaiser_window(window_length, periodic, beta, options) end

--- The Hann window, `(1 + cos(pi x)) / 2`. It is symmetric by default.
---
--- ```lua
--- tocha.signal.windows.hann(3)[2] --> 1.0
--- ```
---@param M integer
---@param sym? boolean
---@param options? {M?: integer, sym?: boolean, dtype?: tocha.Dtype, device?: string, requires_grad?: boolean}
---@return tocha.Tensor
function windows.hann(M, sym, options) end

--- The Hamming window, `0.54 + 0.46 cos(pi x)`. It is symmetric by default.
---
--- ```lua
--- tocha.signal.windows.hamming(3)[2] --> 1.0
--- ```
---@param M integer
---@param sym? boolean
---@param options? {M?: integer, sym?: boolean, dtype?: tocha.Dtype, device?: string, requires_grad?: boolean}
---@return tocha.Tensor
function windows.hamming(M, sym, options) end

--- The Blackman window, `0.42 + 0.5 cos(pi x) + 0.08 cos(2 pi x)`. It is symmetric by default.
---
--- ```lua
--- tocha.signal.windows.blackman(3)[2] --> 1.0
--- ```
---@param M integer
---@param sym? boolean
---@param options? {M?: integer, sym?: boolean, dtype?: tocha.Dtype, device?: string, requires_grad?: boolean}
---@return tocha.Tensor
function windows.blackman(M, sym, options) end

--- The Bartlett window, a triangle: `1 - abs(x)`. It is symmetric by default.
---
--- ```lua
--- tocha.signal.windows.bartlett(3)[2] --> 1.0
--- ```
---@param M integer
---@param sym? boolean
---@param options? {M?: integer, sym?: boolean, dtype?: tocha.Dtype, device?: string, requires_grad?: boolean}
---@return tocha.Tensor
function windows.bartlett(M, sym, options) end

--- The Kaiser window, `i0(beta sqrt(1 - x^2)) / i0(beta)`, with 12 as the default `beta`. It is symmetric by default.
---
--- ```lua
--- tocha.signal.windows.kaiser(3)[2] --> 1.0
--- ```
---@param M integer
---@param beta? number
---@param sym? boolean
---@param options? {M?: integer, beta?: number, sym?: boolean, dtype?: tocha.Dtype, device?: string, requires_grad?: boolean}
---@return tocha.Tensor
function windows.kaiser(M, beta, sym, options) end

--- Nuttall's window: the `general_cosine` of four terms with the lowest side lobes. It is symmetric by default.
---
--- ```lua
--- tocha.signal.windows.nuttall(3)[2] --> 1.0
--- ```
---@param M integer
---@param sym? boolean
---@param options? {M?: integer, sym?: boolean, dtype?: tocha.Dtype, device?: string, requires_grad?: boolean}
---@return tocha.Tensor
function windows.nuttall(M, sym, options) end

--- The window `a[1] + a[2] cos(pi x) + a[3] cos(2 pi x) + ...`. It is symmetric by default.
---
--- ```lua
--- tocha.signal.windows.general_cosine(3, {a = {0.5, 0.5}})[2] --> 1.0
--- ```
---@param M integer
---@param a number[]
---@param sym? boolean
---@param options? {M?: integer, sym?: boolean, a?: number[], dtype?: tocha.Dtype, device?: string, requires_grad?: boolean}
---@return tocha.Tensor
function windows.general_cosine(M, a, sym, options) end

--- The window `alpha + (1 - alpha) cos(pi x)`, with 0.54 as the default `alpha`. It is symmetric by default.
---
--- ```lua
--- tocha.signal.windows.general_hamming(3)[2] --> 1.0
--- ```
---@param M integer
---@param alpha? number
---@param sym? boolean
---@param options? {M?: integer, alpha?: number, sym?: boolean, dtype?: tocha.Dtype, device?: string, requires_grad?: boolean}
---@return tocha.Tensor
function windows.general_hamming(M, alpha, sym, options) end

--- The sine window, `sin(pi (j - 0.5) / M)` at position `j`. It is symmetric by default.
---
--- ```lua
--- tocha.signal.windows.cosine(3)[2] --> 1.0
--- ```
---@param M integer
---@param sym? boolean
---@param options? {M?: integer, sym?: boolean, dtype?: tocha.Dtype, device?: string, requires_grad?: boolean}
---@return tocha.Tensor
function windows.cosine(M, sym, options) end

--- The Gaussian window, with a standard deviation of `std` samples, by default 1. It is symmetric by default.
---
--- ```lua
--- tocha.signal.windows.gaussian(3)[2] --> 1.0
--- ```
---@param M integer
---@param std? number
---@param sym? boolean
---@param options? {M?: integer, std?: number, sym?: boolean, dtype?: tocha.Dtype, device?: string, requires_grad?: boolean}
---@return tocha.Tensor
function windows.gaussian(M, std, sym, options) end

--- The Poisson window, which falls by a factor of e every `tau` samples, by default 1. Unless it is symmetric, `center`
--- may say how far its peak is from the first sample. It is symmetric by default.
---
--- ```lua
--- tocha.signal.windows.exponential(3)[2] --> 1.0
--- ```
---@param M integer
---@param center? number
---@param tau? number
---@param sym? boolean
---@param options? {M?: integer, center?: number, tau?: number, sym?: boolean, dtype?: tocha.Dtype, device?: string, requires_grad?: boolean}
---@return tocha.Tensor
function windows.exponential(M, center, tau, sym, options) end
