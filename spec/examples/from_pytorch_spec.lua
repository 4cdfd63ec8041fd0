local tocha = require "tocha"

local function names()
  local t = tocha.tensor { { 4.0, -1.0, 2.0 }, { -1.0, 5.0, 0.5 }, { 2.0, 0.5, 6.0 } }
  local given =
    { t = t, u = t * t, a = t + 1, b = t / 2, v = t[1]:clone(), mask = t:gt(1), ids = tocha.tensor { 3, 1, 3 } }
  given.tocha, given.F, given.table = tocha, tocha.nn.functional, table
  return given
end

describe("docs/guide/from-pytorch.md", function()
  it("gives spellings that run", function()
    local count = 0
    for line in io.lines("docs/guide/from-pytorch.md") do
      for spelling in (line:match("^| `[^|]*|[^|]*|[^|]*|([^|]*)|$") or ""):gmatch("`(.-)`") do
        local expression = load("return " .. spelling, spelling, "t", names())
        local results = table.pack(assert(expression or load(spelling, spelling, "t", names()))())
        assert(results.n == 0 or results[1] ~= nil, spelling .. " gives nil")
        count = count + 1
      end
    end
    assert.is_true(count > 50)
  end)
end)
