---@meta
-- # Special functions
-- Each works on one element at a time, and is NaN outside its domain. Integers and booleans give the default float dtype.
-- Of PyTorch's, the other Bessel functions, the Airy function and the orthogonal polynomials are left out.

---@diagnostic disable: missing-return

---@class tocha.special
local special = {}

---@class tocha.Operations
local operations = {}

---@class tocha
local tocha = {}

---@class tocha.Tensor
local Tensor = {}

--- The cumulative distribution function (CDF) of the standard normal distribution: `erfc(-x / sqrt(2)) / 2`.
---
--- ```lua
--- tocha.special.ndtr(tensor{0, 1.96}) --> tensor({0.5000, 0.9750})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function special.ndtr(input) end

--- The logarithm of `ndtr`, which stays accurate far into the lower tail.
---
--- ```lua
--- tocha.special.log_ndtr(tensor{0, -20}) --> tensor({-0.6931, -203.9172})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function special.log_ndtr(input) end

--- The quantile function (probit) of the standard normal distribution: the inverse of `ndtr`.
---
--- ```lua
--- tocha.special.ndtri(tensor{0.025, 0.975}) --> tensor({-1.9600, 1.9600})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function special.ndtri(input) end

--- The scaled complementary error function: `exp(x^2) * erfc(x)`.
---
--- ```lua
--- tocha.special.erfcx(tensor{0, 100}) --> tensor({1.0000, 0.0056})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function special.erfcx(input) end

--- The inverse of the error function, for inputs from -1 to 1.
---
--- ```lua
--- tensor{0, 0.5}:erfinv() --> tensor({0.0000, 0.4769})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.erfinv(input) end
operations.erfinv_ = operations.erfinv
special.erfinv = operations.erfinv

--- The log-odds, which is the inverse of the sigmoid: `log(x / (1 - x))`. With `eps`, the input is first clamped to the
--- range from `eps` to `1 - eps`.
---
--- ```lua
--- tensor{0.5, 0.75}:logit() --> tensor({0.0000, 1.0986})
--- ```
---@param input tocha.Tensor
---@param eps? number
---@param options? {eps?: number}
---@return tocha.Tensor
function operations.logit(input, eps, options) end
operations.logit_ = operations.logit
special.logit = operations.logit

--- The normalized sinc function: `sin(pi * x) / (pi * x)`, and 1 at 0.
---
--- ```lua
--- tensor{0, 0.5}:sinc() --> tensor({1.0000, 0.6366})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.sinc(input) end
operations.sinc_ = operations.sinc
special.sinc = operations.sinc

--- `input * log(other)`, and 0 where `input` is 0.
---
--- ```lua
--- tensor{0, 2}:xlogy(tensor{0, 3}) --> tensor({0.0000, 2.1972})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.xlogy(input, other) end
operations.xlogy_ = operations.xlogy
special.xlogy = operations.xlogy

--- `input * log(1 + other)`, and 0 where `input` is 0.
---
--- ```lua
--- tocha.special.xlog1py(tensor{0, 2}, tensor{-1, 2}) --> tensor({0.0000, 2.1972})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function special.xlog1py(input, other) end

--- The entropy of each probability: `-x * log(x)`, 0 at 0, and `-math.huge` below that.
---
--- ```lua
--- tocha.special.entr(tensor{0, 0.5}) --> tensor({0.0000, 0.3466})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function special.entr(input) end

--- The digamma function (psi): the derivative of `lgamma`.
---
--- ```lua
--- tensor{1, 2}:digamma() --> tensor({-0.5772, 0.4228})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.digamma(input) end
operations.digamma_ = operations.digamma
special.digamma = operations.digamma
special.psi = operations.digamma

--- The polygamma function: the `n`th derivative of `digamma`. With `n` of 1 it is the trigamma function.
---
--- ```lua
--- tocha.polygamma(1, tensor{1, 2}) --> tensor({1.6449, 0.6449})
--- ```
---@param n integer
---@param input tocha.Tensor
---@return tocha.Tensor
function tocha.polygamma(n, input) end
special.polygamma = tocha.polygamma

--- The polygamma function as a method: `tocha.polygamma(n, t)`.
---
--- ```lua
--- tensor{1, 2}:polygamma(2) --> tensor({-2.4041, -0.4041})
--- ```
---@param n integer
---@return tocha.Tensor
function Tensor:polygamma(n) end
Tensor.polygamma_ = Tensor.polygamma

--- The logarithm of the multivariate gamma function of dimension `p`, for inputs above `(p - 1) / 2`.
---
--- ```text
--- p * (p - 1) / 4 * log(pi) + sum of lgamma(x - i / 2), for i from 0 to p - 1
--- ```
---
--- ```lua
--- tensor{2, 3}:mvlgamma(2) --> tensor({0.4516, 1.5502})
--- ```
---@param input tocha.Tensor
---@param p integer
---@return tocha.Tensor
function operations.mvlgamma(input, p) end
operations.mvlgamma_ = operations.mvlgamma
special.multigammaln = operations.mvlgamma

--- The regularized lower incomplete gamma function: the share of a gamma distribution of shape `input` that lies below
--- `other`. The gradient of `input` has no gradient of its own.
---
--- ```text
--- integral of t^(input - 1) * exp(-t) from 0 to other, over gamma(input)
--- ```
---
--- ```lua
--- tensor{1, 2}:igamma(1) --> tensor({0.6321, 0.2642})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.igamma(input, other) end
operations.igamma_ = operations.igamma
special.gammainc = operations.igamma

--- The regularized upper incomplete gamma function: `1 - igamma(input, other)`, accurate where that is tiny.
---
--- ```lua
--- tensor{1, 2}:igammac(1) --> tensor({0.3679, 0.7358})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.igammac(input, other) end
operations.igammac_ = operations.igammac
special.gammaincc = operations.igammac

--- The Hurwitz zeta function: the sum of `(other + k) ^ -input` for `k` from 0. With `other` of 1 it is Riemann's. Only
--- `other` has a gradient.
---
--- ```lua
--- tocha.special.zeta(tensor{2, 4}, 1) --> tensor({1.6449, 1.0823})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function special.zeta(input, other) end

--- The modified Bessel function of the first kind and of order 0.
---
--- ```lua
--- tensor{0, 1}:i0() --> tensor({1.0000, 1.2661})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.i0(input) end
operations.i0_ = operations.i0
special.i0 = operations.i0

--- The scaled modified Bessel function of order 0: `exp(-abs(x)) * i0(x)`.
---
--- ```lua
--- tocha.special.i0e(tensor{0, 1}) --> tensor({1.0000, 0.4658})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function special.i0e(input) end

--- The modified Bessel function of the first kind and of order 1, which is the derivative of `i0`.
---
--- ```lua
--- tocha.special.i1(tensor{0, 1}) --> tensor({0.0000, 0.5652})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function special.i1(input) end

--- The scaled modified Bessel function of order 1: `exp(-abs(x)) * i1(x)`.
---
--- ```lua
--- tocha.special.i1e(tensor{0, 1}) --> tensor({0.0000, 0.2079})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function special.i1e(input) end
