-- One repository's part of the cache, laid out as Python's huggingface_hub does it:
--
--   models--OWNER--NAME/blobs/ETAG               a file's bytes; ETAG.incomplete while they arrive
--   models--OWNER--NAME/snapshots/COMMIT/FILE    a relative link to the blob
--   models--OWNER--NAME/refs/REVISION            the commit of a branch or a tag
--   models--OWNER--NAME/.no_exist/COMMIT/FILE    empty: the commit has no such file
--   .locks/models--OWNER--NAME/ETAG.lock         held with flock by the process that writes the blob
local core = require "tocha.core"

local cache = {}

--- Whether a commit or an ETag, which a server chose, is fit to name a file.
---@param word? string
function cache.is_safe_word(word) return word ~= nil and #word <= 200 and word:find("^[A-Za-z0-9_-]+$") ~= nil end

--- Whether a path stays below the folder that it is joined to.
---@param path string
function cache.is_safe_path(path)
  local slashed = "/" .. path .. "/"
  return not (slashed:find("//") or slashed:find("/%.%.?/") or path:find("[\0-\31\\]"))
end

--- Makes the folders above a path. A failure shows when the path is written.
local function with_folders(path)
  for slash in path:gmatch("()/", 2) do
    core.make_folder(path:sub(1, slash - 1))
  end
  return path
end

--- Writes a note whole or not at all. A cache that cannot be written still serves what it has.
local function write_note(path, text) pcall(core.write_file, with_folders(path), text) end

---@class tocha.hub.Cache
---@field folder string
---@field locks string
local Cache = {}
Cache.__index = Cache

---@return tocha.hub.Cache
function cache.of(root, repository)
  local name = "models--" .. repository:gsub("/", "--")
  return setmetatable({ folder = root .. "/" .. name, locks = root .. "/.locks/" .. name }, Cache)
end

---@return string? commit
function Cache:commit_of(revision)
  local file <close> = io.open(self.folder .. "/refs/" .. revision)
  local commit = file and file:read("l")
  return cache.is_safe_word(commit) and commit or nil
end

function Cache:note_commit(revision, commit)
  if revision ~= commit and self:commit_of(revision) ~= commit then
    write_note(self.folder .. "/refs/" .. revision, commit)
  end
end

function Cache:note_absent(commit, file) write_note(("%s/.no_exist/%s/%s"):format(self.folder, commit, file), "") end

function Cache:snapshot_path(commit, file) return ("%s/snapshots/%s/%s"):format(self.folder, commit, file) end

function Cache:blob_path(etag) return self.folder .. "/blobs/" .. etag end

--- The file's path; false if the commit is known to lack it; nil if the cache cannot say.
---@return string|false|nil
function Cache:look_up(commit, file)
  local path = self:snapshot_path(commit, file)
  if core.file_kind(path) == "file" then return path end
  if core.file_kind(("%s/.no_exist/%s/%s"):format(self.folder, commit, file)) == "file" then return false end
end

--- Waits until no other process is writing the blob. The lock lasts until the file that this gives is closed.
---@return file*?
---@return string? fault
function Cache:lock(etag)
  with_folders(self:blob_path(etag))
  local file, fault = io.open(with_folders(("%s/%s.lock"):format(self.locks, etag)), "a")
  while file and not core.try_lock(file) do
    core.sleep_milliseconds(50)
  end
  return file, fault
end

--- Gives a blob its name in a commit. Where the file system has no links, the blob itself moves there.
---@return boolean?
---@return string? fault
function Cache:link(etag, commit, file)
  local path = with_folders(self:snapshot_path(commit, file))
  local _, depth = file:gsub("/", "")
  os.remove(path) -- a link whose blob was deleted
  if core.make_link(("../"):rep(depth + 2) .. "blobs/" .. etag, path) then return true end
  return os.rename(self:blob_path(etag), path)
end

return cache
