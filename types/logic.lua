---@meta
-- # Comparisons and logic

---@class tocha.Operations
local operations = {}

---@class tocha
local tocha = {}

---@class tocha.Tensor
local Tensor = {}

---@class tocha.testing
local testing = {}

--- Whether each element equals the other, as bool.
---
--- ```lua
--- tensor{1, 2, 3}:eq(2) --> tensor({false, true, false})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.eq(input, other) end
operations.eq_ = operations.eq

--- Whether each element is not equal to the other, as bool.
---
--- ```lua
--- tensor{1, 2, 3}:ne(2) --> tensor({true, false, true})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.ne(input, other) end
operations.ne_ = operations.ne
operations.not_equal = operations.ne
operations.not_equal_ = operations.ne

--- Whether each element is less than the other, as bool.
---
--- ```lua
--- tensor{1, 2, 3}:lt(2) --> tensor({true, false, false})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.lt(input, other) end
operations.lt_ = operations.lt
operations.less = operations.lt
operations.less_ = operations.lt

--- Whether each element is less than or equal to the other, as bool.
---
--- ```lua
--- tensor{1, 2, 3}:le(2) --> tensor({true, true, false})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.le(input, other) end
operations.le_ = operations.le
operations.less_equal = operations.le
operations.less_equal_ = operations.le

--- Whether each element is greater than the other, as bool.
---
--- ```lua
--- tensor{1, 2, 3}:gt(2) --> tensor({false, false, true})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.gt(input, other) end
operations.gt_ = operations.gt
operations.greater = operations.gt
operations.greater_ = operations.gt

--- Whether each element is greater than or equal to the other, as bool.
---
--- ```lua
--- tensor{1, 2, 3}:ge(2) --> tensor({false, true, true})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.ge(input, other) end
operations.ge_ = operations.ge
operations.greater_equal = operations.ge
operations.greater_equal_ = operations.ge

--- True where both of the operands are other than zero.
---
--- ```lua
--- tensor{0, 1, 2}:logical_and(tensor{0, 0, 5}) --> tensor({false, false, true})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.logical_and(input, other) end
operations.logical_and_ = operations.logical_and

--- True where either of the operands is other than zero.
---
--- ```lua
--- tensor{0, 1, 2}:logical_or(tensor{0, 0, 5}) --> tensor({false, true, true})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.logical_or(input, other) end
operations.logical_or_ = operations.logical_or

--- True where exactly one of the operands is other than zero.
---
--- ```lua
--- tensor{0, 1, 2}:logical_xor(tensor{0, 0, 5}) --> tensor({false, true, false})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.logical_xor(input, other) end
operations.logical_xor_ = operations.logical_xor

--- `input & other`, of integers or bool.
---
--- ```lua
--- tensor{12}:bitwise_and(10) --> tensor({8})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.bitwise_and(input, other) end
operations.bitwise_and_ = operations.bitwise_and

--- `input | other`, of integers or bool.
---
--- ```lua
--- tensor{12}:bitwise_or(10) --> tensor({14})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.bitwise_or(input, other) end
operations.bitwise_or_ = operations.bitwise_or

--- `input ~ other`, of integers or bool.
---
--- ```lua
--- tensor{12}:bitwise_xor(10) --> tensor({6})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.bitwise_xor(input, other) end
operations.bitwise_xor_ = operations.bitwise_xor

--- True where the input is zero.
---
--- ```lua
--- tensor{0, 2}:logical_not() --> tensor({true, false})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.logical_not(input) end
operations.logical_not_ = operations.logical_not

--- `~input`, of integers or bool.
---
--- ```lua
--- tensor{0, 5}:bitwise_not() --> tensor({-1, -6})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.bitwise_not(input) end
operations.bitwise_not_ = operations.bitwise_not

--- `input << other`. A shift that is negative or too long gives 0.
---
--- ```lua
--- tensor{1, 3}:bitwise_left_shift(2) --> tensor({4, 12})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.bitwise_left_shift(input, other) end
operations.bitwise_left_shift_ = operations.bitwise_left_shift

--- `input >> other`, which keeps the sign.
---
--- ```lua
--- tensor{8, -8}:bitwise_right_shift(2) --> tensor({2, -2})
--- ```
---@param input tocha.Operand
---@param other tocha.Operand
---@return tocha.Tensor
function operations.bitwise_right_shift(input, other) end
operations.bitwise_right_shift_ = operations.bitwise_right_shift

--- `input` where the bool condition holds, and `other` elsewhere. With the condition alone it is
--- `nonzero(condition, {as_tuple = true})`.
---
--- ```lua
--- tocha.where(tensor{true, false}, 1, -1) --> tensor({1, -1})
--- ```
---@param condition tocha.Tensor
---@param input? tocha.Operand
---@param other? tocha.Operand
---@param options? {input?: tocha.Operand, other?: tocha.Operand}
---@return tocha.Tensor
function tocha.where(condition, input, other, options) end

--- The tensor where the condition holds, and `other` elsewhere.
---
--- ```lua
--- tensor{1, 2}:where(tensor{true, false}, 0) --> tensor({1, 0})
--- ```
---@param condition tocha.Tensor
---@param other tocha.Operand
---@return tocha.Tensor
function Tensor:where(condition, other) end

--- `input == other`: the same shape and values, on any devices.
---
--- ```lua
--- tensor{1, 2}:equal(tensor{1.0, 2.0}) --> true
--- ```
---@param input tocha.Tensor
---@param other tocha.Tensor
---@return boolean
function operations.equal(input, other) end

--- Whether `abs(input - other) <= atol + rtol * abs(other)` everywhere. The defaults are 1e-5 for `rtol` and 1e-8 for
--- `atol`.
---
--- ```lua
--- tensor{1.0}:allclose(tensor{1.001}, {atol = 0.01}) --> true
--- ```
---@param input tocha.Tensor
---@param other tocha.Tensor
---@param rtol? number
---@param atol? number
---@param equal_nan? boolean
---@param options? {rtol?: number, atol?: number, equal_nan?: boolean}
---@return boolean
function operations.allclose(input, other, rtol, atol, equal_nan, options) end

--- Raises unless `|actual - expected| <= atol + rtol * |expected|` in every element, and says where the greatest
--- difference is. Two tensors must have one shape, dtype and device; numbers and tables are compared too, the latter key
--- by key. `rtol` is by default 1e-3 for float16, 1.6e-2 for bfloat16, 1.3e-6 for float32 and 1e-7 for float64, and `atol`
--- is 1e-5, or 1e-7 for float64. Other dtypes must be equal. `msg` replaces the message, or is a function that does.
---
--- ```lua
--- tocha.testing.assert_close(tensor{0.1} * 3, tensor{0.3})
--- (pcall(tocha.testing.assert_close, tensor{1.0}, tensor{1.1})) --> false
--- ```
---@param actual any
---@param expected any
---@param options? {rtol?: number, atol?: number, equal_nan?: boolean, check_device?: boolean, check_dtype?: boolean, check_stride?: boolean, msg?: string|function}
function testing.assert_close(actual, expected, options) end

--- Whether each element is positive infinity.
---
--- ```lua
--- tensor{1 / 0, -1 / 0, 1}:isposinf() --> tensor({true, false, false})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.isposinf(input) end

--- Whether each element is negative infinity.
---
--- ```lua
--- tensor{1 / 0, -1 / 0, 1}:isneginf() --> tensor({false, true, false})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.isneginf(input) end

--- Whether the sign bit of each element is set, as it is for `-0.0`.
---
--- ```lua
--- tensor{-2, -0.0, 0.0}:signbit() --> tensor({true, true, false})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.signbit(input) end
