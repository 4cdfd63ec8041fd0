-- The base of every distribution: classes with computed fields, shapes, and the reading of parameters and values.
local arguments = require "tocha.support.arguments"
local constraints = require "tocha.distributions.constraints"
local tocha = require("tocha.core").tocha

local fail = arguments.fail
local Shape = getmetatable(tocha.empty({ 0 }, { device = "cpu" }).shape)

local validates_by_default = true

--- `get` holds the functions behind computed fields, such as `mean`. `parameters` lists the constructor's tensors as
--- `{name, constraint, how many of its last dimensions belong to one distribution}`.
---@type any
local Distribution = { __name = "Distribution", get = {}, parameters = {}, has_rsample = false }

local function construct(class, ...)
  local self = setmetatable({}, class)
  self:init(...)
  return self
end

local function text_of(self)
  local event = #self.event_shape > 0 and (", event_shape = %s"):format(self.event_shape) or ""
  return ("%s(batch_shape = %s%s)"):format(self.__name, self.batch_shape, event)
end

--- Makes a subclass, which is called to make a distribution.
---@param name string
---@return any class
function Distribution:extend(name)
  arguments.check("extend", "name", arguments.STRING, name)
  local class = { __name = name, __tostring = text_of, super = self, get = setmetatable({}, { __index = self.get }) }
  function class.__index(instance, key)
    local get = class.get[key]
    if get then return get(instance) end
    return class[key]
  end
  return setmetatable(class, { __index = self, __call = construct })
end

--- The type of an argument that is a distribution.
Distribution.INSTANCE = arguments.satisfying("a distribution", function(value)
  local class = type(value) == "table" and debug.getmetatable(value)
  return class and rawget(class, "get") and rawget(value, "batch_shape")
end)

--- Says whether distributions check their parameters and values, unless they are given `validate_args`.
---@param value boolean
function Distribution.set_default_validate_args(value)
  validates_by_default = arguments.check("set_default_validate_args", "value", arguments.FLAG, value)
end

--- Sequences of sizes, joined into one that prints and compares as a tensor's shape does.
---@return integer[]
function Distribution.join_shapes(...)
  local shape = {}
  for _, part in ipairs { ... } do
    table.move(part, 1, #part, #shape + 1, shape)
  end
  return setmetatable(shape, Shape)
end

--- A shape without its last `count` sizes, then those.
---@return integer[], integer[]
function Distribution.split_shape(shape, count)
  local first, last = table.move(shape, 1, #shape - count, 1, {}), table.move(shape, #shape - count + 1, #shape, 1, {})
  return setmetatable(first, Shape), setmetatable(last, Shape)
end

local join, split = Distribution.join_shapes, Distribution.split_shape

--- What two shapes broadcast to, or nil.
local function broadcast(a, b)
  if #a < #b then return broadcast(b, a) end
  local shape = join(a)
  for i = 1, #b do
    local d = #a - #b + i
    if a[d] ~= 1 and b[i] ~= 1 and a[d] ~= b[i] then return nil end
    if a[d] == 1 then shape[d] = b[i] end
  end
  return shape
end

Distribution.broadcast_shapes = broadcast

local OPERAND = arguments.satisfying("a tensor or a number", function(x) return tocha.is_tensor(x) or math.type(x) end)

--- Numbers and integer tensors take the float dtype of the first parameter that has one. Numbers take its device too.
local function as_floats(self, given)
  local dtype, device
  for _, parameter in ipairs(self.parameters) do
    local t = given[parameter[1]]
    if tocha.is_tensor(t) then
      dtype, device =
        dtype or t:is_floating_point() and t.dtype or nil, (device or "cpu") == "cpu" and t.device or device
    end
  end
  dtype = dtype or tocha.get_default_dtype()
  for _, parameter in ipairs(self.parameters) do
    local key = parameter[1]
    local t = given[key]
    if t ~= nil and not tocha.is_tensor(t) then
      given[key] = tocha.tensor(arguments.check(self.__name, key, OPERAND, t), { dtype = dtype, device = device })
    elseif t then
      if t.device ~= device and t.ndim > 0 then fail(self.__name, "%s is on %s, not on %s", key, t.device, device) end
      given[key] = t:to(device, t:is_floating_point() and t.dtype or dtype)
    end
  end
end

--- Checks that each parameter is given, or for those that are `alternative`, exactly one.
local function check_presence(self, given)
  local alternatives, count = {}, 0
  for _, parameter in ipairs(self.parameters) do
    local key = parameter[1]
    if parameter.alternative then
      alternatives[#alternatives + 1], count = key, count + (given[key] ~= nil and 1 or 0)
    elseif given[key] == nil then
      fail(self.__name, "%s is missing", key)
    end
  end
  if alternatives[1] and count ~= 1 then
    fail(self.__name, "it needs exactly one of %s", table.concat(alternatives, ", "))
  end
end

--- Keeps `validate_args`, or the default.
function Distribution:set_validation(flag)
  if flag == nil then flag = validates_by_default end
  self.validate_args = arguments.check(self.__name, "validate_args", arguments.FLAG, flag)
end

--- Reads the parameters, and keeps each as a field that has the whole batch's shape.
---@return table<string, any> parameters before they were broadcast
function Distribution:init(...)
  local name, keys = self.__name, arguments.names(self.parameters)
  keys[#keys + 1] = "validate_args"
  local given = arguments.options(name, keys, ...)
  self:set_validation(given.validate_args)
  check_presence(self, given)
  as_floats(self, given)

  local batch_shape, own_shapes = join(), {}
  for _, parameter in ipairs(self.parameters) do
    local key, constraint, dims = parameter[1], parameter[2], parameter[3] or 0
    local t = given[key]
    if t then
      if t.ndim < dims or dims > 0 and t:size(-1) == 0 then
        fail(name, "%s must hold %s, but has shape %s", key, dims == 1 and "vectors" or "matrices", t.shape)
      end
      local batch
      batch, own_shapes[key] = split(t.shape, dims)
      batch_shape = broadcast(batch_shape, batch)
        or fail(name, "%s has shape %s, which does not broadcast with the batch %s", key, t.shape, batch_shape)
      if self.validate_args then constraints.check(name, key, constraint, t) end
    end
  end
  for key, own in pairs(own_shapes) do
    local shape = join(batch_shape, own)
    self[key] = given[key].shape == shape and given[key] or given[key]:expand(shape)
  end
  self.batch_shape, self.event_shape = batch_shape, join()
  return given
end

local SIZES = arguments.integers(0)

--- The shape of a draw, given the arguments of `sample`: a sequence of sizes, or the sizes themselves.
---@return integer[]
function Distribution:shape_of_sample(first, ...)
  local sizes = type(first) == "table" and first or { first, ... }
  if next(sizes) ~= nil then sizes = arguments.check(self.__name, "sample_shape", SIZES, sizes) end
  return join(sizes, self.batch_shape, self.event_shape)
end

--- The argument of `log_prob` and its kin as a tensor, checked against `support` if there is one.
---@param method string
---@param like any a parameter, whose dtype and device a number takes
---@param support? tocha.distributions.Constraint
---@return any value a tensor
function Distribution:read_value(method, value, like, support)
  local name = self.__name .. ":" .. method
  if not tocha.is_tensor(value) then
    value = tocha.tensor(arguments.check(name, "value", OPERAND, value), { dtype = like.dtype, device = like.device })
  end
  local batch, event = split(value.shape, math.min(#self.event_shape, value.ndim))
  if event ~= self.event_shape or not broadcast(batch, self.batch_shape) then
    fail(name, "value has shape %s, which does not fit %s", value.shape, text_of(self))
  end
  if support and self.validate_args then constraints.check(name, "value", support, value) end
  return value
end

--- A draw with no gradient.
function Distribution:sample(...)
  local _ <close> = tocha.no_grad()
  return self:rsample(...)
end

for _, method in ipairs { "rsample", "log_prob", "cdf", "icdf", "entropy" } do
  rawset(Distribution, method, function(self) fail(self.__name, "this distribution has no %s", method) end)
end

function Distribution.get:stddev() return self.variance:sqrt() end

return setmetatable(
  Distribution,
  { __call = function() fail("Distribution", "make a subclass with :extend(name)") end }
)
