local helpers = require "spec.support.helpers"
local tiny = require "spec.models.tiny"
local tocha = require "tocha"

local scratch = require("spec.support.scratch")()
local PROMPT = { 4, 8, 12 }

local function text_of(model, options) return tiny.collect(model:generate(PROMPT, options)) end
local function with_settings(json)
  return tiny.load(scratch, "llama", {}, { files = { ["generation_config.json"] = json } })
end

--- How often each token comes first, and how likely it is.
local function frequencies(model, options, draws)
  local counts = tocha.zeros(19)
  options.max_new_tokens = 1
  for _ = 1, draws do
    local id = model:generate(PROMPT, options)()
    counts[id] = counts[id] + 1
  end
  return counts / draws, (model(PROMPT)[-1]:detach() / (options.temperature or 1)):softmax(1)
end

describe("generate", function()
  local model
  lazy_setup(function() model = tiny.load(scratch, "llama") end)

  it("is greedy, fills the context, and ends before an end token", function()
    local text = text_of(model)
    assert.equal(61, #text)
    local logits = model(table.move(text, 1, 60, 4, { table.unpack(PROMPT) }))
    assert.same(text, logits:narrow(1, 3, 61):argmax(2):totable())
    local last = 2
    while text[last] == text[1] do
      last = last + 1
    end
    assert.same(
      table.move(text, 1, last - 1, 1, {}),
      text_of(with_settings(('{"eos_token_id": [%d]}'):format(text[last] - 1)))
    )
    assert.same({}, text_of(model, { eos_token_id = text[1] }))
    assert.same({}, text_of(model, { max_new_tokens = 0 }))
  end)

  it("takes its defaults from generation_config.json", function()
    local sampling = with_settings '{"do_sample": true, "temperature": 5, "max_new_tokens": 20}'
    local greedy = text_of(model, { max_new_tokens = 20 })
    tocha.manual_seed(1)
    local drawn = text_of(sampling)
    assert.are_not.same(greedy, drawn)
    tocha.manual_seed(1)
    assert.same(drawn, text_of(model, { temperature = 5, max_new_tokens = 20 }))
    assert.same(greedy, text_of(sampling, { do_sample = false }))
    assert.same(greedy, text_of(with_settings '{"temperature": 5}', { max_new_tokens = 20 }))
    for _, narrowest in ipairs {
      { temperature = 0 },
      { temperature = 1e-300 },
      { top_k = 1 },
      { top_p = 0 },
      { min_p = 1 },
    } do
      assert.same(greedy, text_of(sampling, narrowest))
    end
  end)

  it("ends at max_length, unless it is told how many new tokens to give", function()
    local short = with_settings '{"max_length": 8, "eos_token_id": []}'
    assert.equal(5, #text_of(short))
    assert.equal(9, #text_of(short, { max_new_tokens = 9 }))
    assert.equal(9, #text_of(with_settings '{"max_length": 8, "max_new_tokens": 9}'))
    assert.equal(1, #text_of(with_settings '{"max_new_tokens": 9}', { max_length = 4 }))
    assert.equal(61, #text_of(with_settings '{"max_length": 4096}'))
    assert.equal(61, #text_of(tiny.load(scratch, "llama", {}, { config = { max_length = "20" } })))
    helpers.fails(function() text_of(short, { max_length = 3 }) end, "3 tokens", "max_length is 3")
  end)

  it("refuses a setting that it lacks, in a model that loads and can go without it", function()
    for key, json in pairs { num_beams = "4", eta_cutoff = "0.1", stop_strings = '["."]' } do
      local asking = with_settings(('{"%s": %s, "suppress_tokens": [], "typical_p": 1.0}'):format(key, json))
      helpers.fails(function() text_of(asking) end, "not supported", "model.generation_config." .. key .. " = nil")
      asking.generation_config[key] = nil
      assert.same(text_of(model, { max_new_tokens = 2 }), text_of(asking, { max_new_tokens = 2 }))
    end
  end)

  it("does not go on from a cache that another has changed, or from half a step", function()
    local cache = model:new_cache(1, 16)
    local tokens = model:generate(PROMPT, { cache = cache })
    tokens()
    model({ 5 }, { cache = cache })
    helpers.fails(tokens, "changed its cache")
    tokens = model:generate(PROMPT)
    do
      local _ <close> = model.lm_head:register_forward_hook(function() error("stopped") end)
      helpers.fails(tokens, "stopped")
    end
    helpers.fails(tokens, "interrupted")
  end)

  it("draws each token as often as it is likely, among those that are kept", function()
    tocha.manual_seed(2)
    local seen, chances = frequencies(model, { temperature = 0.7 }, 1000)
    helpers.close(chances, seen, { atol = 0.05, rtol = 0 })
    local sorted, order = chances:sort(1, true)
    for _, options in ipairs {
      { top_k = 3 },
      { top_p = sorted[1] + sorted[2] + sorted[3] / 2 },
      { min_p = (sorted[3] + sorted[4]) / 2 / sorted[1] },
    } do
      options.temperature = 0.7
      seen = frequencies(model, options, 400)[order]
      assert.equal(0, seen:narrow(1, 4, 16):sum():item())
      helpers.close(
        sorted:narrow(1, 1, 3) / sorted:narrow(1, 1, 3):sum(),
        seen:narrow(1, 1, 3),
        { atol = 0.08, rtol = 0 }
      )
    end
  end)

  it("takes a long prompt in parts, and goes on from a cache", function()
    local long = tiny.load(scratch, "llama", {}, { config = { max_position_embeddings = "700" } })
    local prompt = (tocha.arange(600) ^ 2 % 19):long() + 1
    local cache = long:new_cache(1, 700)
    local text = tiny.collect(long:generate(prompt, { max_new_tokens = 4 }))
    assert.equal(long(prompt)[-1]:argmax():item(), text[1])
    assert.equal(text[1], long:generate(prompt, { cache = cache })())
    assert.same(
      { table.unpack(text, 2) },
      tiny.collect(long:generate({ text[1] }, { cache = cache, max_new_tokens = 3 }))
    )
  end)

  it("keeps no graph, and leaves the gradient mode alone between tokens", function()
    for _ in model:generate(PROMPT, { max_new_tokens = 2 }) do
      assert.is_true(tocha.is_grad_enabled())
    end
  end)

  it("names what is wrong with a call", function()
    helpers.fails(function() model:generate("text") end, "generation_spec.lua", "tokenizer:encode")
    helpers.fails(function() model:generate {} end, "one or more")
    helpers.fails(function() model:generate { 1.5 } end, "integer ids")
    helpers.fails(function() model:generate { 20 } end, "id 20", "1 to 19")
    helpers.fails(function() model:generate(PROMPT, { max_new_tokens = 62 }) end, "context of 64")
    helpers.fails(function() model:generate(PROMPT, { top_p = 2 }) end, "top_p")
    helpers.fails(function() model.generate(PROMPT) end, "model:generate")
  end)
end)

helpers.each_gpu("decoding", function(gpu)
  it("is one graph and no other kernel for each token, which is the CPU's", function()
    for _, options in ipairs { {}, { quantize = 8 } } do
      local expected = text_of(tiny.load(scratch, "qwen2", options), { max_new_tokens = 6, repetition_penalty = 2 })
      options.device = gpu
      local tokens =
        tiny.load(scratch, "qwen2", options):generate(PROMPT, { max_new_tokens = 6, repetition_penalty = 2 })
      local text = { tokens(), tokens(), tokens(), tokens() }
      helpers.costs({ graph_launches = 2, launches = 0, blas_calls = 0 }, function()
        text[5], text[6] = tokens(), tokens()
      end)
      assert.same(expected, text)
    end
  end)

  it("draws new tokens in each replay", function()
    local texts = {}
    for i, device in ipairs { "cpu", gpu } do
      tocha.manual_seed(3)
      texts[i] =
        text_of(tiny.load(scratch, "gpt2", { device = device }), { temperature = 4, top_p = 0.9, max_new_tokens = 7 })
    end
    assert.same(texts[1], texts[2])
  end)

  it("counts a cache's tokens inside a graph of the program's own", function()
    local model, ids = tiny.load(scratch, "gpt2", { device = gpu }), tocha.tensor(tiny.IDS, { device = gpu })
    local cache, whole = model:new_cache(2, 5), model(ids):detach()
    local step = tocha.cuda.graphed(function(id) return model(id, { cache = cache }) end)
    for _, count in ipairs { 5, 2 } do
      cache:crop(0)
      for i = 1, count do
        helpers.close(whole:narrow(2, i, 1), step(ids:narrow(2, i, 1):contiguous()), 2e-5)
        assert.equal(i, cache.length)
      end
      if count == 5 then helpers.fails(function() step(ids:narrow(2, 6, 1):contiguous()) end, "no room") end
    end
  end)
end)
