local calls = require "spec.support.calls"
local embedder = require "spec.embedder"
local tocha = require "tocha"

local function lend(t) return embedder.from_dlpack(embedder.to_dlpack(t:detach(), false, embedder.READ_ONLY)) end

--- These take `inplace` third.
local ACTIVATIONS = { celu = true, elu = true, leaky_relu = true }

local function is_meant_to_write(name, arguments)
  local is_asked = ACTIVATIONS[name:match("[%w_]*$")] and arguments[3] == true
  return is_asked or name:find("_$") or name:find("newindex") or name:find("_norm$") or name:find("distributed")
end

describe("read-only memory", function()
  it("is changed by no public function, and refused only by those that write", function()
    local refusals = 0
    for entry in calls.each("cpu") do
      for _, list in ipairs(entry.lists) do
        local arguments, owners = table.pack(list()), { n = 0 }
        for i = 1, arguments.n do
          if tocha.is_tensor(arguments[i]) then
            owners.n = owners.n + 1
            owners[owners.n], arguments[i] = arguments[i], lend(arguments[i])
          end
        end
        local before = calls.fingerprint(owners)
        local ok, message = calls.confined(entry.fn, table.unpack(arguments, 1, arguments.n))
        assert(calls.fingerprint(owners) == before, entry.name .. " wrote to read-only memory")
        if not ok and message:find("read-only", 1, true) then
          refusals = refusals + 1
          assert(is_meant_to_write(entry.name, arguments), message)
        end
      end
    end
    assert.is_true(refusals > 100)
  end)
end)
