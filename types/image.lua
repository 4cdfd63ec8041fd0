---@meta
-- # Images
-- An image is a uint8 tensor of the shape `{channels, height, width}`. [Images](topics/images.md) has the details.

---@class tocha.io
local io = {}

---@class tocha.data
local data = {}

--- Reads a PNG or a JPEG, whatever its name, turned as its EXIF orientation says. The tensor is on the CPU. `mode` is
--- "rgb" (the default), "gray" or "rgba", for 3, 1 or 4 channels. `dtype = "int32"` gives a 16-bit PNG's samples whole,
--- and `"uint8"` their upper 8 bits; 16-bit gray needs one of the two.
---
--- ```lua
--- local name = os.tmpname()
--- tocha.io.write_image(tocha.zeros(3, 48, 64):byte(), name .. ".jpg")
--- tocha.io.read_image(name .. ".jpg", {mode = "gray"}).shape --> {1, 48, 64}
--- os.remove(name .. ".jpg"); os.remove(name)
--- ```
---@param path string
---@param mode? string
---@param options? {mode?: string, dtype?: string}
---@return tocha.Tensor
function io.read_image(path, mode, options) end

--- Writes a PNG or a JPEG, as the name's ending says: `.png`, `.jpg` or `.jpeg`. The pixels are uint8, on any device,
--- with 1, 3 or (in a PNG) 4 channels; `{height, width}` is gray. A failure leaves the old file whole.
---
--- ```lua
--- local name = os.tmpname()
--- tocha.io.write_image(tensor{{0, 255}}:byte(), name .. ".png")
--- tocha.io.read_image(name .. ".png", "gray") --> tensor({{{0, 255}}}, {dtype = "uint8"})
--- os.remove(name .. ".png"); os.remove(name)
--- ```
---@param input tocha.Tensor
---@param path string
function io.write_image(input, path) end

--- A dataset of the PNG and JPEG files under `root`, which has a folder for each class. `get` reads one as RGB, passes
--- it through `transform`, and gives it with its label; the sorted folders count from 1. The fields are `classes`,
--- `class_to_idx`, `targets`, and `samples`, which holds pairs of a path and a label. `dtype` is `read_image`'s.
---
--- ```lua
--- local root = io.popen("mktemp -d"):read("l")
--- os.execute(("mkdir %s/cats"):format(root))
--- tocha.io.write_image(tocha.zeros(3, 48, 64):byte(), root .. "/cats/tom.png")
--- tocha.data.ImageFolder(root, {transform = tocha.numel}):get(1) --> 9216, 1
--- os.execute("rm -r " .. root)
--- ```
---@param root string
---@param transform? fun(image: tocha.Tensor): any
---@param options? {root?: string, transform?: (fun(image: tocha.Tensor): any), dtype?: string}
---@return table
function data.ImageFolder(root, transform, options) end
