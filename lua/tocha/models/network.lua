-- What the published transformers have in common: their arguments, their heads, and the layers of their settings.
--
-- A family sets `is_causal`, `context`, `vocab_size`, `hidden_size` and `spare`. It defines `final_norm()`, and
-- `encode(ids, pass, type_ids)`, which gives the last hidden state. An encoder defines `apply_head`; a decoder sets
-- `num_key_value_heads`, `head_dim` and `is_tied_by_default`, and defines `token_embedding()`.
local Cache = require "tocha.models.cache"
local Pass = require "tocha.models.pass"
local Weights = require "tocha.models.weights"
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local generation = require "tocha.models.generation"
local nn = require "tocha.nn"
local quantized = require "tocha.nn.quantized"
local slips = require "tocha.support.slips"
local tree = require "tocha.nn.tree"

local tocha = core.tocha
local fail = arguments.fail

local Network = nn.Module:extend("Network")

local function tanh_gelu() return nn.GELU("tanh") end
local ACTIVATIONS = {
  gelu = nn.GELU,
  gelu_new = tanh_gelu,
  gelu_pytorch_tanh = tanh_gelu,
  relu = nn.ReLU,
  silu = nn.SiLU,
  swish = nn.SiLU,
}

---@param config tocha.models.Config
---@return table module
function Network.activation(config, key, default) return config:choose(key, ACTIVATIONS, default)() end

--- The layers that a setting counts. Each has tensors in the files, which bounds their number.
---@param config tocha.models.Config
---@param weights tocha.models.Weights
---@param make fun(index: integer): table
---@return table list
function Network:stack(config, key, weights, make)
  self.num_layers = config:get(key, arguments.COUNT)
  if self.num_layers > weights.count then weights:fail("are too few for %d layers", self.num_layers) end
  local layers = nn.ModuleList()
  for i = 1, self.num_layers do
    layers:append(make(i))
  end
  return layers
end

--- The width of one of the heads into which the hidden state divides.
---@param config tocha.models.Config
---@return integer
function Network:divide_among(config, key)
  local heads = config:get(key, arguments.COUNT)
  if self.hidden_size % heads ~= 0 then config:fail("%s, %d, must divide %d", key, heads, self.hidden_size) end
  return self.hidden_size // heads
end

local TASKS = {
  Model = "hidden",
  ForMaskedLM = "hidden",
  ForPreTraining = "hidden",
  ForCausalLM = "language",
  LMHeadModel = "language",
  ForSequenceClassification = "sequence",
  ForTokenClassification = "tokens",
}

--- What the model's result is for. A caller's `num_labels` asks for a classifier.
---@param config tocha.models.Config
---@param num_labels? integer
---@return "hidden"|"language"|"sequence"|"tokens"
function Network:task_of(config, num_labels)
  local architecture =
    config:part("architectures"):get(1, arguments.STRING, self.is_causal and "ForCausalLM" or "Model")
  local task = TASKS[architecture:match("For%u%a*$") or architecture:match("LMHeadModel$") or "Model"]
  if not task or task == "language" and not self.is_causal or architecture:find("Double") then
    config:fail("the architecture %s is not supported", arguments.describe(architecture))
  end
  return num_labels and task ~= "tokens" and "sequence" or task
end

--- The labels of the files' classifier. `transformers` leaves two unsaid.
---@param config tocha.models.Config
---@return integer
local function count_labels(config)
  local count = 0
  for _ in pairs(config:part("id2label").values) do
    count = count + 1
  end
  return count > 0 and count or config:get("num_labels", arguments.COUNT, 2)
end

--- A layer of a head: from the files, or else new if the caller has asked for a classifier.
---@param weights tocha.models.Weights
---@param name string
---@param outputs? integer by default as in the files
---@param may_be_new? boolean
---@param packed_rows? integer those of the files' layer, if it is quantized and has no bias: then no shape tells
---@return table layer
function Network:head_layer(weights, name, outputs, bias, may_be_new, packed_rows)
  local stored = weights.stored[name .. ".bias"] or weights.stored[name .. ".weight"]
  local rows = stored and stored.shape[1] or packed_rows
  if not stored and weights:has(name) and outputs and outputs ~= rows then
    weights:fail("have %s quantized, so num_labels cannot differ from config.json's", name)
  end
  local linear = nn.Linear(self.hidden_size, outputs or rows or 1, bias)
  linear.is_new = may_be_new and (not weights:has(name) or rows ~= outputs) or nil
  if linear.is_new then table.insert(self.spare, "^" .. name .. "%.") end
  return linear
end

--- Whether a tensor of the files is one that the model does without: a constant, or part of another head.
---@param name string
---@return boolean
function Network:is_spare(name)
  for _, pattern in ipairs(self.spare) do
    if name:find(pattern) then return true end
  end
  return false
end

--- It also takes the files' own table, with their old names and spare tensors.
function Network:load_state_dict(state, ...)
  if not tree.is_module(self) or not tree.is_plain(state) then return nn.Module.load_state_dict(self, state, ...) end
  local own, current = self:state_dict(), {}
  for key, t in pairs(state) do
    local name = type(key) == "string" and Weights.current_name(key) or key
    if own[name] or type(key) ~= "string" or not self:is_spare(name) then current[name] = t end
  end
  return nn.Module.load_state_dict(self, current, ...)
end

--- A decoder's head, after its body. It scores tokens by their embeddings, unless it has a layer for that.
---@param config tocha.models.Config
---@param weights tocha.models.Weights
---@param embedding string the files' name for the tokens' embedding
function Network:add_decoder_head(config, weights, num_labels, embedding)
  self.task, self.pad_id = self:task_of(config, num_labels), config:get("pad_token_id", arguments.INTEGER, -1) + 1
  local is_tied = config:get("tie_word_embeddings", arguments.FLAG, self.is_tied_by_default)
    and weights:tie(embedding, "lm_head")
  if self.task == "sequence" then
    local labels = self:task_of(config) == "sequence" and count_labels(config) or num_labels
    self.score = self:head_layer(weights, "score", num_labels, false, num_labels ~= nil, labels)
  elseif self.task == "tokens" then
    config:fail("a decoder that classifies tokens is not supported")
  elseif self.task == "language" and not is_tied then
    self.lm_head = nn.Linear(self.hidden_size, self.vocab_size, false)
  end
  table.insert(self.spare, "^lm_head%.weight")
end

function Network:apply_head(x, pass, ids)
  if self.task == "hidden" then return x end
  if self.score then
    pass.tokens = pass.tokens and pass.tokens & ids:ne(self.pad_id) or ids:ne(self.pad_id)
    return self.score(pass:pick(x, "last"))
  end
  return self.lm_head and self.lm_head(x) or quantized.score_embeddings(self:token_embedding(), x)
end

local INTEGERS = arguments.satisfying(
  "a tensor or a table",
  function(value) return tocha.is_tensor(value) or type(value) == "table" end
)
local INPUTS = {
  { "attention_mask", INTEGERS, optional = true },
  { "token_type_ids", INTEGERS, optional = true },
  Cache.SETTING,
}

--- An input as a tensor of rows on the model's device.
local function rows_of(self, key, value)
  local t = arguments.call_as(self.__name, tocha.as_tensor, arguments.check(self.__name, key, INTEGERS, value))
  if t.ndim < 1 or t.ndim > 2 or t:numel() == 0 then
    fail(self.__name, "%s must have the shape {batch, tokens} or {tokens}, with some of each, not %s", key, t.shape)
  end
  return (t.ndim == 1 and t:unsqueeze(1) or t):to(self:final_norm().weight.device), t.ndim == 1
end

local function beside(self, key, value, ids, seen)
  if value == nil then return nil end
  local t = rows_of(self, key, value)
  if seen > 0 and t:size(2) == seen + ids:size(2) then t = t:narrow(2, seen + 1, ids:size(2)) end
  if t.shape ~= ids.shape then
    fail(self.__name, "%s has the shape %s, but the ids have %s", key, t.shape, ids.shape)
  end
  return t
end

--- The last hidden state of checked inputs, and their pass.
---@return any tensor, tocha.models.Pass
function Network:hidden_state(ids, mask, type_ids, cache)
  local pass = Pass.new(self, ids, mask, cache)
  local x = self:encode(ids, pass, type_ids)
  if cache then cache:advance(pass.count) end
  return x, pass
end

function Network:forward(given, ...)
  local name = self.__name
  local o = arguments.read(name, INPUTS, ...)
  local ids, is_lone = rows_of(self, "the ids", given)
  local seen = o.cache and o.cache.length or 0
  if seen + ids:size(2) > self.context then
    fail(name, "%d tokens are more than the model's context of %d", seen + ids:size(2), self.context)
  end
  if o.cache then o.cache:check_room(name, self, #ids, ids:size(2)) end
  if o.token_type_ids and self.is_causal then fail(name, "a decoder takes no token_type_ids") end
  local mask = beside(self, "attention_mask", o.attention_mask, ids, seen)
  local _ <close> = o.cache and tocha.no_grad() or nil
  local x, pass =
    self:hidden_state(ids, mask and mask:bool(), beside(self, "token_type_ids", o.token_type_ids, ids, 0), o.cache)
  local y = self:apply_head(x, pass, ids)
  return is_lone and y:squeeze(1) or y
end

local function check_decoder(self, name)
  if not tree.is_module(self) then slips.missing_colon(name, "a model", "model") end
  if not self.is_causal then fail(name, "%s is an encoder, and writes no text", self.__name) end
end

Network.new_cache = core.keeping_caller(function(self, ...)
  check_decoder(self, "new_cache")
  local o = arguments.read("new_cache", { { "batch", arguments.COUNT }, { "length", arguments.COUNT } }, ...)
  if o.length > self.context then
    fail("new_cache", "%d tokens are more than the model's context of %d", o.length, self.context)
  end
  return Cache.new(self, o.batch, o.length)
end)

Network.generate = core.keeping_caller(function(self, ...)
  check_decoder(self, "generate")
  if self.task ~= "language" then fail("generate", "this %s has no head that predicts tokens", self.__name) end
  return generation.iterate(self, ...)
end)

return Network
