local helpers = require "spec.support.helpers"
local tiny = require "spec.models.tiny"
local tocha = require "tocha"

local close = helpers.close
local scratch = require("spec.support.scratch")()
local SOURCE = "spec/hub/cache/models--sentence-transformers--all-MiniLM-L6-v2/snapshots/tiny/"
local TEXTS = { "the sky", " The sky is blue because the air scatters light\n", "", "blue" }

local function read(name) return assert(io.open(SOURCE .. name, "rb")):read("a") end

--- `steps` follow the transformer, each as {type, folder}.
local function folder_with(steps, files)
  local entries = { '{"type": "sentence_transformers.models.Transformer", "path": ""}' }
  for i, step in ipairs(steps) do
    entries[i + 1] = ('{"type": "sentence_transformers.models.%s", "path": "%s"}'):format(step[1], step[2])
  end
  files["modules.json"] = steps[1] and "[" .. table.concat(entries, ",") .. "]"
  for _, name in ipairs { "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json" } do
    files[name] = read(name)
  end
  return tiny.folder(scratch, "bert", { files = files, weights = function() return {} end })
end

local POOLING, MEAN = { "Pooling", "1_Pooling" }, '{"pooling_mode": "mean"}'

--- Each text by itself, with no padding.
local function one_by_one(folder, pool, options)
  local model, tokenizer, rows = tocha.models.from_pretrained(folder), tocha.text.Tokenizer(folder), {}
  for i, text in ipairs(TEXTS) do
    rows[i] = pool(model(tokenizer:encode(text, options or {})):detach())
  end
  return tocha.stack(rows)
end

local function mean(x) return x:mean(1) end

helpers.each_device("SentenceEncoder", function(device)
  local function encoded(name) return tocha.models.SentenceEncoder(name, { device = device }):encode(TEXTS):cpu() end

  it("pools as its settings say, whatever a text is batched with", function()
    for mode, pool in pairs {
      cls_token = function(x) return x[1] end,
      max_tokens = function(x) return x:amax(1) end,
      mean_tokens = mean,
      mean_sqrt_len_tokens = function(x) return x:sum(1) / math.sqrt(#x) end,
      weightedmean_tokens = function(x) return tocha.arange(1.0, #x + 1):matmul(x) / (#x * (#x + 1) / 2) end,
      lasttoken = function(x) return x[-1] end,
    } do
      local folder = folder_with(
        { POOLING },
        { ["1_Pooling/config.json"] = ('{"pooling_mode_%s": true}'):format(mode) }
      )
      close(one_by_one(folder, pool), encoded(folder), nil, mode)
    end
    local plain = folder_with({}, {})
    close(one_by_one(plain, mean), encoded(plain))
  end)

  it("joins several poolings in their order, and keeps the first truncate_dim", function()
    local folder = folder_with({ POOLING }, {
      ["1_Pooling/config.json"] = '{"pooling_mode": ["mean", "cls"]}',
      ["config_sentence_transformers.json"] = '{"truncate_dim": 6}',
    })
    close(one_by_one(folder, function(x) return tocha.cat({ mean(x), x[1] }):narrow(1, 1, 6) end), encoded(folder))
  end)

  it("cuts, projects and normalizes", function()
    local folder = folder_with({ POOLING, { "Dense", "2_Dense" }, { "Normalize", "3" } }, {
      ["1_Pooling/config.json"] = MEAN,
      ["sentence_bert_config.json"] = '{"max_seq_length": 5}',
      ["2_Dense/config.json"] = [[{"in_features": 4, "out_features": 3, "bias": false,
        "activation_function": "torch.nn.modules.activation.Tanh"}]],
    })
    local weight = tocha.arange(12):view(3, 4):sin()
    tocha.save({ ["linear.weight"] = weight }, folder .. "/2_Dense/model.safetensors")
    local expected = one_by_one(folder, mean, { max_length = 5 }):matmul(weight.T):tanh()
    close(expected / expected:norm(2, 2, true), encoded(folder))
  end)
end)

describe("SentenceEncoder", function()
  it("keeps the order of many texts, and takes one or none", function()
    local encoder, texts = tocha.models.SentenceEncoder(SOURCE), {}
    for i = 1, 60 do
      texts[i] = ("sky "):rep(i * 37 % 300)
    end
    local vectors = encoder:encode(texts)
    for _, i in ipairs { 1, 8, 33, 60 } do
      close(vectors[i], encoder:encode(texts[i]))
    end
    assert.is_false(vectors.requires_grad)
    assert.same({ 0, 4 }, { table.unpack(encoder:encode({}).shape) })
    helpers.fails(function() encoder:encode { "a", 2 } end, "sentence_encoder_spec.lua", "text 2 must be a string")
    helpers.fails(function() encoder:encode { "a", "\xff" } end, "text 2", "UTF-8")
  end)

  it("drops nothing out while it is being trained", function()
    local encoder = tocha.models.SentenceEncoder(SOURCE)
    helpers.same(encoder:encode(TEXTS), encoder:train():encode(TEXTS))
    assert.is_true(encoder.model.training)
  end)

  it("takes a language model's last token, and an empty text that has none", function()
    local name = "spec/hub/cache/models--HuggingFaceTB--SmolLM2-135M-Instruct/snapshots/tiny"
    local encoder = tocha.models.SentenceEncoder(name)
    local ids = tocha.tensor { encoder.tokenizer:encode("blue") }
    close(encoder.model:hidden_state(ids)[{ 1, -1 }]:detach(), encoder:encode(TEXTS)[4])
    close(tocha.zeros(2, 4), tocha.stack { encoder:encode(TEXTS)[3], encoder:encode("") })
  end)

  it("refuses a step that it lacks", function()
    local dense = { ["2_Dense/config.json"] = '{"use_residual": true}', ["1_Pooling/config.json"] = MEAN }
    local residual = folder_with({ POOLING, { "Dense", "2_Dense" } }, dense)
    helpers.fails(function() tocha.models.SentenceEncoder(residual) end, "use_residual = true is not supported")
    local folder = folder_with({ { "LSTM", "1_Pooling" } }, {})
    helpers.fails(function() tocha.models.SentenceEncoder(folder) end, "SentenceEncoder: modules.json", "LSTM")
  end)
end)
