-- ModuleDict, ParameterDict and ParameterList. A dict's items are its fields, in the order of first assignment.
local Module = require "tocha.nn.module"
local ModuleList = require("tocha.nn.layers.containers").ModuleList
local arguments = require "tocha.support.arguments"
local assignment = require "tocha.nn.assignment"
local listing = require "tocha.support.listing"
local map = require "tocha.support.map"
local naming = require "tocha.nn.naming"
local slips = require "tocha.support.slips"
local tensors = require "tocha.nn.tensors"
local tocha = require("tocha.core").tocha
local tree = require "tocha.nn.tree"

local describe, fail = arguments.describe, arguments.fail

local function as_parameter(value)
  return tocha.is_tensor(value) and tree.role_of(value) ~= "parameter" and tensors.Parameter(value) or value
end

local function as_it_is(value) return value end

local function checked(self, key, value, role)
  if tree.role_of(value) == role then return value end
  local wanted = role == "module" and role or "tensor"
  return fail(self.__name, "item %s must be a %s, not %s", describe(key), wanted, describe(value))
end

local function refuse_call(self) fail(self.__name, "it has no forward; use its items") end

local function parameters_text(self)
  local texts = {}
  for name, parameter in self:named_parameters(false) do
    texts[#texts + 1] = ("%s: %s"):format(name, parameter.shape)
  end
  return table.concat(texts, ", ")
end

--- Pairs of a key and a value: those of a dict or a sequence in its order, and those of any other table sorted by key.
local function pairs_in(self, items)
  local found = {}
  if tree.is_module(items) and items.items then
    for key, value in items:items() do
      found[#found + 1] = { key, value }
    end
    return found
  end
  if not tree.is_plain(items) then fail(self.__name, "expected a table of items, got %s", describe(items)) end
  for key, value in next, items do
    if #items > 0 and not tree.is_plain(value) or #items == 0 and type(key) ~= "string" then
      fail(self.__name, 'items need names, as in {a = x, b = y}, or to keep an order, {{"b", y}, {"a", x}}')
    end
    found[#found + 1] = { key, value }
  end
  if #items > 0 then
    arguments.check_sequence(self.__name, "pairs", items)
    return items
  end
  table.sort(found, function(a, b) return a[1] < b[1] end)
  return found
end

local function define_dict(name, role, convert)
  local Dict, methods = Module:extend(name), {}

  function methods.keys(self)
    local keys = {}
    for _, key in ipairs(tree.keys(self) or {}) do
      keys[#keys + 1] = tree.role_of(rawget(self, key)) == role and key or nil
    end
    return listing.of(keys)
  end

  function methods.values(self)
    return listing.of(map(methods.keys(self), function(key) return self[key] end))
  end

  function methods.items(self)
    local keys, i = methods.keys(self), 0
    return function()
      i = i + 1
      if keys[i] then return keys[i], self[keys[i]] end
    end
  end

  function methods.update(self, items)
    for _, pair in ipairs(pairs_in(self, items)) do
      naming.check_name(self.__name, self, pair[1])
      assignment.assign(self, pair[1], checked(self, pair[1], convert(pair[2]), role))
    end
    return self
  end

  function methods.pop(self, key)
    local value = rawget(self, key)
    if tree.role_of(value) ~= role then fail("pop", "the %s has no item %s", self.__name, describe(key)) end
    self[key] = nil
    return value
  end

  function methods.clear(self)
    for key in methods.items(self) do
      self[key] = nil
    end
  end

  for key, method in pairs(methods) do
    Dict[key] = function(self, ...)
      if not tree.is_module(self) then slips.missing_colon(key, "a " .. name, "dict") end
      return method(self, ...)
    end
  end

  function Dict:init(items) methods.update(self, items or {}) end
  function Dict:__len() return #methods.keys(self) end

  function Dict:__newindex(key, value)
    value = tree.role_of(value) and value or convert(value)
    if tree.role_of(value) == role then naming.check_name(self.__name, self, key) end
    assignment.assign(self, key, value)
  end

  function Dict:__index(key)
    if key == 1 then fail(self.__name, "it is no sequence; loop over it with pairs") end
    return getmetatable(self)[key]
  end

  Dict.forward, Dict.__pairs = refuse_call, methods.items
  return Dict
end

local ParameterDict = define_dict("ParameterDict", "parameter", as_parameter)
ParameterDict.extra_repr = parameters_text

local ParameterList = Module:extend("ParameterList")
ParameterList.__index, ParameterList.__pairs, ParameterList.__len = ModuleList.__index, ModuleList.__pairs, nil
ParameterList.forward, ParameterList.extra_repr = refuse_call, parameters_text

function ParameterList:__newindex(key, value)
  ModuleList.__newindex(self, key, type(key) == "number" and as_parameter(value) or value)
end

function ParameterList:append(t)
  if not tree.is_module(self) then slips.missing_colon("append", "a ParameterList", "list") end
  self[#self + 1] = checked(self, #self + 1, as_parameter(t), "parameter")
  return self
end

--- Takes tensors, or one sequence of them.
function ParameterList:init(...)
  local items = type((...)) == "table" and ... or { ... }
  if not tree.is_module(items) then arguments.check_sequence(self.__name, "tensors", items) end
  for _, t in ipairs(items) do
    ParameterList.append(self, t)
  end
end

return {
  ModuleDict = define_dict("ModuleDict", "module", as_it_is),
  ParameterDict = ParameterDict,
  ParameterList = ParameterList,
}
