-- tocha.data.ImageFolder: a dataset of pictures, with a folder for each class.
local arguments = require "tocha.support.arguments"
local class = require "tocha.data.class"
local core = require "tocha.core"
local listing = require "tocha.support.listing"
local datasets = require "tocha.data.datasets"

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
local UNREADABLE = set_of "arw avif bmp cr2 cr3 dcm dng exr gif heic heif jp2 jxl nef pbm pgm pnm ppm tga tif tiff webp"
-- Hidden in all but name: what macOS adds to a zip, and a Synology's thumbnails.
local CLUTTER = set_of "__MACOSX @eaDir"

local TRANSFORM = { "transform", arguments.FUNCTION, optional = true }

local function set_transform(value) return arguments.read(NAME, { TRANSFORM }, { transform = value }).transform end

--- The targets follow.
local function set_samples(samples, fields)
  local targets = {}
  arguments.check_sequence(NAME, "samples", samples)
  for i, sample in ipairs(samples) do
    targets[i] = type(sample) == "table" and type(sample[1]) == "string" and sample[2]
      or arguments.fail(NAME, "sample %d must be a pair of a path and a label", i)
  end
  fields.targets = targets
  return samples
end

local ADVICE = "what it gives comes from its samples, which are pairs of a path and a label, and its transform"

--- The labels are the samples', so only an assignment that agrees with them is true.
local function set_targets(targets, fields)
  local agrees = type(targets) == "table" and #targets == #fields.samples
  for i, sample in ipairs(fields.samples) do
    agrees = agrees and targets[i] == sample[2]
  end
  return agrees and targets or arguments.fail(NAME, 'setting "targets" would change nothing; %s', ADVICE)
end

local ImageFolder = datasets.class(NAME, {
  transform = set_transform,
  samples = set_samples,
  targets = set_targets,
  root = function() arguments.fail(NAME, "its folder has been listed; make a new ImageFolder for another root") end,
}, ADVICE)

function ImageFolder:__len() return #self.samples end

--- A sample's values. Its picture is read unless that is given.
local function values_of(self, sample, image)
  image = image or core.tocha.io.read_image(sample[1], { dtype = self.dtype })
  if self.transform then image = self.transform(image) end
  if image == nil then arguments.fail("get", "the transform returned nothing for %s", sample[1]) end
  return image, sample[2]
end

function ImageFolder:get(i)
  datasets.check_get(self)
  local position, count = arguments.INTEGER.read(i) or 0, #self.samples
  local sample = self.samples[position < 0 and count + 1 + position or position]
    or arguments.fail("get", "there is no sample %s; positions start at 1 and end at %d", arguments.describe(i), count)
  return values_of(self, sample)
end

local image_folder = {}

--- For an ImageFolder: a function from `k` to the values of the sample at `positions[k]`, and the queue in which
--- threads decode up to `capacity` pictures ahead. What they could not read is read again, for its error.
---@return function?, userdata?
function image_folder.reading_ahead(dataset, positions, threads, capacity)
  if dataset.get ~= ImageFolder.get then return nil end
  positions = positions:totable()
  local paths, dtype = {}, dataset.dtype
  for k, position in ipairs(positions) do
    paths[k] = (dataset.samples[position] or { "" })[1]
  end
  local queue = arguments.call_as(NAME, core.image_queue, threads, capacity, dtype)
  local function get(k)
    local sample = dataset.samples[positions[k]]
    if not sample or sample[1] ~= paths[k] or dataset.dtype ~= dtype then return dataset:get(positions[k]) end
    return values_of(dataset, sample, arguments.call_as("read_image", core.take_image, queue, paths, k))
  end
  return get, queue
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

--- Raises for a broken link, which may have led to a folder of pictures.
local function starts_as_image(path) return arguments.call_as(NAME, core.starts_as_image, path) end

local function is_image(path)
  -- string.lower follows the host's locale, which may have another small I.
  local extension = (path:match("%.(%w+)$") or ""):gsub("[A-Z]", function(c) return string.char(c:byte() + 32) end)
  if UNREADABLE[extension] then
    arguments.fail(NAME, "%s: only PNG and JPEG are read; convert it, or move it out of the folder", path)
  end
  -- Downloads leave such names as IMG_0002 and cat.jpg.1.
  if not extension:find("[a-z]") and starts_as_image(path) then
    arguments.fail(
      NAME,
      "%s is a picture, but is not named .png or .jpg; rename it, or move it out of the folder",
      path
    )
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

local SETTINGS = { { "root", arguments.STRING }, TRANSFORM, { "dtype", arguments.STRING, optional = true } }

function image_folder.ImageFolder(...)
  local self = arguments.read(NAME, SETTINGS, ...)
  local files, classes, identities = contents(self.root)
  -- A file here has no class, but a broken link may be a class that is missing.
  for _, name in ipairs(files) do
    starts_as_image(self.root .. "/" .. name)
  end
  if #classes == 0 then
    arguments.fail(NAME, "%s holds no folders; it needs one for each class, with the images inside", self.root)
  end
  -- Some file systems list no ".".
  local seen = { [identities["."] or "."] = true }
  for _, name in ipairs(classes) do
    seen[identities[name]] = true
  end
  self.classes, self.class_to_idx, self.samples, self.targets = listing.of(classes), listing.of {}, {}, {}
  for label, name in ipairs(classes) do
    local folder = self.root:gsub("/$", "") .. "/" .. name
    local paths = find_images(folder, setmetatable({}, { __index = seen }), {})
    if #paths == 0 then arguments.fail(NAME, "%s holds no PNG or JPEG file; add some, or remove it", folder) end
    self.class_to_idx[name] = label
    for _, path in ipairs(paths) do
      table.insert(self.samples, { path, label })
      table.insert(self.targets, label)
    end
  end
  return class.instance(ImageFolder, self)
end

return image_folder
