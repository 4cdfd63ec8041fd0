-- What a distribution's parameters and values must be.
local arguments = require "tocha.support.arguments"

local constraints = {}

---@class tocha.distributions.Constraint
---@field wanted string what an error asks for
---@field holds fun(t: any): any a bool for each element, or for each vector or matrix

---@return tocha.distributions.Constraint
function constraints.new(wanted, holds) return { wanted = wanted, holds = holds } end

constraints.REAL = constraints.new("a number", function(t) return t:eq(t) end)
constraints.POSITIVE = constraints.new("above 0", function(t) return t:gt(0) end)
constraints.NONNEGATIVE = constraints.new("0 or more", function(t) return t:ge(0) end)
constraints.FRACTION = constraints.new("from 0 to 1", function(t) return t:ge(0) & t:le(1) end)

--- Raises, showing an element at fault where there is one, unless the constraint holds. It waits for a GPU.
---@param name string the public function
---@param key string what t is called there
---@param constraint tocha.distributions.Constraint
function constraints.check(name, key, constraint, t)
  local holds = constraint.holds(t:detach())
  if holds:all() then return end
  local culprit = holds.shape == t.shape and ", not " .. arguments.describe(t:masked_select(~holds):item(1)) or ""
  arguments.fail(name, "%s must be %s%s", key, constraint.wanted, culprit)
end

return constraints
