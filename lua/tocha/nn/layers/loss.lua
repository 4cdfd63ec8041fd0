-- How a loss of nn.functional becomes a module that remembers its settings.
local arguments = require "tocha.support.arguments"
local layer = require "tocha.nn.layers.layer"
local tensors = require "tocha.nn.tensors"
local tocha = require("tocha.core").tocha

local F = tocha.nn.functional

local loss = {}

loss.WEIGHT = { "weight", arguments.TENSOR, optional = true, kept = false }
loss.REDUCTION = { "reduction", arguments.one_of("none", "mean", "sum"), "mean" }

--- PyTorch's older way to choose the reduction, whose places in the signatures remain.
loss.SIZE_AVERAGE = { "size_average", arguments.FLAG, optional = true, kept = false }
loss.REDUCE = { "reduce", arguments.FLAG, optional = true, kept = false }

--- Makes a loss's class.
---@param name string
---@param operation string the function's name
---@param definition any its settings, as in a `tocha.nn.Definition`
---@param three? string what a loss of three tensors takes, in words
function loss.define(name, operation, definition, three)
  function definition.build(self, o)
    if o.size_average ~= nil or o.reduce ~= nil then
      self.reduction = o.reduce == false and "none" or o.size_average == false and "sum" or "mean"
    end
    self.weight = o.weight and tensors.Buffer(o.weight)
    self.pos_weight = o.pos_weight and tensors.Buffer(o.pos_weight)
  end
  function definition.forward(self, first, second, third, fourth)
    if fourth ~= nil or (third ~= nil) ~= (three ~= nil) then
      arguments.fail(name, "it takes %s; settings go to nn.%s{...}", three or "an input and a target", name)
    end
    local options = {}
    for _, setting in ipairs(definition) do
      options[setting[1]] = self[setting[1]]
    end
    if three then return F[operation](first, second, third, options) end
    return F[operation](first, second, options)
  end
  return layer.define(name, definition)
end

return loss
