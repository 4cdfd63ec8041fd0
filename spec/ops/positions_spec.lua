local family = require "spec.support.family"
local helpers = require "spec.support.helpers"
local inputs = require "spec.support.inputs"
local positions = require "spec.support.positions"
local run = require "spec.support.run"

local function is_marked(argument) return type(argument) == "table" and argument.parameter ~= nil end

-- The mark in an argument, or nil. A table of options may hold one, for `dim`.
local function mark_of(argument)
  if is_marked(argument) then return argument end
  return type(argument) == "table" and is_marked(argument.dim) and argument.dim or nil
end

-- The position with its first number, or its first index tensor's first element, replaced by 0.
local function zeroed(position)
  if type(position) == "number" then return 0 end
  if inputs.is_input(position) then
    local copy = inputs.some(position.shape, position.dtype)
    copy.values = zeroed(position.values)
    return copy
  end
  local copy = { table.unpack(position) }
  local first = copy[1] == "..." and 2 or 1
  copy[first] = zeroed(copy[first])
  return copy
end

-- Calls the row's operation with `choose(mark, slot)` in the place of each marked argument.
local function call(row, device, choose)
  local arguments = {}
  for slot, argument in ipairs(row.arguments) do
    arguments[slot] = argument
    local mark = mark_of(argument)
    if mark then arguments[slot] = mark == argument and choose(mark, slot) or { dim = choose(mark, slot) } end
  end
  local case = family.case(row.operation, table.unpack(arguments))
  return run.call(case, run.callable(case), run.arguments(case, device), device)
end

local function assert_results(row, results)
  if type(results[1]) == "table" then results = results[1] end
  assert.equal(#row.results, #results)
  for i, expected in ipairs(row.results) do
    helpers.close(type(expected) == "table" and expected.returned or expected, results[i])
  end
end

helpers.each_device("positions", function(device)
  for _, row in ipairs(positions) do
    it(row.operation .. " counts from 1", function()
      assert_results(row, call(row, device, function(mark) return mark.position end))
    end)

    for slot = 1, #row.arguments do
      local argument = mark_of(row.arguments[slot])
      if argument then
        local function with(position)
          return call(row, device, function(mark, other) return other == slot and position or mark.position end)
        end
        local subject = ("%s's %s"):format(row.operation, argument.parameter)

        if argument.from_end then
          it(
            subject .. " counts from the end when negative",
            function() assert_results(row, with(argument.from_end)) end
          )
        end

        it(subject .. " is never 0, and the error says how to count", function()
          helpers.fails(function() with(zeroed(argument.position)) end, "start at 1", "+ 1")
        end)
      end
    end
  end
end)
