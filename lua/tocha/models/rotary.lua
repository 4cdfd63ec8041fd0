-- The angles of rotary position embeddings, and the ways in which models stretch them over a longer context.
local arguments = require "tocha.support.arguments"
local tocha = require("tocha.core").tocha

local POSITIVE, COUNT = arguments.number("a number above 0", 1e-30, 1e30), arguments.COUNT
local FIRST_CONTEXT = "original_max_position_embeddings"

local rotary = {}

local function single(x) return (string.unpack("f", string.pack("f", x))) end
local function clamp(x) return math.min(math.max(x, 0), 1) end

--- Each gives a function from a pair's number and frequency to the share of that frequency that is kept, where the rest
--- is divided by the factor. It may also give a gain.
---@type table<string, fun(scaling: tocha.models.Config, model: table): function, number?>
local SCALINGS = {}

function SCALINGS.default()
  return function() return 1 end
end

--- It changes only the positions past the context.
SCALINGS.dynamic = SCALINGS.default

function SCALINGS.linear()
  return function() return 0 end
end

function SCALINGS.llama3(scaling, model)
  local low, high = scaling:get("low_freq_factor", POSITIVE), scaling:get("high_freq_factor", POSITIVE)
  return function(_, frequency)
    local turns = model.first_context * frequency / (2 * math.pi)
    return turns >= high and 1 or turns <= low and 0 or (turns - low) / (high - low)
  end
end

--- Peng et al., 2023.
function SCALINGS.yarn(scaling, model)
  local context, factor = model.first_context, scaling:get("factor", POSITIVE)
  local function pair_with(turns) return model.width * math.log(context / (turns * 2 * math.pi), model.base) / 2 end
  local low, high = pair_with(scaling:get("beta_fast", POSITIVE, 32)), pair_with(scaling:get("beta_slow", POSITIVE, 1))
  if scaling:get("truncate", arguments.FLAG, true) then
    low, high = math.floor(low), math.ceil(high)
  end
  low, high = math.max(low, 0), math.min(high, model.width - 1)
  scaling:refuse_others { mscale = false, mscale_all_dim = false }
  local gain = scaling:get("attention_factor", POSITIVE, 1 + 0.1 * math.log(math.max(factor, 1)))
  return function(i) return 1 - clamp((i - low) / (high == low and 0.001 or high - low)) end, gain
end

--- The frequencies are Lua numbers, which no cast of the model can round. They have float32's steps, as in training.
---@param config tocha.models.Config
---@param width integer of a head
---@param context integer
---@return {frequencies: number[], gain: number}
function rotary.read(config, width, context)
  local scaling = config:part(config.values.rope_scaling and "rope_scaling" or "rope_parameters")
  config:refuse_others { partial_rotary_factor = 1, rope_interleaved = false }
  scaling:refuse_others { partial_rotary_factor = 1, full_attention = false }
  if width % 2 ~= 0 then config:fail("a head's width must be even, not %d", width) end
  local base = scaling:get("rope_theta", POSITIVE, config:get("rope_theta", POSITIVE, 10000))
  local kind = scaling:choose(scaling.values.rope_type and "rope_type" or "type", SCALINGS, "default")
  local first_context = config:get(FIRST_CONTEXT, COUNT, scaling:get(FIRST_CONTEXT, COUNT, context))
  local kept_share, gain = kind(scaling, { width = width, base = base, first_context = first_context })
  local factor, frequencies = kind == SCALINGS.default and 1 or scaling:get("factor", POSITIVE), {}
  for i = 0, width // 2 - 1 do
    local frequency = single(1 / single(base ^ single(2 * i / width)))
    local kept = kept_share(i, frequency)
    frequencies[i + 1] = frequency * (kept + (1 - kept) / factor)
  end
  return { frequencies = frequencies, gain = gain or 1 }
end

--- The cosines and sines for a pass's positions, of the shape {batch, 1, count, width / 2}.
---@param form {frequencies: number[], gain: number}
---@return any cosines, any sines
function rotary.angles(form, positions)
  local frequencies = tocha.tensor(form.frequencies, { dtype = "float32", device = positions.device })
  local angles = (positions - 1):view(#positions, 1, -1, 1) * frequencies
  if form.gain == 1 then return angles:cos(), angles:sin() end
  return angles:cos() * form.gain, angles:sin() * form.gain
end

return rotary
