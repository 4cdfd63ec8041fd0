---@meta
-- # Image transforms
-- Each is a module that takes an image, `{channels, height, width}`, or a batch, on any device, in uint8 or in floats from
-- 0 to 1. It draws for each image apart, and passes further arguments on. See [Images](topics/images.md#transforms).

---@class tocha.transforms
local transforms = {}

--- Applies transforms or functions in turn.
---
--- ```lua
--- tocha.transforms.Compose{tocha.transforms.CenterCrop(2), tocha.neg}(tocha.ones(3, 6, 8)).shape --> {3, 2, 2}
--- ```
---@param steps (tocha.Module|function)[]
---@param options? {transforms?: (tocha.Module|function)[]}
---@return tocha.Module
function transforms.Compose(steps, options) end

--- A function of the image, as a transform.
---
--- ```lua
--- tocha.transforms.Lambda(tocha.neg)(tensor{1}) --> tensor({-1})
--- ```
---@param lambd function
---@param options? {lambd?: function}
---@return tocha.Module
function transforms.Lambda(lambd, options) end

--- Applies the transforms in turn to each image with the probability `p`, by default 0.5.
---
--- ```lua
--- tocha.transforms.RandomApply({tocha.neg}, 1)(tensor{{{1}}}) --> tensor({{{-1}}})
--- ```
---@param steps (tocha.Module|function)[]
---@param p? number
---@param options? {transforms?: (tocha.Module|function)[], p?: number}
---@return tocha.Module
function transforms.RandomApply(steps, p, options) end

--- Applies one of the transforms to each image, with chances in proportion to `p`.
---
--- ```lua
--- tocha.transforms.RandomChoice({tocha.abs, tocha.neg}, {0, 1})(tensor{{{1}}}) --> tensor({{{-1}}})
--- ```
---@param steps (tocha.Module|function)[]
---@param p? number[]
---@param options? {transforms?: (tocha.Module|function)[], p?: number[]}
---@return tocha.Module
function transforms.RandomChoice(steps, p, options) end

--- Scales to `{height, width}`, or so that the shorter side is `size` and the longer at most `max_size`.
--- `interpolation` is "bilinear" (the default), "bicubic", "nearest" or "nearest-exact". On the CPU, the first two give
--- uint8 the bytes that Pillow gives.
---
--- ```lua
--- tocha.transforms.Resize(3)(tocha.ones(3, 6, 8)).shape --> {3, 3, 4}
--- ```
---@param size integer|integer[]
---@param interpolation? string
---@param max_size? integer
---@param antialias? boolean
---@param options? {size?: integer|integer[], interpolation?: string, max_size?: integer, antialias?: boolean}
---@return tocha.Module
function transforms.Resize(size, interpolation, max_size, antialias, options) end

--- Cuts out the middle, and pads an image that is too small with zeros.
---
--- ```lua
--- tocha.transforms.CenterCrop{1, 1}(tensor{{{1, 2, 3}}}) --> tensor({{{2}}})
--- ```
---@param size integer|integer[]
---@param options? {size?: integer|integer[]}
---@return tocha.Module
function transforms.CenterCrop(size, options) end

--- Adds a border. `padding` is one width, `{sides, ends}` or `{left, top, right, bottom}`.
---
--- ```lua
--- tocha.transforms.Pad{1, 0}(tensor{{{7}}}) --> tensor({{{0, 7, 0}}})
--- ```
---@param padding integer|integer[]
---@param fill? number|number[]
---@param padding_mode? "constant"|"edge"|"reflect"|"symmetric"
---@param options? {padding?: integer|integer[], fill?: number|number[], padding_mode?: "constant"|"edge"|"reflect"|"symmetric"}
---@return tocha.Module
function transforms.Pad(padding, fill, padding_mode, options) end

--- Pads as `Pad` does, then cuts at a random place.
---
--- ```lua
--- tocha.transforms.RandomCrop(6, {padding = 2})(tocha.ones(3, 6, 8)).shape --> {3, 6, 6}
--- ```
---@param size integer|integer[]
---@param padding? integer|integer[]
---@param pad_if_needed? boolean
---@param fill? number|number[]
---@param padding_mode? "constant"|"edge"|"reflect"|"symmetric"
---@param options? {size?: integer|integer[], padding?: integer|integer[], pad_if_needed?: boolean, fill?: number|number[], padding_mode?: "constant"|"edge"|"reflect"|"symmetric"}
---@return tocha.Module
function transforms.RandomCrop(size, padding, pad_if_needed, fill, padding_mode, options) end

--- Cuts out a random rectangle and scales it to `size`: the usual data augmentation for photos. Its share of the area
--- is within `scale`, by default `{0.08, 1}`, and its width over its height within `ratio`, by default `{3/4, 4/3}`.
---
--- ```lua
--- tocha.transforms.RandomResizedCrop(4)(tocha.ones(3, 6, 8)).shape --> {3, 4, 4}
--- ```
---@param size integer|integer[]
---@param scale? number[]
---@param ratio? number[]
---@param interpolation? string
---@param antialias? boolean
---@param options? {size?: integer|integer[], scale?: number[], ratio?: number[], interpolation?: string, antialias?: boolean}
---@return tocha.Module
function transforms.RandomResizedCrop(size, scale, ratio, interpolation, antialias, options) end

--- Mirrors each image with the probability `p`, by default 0.5.
---
--- ```lua
--- tocha.transforms.RandomHorizontalFlip(1)(tensor{{{1, 2}}}) --> tensor({{{2, 1}}})
--- ```
---@param p? number
---@param options? {p?: number}
---@return tocha.Module
function transforms.RandomHorizontalFlip(p, options) end
transforms.RandomVerticalFlip = transforms.RandomHorizontalFlip

--- With the probability `p`, sets a random rectangle to `value`, or with "random" to normal noise (cutout). Its share
--- of the area is within `scale`, and its height over its width within `ratio`.
---
--- ```lua
--- tocha.transforms.RandomErasing(1, {0.25, 0.25}, {1, 1})(tocha.ones(1, 4, 4)):sum() --> tensor(12.0)
--- ```
---@param p? number
---@param scale? number[]
---@param ratio? number[]
---@param value? number|number[]|"random"
---@param inplace? boolean
---@param options? {p?: number, scale?: number[], ratio?: number[], value?: number|number[]|"random", inplace?: boolean}
---@return tocha.Module
function transforms.RandomErasing(p, scale, ratio, value, inplace, options) end

--- Turns anticlockwise by a random angle within `{low, high}`, or within `degrees` of 0. `interpolation` is "nearest"
--- (the default) or "bilinear". `expand` makes room for the corners. `center` is `{x, y}`, in pixels from the top left
--- corner.
---
--- ```lua
--- tocha.transforms.RandomRotation{90, 90}(tensor{{{1, 2}, {3, 4}}})[1][1] --> tensor({2, 4})
--- ```
---@param degrees number|number[]
---@param interpolation? string
---@param expand? boolean
---@param center? number[]
---@param fill? number|number[]
---@param options? {degrees?: number|number[], interpolation?: string, expand?: boolean, center?: number[], fill?: number|number[]}
---@return tocha.Module
function transforms.RandomRotation(degrees, interpolation, expand, center, fill, options) end

--- Turns clockwise, moves by up to the shares `translate` of the width and the height, scales and shears, all at
--- random.
---
--- ```lua
--- tocha.transforms.RandomAffine(10, {translate = {0.1, 0.1}})(tocha.ones(3, 6, 8)).shape --> {3, 6, 8}
--- ```
---@param degrees number|number[]
---@param translate? number[]
---@param scale? number[]
---@param shear? number|number[]
---@param interpolation? string
---@param fill? number|number[]
---@param center? number[]
---@param options? {degrees?: number|number[], translate?: number[], scale?: number[], shear?: number|number[], interpolation?: string, fill?: number|number[], center?: number[]}
---@return tocha.Module
function transforms.RandomAffine(degrees, translate, scale, shear, interpolation, fill, center, options) end

--- Casts. With `scale`, white stays white: it is 1 in floats, and the largest value of an integer dtype.
---
--- ```lua
--- tocha.transforms.ToDtype("float32", {scale = true})(tensor{0, 255}:byte()) --> tensor({0.0, 1.0})
--- ```
---@param dtype tocha.Dtype
---@param scale? boolean
---@param options? {dtype?: tocha.Dtype, scale?: boolean}
---@return tocha.Module
function transforms.ToDtype(dtype, scale, options) end

--- `ToDtype` with `scale`, to the default dtype.
---
--- ```lua
--- tocha.transforms.ToTensor()(tensor{255}:byte()) --> tensor({1.0})
--- ```
---@return tocha.Module
function transforms.ToTensor() end

--- Gives a matrix one channel, and leaves an image as it is.
---
--- ```lua
--- tocha.transforms.ToImage()(tocha.ones(6, 8)).shape --> {1, 6, 8}
--- ```
---@return tocha.Module
function transforms.ToImage() end

--- Standardizes each channel of a float image: `(x - mean) / std`.
---
--- ```lua
--- tocha.transforms.Normalize({0.5}, {0.25})(tensor{{{1.0}}}) --> tensor({{{2.0}}})
--- ```
---@param mean number|number[]
---@param std number|number[]
---@param inplace? boolean
---@param options? {mean?: number|number[], std?: number|number[], inplace?: boolean}
---@return tocha.Module
function transforms.Normalize(mean, std, inplace, options) end

--- The luma, `0.2989 R + 0.587 G + 0.114 B`, in 1 channel or 3.
---
--- ```lua
--- tocha.transforms.Grayscale()(tocha.ones(3, 6, 8)).shape --> {1, 6, 8}
--- ```
---@param num_output_channels? integer
---@param options? {num_output_channels?: integer}
---@return tocha.Module
function transforms.Grayscale(num_output_channels, options) end

--- Makes each image gray with the probability `p`, by default 0.1, and keeps its number of channels.
---
--- ```lua
--- tocha.transforms.RandomGrayscale()(tocha.ones(3, 6, 8)).shape --> {3, 6, 8}
--- ```
---@param p? number
---@param options? {p?: number}
---@return tocha.Module
function transforms.RandomGrayscale(p, options) end

--- Scales the brightness, the contrast and the saturation by random factors, and turns the hue, in a random order. Each
--- takes `{low, high}`, or how far to go from no change.
---
--- ```lua
--- tocha.transforms.ColorJitter{brightness = {2, 2}}(tensor{{{0.25}}}):item() --> 0.5
--- ```
---@param brightness? number|number[]
---@param contrast? number|number[]
---@param saturation? number|number[]
---@param hue? number|number[]
---@param options? {brightness?: number|number[], contrast?: number|number[], saturation?: number|number[], hue?: number|number[]}
---@return tocha.Module
function transforms.ColorJitter(brightness, contrast, saturation, hue, options) end

--- Blurs with a Gaussian whose standard deviation is drawn within `sigma`, by default `{0.1, 2}`. `kernel_size` is odd,
--- or two such as `{width, height}`.
---
--- ```lua
--- tocha.transforms.GaussianBlur(3)(tocha.ones(3, 6, 8)).shape --> {3, 6, 8}
--- ```
---@param kernel_size integer|integer[]
---@param sigma? number|number[]
---@param options? {kernel_size?: integer|integer[], sigma?: number|number[]}
---@return tocha.Module
function transforms.GaussianBlur(kernel_size, sigma, options) end

--- Blends each image of a batch with the one before it, and `CutMix` pastes a rectangle of that one. Both take the
--- images and their labels, and give the labels as probabilities, for `cross_entropy`. Each image's share is drawn from
--- Beta(`alpha`, `alpha`).
---
--- ```lua
--- tocha.transforms.MixUp{num_classes = 2}(tocha.ones(1, 1, 1, 1), tensor{2}) --> tensor({{{{1.0}}}}), tensor({{0.0, 1.0}})
--- ```
---@param alpha? number
---@param num_classes? integer
---@param options? {alpha?: number, num_classes?: integer}
---@return tocha.Module
function transforms.MixUp(alpha, num_classes, options) end
transforms.CutMix = transforms.MixUp
