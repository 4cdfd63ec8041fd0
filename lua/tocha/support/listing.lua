-- Tables that print what they hold, such as state dicts and lists of names. In all else they are plain tables.
local lazy = require "tocha.support.lazy"

local Listing = { __tostring = lazy.fn "tocha.repl.listings" }
debug.getregistry()["tocha.Listing"] = Listing

local listing = {}

--- Makes a table print what it holds, and returns it.
---@generic T: table
---@param t T
---@return T
function listing.of(t) return setmetatable(t, Listing) end

--- Whether a value is a listing, or a table with no metatable.
---@param value any
---@return boolean
function listing.is_plain(value) return type(value) == "table" and (getmetatable(value) or Listing) == Listing end

return listing
