---@meta
-- # Copying, casting and moving
-- Gradients flow through all of these. A cast or a move with nothing to do gives a new handle to the same tensor.

---@class tocha.Tensor
local Tensor = {}

---@class tocha
local tocha = {}

---@class tocha.Operations
local operations = {}

--- Moves the tensor to a device, casts it to a dtype, or both; given a tensor, to its device and its dtype. With `copy`
--- it is always a copy. With `non_blocking` it overlaps other work, and gives the same result.
---
--- ```lua
--- tensor{1, 2}:to("cpu", "float64") --> tensor({1.0, 2.0}, {dtype = "float64"})
--- ```
---@param destination? tocha.Device|tocha.Dtype|tocha.Tensor
---@param dtype? tocha.Dtype
---@param options? {dtype?: tocha.Dtype, device?: tocha.Device, non_blocking?: boolean, copy?: boolean}
---@return tocha.Tensor
function Tensor:to(destination, dtype, options) end

--- Moves a tensor or a module, makes a tensor of a sequence of numbers, and maps over any other table.
---
--- ```lua
--- tocha.to({labels = {1, 2}}, "cpu").labels --> tensor({1, 2})
--- ```
---@param value any
---@param device tocha.Device
---@return any
function tocha.to(value, device) end

--- The tensor on the CPU.
---
--- ```lua
--- tensor{1}:cpu().device --> cpu
--- ```
---@return tocha.Tensor
function Tensor:cpu() end

--- The tensor on a GPU: the current one by default.
---
--- ```lua
--- tensor{1}:cuda().device == "cuda:0" --> true
--- ```
---@param device? integer|tocha.Device
---@param non_blocking? boolean
---@param options? {device?: integer|tocha.Device, non_blocking?: boolean}
---@return tocha.Tensor
function Tensor:cuda(device, non_blocking, options) end

--- The tensor in pinned (page-locked) host memory, which a GPU copies fastest, and by itself. It must be on the CPU,
--- and there must be a GPU.
---
--- ```lua
--- tensor{1, 2}:pin_memory():to{device = "cuda", non_blocking = true}:sum():item() --> 3
--- ```
---@return tocha.Tensor
function Tensor:pin_memory() end

--- Whether the tensor is in pinned host memory.
---
--- ```lua
--- tensor{1, 2}:is_pinned() --> false
--- ```
---@return boolean
function Tensor:is_pinned() end

--- Casts to float32; `double`, `half` and `bfloat16` give float64, float16 and bfloat16. Values round, and overflow to
--- infinity.
---
--- ```lua
--- tensor{1, 2}:float() --> tensor({1.0, 2.0})
--- ```
---@return tocha.Tensor
function Tensor:float() end
Tensor.double = Tensor.float
Tensor.half = Tensor.float
Tensor.bfloat16 = Tensor.float

--- Casts to int64; `int`, `short`, `char`, `byte` and `bool` give int32, int16, int8, uint8 and bool. Floats are
--- truncated, and NaN gives 0.
---
--- ```lua
--- tensor{1.9, -1.9}:long() --> tensor({1, -1})
--- ```
---@return tocha.Tensor
function Tensor:long() end
Tensor.int = Tensor.long
Tensor.short = Tensor.long
Tensor.char = Tensor.long
Tensor.byte = Tensor.long
Tensor.bool = Tensor.long

--- The input in the other's dtype and on its device.
---
--- ```lua
--- tensor{1}:type_as(tensor{0.5}) --> tensor({1.0})
--- ```
---@param input tocha.Tensor
---@param other tocha.Tensor
---@return tocha.Tensor
function operations.type_as(input, other) end

--- PyTorch 0.3's name for the tensor's type; or, given a type or a dtype, the tensor as that.
---
--- ```lua
--- tensor{1.5}:type() --> tocha.FloatTensor
--- ```
---@param input tocha.Tensor
---@param dtype? string|function
---@param options? {dtype?: string|function}
---@return string|tocha.Tensor
function operations.type(input, dtype, options) end

--- A copy, with the same order of strides.
---
--- ```lua
--- local x = tensor{1, 2}
--- x:clone():zero_(), x --> tensor({0, 0}), tensor({1, 2})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.clone(input) end

--- The tensor in row-major order, copied if it is not so already.
---
--- ```lua
--- tocha.zeros(2, 3).T:contiguous():stride() --> {2, 1}
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.contiguous(input) end

--- Overwrites the input with `src`, which is broadcast, cast and moved as needed.
---
--- ```lua
--- tocha.zeros(2, 2):copy_(tensor{1, 2}) --> tensor({{1.0, 2.0}, {1.0, 2.0}})
--- ```
---@param input tocha.Tensor
---@param src tocha.Operand
---@param non_blocking? boolean
---@param options? {non_blocking?: boolean}
---@return tocha.Tensor
function operations.copy_(input, src, non_blocking, options) end

--- Sets every element, of a copy or in place. In an integer tensor the value must fit.
---
--- ```lua
--- tocha.empty(2):fill_(7) --> tensor({7.0, 7.0})
--- ```
---@param input tocha.Tensor
---@param value tocha.Operand
---@return tocha.Tensor
function operations.fill(input, value) end
operations.fill_ = operations.fill

--- Sets every element to 0.
---
--- ```lua
--- tensor{1, 2}:zero_() --> tensor({0, 0})
--- ```
---@param input tocha.Tensor
---@return tocha.Tensor
function operations.zero_(input) end
