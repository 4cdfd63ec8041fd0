-- Photos as a network trained on ImageNet takes them: scaled, cut to a square from the middle, and standardized.
local program = require "support.program"
local transforms = require("tocha").transforms

local photos = {}

photos.RESIZE = { "resize", "N", "scale the shorter side to this", default = 235 }
photos.CROP = { "crop", "N", "then keep a square of this side", default = 224 }
photos.FILTER = { "filter", "NAME", "bicubic or bilinear", default = "bicubic" }

--- A function from a uint8 image on the CPU to the network's input, by the flags above.
---@param options {resize: integer, crop: integer, filter: string}
---@return fun(image: tocha.Tensor): tocha.Tensor
function photos.transform(options)
  if options.filter ~= "bicubic" and options.filter ~= "bilinear" then
    program.stop("--filter must be bicubic or bilinear, got " .. options.filter)
  end
  if options.crop > options.resize then
    program.stop(("--crop %d is more than --resize %d"):format(options.crop, options.resize))
  end
  return transforms.Compose {
    transforms.Resize(options.resize, options.filter),
    transforms.CenterCrop(options.crop),
    transforms.ToDtype("float32", { scale = true }),
    transforms.Normalize({ 0.485, 0.456, 0.406 }, { 0.229, 0.224, 0.225 }),
  }
end

--- The flags that prepare photos as these options do.
---@param options {resize: integer, crop: integer, filter: string}
---@return string
function photos.recipe(options)
  return ("--resize %d --crop %d --filter %s"):format(options.resize, options.crop, options.filter)
end

return photos
