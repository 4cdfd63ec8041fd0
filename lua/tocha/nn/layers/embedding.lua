-- Embedding and EmbeddingBag.
local arguments = require "tocha.support.arguments"
local init = require "tocha.nn.initializers"
local layer = require "tocha.nn.layers.layer"
local tocha = require("tocha.core").tocha

local F, FLAG, TENSOR = tocha.nn.functional, arguments.FLAG, arguments.TENSOR
local ROWS, WIDTH = { "num_embeddings", arguments.SIZE }, { "embedding_dim", arguments.SIZE }
local PADDING = { "padding_idx", arguments.INTEGER, optional = true }
local MAX_NORM = { "max_norm", arguments.NONNEGATIVE, optional = true }
local NORM_TYPE = { "norm_type", arguments.NUMBER, 2 }
local BY_FREQUENCY, SPARSE = { "scale_grad_by_freq", FLAG, false }, { "sparse", FLAG, false }
local MODE = { "mode", arguments.one_of("sum", "mean", "max"), "mean" }
local LAST_OFFSET = { "include_last_offset", FLAG, false }

local function build(self, o)
  local row, rows = o.padding_idx, o.num_embeddings
  if row == 0 then arguments.fail(self.__name, "positions start at 1; a padding_idx counted from 0 needs + 1") end
  if row and (row > rows or row < -rows) then
    arguments.fail(self.__name, "padding_idx is %d, but there are %d embeddings", row, rows)
  end
  self.padding_idx = row and (row < 0 and rows + 1 + row or row)
  self.weight = layer.parameter(o, rows, o.embedding_dim)
end

local function reset(self)
  init.normal_(self.weight)
  if self.padding_idx then self.weight:detach()[self.padding_idx] = 0 end
end

local embedding = {}

embedding.Embedding = layer.define("Embedding", {
  ROWS,
  WIDTH,
  PADDING,
  MAX_NORM,
  NORM_TYPE,
  BY_FREQUENCY,
  SPARSE,
  layer.DEVICE,
  layer.DTYPE,
  build = build,
  reset = reset,
  forward = function(self, ids)
    return F.embedding(ids, self.weight, self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq)
  end,
})

local BAGS = { { "offsets", TENSOR, optional = true }, { "per_sample_weights", TENSOR, optional = true } }

embedding.EmbeddingBag = layer.define("EmbeddingBag", {
  ROWS,
  WIDTH,
  MAX_NORM,
  NORM_TYPE,
  BY_FREQUENCY,
  MODE,
  SPARSE,
  LAST_OFFSET,
  PADDING,
  layer.DEVICE,
  layer.DTYPE,
  build = build,
  reset = reset,
  forward = function(self, ids, ...)
    local options = arguments.read(self.__name, BAGS, ...)
    options.mode, options.include_last_offset, options.padding_idx =
      self.mode, self.include_last_offset, self.padding_idx
    return F.embedding_bag(ids, self.weight, nil, self.max_norm, self.norm_type, self.scale_grad_by_freq, options)
  end,
})

return embedding
