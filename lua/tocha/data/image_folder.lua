-- tocha.data.ImageFolder: a dataset of pictures, with a folder for each class.
local arguments = require "tocha.arguments"
local core = require "tocha.core"
local settings = require "tocha.settings"

local NAME = "ImageFolder"

local function set_of(words)
  local set = {}
  for word in words:gmatch("%S+") do
    set[word] = true
  end
  return set
end

local READABLE = set_of "png jpg jpeg jpe jfif"
-- Passing over these would lose samples without a word.
local UNREADABLE = set_of "avif bmp gif heic heif jxl pgm ppm tif tiff webp"
-- Hidden in all but name: what macOS adds to a zip, and a Synology's thumbnails.
local CLUTTER = set_of "__MACOSX @eaDir"

local ImageFolder = { __name = NAME }
ImageFolder.__index = ImageFolder

function ImageFolder:__len() return #self.samples end

function ImageFolder:get(i)
  if getmetatable(self) ~= ImageFolder then arguments.fail("get", "call it on a dataset, with a colon: d:get(i)") end
  local position, count = settings.INTEGER.read(i) or 0, #self.samples
  local sample = self.samples[position < 0 and count + 1 + position or position]
    or arguments.fail("get", "there is no sample %s; positions start at 1 and end at %d", arguments.describe(i), count)
  local image = core.tocha.io.read_image(sample[1])
  if self.transform then image = self.transform(image) end
  if image == nil then arguments.fail("get", "the transform returned nothing for %s", sample[1]) end
  return image, sample[2]
end

--- The sorted names of a folder's files and of its folders, and the identities of those folders and of "." by name.
local function contents(path)
  local names, identities = core.list_folder(path)
  local files, folders = {}, {}
  for _, name in ipairs(names) do
    if name ~= "." and not CLUTTER[name] then table.insert(identities[name] and folders or files, name) end
  end
  return files, folders, identities
end

local function is_image(path)
  -- string.lower follows the host's locale, which may have another small I.
  local extension = (path:match("%.(%w+)$") or ""):gsub("[A-Z]", function(c) return string.char(c:byte() + 32) end)
  if UNREADABLE[extension] then
    arguments.fail(NAME, "%s: only PNG and JPEG are read; convert it, or move it out of the folder", path)
  end
  return READABLE[extension]
end

--- Adds the pictures at any depth below a folder. One that has been `seen` is left out, so a loop of links ends.
local function find_images(path, seen, found)
  local files, folders, identities = contents(path)
  for _, name in ipairs(files) do
    if is_image(path .. "/" .. name) then found[#found + 1] = path .. "/" .. name end
  end
  for _, name in ipairs(folders) do
    if not seen[identities[name]] then
      seen[identities[name]] = true
      find_images(path .. "/" .. name, seen, found)
    end
  end
  return found
end

local SETTINGS = { { "root", settings.STRING }, { "transform", settings.FUNCTION, optional = true } }

return function(...)
  local self = settings.read(NAME, SETTINGS, ...)
  local _, classes, identities = contents(self.root)
  if #classes == 0 then
    arguments.fail(NAME, "%s holds no folders; it needs one for each class, with the images inside", self.root)
  end
  -- Some file systems list no ".".
  local seen = { [identities["."] or "."] = true }
  for _, class in ipairs(classes) do
    seen[identities[class]] = true
  end
  self.classes, self.class_to_idx, self.samples, self.targets = classes, {}, {}, {}
  for label, class in ipairs(classes) do
    local folder = self.root:gsub("/$", "") .. "/" .. class
    local paths = find_images(folder, setmetatable({}, { __index = seen }), {})
    if #paths == 0 then arguments.fail(NAME, "%s holds no PNG or JPEG file; add some, or remove it", folder) end
    self.class_to_idx[class] = label
    for _, path in ipairs(paths) do
      table.insert(self.samples, { path, label })
      table.insert(self.targets, label)
    end
  end
  return setmetatable(self, ImageFolder)
end
