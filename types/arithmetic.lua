---@meta
-- # Arithmetic
-- Operands broadcast, and their dtypes promote as in PyTorch.

---@class tocha.Operations
local operations = {}

--- Addition: `input + alpha * other`, where `alpha` is 1 by default.
---
--- ```lua
--- tensor{1, 2}:add(tensor{10, 20}, {alpha = 2}) --> tensor({21, 42})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@param options? {alpha?: number}
---@return tocha.Tensor
function operations.add(input, other, options) end
operations.add_ = operations.add

--- Subtraction: `input - alpha * other`, where `alpha` is 1 by default.
---
--- ```lua
--- tensor{1, 2}:sub(1) --> tensor({0, 1})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@param options? {alpha?: number}
---@return tocha.Tensor
function operations.sub(input, other, options) end
operations.sub_ = operations.sub
operations.subtract = operations.sub
operations.subtract_ = operations.sub

--- Elementwise multiplication: `input * other`.
---
--- ```lua
--- tensor{1, 2}:mul(0.5) --> tensor({0.5000, 1.0000})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.mul(input, other) end
operations.mul_ = operations.mul
operations.multiply = operations.mul
operations.multiply_ = operations.mul

--- Division: `input / other`, which is a float unless it is rounded.
---
--- ```lua
--- tensor{-3}:div(2), tensor{-3}:div(2, {rounding_mode = "trunc"}) --> tensor({-1.5000}), tensor({-1})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@param options? {rounding_mode?: "floor"|"trunc"}
---@return tocha.Tensor
function operations.div(input, other, options) end
operations.div_ = operations.div
operations.divide = operations.div
operations.divide_ = operations.div
operations.true_divide = operations.div
operations.true_divide_ = operations.div

--- Floor division: `input // other`. Among integers, dividing by zero is an error.
---
--- ```lua
--- tensor{-3, 3}:floor_divide(2) --> tensor({-2, 1})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.floor_divide(input, other) end
operations.floor_divide_ = operations.floor_divide

--- The remainder (modulo): `input % other`, which has the divisor's sign.
---
--- ```lua
--- tensor{-1, 4}:remainder(3) --> tensor({2, 1})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.remainder(input, other) end
operations.remainder_ = operations.remainder

--- The power: `input ^ exponent`. Among integers it is an integer.
---
--- ```lua
--- tensor{2, 3}:pow(2) --> tensor({4, 9})
--- ```
---@param input tocha.Operand
---@param exponent tocha.Operand
---@return tocha.Tensor
function operations.pow(input, exponent) end
operations.pow_ = operations.pow

--- Negation: `-input`.
---
--- ```lua
--- tensor{1, -2}:neg() --> tensor({-1, 2})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.neg(input) end
operations.neg_ = operations.neg
operations.negative = operations.neg
operations.negative_ = operations.neg

--- The absolute value.
---
--- ```lua
--- tensor{1, -2}:abs() --> tensor({1, 2})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.abs(input) end
operations.abs_ = operations.abs
operations.absolute = operations.abs
operations.absolute_ = operations.abs

--- The square root.
---
--- ```lua
--- tensor{4, 9}:sqrt() --> tensor({2.0, 3.0})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.sqrt(input) end
operations.sqrt_ = operations.sqrt

--- The exponential: e to the power of each element.
---
--- ```lua
--- tensor{0, 1}:exp() --> tensor({1.0000, 2.7183})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.exp(input) end
operations.exp_ = operations.exp

--- The natural logarithm.
---
--- ```lua
--- tensor{1, 0}:log() --> tensor({0.0, -math.huge})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.log(input) end
operations.log_ = operations.log

--- The sine of an angle in radians.
---
--- ```lua
--- tensor{0, 1}:sin() --> tensor({0.0000, 0.8415})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.sin(input) end
operations.sin_ = operations.sin

--- The cosine of an angle in radians.
---
--- ```lua
--- tensor{0, 1}:cos() --> tensor({1.0000, 0.5403})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.cos(input) end
operations.cos_ = operations.cos

--- The hyperbolic tangent: `sinh(x) / cosh(x)`.
---
--- ```lua
--- tensor{0, 1}:tanh() --> tensor({0.0000, 0.7616})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.tanh(input) end
operations.tanh_ = operations.tanh

--- Clips each element to the range from `min` to `max`, of which there must be at least one. NaN stays NaN.
---
--- ```lua
--- tensor{-5, 5, 50}:clamp(0, 10), tensor{-5, 5}:clamp{max = 0} --> tensor({0, 5, 10}), tensor({-5, 0})
--- ```
---@param input tocha.Tensor
---@param min? tocha.Operand
---@param max? tocha.Operand
---@param options? {min?: tocha.Operand, max?: tocha.Operand}
---@return tocha.Tensor
function operations.clamp(input, min, max, options) end
operations.clamp_ = operations.clamp
operations.clip = operations.clamp
operations.clip_ = operations.clamp

--- `clamp` from below.
---
--- ```lua
--- tensor{-5, 5}:clamp_min(0) --> tensor({0, 5})
--- ```
---@param input tocha.Tensor
---@param min tocha.Operand
---@return tocha.Tensor
function operations.clamp_min(input, min) end
operations.clamp_min_ = operations.clamp_min

--- `clamp` from above.
---
--- ```lua
--- tensor{-5, 5}:clamp_max(0) --> tensor({-5, 0})
--- ```
---@param input tocha.Tensor
---@param max tocha.Operand
---@return tocha.Tensor
function operations.clamp_max(input, max) end
operations.clamp_max_ = operations.clamp_max

--- Matrix multiplication: the matrix product, of floats or integers of one dtype. A vector counts as a row on the left
--- and a column on the right; dimensions before the last two are batches, which broadcast.
---
--- ```lua
--- tensor{{1, 2}, {3, 4}}:matmul(tensor{1, 1}) --> tensor({3, 7})
--- ```
---@param input tocha.Tensor
---@param other tocha.Tensor
---@return tocha.Tensor
function operations.matmul(input, other) end

--- The tensor itself, as a unary plus would give it.
---
--- ```lua
--- tensor{1, -2}:positive() --> tensor({1, -2})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.positive(input) end

--- Subtraction the other way round: `other - alpha * input`.
---
--- ```lua
--- tensor{1, 2}:rsub(10) --> tensor({9, 8})
--- ```
---@param input tocha.Tensor
---@param other tocha.Operand
---@param options? {alpha?: number}
---@return tocha.Tensor
function operations.rsub(input, other, options) end

--- `input ^ exponent`, computed and given in float64.
---
--- ```lua
--- tensor{2}:float_power(-1):item() --> 0.5
--- ```
---@param input tocha.Operand
---@param exponent tocha.Operand
---@return tocha.Tensor
function operations.float_power(input, exponent) end
operations.float_power_ = operations.float_power

--- The greatest common divisor of integers, which is never negative.
---
--- ```lua
--- tensor{12, -10, 0}:gcd(18) --> tensor({6, 2, 18})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.gcd(input, other) end
operations.gcd_ = operations.gcd

--- The least common multiple of integers, which is never negative.
---
--- ```lua
--- tensor{4, -5, 0}:lcm(6) --> tensor({12, 30, 0})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.lcm(input, other) end
operations.lcm_ = operations.lcm
