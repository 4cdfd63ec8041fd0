---@meta
-- # Mathematical functions
-- Each works on one element at a time. Integers and booleans give the default float dtype.

---@class tocha.special
local special = {}

---@class tocha.Operations
local operations = {}

--- The tangent of an angle in radians.
---
--- ```lua
--- tensor{0, 1}:tan() --> tensor({0.0000, 1.5574})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.tan(input) end
operations.tan_ = operations.tan

--- The arcsine (inverse sine), from -π/2 to π/2.
---
--- ```lua
--- tensor{0, 1}:asin() --> tensor({0.0000, 1.5708})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.asin(input) end
operations.asin_ = operations.asin
operations.arcsin = operations.asin
operations.arcsin_ = operations.asin

--- The arccosine (inverse cosine), from 0 to π.
---
--- ```lua
--- tensor{0, 1}:acos() --> tensor({1.5708, 0.0000})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.acos(input) end
operations.acos_ = operations.acos
operations.arccos = operations.acos
operations.arccos_ = operations.acos

--- The arctangent (inverse tangent), from -π/2 to π/2.
---
--- ```lua
--- tensor{0, 1}:atan() --> tensor({0.0000, 0.7854})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.atan(input) end
operations.atan_ = operations.atan
operations.arctan = operations.atan
operations.arctan_ = operations.atan

--- The hyperbolic sine: `(exp(x) - exp(-x)) / 2`.
---
--- ```lua
--- tensor{0, 1}:sinh() --> tensor({0.0000, 1.1752})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.sinh(input) end
operations.sinh_ = operations.sinh

--- The hyperbolic cosine: `(exp(x) + exp(-x)) / 2`.
---
--- ```lua
--- tensor{0, 1}:cosh() --> tensor({1.0000, 1.5431})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.cosh(input) end
operations.cosh_ = operations.cosh

--- The inverse hyperbolic sine.
---
--- ```lua
--- tensor{0, 1}:asinh() --> tensor({0.0000, 0.8814})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.asinh(input) end
operations.asinh_ = operations.asinh
operations.arcsinh = operations.asinh
operations.arcsinh_ = operations.asinh

--- The inverse hyperbolic cosine.
---
--- ```lua
--- tensor{1, 2}:acosh() --> tensor({0.0000, 1.3170})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.acosh(input) end
operations.acosh_ = operations.acosh
operations.arccosh = operations.acosh
operations.arccosh_ = operations.acosh

--- The inverse hyperbolic tangent.
---
--- ```lua
--- tensor{0, 0.5}:atanh() --> tensor({0.0000, 0.5493})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.atanh(input) end
operations.atanh_ = operations.atanh
operations.arctanh = operations.atanh
operations.arctanh_ = operations.atanh

--- `exp(input) - 1`, accurate near 0.
---
--- ```lua
--- tensor{1e-10}:expm1() --> tensor({1.0000e-10})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.expm1(input) end
operations.expm1_ = operations.expm1
special.expm1 = operations.expm1

--- `log(1 + input)`, accurate near 0.
---
--- ```lua
--- tensor{1e-10}:log1p() --> tensor({1.0000e-10})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.log1p(input) end
operations.log1p_ = operations.log1p
special.log1p = operations.log1p

--- The logarithm to base 2.
---
--- ```lua
--- tensor{1, 8}:log2() --> tensor({0.0, 3.0})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.log2(input) end
operations.log2_ = operations.log2

--- The logarithm to base 10.
---
--- ```lua
--- tensor{1, 20}:log10() --> tensor({0.0000, 1.3010})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.log10(input) end
operations.log10_ = operations.log10

--- The error function: `2 / sqrt(pi)` times the integral of `exp(-t^2)` from 0 to `x`.
---
--- ```lua
--- tensor{0, 1}:erf() --> tensor({0.0000, 0.8427})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.erf(input) end
operations.erf_ = operations.erf
special.erf = operations.erf

--- The complementary error function, `1 - erf(input)`, accurate for large inputs.
---
--- ```lua
--- tensor{0, 1}:erfc() --> tensor({1.0000, 0.1573})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.erfc(input) end
operations.erfc_ = operations.erfc
special.erfc = operations.erfc

--- The logarithm of the gamma function's absolute value. Its third derivative is not implemented.
---
--- ```lua
--- tensor{1, 5}:lgamma() --> tensor({0.0000, 3.1781})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.lgamma(input) end
operations.lgamma_ = operations.lgamma
special.gammaln = operations.lgamma

--- The reciprocal square root: `1 / sqrt(input)`.
---
--- ```lua
--- tensor{1, 4}:rsqrt() --> tensor({1.0000, 0.5000})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.rsqrt(input) end
operations.rsqrt_ = operations.rsqrt

--- The reciprocal: `1 / input`.
---
--- ```lua
--- tensor{1, 4}:reciprocal() --> tensor({1.0000, 0.2500})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.reciprocal(input) end
operations.reciprocal_ = operations.reciprocal

--- The logistic sigmoid: `1 / (1 + exp(-input))`.
---
--- ```lua
--- tensor{0, 2}:sigmoid() --> tensor({0.5000, 0.8808})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.sigmoid(input) end
operations.sigmoid_ = operations.sigmoid
special.expit = operations.sigmoid

--- The arctangent of two arguments: the angle, from -π to π, of the point whose y is `input` and whose x is `other`.
---
--- ```lua
--- tensor{1, -1}:atan2(tensor{1, -1}) --> tensor({0.7854, -2.3562})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.atan2(input, other) end
operations.atan2_ = operations.atan2
operations.arctan2 = operations.atan2
operations.arctan2_ = operations.atan2

--- The hypotenuse, `sqrt(input^2 + other^2)`, with no overflow on the way.
---
--- ```lua
--- tensor{3.0, 5}:hypot(tensor{4.0, 12}) --> tensor({5.0, 13.0})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.hypot(input, other) end
operations.hypot_ = operations.hypot

--- 2 to the power of each element.
---
--- ```lua
--- tensor{-1, 3}:exp2() --> tensor({0.5000, 8.0000})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.exp2(input) end
operations.exp2_ = operations.exp2
special.exp2 = operations.exp2

--- `log(exp(input) + exp(other))`, with no overflow: the sum of two probabilities that are held as logarithms.
---
--- ```lua
--- tensor{0, 200}:logaddexp(0) --> tensor({0.6931, 200.0000})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.logaddexp(input, other) end

--- `log2(2 ^ input + 2 ^ other)`, with no overflow.
---
--- ```lua
--- tensor{1, 3}:logaddexp2(tensor{1, 3}) --> tensor({2.0, 4.0})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.logaddexp2(input, other) end

--- Converts angles from degrees to radians.
---
--- ```lua
--- tensor{90, 180}:deg2rad() --> tensor({1.5708, 3.1416})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.deg2rad(input) end
operations.deg2rad_ = operations.deg2rad

--- Converts angles from radians to degrees.
---
--- ```lua
--- tensor{1, 2}:rad2deg() --> tensor({57.2958, 114.5916})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.rad2deg(input) end
operations.rad2deg_ = operations.rad2deg
