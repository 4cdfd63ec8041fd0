-- BERT (Devlin et al., 2018), and RoBERTa, which differs in its positions and in its head.
local Network = require "tocha.models.network"
local arguments = require "tocha.support.arguments"
local nn = require "tocha.nn"
local tocha = require("tocha.core").tocha

local COUNT, FRACTION = arguments.COUNT, arguments.FRACTION

local function norm(config, width)
  return nn.LayerNorm(width, config:get("layer_norm_eps", arguments.NONNEGATIVE, 1e-12))
end
local function dropout(config) return nn.Dropout(config:get("hidden_dropout_prob", FRACTION, 0.1)) end

--- A module that only holds another, as the files' names ask.
local function holder(name, child)
  local module = nn.Module()
  module[name] = child
  return module
end

local Embeddings = nn.Module:extend("Embeddings")

function Embeddings:init(config, model)
  local width, pad_id = model.hidden_size, model.pad_id
  self.word_embeddings = nn.Embedding(model.vocab_size, width, pad_id)
  self.position_embeddings =
    nn.Embedding(config:get("max_position_embeddings", COUNT), width, model.is_roberta and pad_id or nil)
  self.token_type_embeddings = nn.Embedding(config:get("type_vocab_size", COUNT, 2), width)
  self.LayerNorm, self.dropout = norm(config, width), dropout(config)
end

function Embeddings:forward(ids, positions, type_ids)
  local x = self.word_embeddings(ids) + self.token_type_embeddings(type_ids) + self.position_embeddings(positions)
  return self.dropout(self.LayerNorm(x))
end

local SelfAttention = nn.Module:extend("SelfAttention")

function SelfAttention:init(config, model)
  self.head_dim, self.dropout = model.head_dim, config:get("attention_probs_dropout_prob", FRACTION, 0.1)
  self.query = nn.Linear(model.hidden_size, model.hidden_size)
  self.key = nn.Linear(model.hidden_size, model.hidden_size)
  self.value = nn.Linear(model.hidden_size, model.hidden_size)
end

function SelfAttention:forward(x, pass)
  local query = pass:split_heads(self.query(x), self.head_dim)
  local key = pass:split_heads(self.key(x), self.head_dim)
  local value = pass:split_heads(self.value(x), self.head_dim)
  return pass:attend(query, key, value, self.training and self.dropout or 0)
end

local Output = nn.Module:extend("Output")

function Output:init(config, inputs, width)
  self.dense, self.dropout, self.LayerNorm = nn.Linear(inputs, width), dropout(config), norm(config, width)
end

function Output:forward(x, residual) return self.LayerNorm(self.dropout(self.dense(x)) + residual) end

local Block = nn.Module:extend("Block")

function Block:init(config, model)
  local width, inner = model.hidden_size, config:get("intermediate_size", COUNT)
  self.attention = holder("self", SelfAttention(config, model))
  self.attention.output = Output(config, width, width)
  self.intermediate = holder("dense", nn.Linear(width, inner))
  self.activation = Network.activation(config, "hidden_act", "gelu")
  self.output = Output(config, inner, width)
end

function Block:forward(x, pass)
  x = self.attention.output(self.attention.self(x, pass), x)
  return self.output(self.activation(self.intermediate.dense(x)), x)
end

local Bert = Network:extend("Bert")
Bert.is_causal = false

--- A text's head is a layer and tanh over the first token, then a layer for the labels. BERT's body has the first.
local function add_head(self, body, config, weights, num_labels)
  local width, is_asked = self.hidden_size, num_labels ~= nil
  local pooler = (self.prefix and self.prefix .. "." or "") .. "pooler.dense"
  if weights:has(pooler) or self.task == "sequence" and not self.is_roberta then
    body.pooler = holder("dense", self:head_layer(weights, pooler, width, true, is_asked))
  end
  if self.task == "hidden" then return end
  self.dropout = nn.Dropout(config:get("classifier_dropout", FRACTION, dropout(config).p))
  if self.task == "sequence" and self.is_roberta then
    self.classifier = holder("dense", self:head_layer(weights, "classifier.dense", width, true, is_asked))
    self.classifier.out_proj = self:head_layer(weights, "classifier.out_proj", num_labels, true, is_asked)
  else
    self.classifier = self:head_layer(weights, "classifier", num_labels, true, is_asked)
  end
end

function Bert:init(config, weights, num_labels)
  config:refuse_others { position_embedding_type = "absolute", is_decoder = false }
  self.is_roberta, self.task = config.values.model_type ~= "bert", self:task_of(config, num_labels)
  self.hidden_size, self.vocab_size = config:get("hidden_size", COUNT), config:get("vocab_size", COUNT)
  self.head_dim = self:divide_among(config, "num_attention_heads")
  self.pad_id = config:get("pad_token_id", arguments.integer(0, self.vocab_size - 1), self.is_roberta and 1 or 0) + 1
  self.context = config:get("max_position_embeddings", COUNT) - (self.is_roberta and self.pad_id or 0)
  self.prefix = not weights:has("embeddings.word_embeddings") and (self.is_roberta and "roberta" or "bert")
  self.spare = { "embeddings%.position_ids$", "embeddings%.token_type_ids$", "^cls%.", "^lm_head%." }

  local body = self.prefix and nn.Module() or self
  body.embeddings = Embeddings(config, self)
  body.encoder =
    holder("layer", self:stack(config, "num_hidden_layers", weights, function() return Block(config, self) end))
  if self.prefix then self[self.prefix] = body end
  add_head(self, body, config, weights, num_labels)
end

function Bert:body() return self.prefix and self[self.prefix] or self end
function Bert:final_norm() return self:body().embeddings.LayerNorm end

function Bert:encode(ids, pass, type_ids)
  local body, positions = self:body(), pass.positions
  if self.is_roberta then
    local is_token = ids:ne(self.pad_id)
    positions = is_token:cumsum(2) * is_token + self.pad_id
  end
  local x = body.embeddings(ids, positions, type_ids or tocha.ones(1, { dtype = "int64", device = ids.device }))
  return pass:through(body.encoder.layer, x)
end

function Bert:apply_head(x, pass)
  if self.task == "hidden" then return x end
  if self.task == "tokens" then return self.classifier(self.dropout(x)) end
  x = pass:pick(x, "first")
  if not self.is_roberta then return self.classifier(self.dropout(self:body().pooler.dense(x):tanh())) end
  return self.classifier.out_proj(self.dropout(self.classifier.dense(self.dropout(x)):tanh()))
end

return Bert
