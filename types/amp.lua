---@meta
-- # Mixed precision
-- [Mixed precision](topics/mixed-precision.md) lists the operations that autocast changes.

---@class tocha
local tocha = {}

---@class tocha.amp
local amp = {}

--- Automatic mixed precision: runs products and convolutions on one kind of device in a half `dtype`, and losses and
--- other sensitive operations in float32. It holds for a function given last, or else until the guard is closed. `dtype` is
--- that of the region around it, or else bfloat16 on the CPU and float16 on a GPU. `{enabled = false}` turns it off.
---
--- ```lua
--- local x = tocha.ones(2, 2)
--- tocha.autocast("cpu", function() return x:matmul(x).dtype end) --> bfloat16
--- ```
---@param device_type string any device of that kind
---@param dtype? tocha.Dtype
---@param options? {dtype?: tocha.Dtype, enabled?: boolean, cache_enabled?: boolean}
---@return tocha.Guard|any
---@overload fun(device_type: string, fn: function, ...: any): any
---@overload fun(device_type: string, dtype_or_options: string|table?, fn: function, ...: any): any
---@overload fun(device_type: string, dtype: string?, options: table?, fn: function, ...: any): any
function tocha.autocast(device_type, dtype, options) end
amp.autocast = tocha.autocast

--- Whether autocast is on for a kind of device, by default for GPUs.
---
--- ```lua
--- tocha.autocast("cpu", tocha.is_autocast_enabled, "cpu") --> true
--- ```
---@param device_type? string
---@param options? {device_type?: string}
---@return boolean
function tocha.is_autocast_enabled(device_type, options) end

--- The dtype of autocast's innermost region for a kind of device, or else its default.
---
--- ```lua
--- tocha.get_autocast_dtype("cpu") --> bfloat16
--- ```
---@param device_type string
---@return string
function tocha.get_autocast_dtype(device_type) end

--- Frees the casts of weights that autocast keeps until its outermost region ends. No result depends on it.
---
--- ```lua
--- tocha.autocast("cpu", function() tocha.clear_autocast_cache() return true end) --> true
--- ```
function tocha.clear_autocast_cache() end
