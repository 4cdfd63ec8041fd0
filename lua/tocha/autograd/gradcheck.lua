-- tocha.autograd.gradcheck: gradients against central differences.
local arguments = require "tocha.support.arguments"
local tocha = require("tocha.core").tocha

--- A float tensor's elements as a vector, in which a complex one counts as its two parts.
local function as_floats(t) return (t:is_complex() and tocha.view_as_real(t) or t):reshape(-1) end

local function gather_floats(parts, results, count, seen)
  for i = 1, count do
    local result = rawget(results, i)
    if tocha.is_tensor(result) and arguments.is_differentiable(result) then
      table.insert(parts, as_floats(result):to("cpu", "float64"))
    elseif type(result) == "table" and not seen[result] then
      seen[result] = true
      gather_floats(parts, result, rawlen(result), seen)
    end
  end
end

--- All of a function's float results, and those in the sequences among them, as one float64 vector.
local function flat_results(fn, inputs)
  local parts, results = {}, table.pack(fn(table.unpack(inputs, 1, inputs.n)))
  gather_floats(parts, results, results.n, {})
  if #parts == 0 then arguments.fail("gradcheck", "the function returned no floating-point tensor") end
  return tocha.cat(parts)
end

--- Row i holds the derivatives of result i.
local function analytic_jacobian(results, input)
  local rows = tocha.zeros(#results, #as_floats(input), { dtype = "float64", device = "cpu" })
  for i = 1, results.requires_grad and #results or 0 do
    local gradient = tocha.autograd.grad(results[i], input, { retain_graph = true, allow_unused = true })[1]
    if gradient then rows[i] = as_floats(gradient) end
  end
  return rows
end

local function numerical_jacobian(fn, inputs, which, count, eps)
  local input = inputs[which]
  local columns = tocha.zeros(#as_floats(input), count, { dtype = "float64", device = "cpu" })
  local moved = table.move(inputs, 1, inputs.n, 1, { n = inputs.n })
  local function results_at(j, change)
    local copy = input:detach():reshape(-1):clone()
    local flat = as_floats(copy)
    flat[j] = flat[j] + change
    moved[which] = copy:view_as(input):requires_grad_()
    return flat_results(fn, moved):detach()
  end
  for j = 1, #columns do
    columns[j] = (results_at(j, eps) - results_at(j, -eps)) / (2 * eps)
  end
  return columns.T
end

--- The first disagreement, in words; nil when there is none.
local function disagreement(analytic, numerical, which, options)
  local wrong = (analytic - numerical):abs():le(numerical:abs() * options.rtol + options.atol):logical_not()
  if not wrong:any() then return nil end
  local place = wrong:byte():argmax():item() - 1
  local row, column = place // wrong:size(2) + 1, place % wrong:size(2) + 1
  return ("the derivative of result element %d by element %d of input %d is %s, but differences give %s"):format(
    row,
    column,
    which,
    arguments.describe(analytic:item(row, column)),
    arguments.describe(numerical:item(row, column))
  )
end

--- The function gets stand-ins for its inputs. One that uses an original in their place would pass unchecked.
local function check_uses_argument(results, original, which)
  local options = { retain_graph = true, allow_unused = true }
  if not (results.requires_grad and tocha.autograd.grad(results:sum(), original, options)[1]) then return end
  arguments.fail("gradcheck", "the function uses input %d without taking it from its arguments", which)
end

local OPTIONS = {
  { "eps", arguments.NUMBER, 1e-6 },
  { "atol", arguments.NUMBER, 1e-5 },
  { "rtol", arguments.NUMBER, 1e-3 },
  { "raise_exception", arguments.FLAG, true },
}

--- Gives true when the gradients of `fn`, for each input that requires grad, agree with central differences.
--- Otherwise it raises, or with `raise_exception = false` gives false and the reason.
---@param fn function
---@param given any a tensor, or a sequence of the function's arguments
---@return boolean, string?
local function gradcheck(fn, given, ...)
  if not arguments.is_callable(fn) or type(given) ~= "table" and not tocha.is_tensor(given) then
    arguments.fail(
      "gradcheck",
      "expected a function and its inputs, got %s and %s",
      arguments.describe(fn),
      arguments.describe(given)
    )
  end
  if type(given) == "table" and rawlen(given) > 250 then
    arguments.fail("gradcheck", "a function takes at most 250 inputs, not %d", rawlen(given))
  end
  local options = arguments.read("gradcheck", OPTIONS, ...)
  local _ <close> = tocha.enable_grad()
  local inputs = tocha.is_tensor(given) and table.pack(given) or table.pack(table.unpack(given, 1, rawlen(given)))
  local originals, checked = table.move(inputs, 1, inputs.n, 1, {}), {}
  for i = 1, inputs.n do
    if tocha.is_tensor(inputs[i]) and inputs[i].requires_grad then
      inputs[i] = inputs[i]:detach():requires_grad_()
      table.insert(checked, i)
    end
  end
  if #checked == 0 then arguments.fail("gradcheck", "no input has requires_grad = true") end

  local results = flat_results(fn, inputs)
  for _, which in ipairs(checked) do
    check_uses_argument(results, originals[which], which)
    local numerical = numerical_jacobian(fn, inputs, which, #results, options.eps)
    local reason = disagreement(analytic_jacobian(results, inputs[which]), numerical, which, options)
    if reason and as_floats(inputs[which]).dtype ~= "float64" then
      reason = reason .. "; differences need float64 inputs"
    end
    if reason and options.raise_exception then arguments.fail("gradcheck", "%s", reason) end
    if reason then return false, reason end
  end
  return true
end

return gradcheck
