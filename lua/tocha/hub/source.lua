-- Where a model's files are: in a folder, or in a repository of the hub.
local Repository = require "tocha.hub.repository"
local arguments = require "tocha.support.arguments"
local cache = require "tocha.hub.cache"
local core = require "tocha.core"

local describe = arguments.describe

---@class tocha.hub.Source
---@field operation string the public function, for errors
---@field name string
---@field find fun(self, file: string): string? the file's local path, or nil if there is no such file
---@field path fun(self, file: string): string the same, but it raises
local Folder = {}
Folder.__index = Folder

function Folder:find(file)
  if not cache.is_safe_path(file) then
    arguments.fail(self.operation, "%s is not the name of a file inside %s", describe(file), self.name)
  end
  local path = self.name:gsub("/*$", "/", 1) .. file
  return core.file_kind(path) == "file" and path or nil
end

function Folder:path(file)
  return self:find(file) or arguments.fail(self.operation, "the folder %s has no file %s", self.name, describe(file))
end

--- The latest source of each repository. The next goes on from it, so a model and its tokenizer are of one commit.
local latest = {}

--- A name is a folder if there is one. Otherwise `owner/name` is a repository, unless `owner` is a folder.
---@param operation string the public function, for errors
---@param name string
---@param revision? string a repository's branch, tag or commit
---@return tocha.hub.Source
return function(operation, name, revision)
  arguments.check(operation, "the name", arguments.STRING, name)
  if revision ~= nil then arguments.check(operation, "revision", arguments.STRING, revision) end
  local kind = not name:find("\0") and core.file_kind(name)
  if kind == "folder" then return setmetatable({ operation = operation, name = name }, Folder) end
  if kind then arguments.fail(operation, "%s is a file; give its folder", name) end
  local owner = name:match("^([^/]+)/")
  if not owner or not Repository.is_name(name) then
    arguments.fail(operation, 'there is no folder "%s", and a repository has a name such as "owner/name"', name)
  elseif core.file_kind(owner) == "folder" then
    arguments.fail(
      operation,
      'there is no folder "%s"; it is not looked for on the hub, as "%s" is a folder',
      name,
      owner
    )
  end

  local source = Repository.new(operation, name, revision)
  local key = table.concat({ source.settings.endpoint, source.cache.folder, source.revision }, "\0")
  local earlier = latest[key]
  if earlier and earlier.commit and not earlier.settings.offline then
    source.commit, source.out_of_reach = earlier.commit, earlier.out_of_reach
  end
  latest[key] = source
  return source
end
