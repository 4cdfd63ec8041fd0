-- For layers of several steps, which compute float16 and bfloat16 in float32 and round once, at the end.
local dtypes = require("tocha.core").dtypes

local halves = {}

--- A half as float32, and any other tensor as it is.
---@param t any a tensor
---@return any tensor
function halves.widen(t) return dtypes[t.dtype].is_half and t:float() or t end

return halves
