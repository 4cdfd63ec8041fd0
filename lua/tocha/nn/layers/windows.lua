-- The rarer layers over windows and pixels: unpooling, padding, shuffles and the like. None has tensors of its own.
local arguments = require "tocha.support.arguments"
local layer = require "tocha.nn.layers.layer"
local tocha = require("tocha.core").tocha

local F, define = tocha.nn.functional, layer.define
local COUNT, NUMBER, integers = arguments.COUNT, arguments.NUMBER, arguments.integers

local layers = {}

--- A layer that passes its settings, in their order, to a function.
local function define_call(name, fn, definition)
  function definition.forward(self, x)
    local values = {}
    for i, setting in ipairs(definition) do
      values[i] = self[setting[1]]
    end
    return fn(x, table.unpack(values, 1, #definition))
  end
  layers[name] = define(name, definition)
end

local OUTPUT_SIZE = { { "output_size", integers(0), optional = true } }
local PADDING_MODES = { Zero = "constant", Reflection = "reflect", Replication = "replicate", Circular = "circular" }

for dims = 1, 3 do
  local suffix, sizes = dims .. "d", integers(1, dims)
  local KERNEL, STRIDE = { "kernel_size", sizes }, { "stride", sizes, optional = true }
  define_call(
    "LPPool" .. suffix,
    F["lp_pool" .. suffix],
    { { "norm_type", NUMBER }, KERNEL, STRIDE, { "ceil_mode", arguments.FLAG, false } }
  )

  local unpool = F["max_unpool" .. suffix]
  layers["MaxUnpool" .. suffix] = define("MaxUnpool" .. suffix, {
    KERNEL,
    STRIDE,
    { "padding", integers(0, dims), 0 },
    forward = function(self, x, indices, ...)
      local size = arguments.read(self.__name, OUTPUT_SIZE, ...).output_size
      return unpool(x, indices, self.kernel_size, self.stride, self.padding, size)
    end,
  })

  local PADDING = { "padding", integers(math.mininteger, 2 * dims) }
  PADDING[2].wanted = "an integer, or a sequence of " .. 2 * dims
  for kind, mode in pairs(PADDING_MODES) do
    define_call(kind .. "Pad" .. suffix, function(x, padding) return F.pad(x, padding, mode) end, { PADDING })
  end
  local function pad_with(x, padding, value) return F.pad(x, padding, "constant", value) end
  define_call("ConstantPad" .. suffix, pad_with, { PADDING, { "value", NUMBER } })
end

local PAIR = integers(1, 2)
local WINDOWS =
  { { "kernel_size", PAIR }, { "dilation", PAIR, 1 }, { "padding", integers(0, 2), 0 }, { "stride", PAIR, 1 } }
define_call("Unfold", F.unfold, { table.unpack(WINDOWS) })
define_call("Fold", F.fold, { { "output_size", PAIR }, table.unpack(WINDOWS) })
define_call("PixelShuffle", F.pixel_shuffle, { { "upscale_factor", COUNT } })
define_call("PixelUnshuffle", F.pixel_unshuffle, { { "downscale_factor", COUNT } })
define_call("ChannelShuffle", F.channel_shuffle, { { "groups", COUNT } })
define_call(
  "LocalResponseNorm",
  F.local_response_norm,
  { { "size", COUNT }, { "alpha", NUMBER, 1e-4 }, { "beta", NUMBER, 0.75 }, { "k", NUMBER, 1 } }
)

return layers
