---@meta
-- # Rounding, interpolation and special values

---@class tocha.special
local special = {}

---@class tocha.Operations
local operations = {}

--- Rounds down.
---
--- ```lua
--- tensor{-1.5, 1.5}:floor() --> tensor({-2.0, 1.0})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.floor(input) end
operations.floor_ = operations.floor

--- Rounds up.
---
--- ```lua
--- tensor{-1.5, 1.5}:ceil() --> tensor({-1.0, 2.0})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.ceil(input) end
operations.ceil_ = operations.ceil

--- Rounds towards zero.
---
--- ```lua
--- tensor{-1.5, 1.5}:trunc() --> tensor({-1.0, 1.0})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.trunc(input) end
operations.trunc_ = operations.trunc
operations.fix = operations.trunc
operations.fix_ = operations.trunc

--- Rounds to the nearest value with that many decimals (default 0, and may be negative). A tie goes to the even one.
---
--- ```lua
--- tensor{0.5, 1.5, 2.5}:round(), tensor{3.14159}:round{decimals = 2} --> tensor({0.0, 2.0, 2.0}), tensor({3.1400})
--- ```
---@param input tocha.Tensor
---@param options? {decimals?: integer}
---@return tocha.Tensor
function operations.round(input, options) end
operations.round_ = operations.round
special.round = operations.round

--- The remainder that has the sign of `input`. Among integers, dividing by zero is an error.
---
--- ```lua
--- tensor{-7, 7}:fmod(3) --> tensor({-1, 1})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.fmod(input, other) end
operations.fmod_ = operations.fmod

--- The square: `input ^ 2`.
---
--- ```lua
--- tensor{-3, 4}:square() --> tensor({9, 16})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.square(input) end
operations.square_ = operations.square

--- The rectified linear unit (ReLU): `max(input, 0)`. NaN stays.
---
--- ```lua
--- tensor{-3, 4}:relu() --> tensor({0, 4})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.relu(input) end
operations.relu_ = operations.relu

--- Linear interpolation: `input + weight * (target - input)`, for floats. Weights of 0 and 1 give the ends exactly.
--- PyTorch calls the target `end`.
---
--- ```lua
--- tensor{0.0, 10}:lerp(tensor{4.0, 20}, 0.25) --> tensor({1.0000, 12.5000})
--- ```
---@param input tocha.Operand
---@param target tocha.Operand
---@param weight tocha.Operand
---@return tocha.Tensor
function operations.lerp(input, target, weight) end
operations.lerp_ = operations.lerp

--- `input + value * tensor1 * tensor2`, in one pass. `value` is 1 by default.
---
--- ```lua
--- tensor{1, 1}:addcmul(tensor{2, 3}, tensor{4, 5}, {value = 10}) --> tensor({81, 151})
--- ```
---@param input tocha.Tensor
---@param tensor1 tocha.Tensor
---@param tensor2 tocha.Tensor
---@param options? {value?: number}
---@return tocha.Tensor
function operations.addcmul(input, tensor1, tensor2, options) end
operations.addcmul_ = operations.addcmul

--- `input + value * tensor1 / tensor2`, in one pass. `tensor1` or `tensor2` must hold floats.
---
--- ```lua
--- tensor{1.0, 1}:addcdiv(tensor{2.0, 3}, tensor{4.0, 5}) --> tensor({1.5000, 1.6000})
--- ```
---@param input tocha.Tensor
---@param tensor1 tocha.Tensor
---@param tensor2 tocha.Tensor
---@param options? {value?: number}
---@return tocha.Tensor
function operations.addcdiv(input, tensor1, tensor2, options) end
operations.addcdiv_ = operations.addcdiv

--- Whether each element is NaN.
---
--- ```lua
--- tensor{1, math.huge, 0 / 0}:isnan() --> tensor({false, false, true})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.isnan(input) end

--- Whether each element is infinite.
---
--- ```lua
--- tensor{1, math.huge, 0 / 0}:isinf() --> tensor({false, true, false})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.isinf(input) end

--- Whether each element is neither NaN nor infinite.
---
--- ```lua
--- tensor{1, math.huge, 0 / 0}:isfinite() --> tensor({true, false, false})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.isfinite(input) end

--- Whether `abs(input - other) <= atol + rtol * abs(other)`, for each element. The defaults are 1e-5 for `rtol` and
--- 1e-8 for `atol`.
---
--- ```lua
--- tensor{1.000001, 1.1}:isclose(tensor{1.0, 1}) --> tensor({true, false})
--- ```
---@param input tocha.Tensor
---@param other tocha.Tensor
---@param rtol? number
---@param atol? number
---@param equal_nan? boolean
---@param options? {rtol?: number, atol?: number, equal_nan?: boolean}
---@return tocha.Tensor
function operations.isclose(input, other, rtol, atol, equal_nan, options) end

--- Replaces NaN (by default with 0) and the infinities (by default with the dtype's finite limits).
---
--- ```lua
--- tensor{1, math.huge, 0 / 0}:nan_to_num{posinf = 9} --> tensor({1.0, 9.0, 0.0})
--- ```
---@param input tocha.Tensor
---@param nan? number
---@param posinf? number
---@param neginf? number
---@param options? {nan?: number, posinf?: number, neginf?: number}
---@return tocha.Tensor
function operations.nan_to_num(input, nan, posinf, neginf, options) end
operations.nan_to_num_ = operations.nan_to_num

--- -1, 0 or 1, by the sign of each element. NaN gives 0.
---
--- ```lua
--- tensor{-3, 0, 4}:sign() --> tensor({-1, 0, 1})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.sign(input) end
operations.sign_ = operations.sign

--- The elementwise maximum of two tensors. NaN wins.
---
--- ```lua
--- tensor{1, 5}:maximum(tensor{3, 2}) --> tensor({3, 5})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.maximum(input, other) end

--- The elementwise minimum of two tensors. NaN wins.
---
--- ```lua
--- tensor{1, 5}:minimum(tensor{3, 2}) --> tensor({1, 2})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.minimum(input, other) end

--- The fractional part, with the input's sign: `x - trunc(x)`.
---
--- ```lua
--- tensor{2.25, -1.5}:frac() --> tensor({0.2500, -0.5000})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.frac(input) end
operations.frac_ = operations.frac

--- The magnitude of `input` with the sign of `other`.
---
--- ```lua
--- tensor{1, -2}:copysign(-1) --> tensor({-1.0, -2.0})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.copysign(input, other) end
operations.copysign_ = operations.copysign

--- The Heaviside step function: 0 below 0, 1 above it, and `values` at 0.
---
--- ```lua
--- tensor{-2.0, 0, 3}:heaviside(0.5) --> tensor({0.0000, 0.5000, 1.0000})
--- ```
---@param input tocha.Operand
---@param values tocha.Operand
---@return tocha.Tensor
function operations.heaviside(input, values) end
operations.heaviside_ = operations.heaviside

--- The larger of each pair, where a NaN loses to a number. Of equals, `input` gets the gradient.
---
--- ```lua
--- tensor{1, 0 / 0, 5}:fmax(2) --> tensor({2.0, 2.0, 5.0})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.fmax(input, other) end

--- The smaller of each pair, where a NaN loses to a number. Of equals, `input` gets the gradient.
---
--- ```lua
--- tensor{1, 0 / 0, 5}:fmin(2) --> tensor({1.0, 2.0, 2.0})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.fmin(input, other) end

--- Splits floats into mantissas, of a magnitude from 0.5 up to 1, and int32 exponents: `x = mantissa * 2 ^ exponent`.
---
--- ```lua
--- select(2, tensor{6.0}:frexp()):item() --> 3
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor mantissa
---@return tocha.Tensor exponent
function operations.frexp(input) end

--- `input * 2 ^ other`, which undoes `frexp`.
---
--- ```lua
--- tensor{0.75}:ldexp(3) --> tensor({6.0})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.ldexp(input, other) end
operations.ldexp_ = operations.ldexp

--- The next float after `input` in the direction of `other`.
---
--- ```lua
--- tensor{1.0}:nextafter(2):item() - 1 == 2 ^ -23 --> true
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.nextafter(input, other) end
operations.nextafter_ = operations.nextafter
