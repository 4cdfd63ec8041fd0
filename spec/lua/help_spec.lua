local annotations = require "tocha.repl.help.annotations"
local helpers = require "spec.support.helpers"
local reference = require "tools.reference"
local tocha = require "tocha"
local topics = require "tocha.repl.help.topics"

local function help(...)
  local print, text = _G.print, nil
  _G.print = function(shown) text = shown end
  local ok, message = pcall(tocha.help, ...)
  _G.print = print
  assert(ok, message)
  return text
end

local function squeezed(text) return (text:gsub("%s+", " ")) end

describe("tocha.help", function()
  it("prints a function's signature, options, other names, summary and example", function()
    local expected = [[
tocha.sum(input: Tensor, dim?: Dims, keepdim?: boolean, options?) -> Tensor
  options: {dim?: Dims, keepdim?: boolean, dtype?: Dtype}
  also: t:sum

  The sum. Integers and bool give int64.

    tocha.tensor{{1, 5}, {7, 3}}:sum(2) --> tensor({6, 10})]]
    for _, subject in ipairs { tocha.sum, tocha.ones(1).sum, "sum", "tocha.sum", "torch.sum", "t:sum", "Tensor.sum" } do
      assert.equal(expected, help(subject))
    end
  end)

  it("has all that the reference has, by name and by value", function()
    local count = 0
    for _, section in ipairs(reference.read()) do
      assert.matches(section.title, help(section.title:upper()), 1, true)
      for _, entry in ipairs(section.entries) do
        local result = entry.example:match("%-%->[^\n]*")
        for _, name in ipairs(annotations.names(entry)) do
          local source = "return " .. name:gsub("%.repeat$", '["repeat"]')
          local value = name:find("^tocha%.") and load(source, name, "t", { tocha = tocha })()
          assert.matches(result, help(name), 1, true)
          assert.matches(name .. "[(, ]", squeezed(help(value or name)))
          count = count + 1
        end
      end
    end
    assert.is_true(count > 500)
  end)

  it(
    "puts the name that was asked for in the signature",
    function() assert.matches("^tocha.optim.AdamW%(.*also: tocha.optim.Adam\n", help(tocha.optim.AdamW)) end
  )

  it("finds a layer's class, a method, and a name in any library", function()
    assert.equal(help "nn.Linear", help(tocha.nn.Linear(1, 1)))
    assert.equal(help "nn.Linear", help "Linear")
    assert.equal(help "nn.functional.conv2d", help "F.conv2d")
    assert.matches("^module:train%(", help(tocha.nn.Linear(1, 1).train))
    assert.matches("^bar:step%(", help(tocha.progress(1).step))
  end)

  it("lists topics, libraries and names that are alike", function()
    assert.matches("\n  linear algebra\n", help())
    assert.equal(help(), help(tocha))
    assert.matches("^Views and joining\n.* view, reshape, ", help "views")
    assert.matches("^The tensor\n", help(tocha.ones(1)))
    assert.matches("tocha.linalg.det, ", squeezed(help(tocha.linalg)))
    assert.matches("tocha.nn.MaxPool2d, .*tocha.nn.functional.max_pool2d", squeezed(help "pool"))
  end)

  it("prints a formula line by line, between the summary and the example", function()
    assert.matches(
      "variance%..*\n\n    var = sum%(%(x %- mean%(x%)%)^2%) / %(n %- correction%)\n\n    tocha",
      help "var"
    )
    for _, section in ipairs(reference.read()) do
      for _, entry in ipairs(section.entries) do
        for _, line in ipairs(entry.formula) do
          assert.is_true(#line <= 76, line)
        end
      end
    end
  end)

  for _, topic in ipairs(topics) do
    it("explains " .. topic.title:lower() .. ", with an example that gives what it says", function()
      for _, word in ipairs { topic.title, topic.title:lower(), table.unpack(topic.also) } do
        assert.matches("^" .. topic.title .. "\n\n", help(word))
      end
      assert.matches(topic.title:lower(), help(), 1, true)
      for _, other in ipairs(topic.see) do
        assert.matches(other:lower(), help(other):lower(), 1, true)
      end
      local checked = 0
      reference.run(help(topic.title):match("\n\n(    .-)\n\n"), function(promised, shown)
        assert.equal(promised, shown)
        checked = checked + 1
      end)
      assert.is_true(checked > 0)
    end)
  end

  it("finds a function by the usual words for it", function()
    for words, name in pairs {
      ["standard deviation"] = "tocha.std",
      ["Variance"] = "tocha.var",
      ["learning rates"] = "tocha.optim.lr_scheduler.StepLR",
      ["weight decay"] = "tocha.optim.Adam",
      ["cross entropy"] = "tocha.nn.functional.cross_entropy",
      ["mean squared error"] = "tocha.nn.MSELoss",
      ["Kronecker product"] = "tocha.kron",
      ["inverse of a matrix"] = "tocha.linalg.inv",
      ["torch.concatenates"] = "tocha.cat",
      ["loss"] = "tocha.nn.functional.cross_entropy",
      ["nested Lua tables"] = "tocha.totable",
    } do
      assert.matches("  " .. name .. ": ", help(words), 1, true)
    end
    assert.matches("^  tocha.var: The variance%.\n", help "variance")
    assert.matches("^  tocha.std: ", help "standard deviation")
    assert.matches('See tocha.help "files"', help "how to save a model", 1, true)
    assert.matches('See tocha.help "optimizers"', help "learning rate", 1, true)
    assert.matches('See tocha.help "dtypes"', help "int8", 1, true)
  end)

  it("suggests what a misspelling may have meant", function()
    for typed, meant in pairs {
      sofmax = '"Softmax" or "softmax"',
      matmlu = '"matmul"',
      ["torch.nn.Lineer"] = '"Linear" or "linear"',
      zerograd = '"zero_grad"',
      LSTMStack = '"LSTM"',
      indexng = '"indexing"',
      ["standard deviaton"] = '"standard deviation"',
    } do
      helpers.fails(function() tocha.help(typed) end, "nothing is named like", "did you mean " .. meant .. "?")
    end
  end)

  it("says when it knows nothing", function()
    helpers.fails(
      function() return tocha.help "%frobnicate" end,
      "help_spec.lua",
      'nothing is named like "%frobnicate"'
    )
    for _, subject in ipairs { "%", "[(", "\0", ("qz"):rep(5000) } do
      helpers.fails(function() tocha.help(subject) end, "tocha.help() lists the topics")
    end
    helpers.fails(function() tocha.help(tocha.frobnicate) end, "got nil")
    helpers.fails(function() tocha.help(string.rep) end, "expected one of tocha's functions")
  end)

  it(
    "and the drawing code are loaded by their first use",
    function()
      helpers.output_of [[
      local tocha = require "tocha"
      assert(not package.loaded["tocha.repl.help"] and not package.loaded["tocha.plot.terminal"])
      tocha.help "abs"
      assert(package.loaded["tocha.repl.help"])]]
    end
  )
end)
