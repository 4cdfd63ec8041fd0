---@meta
-- # Sampling and rearranging images
-- Results are contiguous.

---@diagnostic disable: missing-return

---@class tocha.nn.functional
local functional = {}

--- Samples images at any points, to warp, rotate or crop them. For an input `{batch, channels, height, width}` the grid
--- is `{batch, rows, columns, 2}`, with an `x` and a `y` for each result, from -1 at the left or top to 1. Volumes take
--- a grid with `x`, `y` and `z`. `mode` is "bilinear" (the default), "nearest" or, for images, "bicubic".
--- `padding_mode` says what lies outside: "zeros" (the default), "border" or "reflection". With `align_corners`, -1 and
--- 1 are the centres of the corner elements rather than their outer edges. NaN in the grid counts as -1.
---
--- ```lua
--- local image, grid = tensor{{{{0.0, 4.0}}}}, tensor{{{{-0.5, 0.0}, {0.0, 0.0}}}}
--- tocha.nn.functional.grid_sample(image, grid) --> tensor({{{{0.0, 2.0}}}})
--- ```
---@param input tocha.Tensor
---@param grid tocha.Tensor
---@param mode? "bilinear"|"nearest"|"bicubic"
---@param padding_mode? "zeros"|"border"|"reflection"
---@param align_corners? boolean
---@param options? {mode?: "bilinear"|"nearest"|"bicubic", padding_mode?: "zeros"|"border"|"reflection", align_corners?: boolean}
---@return tocha.Tensor
function functional.grid_sample(input, grid, mode, padding_mode, align_corners, options) end

--- The grid with which `grid_sample` applies an affine transformation, as in a spatial transformer. `size` is the shape
--- of the images or volumes to make, and `theta`, `{batch, 2, 3}` or `{batch, 3, 4}`, maps their coordinates to the
--- input's.
---
--- ```lua
--- local mirror = tensor{{{-1.0, 0, 0}, {0, 1, 0}}}
--- tocha.nn.functional.affine_grid(mirror, {1, 1, 1, 2}) --> tensor({{{{0.5000, 0.0000}, {-0.5000, 0.0000}}}})
--- ```
---@param theta tocha.Tensor
---@param size tocha.Sizes
---@param align_corners? boolean
---@param options? {align_corners?: boolean}
---@return tocha.Tensor
function functional.affine_grid(theta, size, align_corners, options) end

--- Extracts patches (im2col): `{batch, channels * kernel height * kernel width, windows}`, with a column for each
--- window that `conv2d` would take. The batch is optional.
---
--- ```lua
--- tocha.nn.functional.unfold(tensor{{{1, 2, 3}}}, {1, 2}) --> tensor({{1, 2}, {2, 3}})
--- ```
---@param input tocha.Tensor
---@param kernel_size tocha.Sizes
---@param dilation? tocha.Sizes
---@param padding? tocha.Sizes
---@param stride? tocha.Sizes
---@param options? {dilation?: tocha.Sizes, padding?: tocha.Sizes, stride?: tocha.Sizes}
---@return tocha.Tensor
function functional.unfold(input, kernel_size, dilation, padding, stride, options) end

--- Puts the patches of `unfold` back into images of `output_size` (col2im), and sums what overlaps.
---
--- ```lua
--- tocha.nn.functional.fold(tensor{{1, 2}, {2, 3}}, {1, 3}, {1, 2}) --> tensor({{{1, 4, 3}}})
--- ```
---@param input tocha.Tensor
---@param output_size tocha.Sizes
---@param kernel_size tocha.Sizes
---@param dilation? tocha.Sizes
---@param padding? tocha.Sizes
---@param stride? tocha.Sizes
---@param options? {dilation?: tocha.Sizes, padding?: tocha.Sizes, stride?: tocha.Sizes}
---@return tocha.Tensor
function functional.fold(input, output_size, kernel_size, dilation, padding, stride, options) end

--- Depth to space, for sub-pixel convolution: `{..., channels * r^2, height, width}` becomes `{..., channels, height *
--- r, width * r}`, where `r` is the factor.
---
--- ```lua
--- tocha.nn.functional.pixel_shuffle(tocha.arange(1, 5):view(4, 1, 1), 2) --> tensor({{{1, 2}, {3, 4}}})
--- ```
---@param input tocha.Tensor
---@param upscale_factor integer
---@return tocha.Tensor
function functional.pixel_shuffle(input, upscale_factor) end

--- Space to depth: the inverse of `pixel_shuffle`.
---
--- ```lua
--- tocha.nn.functional.pixel_unshuffle(tocha.ones(3, 4, 6), 2).shape --> {12, 2, 3}
--- ```
---@param input tocha.Tensor
---@param downscale_factor integer
---@return tocha.Tensor
function functional.pixel_unshuffle(input, downscale_factor) end

--- Cuts the channels of `{batch, channels, ...}` into `groups` runs, and interleaves them, as ShuffleNet does.
---
--- ```lua
--- tocha.nn.functional.channel_shuffle(tocha.arange(1, 5):view(1, 4, 1), 2):flatten() --> tensor({1, 3, 2, 4})
--- ```
---@param input tocha.Tensor
---@param groups integer
---@return tocha.Tensor
function functional.channel_shuffle(input, groups) end
