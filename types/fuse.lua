---@meta
-- # Fusion
-- [Fusion](topics/fusion.md) says what is fused.

---@class tocha
local tocha = {}

--- Kernel fusion: gives a function that does what `fn` does, with the same results and gradients, but runs each chain
--- of elementwise operations in one pass: one kernel on a GPU. `fn` is called every time, so it may do anything.
---
--- ```lua
--- local swish = tocha.fuse(function(x, beta) return x * (beta * x):sigmoid() end)
--- swish(tensor{0.0, 50.0}, 2) --> tensor({0.0, 50.0})
--- ```
---@generic F: function
---@param fn F
---@return F
function tocha.fuse(fn) end
