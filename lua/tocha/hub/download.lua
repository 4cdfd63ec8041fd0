-- tocha.hub.download.
local Repository = require "tocha.hub.repository"
local arguments = require "tocha.support.arguments"

local SETTINGS = {
  { "repository", arguments.STRING },
  { "file", arguments.STRING },
  { "revision", arguments.STRING, optional = true },
}

return function(...)
  local o = arguments.read("download", SETTINGS, ...)
  return (Repository.new("download", o.repository, o.revision):path(o.file))
end
