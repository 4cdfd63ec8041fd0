-- models.from_pretrained: finds a model's family, sketches it from config.json, and fills in its weights.
local Config = require "tocha.models.config"
local Weights = require "tocha.models.weights"
local arguments = require "tocha.support.arguments"
local generation = require "tocha.models.generation"
local layer = require "tocha.nn.layers.layer"
local quantized = require "tocha.nn.quantized"
local source_of = require "tocha.hub.source"
local tocha = require("tocha.core").tocha

local Bert, GPT2, Llama = require "tocha.models.bert", require "tocha.models.gpt2", require "tocha.models.llama"

local FAMILIES = {
  bert = Bert,
  roberta = Bert,
  ["xlm-roberta"] = Bert,
  gpt2 = GPT2,
  llama = Llama,
  mistral = Llama,
  qwen2 = Llama,
  qwen3 = Llama,
}

local pretrained = {}

--- What `from_pretrained` and `SentenceEncoder` take.
pretrained.SETTINGS = {
  { "name", arguments.STRING },
  layer.DEVICE,
  layer.DTYPE,
  { "quantize", quantized.BITS, optional = true },
  { "group_size", quantized.GROUP_SIZE, 32 },
  { "revision", arguments.STRING, optional = true },
  { "num_labels", arguments.COUNT, optional = true },
}

--- Gives a new layer of a head its first weights.
local function initialize(linear, place)
  linear.is_new, linear.weight = nil, tocha.nn.Parameter(tocha.randn(linear.weight.shape, place) * 0.02)
  linear.bias = linear.bias and tocha.nn.Parameter(tocha.zeros(linear.bias.shape, place))
end

---@param source tocha.hub.Source
---@param options table as SETTINGS reads them
---@return table model
function pretrained.load(source, options)
  local place = arguments.call_as(source.operation, tocha.empty, 0, { device = options.device, dtype = options.dtype })
  if not place:is_floating_point() then
    arguments.fail(source.operation, "dtype must be floating-point, not %s; for integers, use quantize", place.dtype)
  end
  local config = Config.open(source, "config.json", true)
  local Family = config:choose("model_type", FAMILIES)
  config:refuse_others {
    quantization_config = false,
    add_cross_attention = false,
    is_encoder_decoder = false,
    pruned_heads = false,
    is_causal = Family.is_causal,
  }

  local weights = Weights.open(source)
  local model = layer.sketch(Family, config, weights, options.num_labels)
  local dtype = options.dtype and place.dtype or weights:main_dtype()
  weights:fill(
    model,
    place.device,
    dtype,
    options.quantize and { bits = options.quantize, group_size = options.group_size }
  )
  for _, module in ipairs(model:modules()) do
    if module.is_new then initialize(module, { device = place.device, dtype = dtype }) end
  end
  model.config = config.raw
  if model.is_causal then model.generation_config = generation.defaults(source, config) end
  return model:eval()
end

---@return table model
function pretrained.from_pretrained(...)
  local options = arguments.read("from_pretrained", pretrained.SETTINGS, ...)
  return pretrained.load(source_of("from_pretrained", options.name, options.revision), options)
end

return pretrained
