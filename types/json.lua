---@meta
-- # JSON
-- [Formats](topics/formats.md#json) has the rules.

---@class tocha.io
---@field null userdata what `read_json` gives for JSON's null
local io = {}

--- Reads a JSON file as Lua values. Integers stay integers, and null is `tocha.io.null`.
---
--- ```lua
--- local path = os.tmpname()
--- assert(io.open(path, "wb")):write('{"layers": 12, "bias": null}'):close()
--- local config = tocha.io.read_json(path)
--- config.layers, config.bias == tocha.io.null --> 12, true
--- os.remove(path)
--- ```
---@param path string
---@return any
function io.read_json(path) end
