-- For the guards that catch slips in the use of modules, optimizers, schedulers, loaders and datasets.
local fail = require("tocha.support.arguments").fail

local slips = {}

--- Raises for a method that was called with a dot.
---@param method string
---@param noun string what it belongs to, such as "a loader"
---@param variable string that object's name in the example
---@return any never
function slips.missing_colon(method, noun, variable)
  return fail(method, "call it on %s, with a colon: %s:%s()", noun, variable, method)
end

local function spelling(key) return type(key) == "string" and key:lower():gsub("_", "") end

--- Gives a function from a key to the setting that it looks like, if any, whatever its case and underscores.
---@param settings table<string, any> keyed by setting; a string value has other words for it, with spaces between
---@return fun(key: any): string?
function slips.matcher(settings)
  local meant = {}
  for setting, synonyms in pairs(settings) do
    meant[spelling(setting)] = setting
    for word in (type(synonyms) == "string" and synonyms or ""):gmatch("%S+") do
      meant[spelling(word)] = setting
    end
  end
  return function(key) return meant[spelling(key)] end
end

return slips
