-- The examples of published models, on the tiny ones of spec/hub/cache.
local examples = require "spec.support.examples"
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct"

local function run(name, ...)
  local output, status = examples.run(name, "--device", "cpu", ...)
  assert(status == 0, output)
  return output
end

local function greedy_text(ids, count)
  local new = {}
  for id in tocha.models.from_pretrained(DECODER):generate(ids, { max_new_tokens = count }) do
    new[#new + 1] = id
  end
  return (tocha.text.Tokenizer(DECODER):decode(new):gsub("[\0-\8\11-\31\127]", "?"))
end

describe("the examples of published models", function()
  local scratch = require("spec.support.scratch")()

  it("gpt2.lua goes on from a prompt, and says what is wrong with a name", function()
    local expected = greedy_text(tocha.text.Tokenizer(DECODER):encode("The sky"), 5)
    assert.equal(
      "The sky" .. expected .. "\n",
      run("gpt2", DECODER, "--prompt", "The sky", "--tokens", "5", "--greedy")
    )
    assert.matches('^gpt2: Tokenizer: there is no folder "./absent"', (examples.run("gpt2", "./absent")))
  end)

  it("chat.lua answers each line, forgets old turns, and refuses one that cannot fit", function()
    local lines = scratch.write("lines", "Hi\n\n" .. ("The sky is blue\n"):rep(8) .. ("sky "):rep(200) .. "\n\xff\n")
    local chat =
      "io.input(%q); loadfile('examples/chat.lua')('--device=cpu', '--tokens=4', '--context=100', '--temperature=1e-9')"
    local output = helpers.output_of(chat:format(lines))
    local messages =
      { { role = "system", content = "You are a helpful assistant." }, { role = "user", content = "Hi" } }
    local first =
      greedy_text(tocha.text.Tokenizer(DECODER):apply_chat_template(messages, { add_generation_prompt = true }), 4)
    assert.equal("> " .. first .. "\n\n", output:sub(1, #first + 4))
    assert.equal(10, select(2, output:gsub("\n\n> ", "")))
    assert.matches("too long for the model's context.\n\n> That is not UTF%-8", output)
  end)

  it("search.lua ranks the paragraphs of a folder", function()
    assert(os.execute("mkdir -p " .. helpers.quote(scratch.folder .. "/it's/deep")))
    scratch.write("it's/a.txt", "\u{feff}The sky\r\nis blue\r\n\r\nHello, world")
    scratch.write("it's/deep/b.md", "\nthe air")
    scratch.write("it's/c.txt", "\xff")
    local output = run("search", scratch.folder .. "/it's", "--query", "blue")
    for _, found in ipairs { "a.txt:1 %b()\nThe sky is blue", "a.txt:4 %b()\nHello", "b.md:2 ", "out .*c.txt" } do
      assert.matches(found, output)
    end
  end)

  it("lora.lua trains adapters, and goes on from them", function()
    local path = scratch.folder .. "/adapters.safetensors"
    local first = run("lora", "--adapters", path, "--steps", "3", "--lr", "0.1")
    assert.is_true(tocha.load(path)["1.weight"]:abs():max():item() > 0.1)
    local second = run("lora", "--adapters", path, "--steps", "1")
    assert.equal(
      first:match("After: (.*)"),
      second:match("Before: (.-\n)[^\n]*loss") or second:match("Before: (.-)After")
    )
    assert.matches("another model or %-%-rank", (examples.run("lora", "--adapters", path, "--rank", "2")))
  end)
end)
