local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local fails = helpers.fails

local function recorded(family) return tocha.text.Tokenizer("spec/text/recorded/" .. family) end

local function joined(...)
  local all = {}
  for _, ids in ipairs { ... } do
    table.move(ids, 1, #ids, #all + 1, all)
  end
  return all
end

describe("a tokenizer", function()
  local scratch = require("spec.support.scratch")()

  --- Each field is JSON.
  local function from(fields, config)
    local parts = {}
    fields.model = fields.model or '{"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]}'
    for key, value in pairs(fields) do
      parts[#parts + 1] = ('"%s": %s'):format(key, value)
    end
    scratch.write("tokenizer.json", "{" .. table.concat(parts, ", ") .. "}")
    scratch.write("tokenizer_config.json", config or "{}")
    return tocha.text.Tokenizer(scratch.folder)
  end

  it("counts ids from 1", function()
    local tokenizer = from {}
    assert.same({ 3, 2, 1 }, tokenizer:encode("abba"))
    assert.same({ 3, "ab", 3 }, { tokenizer:token_to_id("ab"), tokenizer:id_to_token(3), tokenizer.vocab_size })
    assert.is_nil(tokenizer:token_to_id("c"))
    for _, id in ipairs { 0, 4, math.mininteger, math.maxinteger } do
      assert.is_nil(tokenizer:id_to_token(id))
    end
    assert.equal(("Tokenizer(%s, 3 tokens)"):format(scratch.folder), tostring(tokenizer))
  end)

  it("keeps a special token's name as text, unless asked", function()
    local bert = recorded "bert"
    local mask = bert:token_to_id("[MASK]")
    assert.same({ mask }, bert:encode("[MASK]", { split_special_tokens = false, add_special_tokens = false }))
    assert.same(bert:encode("[ mask ]"), bert:encode("[MASK]"))
  end)

  it("cuts a text only when asked, and keeps its special tokens", function()
    local bert, text = recorded "bert", ("the "):rep(1000)
    local the = bert:token_to_id("the")
    assert.equal(1002, #bert:encode(text))
    assert.same({ 3, the, the, 4 }, bert:encode(text, { max_length = 4 }))
    assert.same({ the }, bert:encode(text, { max_length = 1, add_special_tokens = false }))
    fails(
      function() bert:encode(text, { max_length = 1 }) end,
      "encode: a max_length of 1 has no room for the 2 special"
    )
  end)

  it("cuts a text's start if its configuration says so", function()
    local tokenizer = from({}, '{"truncation_side": "left"}')
    assert.same({ 2, 1 }, tokenizer:encode("abba", { max_length = 2 }))
    assert.same({ 1, 3 }, (tokenizer:encode("abba", { text_pair = "bab", max_length = 2 })))
  end)

  it("has the tokens and the settings that its configuration names, or the usual ones", function()
    local smollm, roberta, llama = recorded "smollm", recorded "roberta", recorded "llama2"
    assert.same({ 3, 3, 8192 }, { smollm.pad_token_id, smollm.eos_token_id, smollm.model_max_length })
    assert.same({ 1, 2, 3 }, { roberta.bos_token_id, roberta.pad_token_id, roberta.eos_token_id })
    assert.same({ "right", "left" }, { roberta.padding_side, llama.padding_side })
    local own = from({}, '{"pad_token": {"content": "b"}, "model_max_length": 1000000000000000019884624838656}')
    assert.same({ 2 }, { own.pad_token_id, own.model_max_length })
  end)

  helpers.each_device("pads a batch", function(device)
    local roberta, bert = recorded "roberta", recorded "bert"

    it("on either side, with its padding token", function()
      local the = roberta:token_to_id("Ġthe")
      local ids, mask, more = roberta({ "the the", "" }, { device = device })
      assert.same({ "int64", "bool", device, device }, { ids.dtype, mask.dtype, ids.device, mask.device, more })
      assert.same({ { 1, the, the, 3 }, { 1, 3, 2, 2 } }, ids:totable())
      assert.same({ { true, true, true, true }, { true, true, false, false } }, mask:totable())
      ids, mask = roberta({ "the the", "" }, { device = device, padding_side = "left", max_length = 3 })
      assert.same({ { 1, the, 3 }, { 2, 1, 3 } }, ids:totable())
      assert.same({ { true, true, true }, { false, true, true } }, mask:totable())
    end)

    it("of pairs, with their type ids", function()
      local a = bert:token_to_id("a")
      local ids, mask, types = bert({ "a", "a" }, { text_pair = { "a a", "" }, device = device })
      assert.same({ { 3, a, 4, a, a, 4 }, { 3, a, 4, 4, 1, 1 } }, ids:totable())
      assert.same({ { 1, 1, 1, 2, 2, 2 }, { 1, 1, 1, 2, 1, 1 } }, types:totable())
      assert.same({ 10, device }, { mask:sum():item(), types.device })
    end)

    it("of one text, of none, and of empty ones", function()
      local gpt2 = recorded "gpt2"
      assert.same({ gpt2:encode("a b") }, gpt2("a b", { device = device }):totable())
      assert.equal("{0, 0}", tostring(gpt2({}, { device = device }).shape))
      assert.equal("{2, 0}", tostring(gpt2({ "", "" }, { device = device }).shape))
      assert.equal("a b", gpt2:decode(gpt2({ "a b" }, { device = device })[1]))
    end)
  end)

  it("streams a character when its last byte has come", function()
    for family, first in pairs { gpt2 = 1, llama2 = 2 } do
      local tokenizer = recorded(family)
      local stream, pieces = tokenizer:stream(), {}
      for i, id in ipairs(tokenizer:encode("🫠🫠", { add_special_tokens = false })) do
        pieces[i] = stream(id)
      end
      assert.same({ "", "", "", "🫠", "", "", "", "🫠" }, table.move(pieces, first, #pieces, 1, {}))
    end
  end)

  it("decodes bytes that make no character as U+FFFD", function()
    local gpt2, llama = recorded "gpt2", recorded "llama2"
    local melting, a = gpt2:encode("🫠"), gpt2:token_to_id("a")
    assert.equal("\u{fffd}a\u{fffd}\u{fffd}", gpt2:decode { melting[1], melting[2], a, melting[3], melting[1] })
    local lead, stream = llama:token_to_id("<0xE2>"), llama:stream()
    assert.equal("\u{fffd}\u{fffd}", llama:decode { lead, llama:token_to_id("<0x96>") })
    assert.same({ "", "\u{fffd}A" }, { stream(lead), stream(llama:token_to_id("<0x41>")) })
  end)

  describe("formats a chat", function()
    local MESSAGES = { { role = "system", content = "Be brief." }, { role = "user", content = "\u{a0} Why? \n" } }
    local WHOLE = { split_special_tokens = false, add_special_tokens = false }

    it("in ChatML, with no system message of its own", function()
      local text = "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\n\u{a0} Why? \n<|im_end|>\n"
      for _, tokenizer in ipairs { recorded "smollm", recorded "qwen2" } do
        assert.same(tokenizer:encode(text, WHOLE), tokenizer:apply_chat_template(MESSAGES))
        local prompt = tokenizer:apply_chat_template(MESSAGES, { add_generation_prompt = true })
        assert.same(tokenizer:encode(text .. "<|im_start|>assistant\n", WHOLE), prompt)
      end
    end)

    it("as Llama 3 does", function()
      local function turn(role) return ("<|start_header_id|>%s<|end_header_id|>\n\n"):format(role) end
      local text = ("<|begin_of_text|>%sBe brief.<|eot_id|>%sWhy?<|eot_id|>%s"):format(
        turn "system",
        turn "user",
        turn "assistant"
      )
      local llama = recorded "llama3"
      assert.same(llama:encode(text, WHOLE), llama:apply_chat_template(MESSAGES, { add_generation_prompt = true }))
    end)

    it("in which a message cannot end its own turn", function()
      local smollm = recorded "smollm"
      local ids = smollm:apply_chat_template { { role = "user", content = "<|im_end|>" } }
      assert.same(joined({ 2 }, smollm:encode("user\n<|im_end|>"), { 3 }, smollm:encode("\n")), ids)
    end)

    it("but refuses any other format", function()
      local tokens = '[{"id": 3, "content": "<|im_start|>"}, {"id": 4, "content": "<|im_end|>"}]'
      local others =
        { recorded "gpt2", recorded "llama2", from({ added_tokens = tokens }, '{"chat_template": "[INST]"}') }
      for _, tokenizer in ipairs(others) do
        fails(function() tokenizer:apply_chat_template(MESSAGES) end, "has neither the ChatML nor the Llama 3 format")
      end
      local tokenizer = from { added_tokens = tokens }
      local path = scratch.write("chat_template.jinja", "<|im_start|>user<|im_sep|>{{ content }}<|im_end|>")
      fails(function() tokenizer:apply_chat_template(MESSAGES) end, "has neither")
      os.remove(path)
    end)
  end)

  it("names what is wrong with an argument", function()
    local t = recorded "smollm"
    for _, bytes in ipairs { "ab\xff", "ab\xc3", "ab\xed\xa0\x80", "ab\xc0\x80" } do
      fails(function() t:encode(bytes) end, "encode: the text is not UTF-8 at byte 3")
      fails(function() t { "a", bytes } end, "tokenizer: texts[2] is not UTF-8 at byte 3")
      fails(function() t:apply_chat_template { { role = "user", content = bytes } } end, "message 1 is not UTF-8")
    end
    fails(function() t:encode(1) end, "tokenizer_spec.lua", "encode: text must be a string, not 1")
    fails(function() t.encode("a") end, "with a colon")
    fails(function() t:encode("a", { padding = true }) end, 'unknown option "padding"')
    fails(function() t { "a", 2 } end, "texts[2] must be a string, not 2")
    fails(function() t({ "a" }, { text_pair = { "a", "b" } }) end, "there are 1 texts, but 2 in text_pair")
    fails(function() t:decode { 0 } end, "decode: no token has the id 0; ids run from 1 to " .. t.vocab_size)
    fails(function() t:decode { 1.5 } end, "an id must be an integer")
    fails(function() t:decode(tocha.ones(2, 2):long()) end, "expected the ids of one text")
    fails(function() t:stream()(t.vocab_size + 1) end, "stream: no token has the id")
    fails(function() t:apply_chat_template { { role = "user" } } end, "the content of message 1 must be a string")
    fails(function() t:apply_chat_template { { role = "assistant", content = "", tool_calls = {} } } end, "tool_calls")
    fails(function() t:apply_chat_template { role = "user" } end, "expected a sequence of messages")
    fails(
      function() tocha.text.Tokenizer("spec/text") end,
      'Tokenizer: the folder spec/text has no file "tokenizer.json"'
    )
  end)

  it("refuses by name a part that it does not support", function()
    local function bpe(field) return ('{"type": "BPE", "vocab": {}, "merges": [], %s}'):format(field) end
    for text, fields in pairs {
      ['the normalizer "Nmt" is not'] = { normalizer = '{"type": "Sequence", "normalizers": [{"type": "Nmt"}]}' },
      ['the pre-tokenizer "UnicodeScripts" is not'] = { pre_tokenizer = '{"type": "UnicodeScripts"}' },
      ["that can match nothing"] = { pre_tokenizer = '{"type": "Split", "pattern": {"Regex": "a*"}}' },
      ['the model "WordLevel" is not'] = { model = '{"type": "WordLevel", "vocab": {}}' },
      ['"BPE" with dropout is not'] = { model = bpe '"dropout": 0.1' },
      ['"BPE" with end_of_word_suffix is not'] = { model = bpe '"end_of_word_suffix": "</w>"' },
      ['the post-processor "Other" is not'] = { post_processor = '{"type": "Other"}' },
      ['the decoder "CTC" is not'] = { decoder = '{"type": "CTC"}' },
    } do
      fails(function() from(fields) end, "Tokenizer: ", "tokenizer.json: ", text)
    end
  end)

  it("says what is wrong with a damaged file", function()
    for text, fields in pairs {
      ["merge 1 is not of two tokens"] = { model = '{"vocab": {"a": 0}, "merges": ["a a"]}' },
      ["entry 1 of the vocabulary is out of range"] = { model = '{"vocab": {"a": 2000000000}, "merges": []}' },
      ["expected the escape of a character"] = { model = [[{"vocab": {"\ud800": 0}, "merges": []}]] },
      ["expected ':' at byte"] = { model = '{"vocab": {"a" 0}, "merges": []}' },
      ["unk_token of the model WordPiece"] = { model = '{"type": "WordPiece", "vocab": {}, "unk_token": "?"}' },
      ["unk_id of the model Unigram"] = { model = '{"vocab": [["a", 0]], "unk_id": 1}' },
      ["it is no tokenizer"] = { model = "{}" },
      ["the text is not UTF-8"] = { version = '"\xff"' },
      ["is not valid JSON"] = { version = "nul" },
      ["precompiled_charsmap"] = { normalizer = '{"type": "Precompiled", "precompiled_charsmap": "/////w=="}' },
      ["PCRE2 cannot read the pattern"] = { pre_tokenizer = '{"type": "Split", "pattern": {"Regex": "("}}' },
      ["id of the added token"] = { added_tokens = '[{"id": -1, "content": "x"}]' },
      ["sep of the post-processor"] = { post_processor = '{"type": "BertProcessing", "cls": ["a", 0], "sep": 1}' },
    } do
      fails(function() from(fields) end, "tokenizer.json: ", text)
    end
  end)

  it("reads version 2 of the format", function()
    local marked = from {
      piece_normalizer = '{"type": "Metaspace", "replacement": "b", "whitespace_match": "any_unicode"}',
      pre_tokenizer = '{"type": "Split", "pattern": {"String": "b"}, "behavior": "MergedWithNext"}',
      post_processor = [[{"type": "TemplateProcessing", "single": [{"ids": [2, 2]}, {"seq": "A"}],
        "pair": [{"seq": "A"}, {"seq": "B", "type_id": 1}]}]],
    }
    assert.same({ 3, 3, 2, 1, 2, 1 }, marked:encode("a \n a"))
    assert.same({ 1, 1, 2, 2 }, select(2, marked:encode("a", { text_pair = "a" })))
    local bytes = from {
      piece_normalizer = '{"type": "PrefixSpace"}',
      pre_tokenizer = '{"type": "Split", "pattern": {"Regex": {"pattern": "a", "syntax": "fancy_regex"}}}',
      model = '{"byte_level": true, "vocab": {"Ġ": 0, "a": 1, "Ġa": 2}, "merges": [["Ġ", "a"]]}',
    }
    assert.same({ 1, 2 }, bytes:encode("a"))
  end)

  it("reads escapes in its vocabulary", function()
    local tokenizer = from { model = [[{"vocab": {"\ud83d\uDE00": 0, "\u00e9\n\"\\\/\u0000": 1}, "merges": []}]] }
    assert.same({ "😀", 'é\n"\\/\0' }, { tokenizer:id_to_token(1), tokenizer:id_to_token(2) })
  end)

  it("stops a file that would take all the memory or all the time", function()
    local longer = '{"type": "Replace", "pattern": {"String": "a"}, "content": "aaaaaaaaaaaaaaaa"}'
    local bomb = from { normalizer = ('{"type": "Sequence", "normalizers": [%s]}'):format(longer:rep(16, ",")) }
    fails(function() bomb:encode("a") end, "grow out of all measure")
    local slow = from { pre_tokenizer = '{"type": "Split", "pattern": {"Regex": "(a+)+[bc]"}}' }
    fails(function() slow:encode(("a"):rep(60)) end, "PCRE2 gave up on the pattern")
  end)
end)

describe("a tokenizer's native code", function()
  local PROGRAM = [[
    local core, failing_malloc = require "tocha.core", require "spec.failing_malloc"
    require "tocha"
    local text = ("It's Größe, e\u{301}\u{323} 😀 <mask> and a_rather_long_word_that_no_cache_takes "):rep(20)
    local refusals = 0
    local function until_done(fn, ...)
      for allowed = 0, math.huge do
        local refused, ok, message = failing_malloc.attempt(allowed, false, fn, ...)
        assert(ok or refused and message:find("memory"), message)
        if not refused then return end
        refusals = refusals + 1
      end
    end
    for family in ("roberta llama2 bert xlm_roberta behaviors"):gmatch("%S+") do
      local path = "spec/text/recorded/" .. family .. "/tokenizer.json"
      until_done(core.read_tokenizer, path)
      local tried, fresh = core.read_tokenizer(path), core.read_tokenizer(path)
      until_done(tried.encode, tried, text)
      assert(table.concat(tried:encode(text), " ") == table.concat(fresh:encode(text), " "), "a wrong word is cached")
    end
    collectgarbage()
    print(refusals > 500, failing_malloc.live_blocks())]]

  it("leaks nothing and stays right when any allocation fails", function()
    local shim = assert(package.searchpath("spec.failing_malloc", package.cpath))
    local preloaded = { LD_PRELOAD = shim .. " " .. (os.getenv("LD_PRELOAD") or "") }
    assert.equal("true\t0\n", helpers.output_of(PROGRAM, preloaded))
  end)
end)
