-- tocha's side of the sweep. main.py describes the commands.
package.path = "./?.lua;" .. package.path
local run = require "spec.support.run"
local tensors = require "bench.sweep.tensors"
local tocha = require "tocha"
local translate = require "spec.support.translate"

tocha.set_num_threads(math.tointeger(arg[1]))
local rows = require "bench.sweep.rows"()
local step, result
local commands = {}

function commands.count() return #rows end

function commands.name(index)
  local row = rows[math.tointeger(index)]
  return table.concat({ row.family, row.name, row.variant, row.size }, "\t")
end

local function first_of(results) return type(results) == "table" and results[1] or results end

--- A function that takes one step and gives its result, or after a backward pass the gradients.
local function step_of(row)
  local case = row.case
  local arguments, inputs = tensors.arguments(case)
  local call = case.layer and tocha.nn[case.operation:sub(4)](table.unpack(case.layer)):to(inputs[1].dtype)
    or run.callable(case)
  if not row.variant:find("backward") then
    if case.layer then call:requires_grad_(false) end
    return function() return (call(table.unpack(arguments))) end
  end
  local leaves = case.layer and call:parameters() or {}
  for _, t in ipairs(inputs) do
    leaves[#leaves + 1] = t:is_floating_point() and t:requires_grad_() or nil
  end
  local incoming, options = tocha.ones_like(first_of(call(table.unpack(arguments)))), { allow_unused = true }
  return function() return tocha.autograd.grad(first_of(call(table.unpack(arguments))), leaves, incoming, options) end
end

local function python_of(row)
  local case = row.case
  for ordinal, input in ipairs(case.inputs) do
    local text = "scattered(%q,[%s],%s,%s,%d,%q)"
    local shape = table.concat(input.shape, ",")
    input.source = not input.values
      and function(offset)
        if input.dtype == "bool" then offset = 0 end
        return text:format(input.dtype, shape, input.low - offset, input.high - offset, ordinal, input.layout or "")
      end
  end
  local call = case.layer and ("torch.%s(%s)"):format(case.operation, table.concat(case.layer, ","))
    or case.spelling
    or ("%q"):format(case.operation)
  local is_backward = row.variant:find("backward") and "True" or "False"
  return ("step_of(%s,lambda:%s,%s)"):format(call, translate.arguments(case), is_backward)
end

function commands.prepare(index)
  local row = rows[math.tointeger(index)]
  step, result = nil, nil
  local is_taken = pcall(function()
    step = step_of(row)
    result = step()
  end)
  return is_taken and python_of(row) or "refused"
end

function commands.run(count)
  local start = os.clock()
  for _ = 1, math.tointeger(count) do
    result = step()
  end
  return os.clock() - start
end

function commands.digest()
  result = first_of(result)
  if not tocha.is_tensor(result) then return "" end
  local size = result:is_floating_point() and result:detach():abs():mean { dtype = "float64" }:item() or 0
  return ("%.9g %s"):format(size, table.concat(result.shape, " "))
end

for line in io.lines() do
  local command, argument = line:match("^(%w+)\t?(.*)")
  io.write(commands[command](argument) or "", "\n"):flush()
end
