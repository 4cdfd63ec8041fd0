---@meta
-- # Pooling and resizing
-- Inputs hold floats, or for maxima integers too. For pooling they have the shape `{batch, channels, ...}` or
-- `{channels, ...}`, with as many lengths as the function's name says, and each size is one integer for all of those or a
-- sequence with one for each. The stride defaults to the kernel's size, and the padding is at most half of that. In two
-- dimensions, results and gradients have their channels last if the input does.

---@diagnostic disable: missing-return

---@class tocha.nn.functional
local functional = {}

--- Max pooling: the maximum of each window; NaN wins. `ceil_mode` keeps a last window that does not fit.
--- `return_indices` also gives where each is in its channel, in row-major order from 1.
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
functional.max_pool1d = functional.max_pool2d
functional.max_pool3d = functional.max_pool2d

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
functional.avg_pool1d = functional.avg_pool2d
functional.avg_pool3d = functional.avg_pool2d

--- Adaptive average pooling: the means of as many evenly spread windows as `output_size` asks for. A size of 1 is
--- global average pooling, and `nil` or `false` in the sequence keeps the input's length.
---
--- ```lua
--- tocha.nn.functional.adaptive_avg_pool2d(tensor{{{1.0, 2.0}, {3.0, 6.0}}}, 1) --> tensor({{{3.0}}})
--- ```
---@param input tocha.Tensor
---@param output_size integer|(integer|false)[]
---@return tocha.Tensor
function functional.adaptive_avg_pool2d(input, output_size) end
functional.adaptive_avg_pool1d = functional.adaptive_avg_pool2d
functional.adaptive_avg_pool3d = functional.adaptive_avg_pool2d

--- Adaptive max pooling: the maxima of the windows of `adaptive_avg_pool2d`, with indices as in `max_pool2d`.
---
--- ```lua
--- tocha.nn.functional.adaptive_max_pool1d(tensor{{1.0, 5.0, 2.0, 3.0, 0.0}}, 2) --> tensor({{5.0, 3.0}})
--- ```
---@param input tocha.Tensor
---@param output_size integer|(integer|false)[]
---@param return_indices? boolean
---@param options? {return_indices?: boolean}
---@return tocha.Tensor values
---@return tocha.Tensor? indices
function functional.adaptive_max_pool2d(input, output_size, return_indices, options) end
functional.adaptive_max_pool1d = functional.adaptive_max_pool2d
functional.adaptive_max_pool3d = functional.adaptive_max_pool2d

--- Power-average pooling: `sum(x^p)^(1/p)` over each window, where `p` is `norm_type`. With `math.huge` it is the
--- greatest magnitude.
---
--- ```lua
--- tocha.nn.functional.lp_pool1d(tensor{{3.0, 4.0}}, 2, 2) --> tensor({{5.0}})
--- ```
---@param input tocha.Tensor
---@param norm_type number
---@param kernel_size tocha.Sizes
---@param stride? tocha.Sizes
---@param ceil_mode? boolean
---@param options? {stride?: tocha.Sizes, ceil_mode?: boolean}
---@return tocha.Tensor
function functional.lp_pool2d(input, norm_type, kernel_size, stride, ceil_mode, options) end
functional.lp_pool1d = functional.lp_pool2d
functional.lp_pool3d = functional.lp_pool2d

--- Max unpooling: zeros, with each value at the index that max pooling gave for it. Several sizes pool to the same one;
--- `output_size` picks among them. As in PyTorch, values that share an index each get its gradient.
---
--- ```lua
--- tocha.nn.functional.max_unpool1d(tensor{{6.0, 7.0}}, tensor{{2, 3}}, 2) --> tensor({{0.0, 6.0, 7.0, 0.0}})
--- ```
---@param input tocha.Tensor
---@param indices tocha.Tensor
---@param kernel_size tocha.Sizes
---@param stride? tocha.Sizes
---@param padding? tocha.Sizes
---@param output_size? tocha.Sizes
---@param options? {stride?: tocha.Sizes, padding?: tocha.Sizes, output_size?: tocha.Sizes}
---@return tocha.Tensor
function functional.max_unpool2d(input, indices, kernel_size, stride, padding, output_size, options) end
functional.max_unpool1d = functional.max_unpool2d
functional.max_unpool3d = functional.max_unpool2d

--- Upsamples or downsamples by interpolation: resizes the one, two or three lengths of `{batch, channels, ...}` to `size`,
--- or by `scale_factor`, rounding down. `mode` is "nearest" (the default), "nearest-exact" or "area"; "linear" for one
--- length; "bilinear" or "bicubic" for images; or "trilinear" for volumes. In the last four, `align_corners` lines up
--- the centres of the corner elements rather than their outer edges. `antialias` smooths an image as it shrinks.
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
