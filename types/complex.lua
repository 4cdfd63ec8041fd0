---@meta
-- # Complex numbers
-- [Complex numbers](topics/complex.md) says which other operations take them. `tocha.i` is the imaginary unit.

--- A complex number in Lua: the pair of its real and imaginary parts.
---@class tocha.Complex
---@field [integer] number
---@field real number
---@field imag number
---@field abs fun(self): number
---@field angle fun(self): number
---@field conj fun(self): tocha.Complex
---@operator add(number|tocha.Complex): tocha.Complex
---@operator sub(number|tocha.Complex): tocha.Complex
---@operator mul(number|tocha.Complex): tocha.Complex
---@operator div(number|tocha.Complex): tocha.Complex
---@operator pow(number|tocha.Complex): tocha.Complex
---@operator unm: tocha.Complex

---@class tocha.Operations
local operations = {}

---@class tocha.Tensor
local Tensor = {}

---@class tocha
local tocha = {}

--- The complex numbers `real + imag * i`. Tensors broadcast, and two Lua numbers give a Lua complex number.
---
--- ```lua
--- tocha.complex(1, 2) --> 1.0+2.0*i
--- tocha.complex(tensor{1.0, 3}, 2) --> tensor({1.0+2.0*i, 3.0+2.0*i})
--- ```
---@param real tocha.Operand
---@param imag tocha.Operand
---@return tocha.Tensor|tocha.Complex
function tocha.complex(real, imag) end

--- The complex numbers of a magnitude and a phase: `abs * (cos(angle) + sin(angle) * i)`.
---
--- ```lua
--- tocha.polar(tensor{2.0}, 0) --> tensor({2.0+0.0*i})
--- ```
---@param abs tocha.Operand
---@param angle tocha.Operand
---@return tocha.Tensor|tocha.Complex
function tocha.polar(abs, angle) end

--- A view of the real parts, as `input.real` is. A real tensor is its own.
---
--- ```lua
--- tocha.real(tensor{1 + 2 * tocha.i}) --> tensor({1.0})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function tocha.real(input) end

--- A view of the imaginary parts of a complex tensor, as `input.imag` is.
---
--- ```lua
--- tocha.imag(tensor{1 + 2 * tocha.i}) --> tensor({2.0})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function tocha.imag(input) end

--- A view of a complex tensor with the real and imaginary parts along a new last dimension.
---
--- ```lua
--- tocha.view_as_real(tensor{1 + 2 * tocha.i}) --> tensor({{1.0, 2.0}})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function tocha.view_as_real(input) end

--- A complex view of a float32 or float64 tensor whose last dimension holds pairs of parts. That dimension needs a
--- stride of 1, and the other strides and the offset must be even.
---
--- ```lua
--- tocha.view_as_complex(tensor{{1.0, 2}}) --> tensor({1.0+2.0*i})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function tocha.view_as_complex(input) end

--- Casts to complex64; `cdouble` gives complex128.
---
--- ```lua
--- tensor{1}:cfloat() --> tensor({1.0+0.0*i})
--- ```
---@return tocha.Tensor
function Tensor:cfloat() end
Tensor.cdouble = Tensor.cfloat

--- The complex conjugate, as a copy. A real tensor is its own.
---
--- ```lua
--- tensor{1 + 2 * tocha.i}:conj() --> tensor({1.0-2.0*i})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.conj(input) end
operations.conj_physical = operations.conj
operations.conj_physical_ = operations.conj

--- The tensor itself, since no conjugation or negation is ever left for later.
---
--- ```lua
--- tensor{tocha.i}:conj():resolve_conj() --> tensor({0.0-1.0*i})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.resolve_conj(input) end
operations.resolve_neg = operations.resolve_conj

--- The phase, or argument, in radians from -pi to pi: `atan2(imag, real)`.
---
--- ```lua
--- tensor{tocha.i, -1}:angle() --> tensor({1.5708, 3.1416})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.angle(input) end

--- The number of magnitude 1 with the same phase, `input / abs(input)`, or 0 for 0. Of a real tensor, its `sign`.
---
--- ```lua
--- tensor{3 + 4 * tocha.i}:sgn() --> tensor({0.6000+0.8000*i})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.sgn(input) end
operations.sgn_ = operations.sgn

--- Whether each imaginary part is 0.
---
--- ```lua
--- tensor{1, tocha.i}:isreal() --> tensor({true, false})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.isreal(input) end

--- Whether the dtype is complex64 or complex128.
---
--- ```lua
--- tensor{tocha.i}:is_complex() --> true
--- ```
---@param input tocha.Tensor
---@return boolean
function operations.is_complex(input) end

--- The inner product of two vectors, of which the first is conjugated: `sum(conj(input) * other)`.
---
--- ```lua
--- tensor{tocha.i}:vdot(tensor{tocha.i}) --> tensor(1.0+0.0*i)
--- ```
---@param input tocha.Tensor
---@param other tocha.Tensor
---@return tocha.Tensor
function operations.vdot(input, other) end
