---@meta
-- # Getting values out

---@class tocha.Operations
local operations = {}

---@class tocha
local tocha = {}

--- Plain nested Lua tables, or one value for a 0-d tensor, from any device. Integers stay exact.
---
--- ```lua
--- tensor{{1, 2}, {3, 4}}:totable()[2][1] --> 3
--- ```
---@param input tocha.Tensor
---@return table|number|boolean
function operations.totable(input) end
operations.tolist = operations.totable

--- The value of a one-element tensor, or the element at the given positions.
---
--- ```lua
--- tensor{5}:item(), tensor{{1, 2}, {3, 4}}:item(2, -1) --> 5, 4
--- ```
---@param input tocha.Tensor
---@param ... integer
---@return number|boolean
function operations.item(input, ...) end

--- The elements in row-major order, packed in the machine's byte order.
---
--- ```lua
--- tensor({72, 105}, {dtype = "uint8"}):tobytes() --> Hi
--- ```
---@param input tocha.Tensor
---@return string
function operations.tobytes(input) end

--- The shape, or one dimension's size.
---
--- ```lua
--- tocha.zeros(2, 3):size(), tocha.zeros(2, 3):size(-1) --> {2, 3}, 3
--- ```
---@param input tocha.Tensor
---@param dim? integer
---@param options? {dim?: integer}
---@return integer[]|integer
function operations.size(input, dim, options) end

--- The strides: how many elements apart neighbours lie in memory, along each dimension or along one.
---
--- ```lua
--- tocha.zeros(2, 3).T:stride() --> {1, 3}
--- ```
---@param input tocha.Tensor
---@param dim? integer
---@param options? {dim?: integer}
---@return integer[]|integer
function operations.stride(input, dim, options) end

--- The number of dimensions (the rank).
---
--- ```lua
--- tocha.zeros(2, 3):dim() --> 2
--- ```
---@param input tocha.Tensor
---@return integer
function operations.dim(input) end
operations.ndimension = operations.dim

--- The number of elements.
---
--- ```lua
--- tocha.zeros(2, 3):numel() --> 6
--- ```
---@param input tocha.Tensor
---@return integer
function operations.numel(input) end
operations.nelement = operations.numel

--- The size of one element in bytes.
---
--- ```lua
--- tocha.zeros(2):half():element_size() --> 2
--- ```
---@param input tocha.Tensor
---@return integer
function operations.element_size(input) end

--- The address of the first element on the tensor's device; 0 when there are none.
---
--- ```lua
--- local x = tocha.zeros(2, 3)
--- x[2]:data_ptr() - x:data_ptr() --> 12
--- ```
---@param input tocha.Tensor
---@return integer
function operations.data_ptr(input) end

--- Whether the elements lie in row-major order with no gaps.
---
--- ```lua
--- tocha.zeros(2, 3).T:is_contiguous() --> false
--- ```
---@param input tocha.Tensor
---@return boolean
function operations.is_contiguous(input) end

--- Whether the dtype is a float.
---
--- ```lua
--- tensor{1}:is_floating_point() --> false
--- ```
---@param input tocha.Tensor
---@return boolean
function operations.is_floating_point(input) end

--- Lets go of this handle at once, as `<close>` does. Views, other handles and autograd keep what they hold.
---
--- ```lua
--- local x = tensor{1, 2}
--- local first = x[{{1}}]
--- x:free()
--- first --> tensor({1})
--- ```
---@param input tocha.Tensor
function operations.free(input) end

--- Sets the digits that are printed, the number of elements above which a tensor is summarised, how many a summary
--- shows at each end, and the width of lines.
---
--- ```lua
--- tocha.set_printoptions{precision = 2}
--- tensor{math.pi} --> tensor({3.14})
--- tocha.set_printoptions{precision = 4}
--- ```
---@param precision? integer
---@param threshold? integer
---@param edgeitems? integer
---@param linewidth? integer
---@param options? {precision?: integer, threshold?: integer, edgeitems?: integer, linewidth?: integer}
function tocha.set_printoptions(precision, threshold, edgeitems, linewidth, options) end

--- Whether the one element is other than 0. Every tensor is true in an `if`, so this is Python's `bool(t)`.
---
--- ```lua
--- tensor{0}:is_nonzero() --> false
--- ```
---@param input tocha.Tensor
---@return boolean
function operations.is_nonzero(input) end

--- The dtype of their sum.
---
--- ```lua
--- tocha.result_type(tensor{1}, 0.5) --> float32
--- ```
---@param tensor1 tocha.Operand
---@param tensor2 tocha.Operand
---@return tocha.Dtype
function tocha.result_type(tensor1, tensor2) end

--- The dtype of the sum of two vectors of these dtypes.
---
--- ```lua
--- tocha.promote_types("uint8", "int8") --> int16
--- ```
---@param type1 tocha.Dtype
---@param type2 tocha.Dtype
---@return tocha.Dtype
function tocha.promote_types(type1, type2) end
