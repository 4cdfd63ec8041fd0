-- nn.quantize, and the layers that it makes. A layer keeps its table, so whatever holds it sees the change.
local Module = require "tocha.nn.module"
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local layer = require "tocha.nn.layers.layer"
local tensors = require "tocha.nn.tensors"
local tree = require "tocha.nn.tree"

local tocha = core.tocha

local quantized = {}

--- The buffer that holds a layer's blocks. Its name keeps a checkpoint from loading into a layer of other bits.
quantized.KEYS = { [8] = "weight_int8", [4] = "weight_int4" }
local KEYS = quantized.KEYS

quantized.BITS = arguments.satisfying("8 or 4", function(bits) return KEYS[bits] ~= nil end)
quantized.GROUP_SIZE = arguments.satisfying(
  "a multiple of 16 up to 512",
  function(size) return type(size) == "number" and size % 16 == 0 and size >= 16 and size <= 512 end
)
local BITS, GROUP_SIZE = { "bits", quantized.BITS, 8 }, { "group_size", quantized.GROUP_SIZE, 32 }
local SIZE = arguments.SIZE

local Linear = layer.define("QuantizedLinear", {
  { "in_features", SIZE },
  { "out_features", SIZE },
  layer.BIAS,
  { "bits", quantized.BITS, optional = true },
  GROUP_SIZE,
  forward = function(self, x)
    local bits = self.bits
    return core.quantized_linear(
      x,
      self.bias,
      self[KEYS[bits]],
      self.out_features,
      self.in_features,
      bits,
      self.group_size
    )
  end,
})

--- Its empty buffer `output` follows `module:to`, and so knows the results' dtype.
local Embedding = layer.define("QuantizedEmbedding", {
  { "num_embeddings", SIZE },
  { "embedding_dim", SIZE },
  { "bits", quantized.BITS, optional = true },
  GROUP_SIZE,
  forward = function(self, ids)
    layer.check_input(self, "the input", ids, 0, math.huge, "")
    local rows, columns, bits = self.num_embeddings, self.embedding_dim, self.bits
    return core.dequantize(self[KEYS[bits]], rows, columns, bits, self.group_size, self.output.dtype, ids)
  end,
})

--- The product of each embedding with x: what a linear layer with the same weight would give.
---@param embedding table an embedding layer, quantized or not
---@param x any a tensor
---@return any tensor
function quantized.score_embeddings(embedding, x)
  local bits = embedding.bits
  if not bits then return tocha.nn.functional.linear(x, embedding.weight) end
  local rows, columns = embedding.num_embeddings, embedding.embedding_dim
  return core.quantized_linear(x, nil, embedding[KEYS[bits]], rows, columns, bits, embedding.group_size)
end

--- For the `forward` of each layer that can be quantized, what it becomes. A subclass with its own is left as it is.
local CLASSES = { [tocha.nn.Linear.forward] = Linear, [tocha.nn.Embedding.forward] = Embedding }

--- A linear layer whose weight is {in_features, out_features}, as GPT-2's are.
quantized.TransposedLinear = layer.define("TransposedLinear", {
  { "in_features", SIZE },
  { "out_features", SIZE },
  build = function(self, o)
    self.weight, self.bias = layer.parameter(o, o.in_features, o.out_features), layer.parameter(o, o.out_features)
  end,
  forward = function(self, x) return tocha.nn.functional.linear(x, self.weight.T, self.bias) end,
})
CLASSES[quantized.TransposedLinear.forward] = Linear

---@return boolean
function quantized.can_take(module) return CLASSES[module.forward] ~= nil and not module.max_norm end

--- A layer's weight, or a tensor in its place, with a row for each output or each embedding.
---@return any tensor
function quantized.rows_of(module, weight)
  return module.forward == quantized.TransposedLinear.forward and weight.T or weight
end

--- Turns a layer into a quantized one.
---@param blocks any a buffer
---@param dtype string of the weight that the blocks replace
---@param form {bits: integer, group_size: integer}
function quantized.convert(module, blocks, dtype, form)
  local class = CLASSES[module.forward]
  module.weight = nil
  setmetatable(module, class)
  module.bits, module.group_size, module[KEYS[form.bits]] = form.bits, form.group_size, blocks
  if class == Embedding then
    module.output = tensors.Buffer(tocha.empty(0, { dtype = dtype, device = blocks.device }), false)
  end
end

--- Tied weights share their blocks. All are made before any layer changes.
---@param root table a module
---@return table root
function quantized.quantize(root, ...)
  if not tree.is_module(root) then arguments.fail("quantize", "expected a module, got %s", arguments.describe(root)) end
  local form, changes, made = arguments.read("quantize", { BITS, GROUP_SIZE }, ...), {}, {}
  for name, module in Module.named_modules(root) do
    if quantized.can_take(module) then
      local rows = quantized.rows_of(module, module.weight:detach())
      local _, first = core.span(rows, true)
      local place = ("%s %s %s %s %s"):format(
        rows.device,
        first,
        rows.dtype,
        rows.shape,
        table.concat(rows:stride(), " ")
      )
      if not made[place] then
        if not rows:isfinite():all() then
          arguments.fail("quantize", "%s holds an infinity or a NaN", tree.join(name, "weight"))
        end
        made[place] = tensors.Buffer(arguments.call_as("quantize", core.quantize, rows, form.bits, form.group_size))
      end
      changes[#changes + 1] = { module = module, blocks = made[place], dtype = rows.dtype }
    end
  end
  core.uninterrupted(function()
    for _, change in ipairs(changes) do
      quantized.convert(change.module, change.blocks, change.dtype, form)
    end
  end)
  return root
end

return quantized
