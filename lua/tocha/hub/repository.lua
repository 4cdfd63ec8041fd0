-- A repository of the hub at one revision. Its first request settles the commit, which all its files then come from.
local arguments = require "tocha.support.arguments"
local cache = require "tocha.hub.cache"
local core = require "tocha.core"
local read_settings = require "tocha.hub.settings"
local requests = require "tocha.hub.requests"

local describe = arguments.describe

--- How long the hub has to tell of a newer commit, when the cache could serve without it.
local SECONDS_TO_CHECK = 1
--- After that has failed, how long it has to tell of a file that the caller can do without.
local SECONDS_TO_DOUBT = 3

---@class tocha.hub.Repository: tocha.hub.Source
---@field revision string
---@field settings tocha.hub.Settings
---@field cache tocha.hub.Cache
---@field commit? string once it is settled
---@field out_of_reach? boolean the hub did not answer, so the cache settled it
local Repository = {}
Repository.__index = Repository

--- By the hub's rules: `name` or `owner/name`, of letters, digits, "-", "_" and ".".
---@param name string
function Repository.is_name(name)
  local owner, rest = name:match("^([^/]*)/(.*)")
  for _, part in ipairs(owner and { owner, rest } or { name }) do
    if #part > 96 or part:find("[^A-Za-z0-9_.-]") or not part:find("^[%w_]") or not part:find("[%w_]$") then
      return false
    end
  end
  return not (name:find("--", 1, true) or name:find("..", 1, true))
end

---@param operation string the public function, for errors
---@return tocha.hub.Repository
function Repository.new(operation, name, revision)
  revision = revision or "main"
  if not Repository.is_name(name) then
    arguments.fail(operation, '%s is not the name of a repository, such as "owner/name"', describe(name))
  end
  if not cache.is_safe_path(revision) then
    arguments.fail(operation, "the revision %s is not a branch, a tag or a commit", describe(revision))
  end
  local settings = read_settings()
  return setmetatable({
    operation = operation,
    name = name,
    revision = revision,
    settings = settings,
    cache = cache.of(settings.cache, name),
    commit = #revision == 40 and not revision:find("[^0-9a-f]") and revision or nil,
  }, Repository)
end

local function escaped(text, unsafe)
  return (text:gsub(unsafe, function(byte) return ("%%%02X"):format(byte:byte()) end))
end

local function url_of(self, file)
  local revision = escaped(self.commit or self.revision, "[^A-Za-z0-9_.~-]")
  return ("%s/%s/resolve/%s/%s"):format(self.settings.endpoint, self.name, revision, escaped(file, "[^A-Za-z0-9_.~/-]"))
end

--- A mirror's 404 may have no code.
local function is_absence(fault) return fault.status == 404 and (fault.code or "EntryNotFound") == "EntryNotFound" end

local function raise(self, file, fault)
  local name, settings = self.name, self.settings
  local token = settings.token and "the token has no access to it" or "set HF_TOKEN to a token that has access"
  local text
  if fault.code == "GatedRepo" then
    text = ("%s is gated: accept its terms at %s/%s; %s"):format(name, settings.endpoint, name, token)
  elseif fault.code == "RevisionNotFound" then
    text = ("%s has no revision %s"):format(name, describe(self.revision))
  elseif fault.code == "RepoNotFound" or fault.status == 401 then
    text = ("the hub has no repository %s, or it is private and %s; %s"):format(name, token, fault.text)
  else
    text = ("cannot download %s of %s from %s: %s"):format(file, name, settings.endpoint, fault.text)
  end
  arguments.fail(self.operation, "%s", text)
end

local function settle(self, commit)
  if self.commit or not commit then return end
  self.commit = commit
  self.cache:note_commit(self.revision, commit)
end

--- Asks the hub about a file, once if `seconds` are given, and notes what it learns.
local function ask(self, client, file, seconds)
  local function attempt()
    return requests.describe(client, self.settings, url_of(self, file), seconds or self.settings.seconds_to_ask)
  end
  local found, fault
  if seconds then
    found, fault = attempt()
  else
    found, fault = requests.persist(attempt)
  end
  if found or is_absence(fault) then settle(self, (found or fault).commit) end
  if not found and is_absence(fault) and self.commit then self.cache:note_absent(self.commit, file) end
  return found, fault
end

local function store(self, client, file, found)
  local lock <close>, unwritable = self.cache:lock(found.etag)
  if not lock then raise(self, file, { text = unwritable }) end
  -- Another process may have done it meanwhile.
  if self.cache:look_up(self.commit, file) then return end
  local blob = self.cache:blob_path(found.etag)
  if not core.file_kind(blob) then
    found.url = url_of(self, file)
    local fetched, fault = requests.fetch(client, self.settings, found, blob .. ".incomplete", file)
    if not fetched then raise(self, file, fault) end
    local renamed, reason = os.rename(blob .. ".incomplete", blob)
    if not renamed then raise(self, file, { text = reason }) end
  end
  local linked, reason = self.cache:link(found.etag, self.commit, file)
  if not linked then raise(self, file, { text = reason }) end
end

local function known(self, file) return self.commit and self.cache:look_up(self.commit, file) end

--- A client; or nil where libcurl is absent, unless it is `required`.
local function new_client(self, required)
  local ok, result = pcall(arguments.call_as, self.operation, core.http_client)
  if not ok and (required or core.is_interrupt(result)) then error(result, 0) end
  return ok and result or nil
end

--- Settles on the newest commit if the hub answers at once, and else on the cached one. Gives what the hub said.
local function check_for_news(self, file, cached)
  local client <close> = new_client(self, false)
  local found, fault
  if client then
    found, fault = ask(self, client, file, SECONDS_TO_CHECK)
  end
  if fault and fault.code == "RevisionNotFound" then raise(self, file, fault) end
  self.out_of_reach = not client or fault and not is_absence(fault)
  self.commit = self.commit or cached
  return found
end

local OFFLINE = "%s of %s is not in the cache %s, and HF_HUB_OFFLINE forbids downloads"

--- The path, or nil for a file that is absent. When the hub is out of reach, a file that is not `required` counts as
--- absent from a cached commit: Python's snapshot_download leaves no note of what a repository lacks.
local function resolve(self, file, required)
  local settings = self.settings
  local cached = not self.commit and self.cache:commit_of(self.revision)
  local found, fault
  if cached and settings.offline then
    self.commit = cached
  elseif cached and (not required or self.cache:look_up(cached, file)) then
    found = check_for_news(self, file, cached)
  end
  local path = known(self, file)
  if path ~= nil then return path or nil end
  local may_go_without = not required and self.commit and core.file_kind(self.cache:snapshot_path(self.commit, ""))
  if settings.offline then
    if may_go_without then return nil end
    arguments.fail(self.operation, OFFLINE, file, self.name, settings.cache)
  end

  local in_doubt = may_go_without and self.out_of_reach
  local client <close> = new_client(self, not in_doubt)
  if not client then return nil end
  if not found then
    found, fault = ask(self, client, file, in_doubt and SECONDS_TO_DOUBT or nil)
  end
  if not found then
    if in_doubt or is_absence(fault) then return nil end
    raise(self, file, fault)
  end
  if not known(self, file) then store(self, client, file, found) end
  return self.cache:snapshot_path(self.commit, file)
end

local function check_file(self, file)
  if not cache.is_safe_path(file) then
    arguments.fail(self.operation, "%s is not the name of a file inside %s", describe(file), self.name)
  end
end

function Repository:find(file)
  check_file(self, file)
  return resolve(self, file, false)
end

function Repository:path(file)
  check_file(self, file)
  local path = resolve(self, file, true)
  if path then return path end
  local doubt = self.commit and "" or ", or there is no such repository"
  return arguments.fail(self.operation, "%s has no file %s%s", self.name, describe(file), doubt)
end

return Repository
