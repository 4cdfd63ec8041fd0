---@meta
-- # Fourier transforms
-- [Signals](topics/signals.md) introduces them. `n`, or `s` for several dimensions, is the signal's length, to which the
-- input is cut or padded with zeros. `norm` says which direction is divided by the number of samples: the inverse for
-- `"backward"`, the default; the other for `"forward"`; and both by its square root for `"ortho"`.

---@class tocha.fft
local fft = {}

--- The discrete Fourier transform along a dimension, the last by default, by a fast Fourier transform (FFT).
---
--- ```text
--- y[k + 1] = sum over j of x[j + 1] exp(-2 pi i j k / n)
--- ```
---
--- ```lua
--- tocha.fft.fft(tensor{1.0, 2.0}).real --> tensor({3.0, -1.0})
--- ```
---@param input tocha.Tensor
---@param n? integer
---@param dim? integer
---@param norm? "backward"|"forward"|"ortho"
---@param options? {n?: integer, dim?: integer, norm?: string}
---@return tocha.Tensor
function fft.fft(input, n, dim, norm, options) end

--- `fft` over several dimensions: by default all, or as many last ones as `s` has sizes. For `fft2` the default is the
--- last two.
---
--- ```lua
--- tocha.fft.fft2(tocha.ones(2, 4)).shape --> {2, 4}
--- ```
---@param input tocha.Tensor
---@param s? integer[]
---@param dim? tocha.Dims
---@param norm? "backward"|"forward"|"ortho"
---@param options? {s?: integer[], dim?: tocha.Dims, norm?: string}
---@return tocha.Tensor
function fft.fftn(input, s, dim, norm, options) end
fft.fft2 = fft.fftn

--- The inverse of `fft`.
---
--- ```text
--- x[j + 1] = sum over k of y[k + 1] exp(2 pi i j k / n) / n
--- ```
---
--- ```lua
--- tocha.fft.ifft(tensor{3.0, -1.0}).real --> tensor({1.0, 2.0})
--- ```
---@param input tocha.Tensor
---@param n? integer
---@param dim? integer
---@param norm? "backward"|"forward"|"ortho"
---@param options? {n?: integer, dim?: integer, norm?: string}
---@return tocha.Tensor
function fft.ifft(input, n, dim, norm, options) end

--- `ifft` over several dimensions: by default all, or as many last ones as `s` has sizes. For `ifft2` the default is
--- the last two.
---
--- ```lua
--- tocha.fft.ifft2(tocha.ones(2, 4)).shape --> {2, 4}
--- ```
---@param input tocha.Tensor
---@param s? integer[]
---@param dim? tocha.Dims
---@param norm? "backward"|"forward"|"ortho"
---@param options? {s?: integer[], dim?: tocha.Dims, norm?: string}
---@return tocha.Tensor
function fft.ifftn(input, s, dim, norm, options) end
fft.ifft2 = fft.ifftn

--- The `fft` of a real signal, without the negative frequencies: `n // 2 + 1` elements.
---
--- ```lua
--- tocha.fft.rfft(tocha.ones(4)).real --> tensor({4.0, 0.0, 0.0})
--- ```
---@param input tocha.Tensor
---@param n? integer
---@param dim? integer
---@param norm? "backward"|"forward"|"ortho"
---@param options? {n?: integer, dim?: integer, norm?: string}
---@return tocha.Tensor
function fft.rfft(input, n, dim, norm, options) end

--- `rfft` over several dimensions: by default all, or as many last ones as `s` has sizes. For `rfft2` the default is
--- the last two. Only the last of them is halved.
---
--- ```lua
--- tocha.fft.rfft2(tocha.ones(2, 4)).shape --> {2, 3}
--- ```
---@param input tocha.Tensor
---@param s? integer[]
---@param dim? tocha.Dims
---@param norm? "backward"|"forward"|"ortho"
---@param options? {s?: integer[], dim?: tocha.Dims, norm?: string}
---@return tocha.Tensor
function fft.rfftn(input, s, dim, norm, options) end
fft.rfft2 = fft.rfftn

--- The inverse of `rfft`, with an even `n` by default. Imaginary parts that no real signal could give are ignored.
---
--- ```lua
--- tocha.fft.irfft(tensor{3.0, 0.0}, 3) --> tensor({1.0, 1.0, 1.0})
--- ```
---@param input tocha.Tensor
---@param n? integer
---@param dim? integer
---@param norm? "backward"|"forward"|"ortho"
---@param options? {n?: integer, dim?: integer, norm?: string}
---@return tocha.Tensor
function fft.irfft(input, n, dim, norm, options) end

--- `irfft` over several dimensions: by default all, or as many last ones as `s` has sizes. For `irfft2` the default is
--- the last two. Only the last of them is halved.
---
--- ```lua
--- tocha.fft.irfft2(tocha.ones(2, 4)).shape --> {2, 6}
--- ```
---@param input tocha.Tensor
---@param s? integer[]
---@param dim? tocha.Dims
---@param norm? "backward"|"forward"|"ortho"
---@param options? {s?: integer[], dim?: tocha.Dims, norm?: string}
---@return tocha.Tensor
function fft.irfftn(input, s, dim, norm, options) end
fft.irfft2 = fft.irfftn

--- The real `fft` of a Hermitian signal, given by its first `n // 2 + 1` samples.
---
--- ```lua
--- tocha.fft.hfft(tensor{1.0, 2.0}) --> tensor({3.0, -1.0})
--- ```
---@param input tocha.Tensor
---@param n? integer
---@param dim? integer
---@param norm? "backward"|"forward"|"ortho"
---@param options? {n?: integer, dim?: integer, norm?: string}
---@return tocha.Tensor
function fft.hfft(input, n, dim, norm, options) end

--- `hfft` over several dimensions: by default all, or as many last ones as `s` has sizes. For `hfft2` the default is
--- the last two. Only the last of them is halved.
---
--- ```lua
--- tocha.fft.hfft2(tocha.ones(2, 4)).shape --> {2, 6}
--- ```
---@param input tocha.Tensor
---@param s? integer[]
---@param dim? tocha.Dims
---@param norm? "backward"|"forward"|"ortho"
---@param options? {s?: integer[], dim?: tocha.Dims, norm?: string}
---@return tocha.Tensor
function fft.hfftn(input, s, dim, norm, options) end
fft.hfft2 = fft.hfftn

--- The inverse of `hfft`.
---
--- ```lua
--- tocha.fft.ihfft(tensor{3.0, -1.0}).real --> tensor({1.0, 2.0})
--- ```
---@param input tocha.Tensor
---@param n? integer
---@param dim? integer
---@param norm? "backward"|"forward"|"ortho"
---@param options? {n?: integer, dim?: integer, norm?: string}
---@return tocha.Tensor
function fft.ihfft(input, n, dim, norm, options) end

--- `ihfft` over several dimensions: by default all, or as many last ones as `s` has sizes. For `ihfft2` the default is
--- the last two. Only the last of them is halved.
---
--- ```lua
--- tocha.fft.ihfft2(tocha.ones(2, 4)).shape --> {2, 3}
--- ```
---@param input tocha.Tensor
---@param s? integer[]
---@param dim? tocha.Dims
---@param norm? "backward"|"forward"|"ortho"
---@param options? {s?: integer[], dim?: tocha.Dims, norm?: string}
---@return tocha.Tensor
function fft.ihfftn(input, s, dim, norm, options) end
fft.ihfft2 = fft.ihfftn

--- Rolls a spectrum so that its frequencies ascend, with 0 in the middle, along all dimensions by default.
---
--- ```lua
--- tocha.fft.fftshift(tensor{0, 1, 2, -2, -1}) --> tensor({-2, -1, 0, 1, 2})
--- ```
---@param input tocha.Tensor
---@param dim? tocha.Dims
---@param options? {dim?: tocha.Dims}
---@return tocha.Tensor
function fft.fftshift(input, dim, options) end

--- The inverse of `fftshift`.
---
--- ```lua
--- tocha.fft.ifftshift(tensor{-1, 0, 1}) --> tensor({0, 1, -1})
--- ```
---@param input tocha.Tensor
---@param dim? tocha.Dims
---@param options? {dim?: tocha.Dims}
---@return tocha.Tensor
function fft.ifftshift(input, dim, options) end

--- The frequency of each element of an `fft` of `n` samples that are `d` apart, 1 by default.
---
--- ```lua
--- tocha.fft.fftfreq(4, 0.25) --> tensor({0.0, 1.0, -2.0, -1.0})
--- ```
---@param n integer
---@param d? number
---@param options? {d?: number, dtype?: tocha.Dtype, device?: string, requires_grad?: boolean}
---@return tocha.Tensor
function fft.fftfreq(n, d, options) end

--- The frequency of each element of an `rfft`.
---
--- ```lua
--- tocha.fft.rfftfreq(4, 0.25) --> tensor({0.0, 1.0, 2.0})
--- ```
---@param n integer
---@param d? number
---@param options? {d?: number, dtype?: tocha.Dtype, device?: string, requires_grad?: boolean}
---@return tocha.Tensor
function fft.rfftfreq(n, d, options) end
