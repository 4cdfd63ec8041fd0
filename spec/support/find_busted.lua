-- Runs before busted. Where Lua 5.5 has no busted of its own, as on Debian and conda-forge, it borrows Lua 5.4's.
if package.searchpath("busted.runner", package.path) then return end

local PATH = "/usr/share/lua/5.4/?.lua;/usr/share/lua/5.4/?/init.lua"
assert(package.searchpath("busted.runner", PATH))

-- Lua 5.5 lets no loop assign to its first variable, so where one does, loops get a copy of it.
table.insert(package.searchers, function(name)
  local path = package.searchpath(name, PATH)
  if not path then return end
  local file <close> = assert(io.open(path))
  local source = file:read("a")
  local chunk = load(source, "@" .. path)
  return chunk or assert(load((source:gsub("(for +([%w_]+)[^\n]- do)\n", "%1 local %2 = %2\n")), "@" .. path)), path
end)

-- What busted uses of three C modules.
local function attributes(path, field)
  local file <close>, message = io.open(path)
  if not file then return nil, message end
  local all = { mode = select(2, file:read(0)) and "directory" or "file" }
  return field and all[field] or all
end
package.loaded.lfs = {
  attributes = attributes,
  symlinkattributes = attributes,
  currentdir = function() return os.getenv("PWD") end,
  chdir = function() return true end,
}
package.loaded["system.core"] = { gettime = os.time, monotime = os.time }
package.loaded["term.core"] = { isatty = function() return false end }
