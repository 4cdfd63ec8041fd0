-- For layers of several steps, which compute float16 and bfloat16 in float32 and round once, at the end.
local halves = {}

local IS_HALF = { float16 = true, bfloat16 = true }

--- A half as float32, and any other tensor as it is.
---@param t any a tensor
---@return any tensor
function halves.widen(t) return IS_HALF[t.dtype] and t:float() or t end

return halves
