---@meta
-- # Making tensors
-- Sizes are given one by one or as a sequence: `zeros(2, 3)`, `zeros({2, 3})`, `zeros{2, 3, device = "cuda"}`.

---@class tocha
local tocha = {}

---@class tocha.Operations
local operations = {}

--- A copy of the data. Integers give int64, any float gives the default dtype, and booleans give bool. A table of
--- tensors is stacked, with their device and their history; given `requires_grad`, the result is a new leaf.
---
--- ```lua
--- tensor({{1, 2}, {3, 4}}, {dtype = "float32"}) --> tensor({{1.0, 2.0}, {3.0, 4.0}})
--- ```
---@param data tocha.Data
---@param options? {dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean}
---@return tocha.Tensor
function tocha.tensor(data, options) end

--- Like `tensor`, but a tensor that already fits is not copied, and gradients flow through it.
---
--- ```lua
--- local x = tensor{1, 2}
--- tocha.as_tensor(x):data_ptr() == x:data_ptr() --> true
--- ```
---@param data tocha.Data
---@param dtype? tocha.Dtype
---@param device? tocha.Device
---@param options? {dtype?: tocha.Dtype, device?: tocha.Device}
---@return tocha.Tensor
function tocha.as_tensor(data, dtype, device, options) end

--- A copy of packed bytes, in the machine's byte order. It is a vector unless `shape` says otherwise.
---
--- ```lua
--- tocha.frombuffer(string.pack("i2i2", 7, -1), {dtype = "int16"}) --> tensor({7, -1}, {dtype = "int16"})
--- ```
---@param buffer string
---@param options? {dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean, shape?: tocha.Sizes}
---@return tocha.Tensor
function tocha.frombuffer(buffer, options) end

--- An uninitialized tensor: its elements are not set.
---
--- ```lua
--- tocha.empty(2, 3).shape --> {2, 3}
--- ```
---@param size tocha.Sizes
---@param options? {dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean}
---@return tocha.Tensor
function tocha.empty(size, options) end

--- A tensor of zeros.
---
--- ```lua
--- tocha.zeros(2, 3) --> tensor({{0.0, 0.0, 0.0}, {0.0, 0.0, 0.0}})
--- ```
---@param size tocha.Sizes
---@param options? {dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean}
---@return tocha.Tensor
function tocha.zeros(size, options) end

--- A tensor of ones.
---
--- ```lua
--- tocha.ones{2, dtype = "int64"} --> tensor({1, 1})
--- ```
---@param size tocha.Sizes
---@param options? {dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean}
---@return tocha.Tensor
function tocha.ones(size, options) end

--- A tensor filled with one value, which also gives the dtype.
---
--- ```lua
--- tocha.full({3}, 7) --> tensor({7, 7, 7})
--- ```
---@param size tocha.Sizes
---@param fill_value number|boolean
---@param options? {dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean}
---@return tocha.Tensor
function tocha.full(size, fill_value, options) end

--- `empty` with the input's shape, dtype and device.
---
--- ```lua
--- tocha.empty_like(tensor{1, 2}).dtype --> int64
--- ```
---@param input tocha.Tensor
---@param options? {dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean}
---@return tocha.Tensor
function operations.empty_like(input, options) end

--- `zeros` with the input's shape, dtype and device.
---
--- ```lua
--- tocha.zeros_like(tensor{1, 2}) --> tensor({0, 0})
--- ```
---@param input tocha.Tensor
---@param options? {dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean}
---@return tocha.Tensor
function operations.zeros_like(input, options) end

--- `ones` with the input's shape, dtype and device.
---
--- ```lua
--- tocha.ones_like(tensor{1.5, 2}) --> tensor({1.0, 1.0})
--- ```
---@param input tocha.Tensor
---@param options? {dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean}
---@return tocha.Tensor
function operations.ones_like(input, options) end

--- `full` with the input's shape, dtype and device.
---
--- ```lua
--- tocha.full_like(tensor{1, 2}, 9) --> tensor({9, 9})
--- ```
---@param input tocha.Tensor
---@param fill_value number|boolean
---@param options? {dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean}
---@return tocha.Tensor
function operations.full_like(input, fill_value, options) end

--- From `start` (0) in steps of `step` (1), with the end left out. One number alone is the end.
---
--- ```lua
--- tocha.arange(3) --> tensor({0, 1, 2})
--- tocha.arange(1, 2, 0.25) --> tensor({1.0000, 1.2500, 1.5000, 1.7500})
--- ```
---@param start? number
---@param stop? number
---@param step? number
---@param options? {start?: number, ["end"]?: number, step?: number, dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean}
---@return tocha.Tensor
function tocha.arange(start, stop, step, options) end

--- Like Lua's `for`: the last value is included, and the result is empty when the step leads away from it.
---
--- ```lua
--- tocha.range(1, 5, 2) --> tensor({1, 3, 5})
--- ```
---@param first number
---@param last number
---@param step? number
---@param options? {step?: number, dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean}
---@return tocha.Tensor
function tocha.range(first, last, step, options) end

--- `steps` evenly spaced values, with both ends included.
---
--- ```lua
--- tocha.linspace(0, 1, 3) --> tensor({0.0000, 0.5000, 1.0000})
--- ```
---@param start number
---@param stop number
---@param steps integer
---@param options? {dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean}
---@return tocha.Tensor
function tocha.linspace(start, stop, steps, options) end

--- The identity matrix, of `n` rows and `m` columns (`n` by default): ones on the diagonal, and zeros elsewhere.
---
--- ```lua
--- tocha.eye(2) --> tensor({{1.0, 0.0}, {0.0, 1.0}})
--- ```
---@param n integer
---@param m? integer
---@param options? {m?: integer, dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean}
---@return tocha.Tensor
function tocha.eye(n, m, options) end

--- Zeros with the dtype and the device of `input`. `new_ones` gives ones, and `new_empty` leaves the elements unset.
---
--- ```lua
--- tensor{7}:new_zeros(2), tensor{7.5}:new_ones{1, 2} --> tensor({0, 0}), tensor({{1.0, 1.0}})
--- ```
---@param input tocha.Tensor
---@param size tocha.Sizes
---@param options? {dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean}
---@return tocha.Tensor
function operations.new_zeros(input, size, options) end
operations.new_ones = operations.new_zeros
operations.new_empty = operations.new_zeros

--- `full`, with the dtype and the device of `input`.
---
--- ```lua
--- tensor{0.5}:new_full({2}, 3) --> tensor({3.0, 3.0})
--- ```
---@param input tocha.Tensor
---@param size tocha.Sizes
---@param fill_value number|boolean
---@param options? {dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean}
---@return tocha.Tensor
function operations.new_full(input, size, fill_value, options) end

--- A copy of the data, with the dtype and the device of `input`, and no history.
---
--- ```lua
--- tensor{0.5}:new_tensor{1, 2} --> tensor({1.0, 2.0})
--- ```
---@param input tocha.Tensor
---@param data tocha.Data
---@param options? {dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean}
---@return tocha.Tensor
function operations.new_tensor(input, data, options) end

--- A 0-d tensor, of the default dtype whatever the number.
---
--- ```lua
--- tocha.scalar_tensor(2) --> tensor(2.0)
--- ```
---@param s number|boolean
---@param options? {dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean}
---@return tocha.Tensor
function tocha.scalar_tensor(s, options) end

--- The powers of `base` (10) whose exponents are those of `linspace`.
---
--- ```lua
--- tocha.logspace(0, 2, 3) --> tensor({1.0, 10.0, 100.0})
--- ```
---@param start number
---@param finish number
---@param steps integer
---@param base? number
---@param options? {base?: number, dtype?: tocha.Dtype, device?: tocha.Device, requires_grad?: boolean}
---@return tocha.Tensor
function tocha.logspace(start, finish, steps, base, options) end

--- The rows, then the columns, of the elements that `tril` keeps in a matrix of that size; and the same for `triu`.
---
--- ```lua
--- tocha.tril_indices(2, 2) --> tensor({{1, 2, 2}, {1, 1, 2}})
--- ```
---@param row integer
---@param col integer
---@param offset? integer
---@param options? {offset?: integer, dtype?: tocha.Dtype, device?: tocha.Device}
---@return tocha.Tensor
function tocha.tril_indices(row, col, offset, options) end
tocha.triu_indices = tocha.tril_indices

--- PyTorch 0.3's constructors: zeros of the given sizes, or a copy of a table. `Tensor` makes the default dtype.
---
--- ```lua
--- tocha.FloatTensor(2), tocha.LongTensor{2} --> tensor({0.0, 0.0}), tensor({2})
--- ```
---@param ... integer|table
---@return tocha.Tensor
function tocha.FloatTensor(...) end
tocha.Tensor = tocha.FloatTensor
tocha.DoubleTensor = tocha.FloatTensor
tocha.HalfTensor = tocha.FloatTensor
tocha.LongTensor = tocha.FloatTensor
tocha.IntTensor = tocha.FloatTensor
tocha.ByteTensor = tocha.FloatTensor
