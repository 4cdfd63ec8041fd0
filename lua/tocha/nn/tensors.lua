-- nn.Parameter and nn.Buffer: tensors that a module counts as its own.
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local tree = require "tocha.nn.tree"

local tensors = {}

local function flag_of(name, flag, data, ...)
  arguments.check_tensor(name, data)
  local value = arguments.options(name, { flag }, ...)[flag]
  if value ~= nil and type(value) ~= "boolean" then
    arguments.fail(name, "%s must be true or false, not %s", flag, arguments.describe(value))
  end
  return value ~= false
end

--- A leaf that shares `data`'s elements, and that a module trains. Takes `requires_grad`.
function tensors.Parameter(data, ...)
  local required = flag_of("Parameter", "requires_grad", data, ...)
  local leaf = arguments.call_as("Parameter", data.requires_grad_, data:detach(), required)
  core.set_unowned(leaf, true)
  return tree.mark(leaf, "parameter")
end

--- A tensor that shares `data`'s elements, and that a module moves and saves but does not train. Takes `persistent`.
function tensors.Buffer(data, ...)
  local persistent = flag_of("Buffer", "persistent", data, ...)
  return tree.mark(data:detach(), persistent and "buffer" or "transient")
end

return tensors
