---@meta
-- # Layers for convolution, pooling and resizing
-- Each is a class with PyTorch's arguments, which calls its function in `tocha.nn.functional`.

---@diagnostic disable: missing-return

---@class tocha.nn
local nn = {}

--- A convolution layer, as `nn.functional.conv2d` and its kin. `padding` may be "same" or "valid", and `padding_mode`
--- "zeros", "reflect", "replicate" or "circular".
---
--- ```lua
--- tocha.nn.Conv2d(1, 8, 3, {padding = 1})(tocha.ones(2, 1, 5, 5)).shape --> {2, 8, 5, 5}
--- ```
---@param in_channels integer
---@param out_channels integer
---@param kernel_size tocha.Sizes
---@param stride? tocha.Sizes
---@param padding? tocha.Sizes|string
---@param dilation? tocha.Sizes
---@param groups? integer
---@param bias? boolean
---@param padding_mode? string
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {in_channels?: integer, out_channels?: integer, kernel_size?: tocha.Sizes, stride?: tocha.Sizes, padding?: tocha.Sizes|string, dilation?: tocha.Sizes, groups?: integer, bias?: boolean, padding_mode?: string, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.Conv2d(
  in_channels,
  out_channels,
  kernel_size,
  stride,
  padding,
  dilation,
  groups,
  bias,
  padding_mode,
  device,
  dtype,
  options
)
end
nn.Conv3d = nn.Conv2d
nn.Conv1d = nn.Conv2d

--- A transposed convolution layer, as `nn.functional.conv_transpose2d`. A call may give `output_size` after the input.
---
--- ```lua
--- tocha.nn.ConvTranspose2d(1, 8, 2, 2)(tocha.ones(2, 1, 5, 5)).shape --> {2, 8, 10, 10}
--- ```
---@param in_channels integer
---@param out_channels integer
---@param kernel_size tocha.Sizes
---@param stride? tocha.Sizes
---@param padding? tocha.Sizes
---@param output_padding? tocha.Sizes
---@param groups? integer
---@param bias? boolean
---@param dilation? tocha.Sizes
---@param padding_mode? string
---@param device? tocha.Device
---@param dtype? tocha.Dtype
---@param options? {in_channels?: integer, out_channels?: integer, kernel_size?: tocha.Sizes, stride?: tocha.Sizes, padding?: tocha.Sizes, output_padding?: tocha.Sizes, groups?: integer, bias?: boolean, dilation?: tocha.Sizes, padding_mode?: string, device?: tocha.Device, dtype?: tocha.Dtype}
---@return tocha.Module
function nn.ConvTranspose2d(
  in_channels,
  out_channels,
  kernel_size,
  stride,
  padding,
  output_padding,
  groups,
  bias,
  dilation,
  padding_mode,
  device,
  dtype,
  options
)
end
nn.ConvTranspose1d = nn.ConvTranspose2d
nn.ConvTranspose3d = nn.ConvTranspose2d

--- Max pooling: the maximum of each window.
---
--- ```lua
--- tocha.nn.MaxPool2d(2)(tensor{{{1.0, 2}, {4, 3}}}) --> tensor({{{4.0}}})
--- ```
---@param kernel_size tocha.Sizes
---@param stride? tocha.Sizes
---@param padding? tocha.Sizes
---@param dilation? tocha.Sizes
---@param return_indices? boolean
---@param ceil_mode? boolean
---@param options? {kernel_size?: tocha.Sizes, stride?: tocha.Sizes, padding?: tocha.Sizes, dilation?: tocha.Sizes, return_indices?: boolean, ceil_mode?: boolean}
---@return tocha.Module
function nn.MaxPool2d(kernel_size, stride, padding, dilation, return_indices, ceil_mode, options) end
nn.MaxPool1d = nn.MaxPool2d
nn.MaxPool3d = nn.MaxPool2d

--- Average pooling: the mean of each window.
---
--- ```lua
--- tocha.nn.AvgPool2d(2)(tensor{{{1.0, 2}, {4, 3}}}) --> tensor({{{2.5000}}})
--- ```
---@param kernel_size tocha.Sizes
---@param stride? tocha.Sizes
---@param padding? tocha.Sizes
---@param ceil_mode? boolean
---@param count_include_pad? boolean
---@param divisor_override? integer
---@param options? {kernel_size?: tocha.Sizes, stride?: tocha.Sizes, padding?: tocha.Sizes, ceil_mode?: boolean, count_include_pad?: boolean, divisor_override?: integer}
---@return tocha.Module
function nn.AvgPool2d(kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override, options) end
nn.AvgPool1d = nn.AvgPool2d
nn.AvgPool3d = nn.AvgPool2d

--- Adaptive average pooling: the means of windows that are chosen to give this output size.
---
--- ```lua
--- tocha.nn.AdaptiveAvgPool2d(1)(tocha.ones(2, 3, 5, 7)).shape --> {2, 3, 1, 1}
--- ```
---@param output_size integer|(integer|false)[]
---@param options? {output_size?: integer|(integer|false)[]}
---@return tocha.Module
function nn.AdaptiveAvgPool2d(output_size, options) end
nn.AdaptiveAvgPool1d = nn.AdaptiveAvgPool2d
nn.AdaptiveAvgPool3d = nn.AdaptiveAvgPool2d

--- Adaptive max pooling: the maxima of windows that are chosen to give this output size.
---
--- ```lua
--- tocha.nn.AdaptiveMaxPool1d(1)(tensor{{1.0, 4, 2}}) --> tensor({{4.0}})
--- ```
---@param output_size integer|(integer|false)[]
---@param return_indices? boolean
---@param options? {output_size?: integer|(integer|false)[], return_indices?: boolean}
---@return tocha.Module
function nn.AdaptiveMaxPool2d(output_size, return_indices, options) end
nn.AdaptiveMaxPool1d = nn.AdaptiveMaxPool2d
nn.AdaptiveMaxPool3d = nn.AdaptiveMaxPool2d

--- Power-average pooling: the norm of each window.
---
--- ```lua
--- tocha.nn.LPPool1d(2, 2)(tensor{{3.0, 4}}) --> tensor({{5.0}})
--- ```
---@param norm_type number
---@param kernel_size tocha.Sizes
---@param stride? tocha.Sizes
---@param ceil_mode? boolean
---@param options? {norm_type?: number, kernel_size?: tocha.Sizes, stride?: tocha.Sizes, ceil_mode?: boolean}
---@return tocha.Module
function nn.LPPool2d(norm_type, kernel_size, stride, ceil_mode, options) end
nn.LPPool1d = nn.LPPool2d
nn.LPPool3d = nn.LPPool2d

--- Max unpooling. A call takes the values, their indices, and optionally `output_size`.
---
--- ```lua
--- tocha.nn.MaxUnpool1d(2)(tensor{{4.0}}, tensor{{2}}) --> tensor({{0.0, 4.0}})
--- ```
---@param kernel_size tocha.Sizes
---@param stride? tocha.Sizes
---@param padding? tocha.Sizes
---@param options? {kernel_size?: tocha.Sizes, stride?: tocha.Sizes, padding?: tocha.Sizes}
---@return tocha.Module
function nn.MaxUnpool2d(kernel_size, stride, padding, options) end
nn.MaxUnpool1d = nn.MaxUnpool2d
nn.MaxUnpool3d = nn.MaxUnpool2d

--- Padding of the last dimensions, as `nn.functional.pad`: by one width on every side, or by a pair for each dimension,
--- the last one first.
---
--- ```lua
--- tocha.nn.ReflectionPad1d(1)(tensor{{1.0, 2, 3}}) --> tensor({{2.0, 1.0, 2.0, 3.0, 2.0}})
--- ```
---@param padding tocha.Sizes
---@param options? {padding?: tocha.Sizes}
---@return tocha.Module
function nn.ZeroPad2d(padding, options) end
nn.ZeroPad1d = nn.ZeroPad2d
nn.ZeroPad3d = nn.ZeroPad2d
nn.ReflectionPad1d = nn.ZeroPad2d
nn.ReflectionPad2d = nn.ZeroPad2d
nn.ReflectionPad3d = nn.ZeroPad2d
nn.ReplicationPad1d = nn.ZeroPad2d
nn.ReplicationPad2d = nn.ZeroPad2d
nn.ReplicationPad3d = nn.ZeroPad2d
nn.CircularPad1d = nn.ZeroPad2d
nn.CircularPad2d = nn.ZeroPad2d
nn.CircularPad3d = nn.ZeroPad2d

--- Padding with a value.
---
--- ```lua
--- tocha.nn.ConstantPad1d({0, 1}, 7)(tensor{1, 2}) --> tensor({1, 2, 7})
--- ```
---@param padding tocha.Sizes
---@param value number
---@param options? {padding?: tocha.Sizes, value?: number}
---@return tocha.Module
function nn.ConstantPad2d(padding, value, options) end
nn.ConstantPad1d = nn.ConstantPad2d
nn.ConstantPad3d = nn.ConstantPad2d

--- Extracts patches, as `nn.functional.unfold`.
---
--- ```lua
--- tocha.nn.Unfold(2)(tocha.ones(1, 3, 4, 4)).shape --> {1, 12, 9}
--- ```
---@param kernel_size tocha.Sizes
---@param dilation? tocha.Sizes
---@param padding? tocha.Sizes
---@param stride? tocha.Sizes
---@param options? {kernel_size?: tocha.Sizes, dilation?: tocha.Sizes, padding?: tocha.Sizes, stride?: tocha.Sizes}
---@return tocha.Module
function nn.Unfold(kernel_size, dilation, padding, stride, options) end

--- Sums patches into images, as `nn.functional.fold`.
---
--- ```lua
--- tocha.nn.Fold(4, 2)(tocha.ones(1, 12, 9)).shape --> {1, 3, 4, 4}
--- ```
---@param output_size tocha.Sizes
---@param kernel_size tocha.Sizes
---@param dilation? tocha.Sizes
---@param padding? tocha.Sizes
---@param stride? tocha.Sizes
---@param options? {output_size?: tocha.Sizes, kernel_size?: tocha.Sizes, dilation?: tocha.Sizes, padding?: tocha.Sizes, stride?: tocha.Sizes}
---@return tocha.Module
function nn.Fold(output_size, kernel_size, dilation, padding, stride, options) end

--- Depth to space, as `nn.functional.pixel_shuffle`.
---
--- ```lua
--- tocha.nn.PixelShuffle(2)(tocha.ones(12, 2, 3)).shape --> {3, 4, 6}
--- ```
---@param upscale_factor integer
---@param options? {upscale_factor?: integer}
---@return tocha.Module
function nn.PixelShuffle(upscale_factor, options) end

--- Space to depth, as `nn.functional.pixel_unshuffle`.
---
--- ```lua
--- tocha.nn.PixelUnshuffle(2)(tocha.ones(3, 4, 6)).shape --> {12, 2, 3}
--- ```
---@param downscale_factor integer
---@param options? {downscale_factor?: integer}
---@return tocha.Module
function nn.PixelUnshuffle(downscale_factor, options) end

--- Interleaves groups of channels, as `nn.functional.channel_shuffle`.
---
--- ```lua
--- tocha.nn.ChannelShuffle(2)(tocha.arange(1, 5):view(1, 4, 1)):flatten() --> tensor({1, 3, 2, 4})
--- ```
---@param groups integer
---@param options? {groups?: integer}
---@return tocha.Module
function nn.ChannelShuffle(groups, options) end

--- Upsampling: resizes with `nn.functional.interpolate`.
---
--- ```lua
--- tocha.nn.Upsample{scale_factor = 2}(tocha.ones(1, 3, 4, 5)).shape --> {1, 3, 8, 10}
--- ```
---@param size? tocha.Sizes
---@param scale_factor? number|number[]
---@param mode? string
---@param align_corners? boolean
---@param recompute_scale_factor? boolean
---@param antialias? boolean
---@param options? {size?: tocha.Sizes, scale_factor?: number|number[], mode?: string, align_corners?: boolean, recompute_scale_factor?: boolean, antialias?: boolean}
---@return tocha.Module
function nn.Upsample(size, scale_factor, mode, align_corners, recompute_scale_factor, antialias, options) end
