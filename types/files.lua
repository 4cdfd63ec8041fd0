---@meta
-- # Saving and loading
-- [Formats](topics/formats.md) describes the formats and their limits.

---@class tocha
local tocha = {}

--- Writes a file in the format of the path's extension: `.npy` for a tensor, `.npz` for a table of tensors under names,
--- or `.safetensors` for those and for nested tables of tensors, numbers, strings and booleans. An old file is replaced
--- whole or not at all. `compress` deflates a `.npz`.
---
--- ```lua
--- local base = os.tmpname()
--- tocha.save({model = {w = tensor{1, 2}}, epoch = 3}, base .. ".safetensors")
--- tocha.load(base .. ".safetensors").epoch --> 3
--- os.remove(base .. ".safetensors")
--- os.remove(base)
--- ```
---@param value tocha.Tensor|table
---@param path string
---@param options? {compress?: boolean}
function tocha.save(value, path, options) end

--- Reads a `.safetensors`, `.npy` or `.npz` file, and runs no code. Tensors are on the CPU unless `device` is given.
--- Floats are cast to `dtype` while they are read, and with `keys` only those are. uint16 widens to int32, uint32 and
--- uint64 to int64, and float8 to bfloat16. A sharded checkpoint loads from its `.index.json`.
---
--- ```lua
--- local base = os.tmpname()
--- tocha.save(tensor{1, 2}, base .. ".npy")
--- tocha.load(base .. ".npy") --> tensor({1, 2})
--- tocha.save({w = tensor{0.5}, unused = tensor{1}}, base .. ".npz")
--- tocha.load(base .. ".npz", {keys = {"w"}, dtype = "float16"}).w.dtype --> float16
--- os.remove(base .. ".npz")
--- os.remove(base .. ".npy")
--- os.remove(base)
--- ```
---@param path string
---@param options? {device?: tocha.Device, dtype?: tocha.Dtype, keys?: string[]|string}
---@return any
function tocha.load(path, options) end
