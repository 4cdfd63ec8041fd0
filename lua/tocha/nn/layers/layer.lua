-- How tocha's own layers are defined: their settings, their text, and errors that name them.
local Module = require "tocha.nn.module"
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local init = require "tocha.nn.initializers"
local map = require "tocha.support.map"
local tensors = require "tocha.nn.tensors"
local tree = require "tocha.nn.tree"

local tocha = core.tocha

local layer = {}

--- The last two settings of a layer that has tensors. They are not kept, because the layer may move.
layer.DEVICE = { "device", arguments.STRING, optional = true, kept = false }
layer.DTYPE = { "dtype", arguments.STRING, optional = true, kept = false }

--- A setting whose field holds the tensor itself, or nothing.
layer.BIAS = { "bias", arguments.FLAG, true, kept = false }

local is_sketching = false

--- Makes a module whose layers' tensors have shapes but no elements, for the caller to replace.
---@param class table
---@return table module
function layer.sketch(class, ...)
  local _ <close> = setmetatable({}, { __close = function() is_sketching = false end })
  is_sketching = true
  return class(...)
end

--- A tensor whose elements are not set. On the CPU, random ones are drawn only when they are first used.
function layer.blank(options, ...)
  if is_sketching then return tocha.empty({}, { device = "cpu" }):expand { ... } end
  return core.leave_blank_(tocha.empty({ ... }, { device = options.device, dtype = options.dtype }))
end

function layer.parameter(options, ...) return tensors.Parameter(layer.blank(options, ...)) end

--- Makes `weight`, of the given sizes, and unless the options say no, `bias`.
function layer.add_weight_and_bias(self, options, outputs, ...)
  self.weight = layer.parameter(options, ...)
  self.bias = options.bias and layer.parameter(options, outputs) or nil
end

--- Uniform within one over the square root of the weight's fan-in, which is what PyTorch's rule comes to.
function layer.reset_weight_and_bias(self)
  local count = self.weight:numel()
  local bound = count > 0 and (count // #self.weight) ^ -0.5 or 0
  init.uniform_(self.weight, -bound, bound)
  if self.bias then init.uniform_(self.bias, -bound, bound) end
end

local function value_text(value, kind)
  if type(value) ~= "table" then return arguments.describe(value) end
  local texts = map(value, arguments.describe)
  return (#texts == 1 or kind.is_pair and texts[1] == texts[2]) and texts[1] or "{" .. table.concat(texts, ", ") .. "}"
end

--- The arguments that would make the layer again, defaults and tensors aside.
local function settings_text(self, list)
  local texts, named = {}, {}
  for _, setting in ipairs(list) do
    local name, kind, default, value = setting[1], setting[2], setting[3], self[setting[1]]
    if setting == layer.BIAS then value = (value or self.in_proj_bias) ~= nil end
    if default == nil and not setting.optional then
      texts[#texts + 1] = value_text(value, kind)
    elseif value ~= nil and kind ~= arguments.TENSOR then
      local text = value_text(value, kind)
      if default == nil or text ~= value_text(default, kind) then named[#named + 1] = name .. " = " .. text end
    end
  end
  texts[#texts + 1] = #named > 0 and "{" .. table.concat(named, ", ") .. "}" or nil
  return table.concat(texts, ", ")
end

--- Passes on what pcall gave. An error gets the layer's title beside the operation that it names.
local function named_in_errors(self, title, ok, ...)
  if ok then return ... end
  if not tree.is_module(self) then arguments.fail("forward", "call the module itself: model(x)") end
  local message = ...
  if type(message) ~= "string" then error(message, 0) end
  local place, operation, cause = arguments.error_parts(message)
  local where = (operation and operation ~= self.__name and operation .. " in " or "") .. title(self)
  -- An outer layer or function may rename a bare name. It adds to anything longer.
  if where == self.__name then arguments.raise_again(place, where, cause) end
  error(("%s%s: %s"):format(place, where, cause), 0)
end

local function name_of(self) return self.__name end
local function text_of(self) return ("%s(%s)"):format(self.__name, self:extra_repr()) end

---@class tocha.nn.Definition
---@field [integer] tocha.Setting in PyTorch's order; each becomes a field, unless it has `kept = false`
---@field build? fun(self: table, options: table) makes the tensors
---@field reset? fun(self: table) initializes them
---@field forward function

--- Makes a layer's class.
---@param name string
---@param definition tocha.nn.Definition
function layer.define(name, definition)
  local class, forward = Module:extend(name), definition.forward
  -- A layer has no children for ipairs to miss, and a table is the quicker way to its methods.
  class.__index = class
  local function build(self, ...)
    local options = arguments.read(self.__name, definition, ...)
    for _, setting in ipairs(definition) do
      if setting.kept ~= false then self[setting[1]] = options[setting[1]] end
    end
    if definition.build then definition.build(self, options) end
    if definition.reset and not is_sketching then self:reset_parameters() end
  end
  function class:init(...) named_in_errors(self, name_of, pcall(build, self, ...)) end
  function class:forward(...) return named_in_errors(self, text_of, pcall(forward, self, ...)) end
  function class:extra_repr() return settings_text(self, definition) end
  class.reset_parameters = definition.reset
  return class
end

--- Raises, for a layer's input, unless it is a tensor with one of two numbers of dimensions.
---@param shapes string those shapes in words
function layer.check_input(self, name, t, min_dims, max_dims, shapes)
  if not tocha.is_tensor(t) then
    local cure = type(t) == "table" and "; make one with tocha.tensor" or ""
    arguments.fail(self.__name, "%s must be a tensor, not %s%s", name, arguments.describe(t), cure)
  end
  if t.ndim < min_dims or t.ndim > max_dims then
    arguments.fail(self.__name, "%s must have the shape %s, not %s", name, shapes, t.shape)
  end
end

return layer
