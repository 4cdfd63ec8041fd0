-- models.SentenceEncoder: a vector for each text, made as a repository of sentence-transformers says.
local Config = require "tocha.models.config"
local arguments = require "tocha.support.arguments"
local core = require "tocha.core"
local map = require "tocha.support.map"
local nn = require "tocha.nn"
local pretrained = require "tocha.models.pretrained"
local slips = require "tocha.support.slips"
local source_of = require "tocha.hub.source"
local tree = require "tocha.nn.tree"

local tocha = core.tocha
local NAME, FLAG, STRING = "SentenceEncoder", arguments.FLAG, arguments.STRING

--- The tokens of a batch, padding included. The CPU gains nothing from more, and would pad more.
local BATCH_TOKENS = { cpu = 1024, cuda = 16384 }

local function sum(x, weights) return (x * weights:unsqueeze(3)):sum(2), weights:sum(2, true):clamp(1) end

--- Each takes the hidden state and its pass.
local POOLINGS = {
  cls = function(x, pass) return pass:pick(x, "first") end,
  max = function(x, pass) return x:masked_fill(~pass.tokens:unsqueeze(3), -math.huge):amax(2) end,
  mean = function(x, pass) return tocha.div(sum(x, pass.tokens)) end,
  mean_sqrt_len_tokens = function(x, pass)
    local total, count = sum(x, pass.tokens)
    return total / count:sqrt()
  end,
  weightedmean = function(x, pass) return tocha.div(sum(x, pass.tokens * pass.positions)) end,
  lasttoken = function(x, pass) return pass:pick(x, "last") * pass.tokens:any(2, true) end,
}

--- The older form of the settings has a flag for each. Their results are joined in this order.
local FLAGS = {
  { "cls_token", "cls" },
  { "max_tokens", "max" },
  { "mean_tokens", "mean" },
  { "mean_sqrt_len_tokens", "mean_sqrt_len_tokens" },
  { "weightedmean_tokens", "weightedmean" },
  { "lasttoken", "lasttoken" },
}

local function read_poolings(config)
  local mode, poolings = config.values.pooling_mode, {}
  if mode and type(mode) ~= "table" then return { config:choose("pooling_mode", POOLINGS) } end
  for i in ipairs(mode or {}) do
    poolings[i] = config:part("pooling_mode"):choose(i, POOLINGS)
  end
  for _, flag in ipairs(mode and {} or FLAGS) do
    poolings[#poolings + 1] = config:get("pooling_mode_" .. flag[1], FLAG, false) and POOLINGS[flag[2]] or nil
  end
  return poolings[1] and poolings or config:fail("it names no way of pooling")
end

local Normalize = nn.Module:extend("Normalize")

function Normalize.forward(_, x) return x / x:norm(2, -1, true):clamp(1e-12) end

local ACTIVATIONS = {
  ["torch.nn.modules.activation.Tanh"] = nn.Tanh,
  ["torch.nn.modules.linear.Identity"] = nn.Identity,
}

--- What a step after the pooling must not change.
local PLAIN_STEP =
  { module_input_name = "sentence_embedding", module_output_name = "sentence_embedding", use_residual = false }

local function read_dense(source, folder, like)
  local config = Config.open(source, folder .. "/config.json", true)
  config:refuse_others(PLAIN_STEP)
  local inputs, outputs = config:get("in_features", arguments.COUNT), config:get("out_features", arguments.COUNT)
  local linear = nn.Linear(inputs, outputs, config:get("bias", FLAG, true), like.device, like.dtype)
  local stored = tocha.load(source:path(folder .. "/model.safetensors"))
  linear:load_state_dict { weight = stored["linear.weight"], bias = stored["linear.bias"] }
  return nn.Sequential(linear, config:choose("activation_function", ACTIVATIONS)())
end

local SentenceEncoder = nn.Module:extend(NAME)

--- modules.json lists the steps. Without it, a text's vector is the mean of its tokens', or a language model's last.
local function add_steps(self, source)
  local steps = Config.open(source, "modules.json")
  local architecture = tostring(type(self.model.config.architectures) == "table" and self.model.config.architectures[1])
  self.poolings = { architecture:find("ForCausalLM$") and POOLINGS.lasttoken or POOLINGS.mean }
  self.steps = nn.Sequential()
  for i in ipairs(steps.values) do
    local step = steps:part(i)
    local kind, folder = step:get("type", STRING):match("^sentence_transformers%..*%.(%w+)$"), step:get("path", STRING)
    if kind == "Pooling" and i == 2 then
      local config = Config.open(source, folder .. "/config.json", true)
      if self.prompt ~= "" then config:refuse_others { include_prompt = true } end
      self.poolings = read_poolings(config)
    elseif kind == "Dense" and i > 2 then
      self.steps:append(arguments.call_as(NAME, read_dense, source, folder, self.model:final_norm().weight))
    elseif kind == "Normalize" and i > 2 then
      Config.open(source, folder .. "/config.json"):refuse_others(PLAIN_STEP)
      self.steps:append(Normalize())
    elseif kind ~= "Transformer" or i > 1 or folder ~= "" then
      steps:fail(
        "the step %s in the folder %s is not supported",
        arguments.describe(step.values.type),
        arguments.describe(folder)
      )
    end
  end
end

function SentenceEncoder:init(source, options)
  local limits, prompts =
    Config.open(source, "sentence_bert_config.json"), Config.open(source, "config_sentence_transformers.json")
  limits:refuse_others { do_lower_case = false, processing_kwargs = false, transformer_task = "feature-extraction" }
  limits:part("modality_config"):refuse_others { message = false }
  self.model = pretrained.load(source, options)
  self.tokenizer = tocha.text.Tokenizer(options.name, { revision = options.revision })
  local longest = limits:get("max_seq_length", arguments.COUNT, false)
    or Config.open(source, "tokenizer_config.json")
      :get("model_max_length", arguments.number("a length", 1, math.huge), math.huge)
  self.max_length = math.tointeger(math.min(longest, self.model.context) // 1)
  local prompt = prompts:get("default_prompt_name", STRING, false)
  self.prompt = prompt and prompts:part("prompts"):get(prompt, STRING) or ""
  self.truncate_dim = prompts:get("truncate_dim", arguments.COUNT, false)
  add_steps(self, source)
  self:eval()
end

--- The vectors of a padded batch, with their gradients.
function SentenceEncoder:forward(ids, mask)
  local x, pass = self.model:hidden_state(ids, mask or tocha.ones_like(ids, { dtype = "bool" }))
  local wide = x.dtype == "float64" and x or x:float()
  return self.steps(tocha.cat(map(self.poolings, function(pool) return pool(wide, pass) end), 2):to(x.dtype))
end

local function trimmed(text) return text:match("^%s*$") and "" or text:match("^.*%S", (text:find("%S"))) end

--- The texts with their `index` and `length`, the longest first.
local function by_length(self, texts)
  local items = {}
  for i, text in ipairs(texts) do
    text = trimmed(self.prompt .. arguments.check("encode", "text " .. i, STRING, text))
    local ok, ids = pcall(self.tokenizer.encode, self.tokenizer, text)
    if not ok then arguments.fail("encode", "text %d: %s", i, select(3, arguments.error_parts(ids))) end
    items[i] = { index = i, text = text, length = math.max(1, math.min(#ids, self.max_length)) }
  end
  table.sort(items, function(a, b) return a.length > b.length or a.length == b.length and a.index < b.index end)
  return items
end

--- The ids and the mask of some texts. If all have no token, they get one of padding.
local function padded(self, texts, device)
  local ids, mask = self.tokenizer(texts, { max_length = self.max_length, device = device, padding_side = "right" })
  if ids:size(2) > 0 then return ids, mask end
  return ids:new_ones { #texts, 1 }, mask:new_zeros { #texts, 1 }
end

--- A guard that takes an encoder out of training mode.
local function without_dropout(self)
  if not self.training then return nil end
  self:eval()
  return setmetatable({}, { __close = function() self:train() end })
end

SentenceEncoder.encode = core.keeping_caller(function(self, texts, ...)
  if not tree.is_module(self) then slips.missing_colon("encode", "an encoder", "encoder") end
  arguments.options("encode", {}, ...)
  if type(texts) == "string" then return self:encode({ texts }):squeeze(1) end
  arguments.check_sequence("encode", "texts", texts)
  if #texts == 0 then return self:encode({ "a" }):narrow(1, 1, 0) end
  local _ <close> = tocha.no_grad()
  local _ <close> = without_dropout(self)
  local items, device, first, vectors = by_length(self, texts), self.model:final_norm().weight.device, 1, nil
  while items[first] do
    local last = math.min(#items, first + math.max(1, BATCH_TOKENS[device:match("%a+")] // items[first].length) - 1)
    local batch = table.move(items, first, last, 1, {})
    local y = self(padded(self, map(batch, function(item) return item.text end), device))
    if self.truncate_dim then y = y:narrow(2, 1, math.min(self.truncate_dim, y:size(2))) end
    vectors = vectors or tocha.empty(#items, y:size(2), { dtype = y.dtype, device = device })
    vectors:index_copy_(1, tocha.tensor(map(batch, function(item) return item.index end), { device = device }), y)
    first = last + 1
  end
  return vectors
end)

return function(...)
  local options = arguments.read(NAME, table.move(pretrained.SETTINGS, 1, #pretrained.SETTINGS - 1, 1, {}), ...)
  return SentenceEncoder(source_of(NAME, options.name, options.revision), options)
end
