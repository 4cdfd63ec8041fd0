-- Functions whose modules are loaded by their first call, which keeps `require "tocha"` quick. Each is an ordinary
-- function in an ordinary table from the start, so `pairs`, help and completion see it.
local core = require "tocha.core"

local lazy = {}

--- Every module of tocha's that has been loaded, by name.
local modules = {}

--- Notes the modules that are new, and puts back any that the program has cleared from `package.loaded`. A second copy
--- of a module would not know the values that the first has made.
function lazy.keep_modules()
  for name, module in pairs(package.loaded) do
    if type(name) == "string" and name:find("^tocha%.") then modules[name] = modules[name] or module end
  end
  for name, module in pairs(modules) do
    package.loaded[name] = module
  end
end

--- Where tocha was found. The program may have another `package.path` by the time that a module is needed.
local path = package.path

local function load_module(name)
  local programs_path = package.path
  local _ <close> = setmetatable({}, { __close = function() package.path = programs_path end })
  package.path = path
  lazy.keep_modules()
  local module = require(name)
  lazy.keep_modules()
  return module
end

--- Stands for the function that a module returns, or for the one in its field `key`.
---@param name string the module
---@param key? string
---@return function
function lazy.fn(name, key)
  local fn
  return core.keeping_caller(function(...)
    fn = fn or key and load_module(name)[key] or load_module(name)
    return fn(...)
  end)
end

--- A table that stands for these functions of a module.
---@param name string the module
---@param keys string[]
---@return table<string, any>
function lazy.functions(name, keys)
  local functions = {}
  for _, key in ipairs(keys) do
    functions[key] = lazy.fn(name, key)
  end
  return functions
end

--- The namespaces whose classes have not been loaded yet.
local waiting = setmetatable({}, { __mode = "k" })

--- Loads the classes that a namespace is waiting for, if any. It is then a plain table.
---@param namespace any
function lazy.load_classes(namespace)
  for _, module in ipairs(waiting[namespace] or {}) do
    for name, class in pairs(load_module(module)) do
      if rawget(namespace, name) == nil then namespace[name] = class end
    end
  end
  if waiting[namespace] then waiting[setmetatable(namespace, nil)] = nil end
end

--- A class is a table, so nothing can stand for it. The classes that these modules return join `namespace` when it is
--- first asked for a capitalized name that it lacks, or is given to `pairs`.
---@param namespace table
---@param names string[] the modules
function lazy.classes(namespace, names)
  waiting[namespace] = names
  setmetatable(namespace, {
    __index = function(_, key)
      if type(key) == "string" and key:find("^%u") then lazy.load_classes(namespace) end
      return rawget(namespace, key)
    end,
    __pairs = function()
      lazy.load_classes(namespace)
      return next, namespace
    end,
  })
end

return lazy
