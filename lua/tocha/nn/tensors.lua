-- nn.Parameter and nn.Buffer: tensors that a module counts as its own.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local tree = require "tocha.nn.tree"

local tensors = {}

--- A leaf that shares `data`'s elements, and that a module trains. Takes `requires_grad`.
function tensors.Parameter(data, ...)
  arguments.check_tensor("Parameter", data)
  local required = arguments.read_flag("Parameter", "requires_grad", ...)
  local leaf = arguments.call_as("Parameter", data.requires_grad_, data:detach(), required)
  core.set_unowned(leaf, true)
  return tree.register(leaf, "parameter")
end

--- A tensor that shares `data`'s elements, and that a module moves and saves but does not train. Takes `persistent`.
function tensors.Buffer(data, ...)
  arguments.check_tensor("Buffer", data)
  local persistent = arguments.read_flag("Buffer", "persistent", ...)
  return tree.register(data:detach(), persistent and "buffer" or "transient")
end

return tensors
