local core = require "tocha.core"
local helpers = require "spec.support.helpers"

describe("a critical section", function()
  it("runs to its end through Ctrl-C, which then takes effect", function()
    for _, wrap in ipairs { "", "coroutine.wrap" } do
      local output = helpers.output_of(
        ([[
        local tocha, core = require "tocha", require "tocha.core"
        local sum
        local function section()
          io.popen("kill -INT $PPID"):close()
          sum = tocha.ones(4096):sum():item()
        end
        print(select(2, pcall(%s(function() core.uninterrupted(section); tocha.ones(1) end))), sum)]]):format(
          wrap
        )
      )
      assert.matches("interrupted!\t4096.0\n$", output)
    end
  end)

  it("nests, and places an error of ours at the line that called it", function()
    local function fail() core.uninterrupted(core.uninterrupted, core.raise, "refused") end
    assert.matches("interrupt_spec.lua:%d+: refused", helpers.fails(fail))
  end)
end)
