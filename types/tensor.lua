---@meta tocha
-- # The tensor
-- [Tensors](guide/tensors.md) explains indexing and operators. These are a tensor's fields:
--
-- | Field | Value |
-- |---|---|
-- | `shape` | a new sequence of sizes, which prints, compares with `==` and takes negative positions |
-- | `dtype`, `device` | strings, such as `"float32"` and `"cuda:0"` |
-- | `ndim`, `is_cuda`, `is_leaf` | as in PyTorch |
-- | `T`, `mT` | views with all dimensions reversed, and with the last two swapped |
-- | `real`, `imag` | views of a [complex](topics/complex.md) tensor's parts; assigning to one copies into it |
-- | `H`, `mH` | the conjugate transpose of a matrix, and of each in a batch |
-- | `requires_grad`, `grad` | readable and writable |
-- | `data` | `t:detach()` |
--
-- `tocha.pi`, `tocha.e`, `tocha.inf` and `tocha.nan` are Lua numbers. In a key, `tocha.newaxis` adds a dimension.

---@alias tocha.Dtype "bool"|"uint8"|"int8"|"int16"|"int32"|"int64"|"float16"|"bfloat16"|"float32"|"float64"|"complex64"|"complex128"
---@alias tocha.Device "cpu"|"cuda"|"cuda:0"|"cuda:1"|string
---@alias tocha.Operand tocha.Tensor|number|boolean|tocha.Complex
---@alias tocha.Dims integer|integer[] counted from 1, or from the end when negative
---@alias tocha.Sizes integer|integer[]
---@alias tocha.Data tocha.Operand|table nested sequences of numbers, booleans or tensors

--- Undoes a setting when it is closed: `local _ <close> = tocha.no_grad()`.
---@class tocha.Guard

--- What is both a function of the module and a method of tensors.
---@class tocha.Operations

---@class tocha.Tensor: tocha.Operations
---@field shape integer[]
---@field dtype tocha.Dtype
---@field device tocha.Device
---@field ndim integer
---@field is_cuda boolean
---@field is_leaf boolean
---@field T tocha.Tensor
---@field mT tocha.Tensor
---@field H tocha.Tensor
---@field mH tocha.Tensor
---@field real tocha.Tensor
---@field imag tocha.Tensor
---@field requires_grad boolean
---@field grad? tocha.Tensor
---@field data tocha.Tensor
---@field [integer|table|tocha.Tensor] any
---@operator add(tocha.Operand): tocha.Tensor
---@operator sub(tocha.Operand): tocha.Tensor
---@operator mul(tocha.Operand): tocha.Tensor
---@operator div(tocha.Operand): tocha.Tensor
---@operator idiv(tocha.Operand): tocha.Tensor
---@operator mod(tocha.Operand): tocha.Tensor
---@operator pow(tocha.Operand): tocha.Tensor
---@operator band(tocha.Operand): tocha.Tensor
---@operator bor(tocha.Operand): tocha.Tensor
---@operator bxor(tocha.Operand): tocha.Tensor
---@operator shl(tocha.Operand): tocha.Tensor
---@operator shr(tocha.Operand): tocha.Tensor
---@operator unm: tocha.Tensor
---@operator bnot: tocha.Tensor
---@operator len: integer
---@operator concat(any): string

---@class tocha.nn
---@field functional tocha.nn.functional
---@field init tocha.nn.init
---@field utils tocha.nn.utils

---@class tocha: tocha.Operations
---@field __version__ string
---@field pi number
---@field e number
---@field inf number
---@field nan number
---@field i tocha.Complex
---@field newaxis string
---@field amp tocha.amp
---@field autograd tocha.autograd
---@field utils tocha.utils
---@field cuda tocha.cuda
---@field fft tocha.fft
---@field signal tocha.signal
---@field io tocha.io
---@field distributions tocha.distributions
---@field linalg tocha.linalg
---@field special tocha.special
---@field nn tocha.nn
---@field optim tocha.optim
---@field testing tocha.testing
---@field data tocha.data
---@field models tocha.models
---@field bool "bool"
---@field uint8 "uint8"
---@field int8 "int8"
---@field int16 "int16"
---@field int32 "int32"
---@field int64 "int64"
---@field float16 "float16"
---@field bfloat16 "bfloat16"
---@field float32 "float32"
---@field float64 "float64"
---@field complex64 "complex64"
---@field complex128 "complex128"
---@field cfloat "complex64"
---@field cdouble "complex128"
---@field short "int16"
---@field int "int32"
---@field long "int64"
---@field half "float16"
---@field float "float32"
---@field double "float64"
local tocha = {}

--- Whether a value is a tensor.
---
--- ```lua
--- tocha.is_tensor(tensor{1}), tocha.is_tensor{1} --> true, false
--- ```
---@param value any
---@return boolean
function tocha.is_tensor(value) end

--- The limits of a float dtype, or of the default one: `bits`, `eps` (the distance from 1 to the next number), `max`,
--- `min`, `tiny` (the same as `smallest_normal`), `resolution` and `dtype`.
---
--- ```lua
--- tocha.finfo("float16").max --> 65504.0
--- ```
---@param type? tocha.Dtype
---@param options? {type?: tocha.Dtype}
---@return table
function tocha.finfo(type, options) end

--- The limits of an integer dtype: `bits`, `max`, `min` and `dtype`.
---
--- ```lua
--- tocha.iinfo("int8").min --> -128
--- ```
---@param type tocha.Dtype
---@return table
function tocha.iinfo(type) end

return tocha
