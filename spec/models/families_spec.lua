local helpers = require "spec.support.helpers"
local tiny = require "spec.models.tiny"
local tocha = require "tocha"

local close, same = helpers.close, helpers.same
local scratch = require("spec.support.scratch")()

local function sorted_keys(t)
  local keys = {}
  for key in pairs(t) do
    keys[#keys + 1] = not key:find("^cls%.") and key or nil
  end
  table.sort(keys)
  return keys
end

helpers.each_device("a published model", function(device)
  for _, record in ipairs(tiny.records) do
    it("agrees with transformers as " .. record.name, function()
      local model, ids = tiny.load(scratch, record.name, { device = device }), tocha.tensor(tiny.IDS)
      assert.same(sorted_keys(tiny.weights(record.name)), sorted_keys(model:state_dict()))
      assert.is_false(model.training)
      local types = record.is_encoder and tocha.arange(9):gt(3):long():expand(2, 9) + 1 or nil
      local y = model(ids, { attention_mask = ids:ne(2), token_type_ids = types })
      y = y.ndim == 2 and y or y[ids:ne(2):to(device)]
      close(record.result, y:narrow(2, 1, 3):flatten():totable(), 2e-5)
      y:square():sum():backward()
      for name, parameter in model:named_parameters() do
        if name == record.gradient.key then close(record.gradient.norm, parameter.grad:norm():item(), 2e-4) end
      end
      if record.text then
        local text = tiny.collect(model:generate(tiny.IDS[1], { max_new_tokens = 8, repetition_penalty = 1.5 }))
        assert.same(record.text, (tocha.tensor(text) - 1):totable())
      end
    end)
  end

  for _, name in ipairs { "mistral", "gpt2" } do
    it("gives the same logits with a cache, a part at a time, as " .. name, function()
      local model, ids = tiny.load(scratch, name, { device = device }), tocha.tensor(tiny.IDS)
      local cache, whole, first = model:new_cache(2, 12), model(ids), 1
      for _, count in ipairs { 3, 1, 4, 1 } do
        close(whole:narrow(2, first, count), model(ids:narrow(2, first, count), { cache = cache }), 2e-5)
        first = first + count
      end
      helpers.fails(function() model(ids:narrow(2, 1, 4), { cache = cache }) end, "holds 9 of 12", "4 more")
      cache:crop(5)
      close(whole:narrow(2, 6, 2), model(ids:narrow(2, 6, 2), { cache = cache }), 2e-5)
    end)
  end

  for _, name in ipairs { "llama", "gpt2", "gpt2 classifier", "bert classifier" } do
    it("is not changed by padding on the left, as " .. name, function()
      local model = tiny.load(scratch, name, { device = device })
      local alone, padded =
        model { 9, 3, 16, 14 }, model({ 1, 1, 9, 3, 16, 14 }, { attention_mask = { 0, 0, 1, 1, 1, 1 } })
      close(alone, alone.ndim == 1 and padded or padded:narrow(1, 3, 4), 2e-5)
      if model.task ~= "language" then return end
      local cache = model:new_cache(1, 8)
      model({ 9, 3, 16, 1, 1 }, { attention_mask = { 1, 1, 1, 0, 0 }, cache = cache })
      close(alone:narrow(1, 4, 1), model({ 14 }, { cache = cache }), 2e-5)
    end)
  end

  it("forgets the padding of a call that failed", function()
    local model = tiny.load(scratch, "llama", { device = device })
    local cache, expected = model:new_cache(1, 8), model { 4, 5, 6 }
    local function fail_with_padding()
      local _ <close> = model.model.norm:register_forward_hook(function() error("stopped") end)
      helpers.fails(function() model({ 1, 1, 3 }, { 0, 0, 1 }, { cache = cache }) end, "stopped")
    end
    fail_with_padding()
    close(expected, model({ 4, 5, 6 }, { cache = cache }), 2e-5)
    cache:crop(0)
    fail_with_padding()
    cache:crop(0)
    model({ 4, 5 }, { cache = cache })
    close(expected:narrow(1, 3, 1), model({ 6 }, { 1 }, { cache = cache }), 2e-5)
  end)

  it("classifies by the last token that is neither masked nor the model's padding", function()
    local model = tiny.load(scratch, "llama classifier", { device = device })
    close(model { 9, 3 }, model({ 9, 3, 2, 7 }, { attention_mask = { 1, 1, 1, 0 } }), 2e-5)
  end)

  it("moves, casts, clones and learns like any module", function()
    local model, ids = tiny.load(scratch, "llama 3"), tocha.tensor(tiny.IDS)
    local expected = model(ids)
    close(expected, model:clone():to(device, "bfloat16")(ids):float():cpu(), 0.15)
    model, ids = model:to(device):train(), ids:to(device)
    local optimizer, losses = tocha.optim.Adam(model:parameters(), 0.01), {}
    for step = 1, 3 do
      local loss = tocha.nn.functional.cross_entropy(model(ids):flatten(1, 2), ids:flatten())
      optimizer:zero_grad()
      loss:backward()
      optimizer:step()
      losses[step] = loss:item()
    end
    assert.is_true(losses[3] < losses[1] / 2)
  end)
end)

describe("a decoder with a long text", function()
  local LONG = { config = { max_position_embeddings = "4000" } }
  local function text_of(length) return (tocha.arange(length) ^ 2 % 19):long() + 1 end

  it("sees only its window, wherever the text is divided", function()
    local _ <close> = tocha.no_grad()
    local model, ids = tiny.load(scratch, "mistral", { dtype = "float64" }, LONG), text_of(1100)
    local mask = ids:ne(5)
    local cache, whole = model:new_cache(1, 1100), model(ids, mask)
    for first = 1, 1100, 275 do
      local part = model(ids:narrow(1, first, 275), mask:narrow(1, first, 275), { cache = cache })
      close(whole:narrow(1, first, 275), part, 1e-10)
    end
  end)

  it("makes no mask of every token with every other", function()
    local _ <close> = tocha.no_grad()
    for _, name in ipairs { "llama", "mistral" } do
      local model, ids, elements = tiny.load(scratch, name, {}, LONG), text_of(3000), 0
      model.model.layers[1]:register_forward_pre_hook(function(_, inputs)
        for _, part in ipairs(inputs[2].bands or { inputs[2] }) do
          elements = elements + part.mask:numel()
        end
      end)
      model(ids, ids:ne(5))
      assert.is_true(elements >= 3000 and elements < 3000 * 600)
    end
  end)
end)

describe("from_pretrained", function()
  it("finds a tied weight under either name, and keeps apart a head that differs", function()
    local name, embedding = "qwen2", "model.embed_tokens.weight"
    local function with_head(scale, keeps_embedding)
      local function edit(weights)
        weights["lm_head.weight"] = weights[embedding] * scale
        weights[embedding] = keeps_embedding and weights[embedding] or nil
      end
      return tiny.load(scratch, name, {}, { weights = edit })
    end
    local expected = tiny.load(scratch, name)(tiny.IDS)
    for _, model in ipairs { with_head(1, true), with_head(1, false) } do
      assert.is_nil(model.lm_head)
      same(expected, model(tiny.IDS))
    end
    close(expected * 2, with_head(2, true)(tiny.IDS))
  end)

  it("reads the settings that transformers leaves out, or keeps in another place", function()
    local function window(json)
      local folder = tiny.folder(scratch, "mistral")
      local config = tiny.records.mistral.config:gsub('"sliding_window": 4', json)
      scratch.write(folder:match("[^/]+$") .. "/config.json", config)
      return tocha.models.from_pretrained(folder).sliding_window
    end
    assert.same({ 4096, false }, { window '"other": 4', window '"sliding_window": null' })
    local older = {
      rope_parameters = "null",
      rope_theta = "100",
      rope_scaling = '{"type": "yarn", "factor": 4}',
      original_max_position_embeddings = "16",
      pruned_heads = "{}",
    }
    same(tiny.load(scratch, "llama, yarn")(tiny.IDS), tiny.load(scratch, "llama", {}, { config = older })(tiny.IDS))
  end)

  it("keeps the file's dtype unless it is asked for another", function()
    local function halves(weights)
      for key, t in pairs(weights) do
        weights[key] = t:bfloat16()
      end
    end
    assert.equal("bfloat16", tiny.load(scratch, "gpt2", {}, { weights = halves })({ 1 }).dtype)
    assert.equal("float64", tiny.load(scratch, "gpt2", { dtype = "float64" }, { weights = halves })({ 1 }).dtype)
    helpers.fails(function() tiny.load(scratch, "gpt2", { dtype = "int8" }) end, "from_pretrained", "quantize")
  end)

  it("draws no random number", function()
    local before = tocha.get_rng_state()
    tiny.load(scratch, "bert")
    same(before, tocha.get_rng_state())
  end)

  it("reads old names, spare tensors and a file with no prefix, also by load_state_dict", function()
    local function old_bert(weights)
      weights["embeddings.position_ids"] = tocha.arange(64)
      weights["embeddings.LayerNorm.gamma"], weights["embeddings.LayerNorm.weight"] =
        weights["embeddings.LayerNorm.weight"], nil
    end
    local function bare_gpt2(weights)
      local bare = { ["h.0.attn.bias"] = tocha.ones(1, 1, 4, 4) }
      for key, t in pairs(weights) do
        bare[key:gsub("^transformer%.", "")] = t
      end
      return bare
    end
    for name, edit in pairs { bert = old_bert, gpt2 = bare_gpt2 } do
      local folder = tiny.folder(scratch, name, { weights = edit })
      local model = tocha.models.from_pretrained(folder)
      model:load_state_dict(tocha.load(folder .. "/model.safetensors"))
      same(tiny.load(scratch, name)(tiny.IDS), model(tiny.IDS))
    end
  end)

  it("reads shards", function()
    local folder, shards, lines = tiny.folder(scratch, "llama", { weights = function() return {} end }), { {}, {} }, {}
    for key, t in pairs(tiny.weights("llama")) do
      shards[#key % 2 + 1][key], lines[#lines + 1] = t, ('"%s": "%d.safetensors"'):format(key, #key % 2 + 1)
    end
    for i, shard in ipairs(shards) do
      tocha.save(shard, ("%s/%d.safetensors"):format(folder, i))
    end
    scratch.write(
      folder:match("[^/]+$") .. "/model.safetensors.index.json",
      '{"weight_map": {' .. table.concat(lines, ",") .. "}}"
    )
    same(tiny.load(scratch, "llama")(tiny.IDS), tocha.models.from_pretrained(folder)(tiny.IDS))
  end)

  it("adds a new head for num_labels, and keeps one that fits", function()
    for _, name in ipairs { "bert, masked", "roberta", "llama", "bert classifier" } do
      local model = tiny.load(scratch, name, { num_labels = 5 })
      assert.same({ 2, 5 }, { table.unpack(model(tiny.IDS).shape) })
      model(tiny.IDS):sum():backward()
    end
    same(
      tiny.load(scratch, "bert classifier")(tiny.IDS),
      tiny.load(scratch, "bert classifier", { num_labels = 3 })(tiny.IDS)
    )
  end)

  it("refuses by name what it lacks, and settings that make no sense", function()
    for _, case in ipairs {
      { "llama", "model_type", '"t5"', 'model_type "t5" is not supported' },
      { "llama", "rope_scaling", '{"rope_type": "longrope"}', "longrope" },
      { "llama", "hidden_act", '"xielu"', "xielu" },
      { "llama", "quantization_config", '{"bits": 4}', "quantization_config" },
      { "llama", "partial_rotary_factor", "0.5", "partial_rotary_factor = 0.5" },
      { "llama", "num_key_value_heads", "3", "must divide" },
      { "llama", "hidden_size", "null", "hidden_size must be an integer from 1, not nil" },
      { "llama", "num_hidden_layers", "1000000000", "too few" },
      { "llama", "num_hidden_layers", "3", "have no model.layers.2." },
      { "llama", "num_hidden_layers", "1", "no place" },
      { "llama", "vocab_size", "20", "{19, 32}" },
      { "qwen2", "use_sliding_window", "true", "use_sliding_window" },
      { "llama", "is_causal", "false", "is_causal = false" },
      { "mistral", "layer_types", '["sliding_attention", "full_attention"]', '"full_attention" among the layer_types' },
      { "bert", "pruned_heads", '{"0": [1]}', "pruned_heads" },
      { "gpt2", "add_cross_attention", "true", "add_cross_attention" },
      { "bert", "position_embedding_type", '"relative_key"', "relative_key" },
      { "bert", "architectures", '["BertForQuestionAnswering"]', "BertForQuestionAnswering" },
    } do
      helpers.fails(
        function() tiny.load(scratch, case[1], {}, { config = { [case[2]] = case[3] } }) end,
        "from_pretrained: ",
        case[4]
      )
    end
    helpers.fails(function()
      tiny.load(scratch, "llama", {}, { weights = function() return {} end })
    end, "no model.safetensors")
  end)

  it("gives a model that names what is wrong with its input", function()
    local model = tiny.load(scratch, "gpt2")
    helpers.fails(function() model(tocha.ones(33):long()) end, "families_spec.lua", "33 tokens", "context of 32")
    helpers.fails(function() model { 0 } end, "start at 1")
    helpers.fails(function() model("text") end, "the ids must be a tensor or a table")
    helpers.fails(function() model({ 1, 2 }, { attention_mask = { 1 } }) end, "attention_mask", "{1, 1}", "{1, 2}")
    helpers.fails(function() model({ 1 }, { cache = model:clone():new_cache(1, 4) }) end, "another model")
    helpers.fails(function() model:new_cache(1, 33) end, "context of 32")
    helpers.fails(function() tiny.load(scratch, "bert"):generate { 1 } end, "encoder")
  end)
end)
