---@meta
-- # Convolution
-- Inputs hold floats or integers, and have the shape `{batch, channels, ...}` or, for one sample, `{channels, ...}`. A stride, padding
-- or dilation is one integer for all spatial dimensions, or a sequence with one for each. A result is contiguous.

---@diagnostic disable: missing-return

---@class tocha.nn.functional
local functional = {}

--- The 1-d convolution, with a weight of the shape `{out_channels, in_channels / groups, length}`. The rest is as in
--- `conv2d`.
---
--- ```lua
--- local signal = tensor{{1.0, 2.0, 4.0, 8.0}}
--- tocha.nn.functional.conv1d(signal, tensor{{{-1.0, 1.0}}}) --> tensor({{1.0, 2.0, 4.0}})
--- ```
---@param input tocha.Tensor
---@param weight tocha.Tensor
---@param bias? tocha.Tensor
---@param stride? tocha.Sizes
---@param padding? tocha.Sizes|"same"|"valid"
---@param dilation? tocha.Sizes
---@param groups? integer
---@param options? {bias?: tocha.Tensor, stride?: tocha.Sizes, padding?: tocha.Sizes|"same"|"valid", dilation?: tocha.Sizes, groups?: integer}
---@return tocha.Tensor
function functional.conv1d(input, weight, bias, stride, padding, dilation, groups, options) end

--- The 2-d convolution, with a weight of the shape `{out_channels, in_channels / groups, height, width}` and a bias for
--- each output channel. The kernel is not flipped, so strictly it is a cross-correlation. Padding adds zeros on both
--- sides: `"valid"` adds none, and `"same"`, which needs a stride of 1, keeps the input's size. With groups, the
--- channels are cut into that many runs, and each is convolved by itself. Along each spatial dimension:
---
--- ```text
--- out = (size + 2 * padding - dilation * (kernel - 1) - 1) // stride + 1
--- ```
---
--- ```lua
--- local images, weight = tocha.ones(8, 3, 28, 28), tocha.ones(16, 3, 3, 3)
--- tocha.nn.functional.conv2d(images, weight, {stride = 2, padding = 1}).shape --> {8, 16, 14, 14}
--- ```
---@param input tocha.Tensor
---@param weight tocha.Tensor
---@param bias? tocha.Tensor
---@param stride? tocha.Sizes
---@param padding? tocha.Sizes|"same"|"valid"
---@param dilation? tocha.Sizes
---@param groups? integer
---@param options? {bias?: tocha.Tensor, stride?: tocha.Sizes, padding?: tocha.Sizes|"same"|"valid", dilation?: tocha.Sizes, groups?: integer}
---@return tocha.Tensor
function functional.conv2d(input, weight, bias, stride, padding, dilation, groups, options) end

--- The 3-d convolution, of volumes or videos, with a weight of the shape `{out_channels, in_channels / groups, depth,
--- height, width}`. The rest is as in `conv2d`. It holds a copy of the input for each step of the kernel's depth.
---
--- ```lua
--- tocha.nn.functional.conv3d(tocha.ones(1, 4, 5, 6), tocha.ones(8, 1, 3, 3, 3)).shape --> {8, 2, 3, 4}
--- ```
---@param input tocha.Tensor
---@param weight tocha.Tensor
---@param bias? tocha.Tensor
---@param stride? tocha.Sizes
---@param padding? tocha.Sizes|"same"|"valid"
---@param dilation? tocha.Sizes
---@param groups? integer
---@param options? {bias?: tocha.Tensor, stride?: tocha.Sizes, padding?: tocha.Sizes|"same"|"valid", dilation?: tocha.Sizes, groups?: integer}
---@return tocha.Tensor
function functional.conv3d(input, weight, bias, stride, padding, dilation, groups, options) end

--- The transposed convolution (deconvolution): the gradient of `conv2d` with respect to its input, for a weight of the
--- shape `{in_channels, out_channels / groups, height, width}`. Several sizes can convolve to the same one;
--- `output_padding` picks a larger of them. Along each spatial dimension:
---
--- ```text
--- out = (size - 1) * stride - 2 * padding + dilation * (kernel - 1) + 1
---       + output_padding
--- ```
---
--- ```lua
--- local images, weight = tocha.ones(8, 16, 14, 14), tocha.ones(16, 3, 3, 3)
--- tocha.nn.functional.conv_transpose2d(images, weight, {stride = 2, padding = 1, output_padding = 1}).shape --> {8, 3, 28, 28}
--- ```
---@param input tocha.Tensor
---@param weight tocha.Tensor
---@param bias? tocha.Tensor
---@param stride? tocha.Sizes
---@param padding? tocha.Sizes
---@param output_padding? tocha.Sizes
---@param groups? integer
---@param dilation? tocha.Sizes
---@param options? {bias?: tocha.Tensor, stride?: tocha.Sizes, padding?: tocha.Sizes, output_padding?: tocha.Sizes, groups?: integer, dilation?: tocha.Sizes}
---@return tocha.Tensor
function functional.conv_transpose2d(
  input,
  weight,
  bias,
  stride,
  padding,
  output_padding,
  groups,
  dilation,
  options
)
end
functional.conv_transpose1d = functional.conv_transpose2d
functional.conv_transpose3d = functional.conv_transpose2d
