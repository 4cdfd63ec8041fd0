-- Tiny tokenizers in the style of each family, against what the `tokenizers` package gave: see tools/record-tokenizers.
local tocha = require "tocha"

local FOLDER = "spec/text/recorded/"
local FAMILIES = [[gpt2 roberta smollm llama3 qwen2 other_regex llama2 mistral bert xlm_roberta unigram_bytes stripped
  behaviors]]

local texts = tocha.io.read_json(FOLDER .. "texts.json")

for family in FAMILIES:gmatch("%S+") do
  describe("a tokenizer like " .. family, function()
    local tokenizer = tocha.text.Tokenizer(FOLDER .. family)
    local expected = tocha.io.read_json(FOLDER .. family .. "/expected.json")

    it("gives the package's ids, also for words that it has cached", function()
      assert.equal(expected.vocab_size, tokenizer.vocab_size)
      for i, text in ipairs(texts) do
        local case = expected.texts[i]
        assert.same(case.ids, tokenizer:encode(text), text)
        assert.same(case.with_specials or case.ids, tokenizer:encode(text, { split_special_tokens = false }), text)
      end
    end)

    it("decodes as the package does, whole or as a stream", function()
      for _, case in ipairs(expected.texts) do
        assert.equal(case.decoded, tokenizer:decode(case.ids))
        if case.skipped then
          assert.equal(case.skipped, tokenizer:decode(case.with_specials, { skip_special_tokens = true }))
        end
        local stream, pieces = tokenizer:stream(), {}
        for i, id in ipairs(case.ids) do
          pieces[i] = stream(id)
          assert.is_truthy(utf8.len(pieces[i]))
        end
        assert.equal(case.decoded, table.concat(pieces))
      end
    end)

    it("joins and cuts pairs as the package does", function()
      for _, pair in ipairs(expected.pairs) do
        local options = { text_pair = texts[pair.second], max_length = pair.max_length }
        assert.same({ pair.ids, pair.type_ids }, { tokenizer:encode(texts[pair.first], options) })
      end
    end)

    -- In quadratic time, any one of these would take hours.
    it("takes a word of a megabyte", function()
      for _, unit in ipairs { "ab", " ", "\n ", "\u{301}\u{323}", "🇩🇪", "<|", "7" } do
        local ids = tokenizer:encode("x" .. unit:rep((1 << 20) // #unit) .. "x")
        assert.is_true(#ids <= 2 << 20)
      end
    end)
  end)
end
