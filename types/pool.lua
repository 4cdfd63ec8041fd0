---@meta
-- # Pooling and resizing
-- Inputs hold floats. For pooling they have the shape `{batch, channels, height, width}` or
-- `{channels, height, width}`, and each size is one integer for both dimensions or a sequence of two. The stride
-- defaults to the kernel's size, and the padding is at most half of that. Results and gradients have their channels
-- last if the input does.

---@diagnostic disable: missing-return

---@class tocha.nn.functional
local functional = {}

--- Max pooling: the maximum of each window; NaN wins. `ceil_mode` keeps a last window that does not fit.
--- `return_indices` also gives where each is in its plane, in row-major order from 1.
---
--- ```lua
--- local x = tensor{{{1.0, 6.0, 3.0}, {4.0, 2.0, 7.0}}}
--- local values, indices = tocha.nn.functional.max_pool2d(x, 2, 1, {return_indices = true})
--- values --> tensor({{{6.0, 7.0}}})
--- indices --> tensor({{{2, 6}}})
--- ```
---@param input tocha.Tensor
---@param kernel_size tocha.Sizes
---@param stride? tocha.Sizes
---@param padding? tocha.Sizes
---@param dilation? tocha.Sizes
---@param ceil_mode? boolean
---@param return_indices? boolean
---@param options? {stride?: tocha.Sizes, padding?: tocha.Sizes, dilation?: tocha.Sizes, ceil_mode?: boolean, return_indices?: boolean}
---@return tocha.Tensor values
---@return tocha.Tensor? indices
function functional.max_pool2d(input, kernel_size, stride, padding, dilation, ceil_mode, return_indices, options) end

--- Average pooling: the mean of each window. The padding counts as zeros unless `count_include_pad` is false. With
--- `divisor_override`, each sum is divided by that instead.
---
--- ```lua
--- tocha.nn.functional.avg_pool2d(tensor{{{1.0, 6.0, 3.0}, {4.0, 2.0, 7.0}}}, 2, 1) --> tensor({{{3.2500, 4.5000}}})
--- ```
---@param input tocha.Tensor
---@param kernel_size tocha.Sizes
---@param stride? tocha.Sizes
---@param padding? tocha.Sizes
---@param ceil_mode? boolean
---@param count_include_pad? boolean
---@param divisor_override? integer
---@param options? {stride?: tocha.Sizes, padding?: tocha.Sizes, ceil_mode?: boolean, count_include_pad?: boolean, divisor_override?: integer}
---@return tocha.Tensor
function functional.avg_pool2d(
  input,
  kernel_size,
  stride,
  padding,
  ceil_mode,
  count_include_pad,
  divisor_override,
  options
)
end

--- Adaptive average pooling: the means of as many evenly spread windows as `output_size` asks for. A size of 1 is
--- global average pooling.
---
--- ```lua
--- tocha.nn.functional.adaptive_avg_pool2d(tensor{{{1.0, 2.0}, {3.0, 6.0}}}, 1) --> tensor({{{3.0}}})
--- ```
---@param input tocha.Tensor
---@param output_size tocha.Sizes
---@return tocha.Tensor
function functional.adaptive_avg_pool2d(input, output_size) end

--- Upsamples or downsamples by interpolation: resizes `{batch, channels, height, width}` or `{batch, channels, length}`
--- to `size`, or by `scale_factor`, rounding down. `mode` is "nearest" (the default), "nearest-exact" or "area";
--- "bilinear" or "bicubic" for images; or "linear" for lengths. In the last three, `align_corners` lines up the centres
--- of the corner elements rather than their outer edges. `antialias` smooths an image as it shrinks.
--- `recompute_scale_factor` takes the scale from the rounded size. uint8 is rounded after each axis, as in Pillow.
---
--- ```lua
--- tocha.nn.functional.interpolate(tensor{{{0.0, 4.0}}}, {scale_factor = 2, mode = "linear"}) --> tensor({{{0.0, 1.0, 3.0, 4.0}}})
--- ```
---@param input tocha.Tensor
---@param size? tocha.Sizes
---@param scale_factor? number|number[]
---@param mode? string
---@param align_corners? boolean
---@param recompute_scale_factor? boolean
---@param antialias? boolean
---@param options? {size?: tocha.Sizes, scale_factor?: number|number[], mode?: string, align_corners?: boolean, recompute_scale_factor?: boolean, antialias?: boolean}
---@return tocha.Tensor
function functional.interpolate(
  input,
  size,
  scale_factor,
  mode,
  align_corners,
  recompute_scale_factor,
  antialias,
  options
)
end
