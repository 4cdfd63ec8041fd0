---@meta
-- # Profiling
-- [Profiling](topics/profiling.md) explains the figures.

---@class tocha
local tocha = {}

--- The profiler: calls `fn` with the arguments, and returns a table that prints the calls, time and bytes of each
--- operation, and the lines that copied between devices or waited for a GPU. The results of `fn` follow it.
---
--- ```lua
--- local profile, y = tocha.profile(tocha.exp, tocha.zeros(2))
--- local row = profile.operations[1]
--- row.name, row.calls, row.bytes, y --> exp, 1, 8, tensor({1.0, 1.0})
--- ```
---@param fn function
---@param ... any
---@return table
---@return any ...
function tocha.profile(fn, ...) end
