-- The spellings of PyTorch 0.3: Variable, FloatTensor and its kin, and t:type().
local arguments = require "tocha.support.arguments"
local tocha = require("tocha.core").tocha

local legacy = { constructors = { cpu = {}, cuda = {} } }

local TYPE_NAMES = {
  bool = "BoolTensor",
  uint8 = "ByteTensor",
  int8 = "CharTensor",
  int16 = "ShortTensor",
  int32 = "IntTensor",
  int64 = "LongTensor",
  float16 = "HalfTensor",
  bfloat16 = "BFloat16Tensor",
  float32 = "FloatTensor",
  float64 = "DoubleTensor",
}
for dtype in pairs(require("tocha.core").dtypes) do
  TYPE_NAMES[dtype] = TYPE_NAMES[dtype] or dtype
end
local HAS_CONSTRUCTOR = { uint8 = true, int32 = true, int64 = true, float16 = true, float32 = true, float64 = true }

local function type_name(dtype, device) return (device == "cpu" and "tocha." or "tocha.cuda.") .. TYPE_NAMES[dtype] end

local function is_shape(value)
  local class = getmetatable(value)
  return class ~= nil and rawequal(class, getmetatable(tocha.empty(0, { device = "cpu" }).shape))
end

local function constructor(name, options)
  return function(...)
    local count, first = select("#", ...), ...
    if count == 0 then return arguments.call_as(name, tocha.zeros, 0, options) end
    if count == 1 and (type(first) == "table" or tocha.is_tensor(first)) then
      return arguments.call_as(name, is_shape(first) and tocha.zeros or tocha.tensor, first, options)
    end
    local sizes = { ... }
    for i = 1, count do
      if type(sizes[i]) ~= "number" then
        arguments.fail(name, "expected sizes or one table of data, got %s", arguments.describe(sizes[i]))
      end
    end
    return arguments.call_as(name, tocha.zeros, sizes, options)
  end
end

--- Makes a tensor of the default dtype, on the default device.
---@return any
function legacy.Tensor(...) return constructor("Tensor", { dtype = tocha.get_default_dtype() })(...) end

--- The dtype and device for each thing that t:type takes: a dtype, a type's name or its constructor.
local targets = {}
for dtype, name in pairs(TYPE_NAMES) do
  targets[dtype] = { dtype = dtype }
  for device, constructors in pairs(legacy.constructors) do
    local target = { dtype = dtype, device = device }
    targets[type_name(dtype, device)] = target
    if HAS_CONSTRUCTOR[dtype] then
      constructors[name] = constructor(name, target)
      targets[constructors[name]] = target
    end
  end
end

--- The name of a tensor's type, such as "tocha.cuda.FloatTensor"; or, given a type, the tensor as that type.
---@param t any
---@return any
function legacy.type(t, ...)
  arguments.check_tensor("type", t)
  local wanted = arguments.options("type", { "dtype" }, ...).dtype
  if select("#", ...) == 0 then return type_name(t.dtype, t.device) end
  local target = targets[wanted]
  if not target then
    arguments.fail("type", 'expected a dtype or a type such as "tocha.FloatTensor", got %s', arguments.describe(wanted))
  end
  local stays = target.device == nil or target.device == "cuda" and t.is_cuda
  return arguments.call_as("type", t.to, t, stays and t.device or target.device, target.dtype)
end

--- A leaf that shares a tensor's elements. Takes `requires_grad`.
---@param t any
---@return any
function legacy.Variable(t, ...)
  arguments.check_tensor("Variable", t)
  local flag = arguments.options("Variable", { "requires_grad" }, ...).requires_grad
  local leaf = arguments.call_as("Variable", t.detach, t)
  return arguments.call_as("Variable", leaf.requires_grad_, leaf, flag or false)
end

return legacy
