-- tocha.broadcast_shapes, by way of views that hold one element.
local arguments = require "tocha.support.arguments"
local tocha = require("tocha.core").tocha

---@param ... integer|integer[]
---@return integer[]
return function(...)
  local one = tocha.zeros({}, { device = "cpu" })
  local views = { one }
  for i = 1, select("#", ...) do
    views[i + 1] = arguments.call_as("broadcast_shapes", one.expand, one, (select(i, ...)))
  end
  return arguments.call_as("broadcast_shapes", tocha.broadcast_tensors, views)[1].shape
end
