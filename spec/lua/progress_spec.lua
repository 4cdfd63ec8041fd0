local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local PROGRAM = [[
  local tocha = require "tocha"
  local bar = tocha.progress(1000, "Epoch 1")
  for i = 1, 1001 do bar:step{ cost = tocha.tensor(1 / i), name = ("x"):rep(99) } end]]

describe("a progress bar", function()
  it("is silent unless stderr is a terminal", function() assert.equal("", helpers.output_of(PROGRAM)) end)

  it("draws its first and last steps, and few between, within the terminal's width", function()
    local output =
      helpers.output_of('require "tocha"; require("tocha.core").terminal_width = function() return 70 end' .. PROGRAM)
    assert.matches("\nEpoch 1 [--------------------] 1/1000  0:00, ", output, 1, true)
    local last = output:match("\27%[J([^\n\27]*)\n$")
    assert.matches("^Epoch 1 %[####################%] 1000/1000  0:%d%d  cost 0.001  name x+$", last)
    assert.equal(69, #last)
    assert.is_true(select(2, output:gsub("Epoch", "")) < 100)
  end)

  it("is no sequence for ipairs", function()
    helpers.fails(function() return ipairs {}(tocha.progress(2), 0) end, "progress: ", "bar:step()")
  end)

  it("refuses a bad total or fields", function()
    helpers.fails(function() return tocha.progress(-1) end, "progress_spec.lua", "total")
    helpers.fails(function() tocha.progress(1):step(5) end, "{loss = 0.5}")
  end)
end)
